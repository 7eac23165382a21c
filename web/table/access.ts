// Grants and policies, and the server's own answer to why someone cannot read.
import { query, type Row } from "../api";
import { type Child, fill, form, h } from "../dom";
import { quote } from "../names";
import { badge, card, facts, grid, later, note, snippet } from "../widgets";
import { isView, pairsIn, type Table } from "./description";

/** `securable` is as SQL spells it, with its type. */
export async function grants(securable: string): Promise<Child> {
  const rows = await query(`SHOW GRANTS ON ${securable}`);
  const object = (row: Row) => `${row.ObjectType?.toLowerCase()} ${row.ObjectKey}`;
  return grid(
    rows,
    [
      ["Principal", "Principal"],
      ["Privilege", "ActionType"],
      ["Granted on", object, "wide"],
    ],
    "Nothing is granted.",
  );
}

function cure(text: string): Child {
  const [, advice, statements] = /^(.*? to run:) (.*)$/s.exec(text) ?? [];
  return statements
    ? [note(advice), snippet(`${statements.replaceAll("; GRANT ", ";\nGRANT ")};`)]
    : note(text);
}

async function explain(table: Table, principal: string): Promise<Child> {
  const verdict = (row: Row) =>
    h(
      "div",
      { class: "verdict" },
      h(
        "h3",
        {},
        `Through ${row.interface} `,
        badge(row.allowed === "true" ? "allowed" : "denied"),
      ),
      row.reason && h("p", {}, row.reason),
      row.cure && cure(row.cure),
    );
  return (await query(`EXPLAIN ACCESS TO TABLE ${table.name} FOR ${quote(principal)}`)).map(
    verdict,
  );
}

export function accessTab(table: Table): Child {
  const who = h("input", {
    required: true,
    placeholder: "User, group or service principal",
    "aria-label": "Principal",
  });
  const answer = h("div");
  const ask = () => fill(answer, later(explain(table, who.value.trim())));
  const masks = pairsIn(table.sections.get("Column Masks"));
  const filter = table.details.get("Row Filter");
  return [
    card(
      "Why can't this principal read this table?",
      form("bar-of-controls", ask, who, h("button", { class: "primary" }, "Explain")),
      answer,
    ),
    card(
      "Grants",
      facts([["Owner", table.details.get("Owner")]]),
      later(grants(`TABLE ${table.name}`)),
    ),
    !isView(table) &&
      card(
        "Policies",
        filter || masks.length > 0
          ? facts([
              ["Row filter", filter],
              ...masks.map(([column, mask]): [string, string] => [`Mask on ${column}`, mask]),
            ])
          : note("It has no row filter and no mask."),
      ),
  ];
}
