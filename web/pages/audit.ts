import { query } from "../api";
import { type Child, fill, form, h } from "../dom";
import { time } from "../format";
import { badge, card, grid, heading, later, note } from "../widgets";

async function events(text: string, outcome: string, days: number): Promise<Child> {
  const since = new Date(Date.now() - days * 8.64e7).toISOString();
  const rows = await query(
    `SELECT * FROM system.access.audit
     WHERE event_time >= TIMESTAMP '${since}' AND :outcome IN ('', outcome)
       AND contains(lower(concat_ws(' ', principal, action_name, object, detail)), lower(:text))
     ORDER BY event_time DESC LIMIT 200`,
    { text, outcome },
  );
  return grid(
    rows,
    [
      ["Time", (row) => time(row.event_time)],
      ["Principal", "principal"],
      ["Through", "service_name"],
      ["Outcome", (row) => badge(row.outcome)],
      ["What", (row) => [h("b", {}, row.action_name), ` ${row.object}`, note(row.detail)], "wide"],
    ],
    "No event matches.",
  );
}

function choice(label: string, options: Record<string, string>): HTMLSelectElement {
  const option = ([value, text]: [string, string]) => h("option", { value }, text);
  return h("select", { "aria-label": label }, Object.entries(options).map(option));
}

export function auditPage(): Child {
  const text = h("input", {
    type: "search",
    placeholder: "Principal, action or object",
    "aria-label": "Filter",
  });
  const outcome = choice("Outcome", {
    "": "Any outcome",
    denied: "Denied",
    applied: "Applied",
    allowed: "Allowed",
  });
  const period = choice("Period", {
    1: "Last day",
    7: "Last week",
    30: "Last 30 days",
    365: "Last year",
  });
  const place = h("div");
  const load = () =>
    fill(place, later(events(text.value.trim(), outcome.value, Number(period.value))));
  outcome.onchange = period.onchange = load;
  load();
  return [
    heading("Audit", note("Every decision and every change, whichever way it came.")),
    form("bar-of-controls", load, text, outcome, period, h("button", {}, "Filter")),
    card("The newest 200 that match", place),
  ];
}
