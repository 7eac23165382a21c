// A catalog or a schema.
import { query, type Row, run } from "../api";
import { type Child, h } from "../dom";
import { browseLink, type Path, quote, sqlName, tableLink, volumeLink } from "../names";
import { grants } from "../table/access";
import { childrenOf } from "../tree";
import { badge, card, facts, grid, headingOf, later, note, pageOf } from "../widgets";

const MOST_ROWS = 1000;
const NOT_DETAILS = ["Catalog Name", "Namespace Name", "Catalog Type", "Comment"];

async function schemas(path: Path): Promise<Child> {
  const children = await childrenOf(path);
  if (children.length === 0 && path.length > 1) return null;
  const anchor = (child: Path) => h("a", { href: browseLink(child) }, child.at(-1));
  return card("Schemas", grid(children, [["Name", anchor]], "There are none that you may see."));
}

// The catalog's own information_schema says why a remote fails, where the system's shows no rows.
function listed(path: Path, kind: "table" | "volume"): Promise<Row[]> {
  return query(
    `SELECT * FROM ${quote(path[0]!)}.information_schema.${kind}s
     WHERE ${kind}_schema = :schema ORDER BY ${kind}_name LIMIT ${MOST_ROWS}`,
    { schema: path.slice(1).join(".") },
  );
}

const cutShort = (rows: Row[]) =>
  rows.length === MOST_ROWS && note(`These are the first ${MOST_ROWS}: search for the rest.`);

async function tables(path: Path): Promise<Child> {
  const rows = await listed(path, "table");
  return [
    grid(
      rows,
      [
        ["Name", (row) => h("a", { href: tableLink([...path, row.table_name!]) }, row.table_name)],
        ["Kind", (row) => [badge(row.table_type), " ", badge(row.data_source_format)]],
        ["Owner", "table_owner"],
        ["Comment", "comment", "wide"],
      ],
      "There are none that you may see.",
    ),
    cutShort(rows),
  ];
}

async function volumes(path: Path): Promise<Child> {
  const rows = await listed(path, "volume");
  const anchor = ({ volume_name: name }: Row) =>
    h("a", { href: volumeLink([...path, name!]) }, name);
  const list = grid(
    rows,
    [
      ["Name", anchor],
      ["Kind", (row) => badge(row.volume_type)],
      ["Owner", "volume_owner"],
      ["Comment", "comment", "wide"],
    ],
    "",
  );
  return rows.length > 0 && card("Volumes", list, cutShort(rows));
}

async function content(path: Path): Promise<Child> {
  const kind = path.length > 1 ? "SCHEMA" : "CATALOG";
  const { rows } = await run(`DESCRIBE ${kind} EXTENDED ${sqlName(path)}`);
  const details = new Map(rows.map(([name, value]) => [name!, value]));
  const labels = [kind, details.get("Catalog Type") === "Foreign" ? "foreign" : null];
  return [
    headingOf(path, labels, details.get("Comment")),
    later(schemas(path)),
    path.length > 1 && [card("Tables", later(tables(path))), later(volumes(path))],
    card(
      "Details",
      facts([...details].filter(([name, value]) => !NOT_DETAILS.includes(name) && value !== "[]")),
    ),
    card("Grants", later(grants(`${kind} ${sqlName(path)}`))),
  ];
}

export const browsePage = (path: Path) => pageOf(path, () => content(path));
