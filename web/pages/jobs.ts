import { query, type Row } from "../api";
import { type Child, h } from "../dom";
import { time } from "../format";
import { parseName } from "../names";
import { badge, card, grid, heading, later, note, pairs, tableAnchor } from "../widgets";

const TAB_OF_KIND: Record<string, string> = {
  refresh: "refresh",
  compatibility: "publishing",
  "publish as delta": "publishing",
};

export function story({ reason, outcome, attempts, due_at }: Row): Child {
  return [
    h("p", {}, reason, Number(attempts) > 1 && ` (attempt ${attempts})`),
    due_at && h("p", {}, "due ", time(due_at)),
    outcome?.startsWith('{"') ? pairs(outcome) : note(outcome),
  ];
}

function tableOf(job: Row): Child {
  const path = parseName(job.table ?? "");
  return path.length > 2 ? tableAnchor(path, TAB_OF_KIND[job.kind!] ?? "history") : job.table;
}

export function jobsGrid(jobs: Row[]): Child {
  return grid(
    jobs,
    [
      ["Queued", (row) => time(row.created_at)],
      ["Work", (row) => (row.operation || row.kind)?.toLowerCase().replaceAll("_", " ")],
      ["Table", tableOf],
      ["State", (row) => badge(row.state)],
      ["Why, and how it ended", story, "wide"],
    ],
    "No job has run on your tables in the last 7 days.",
  );
}

export function jobsPage(): Child {
  return [
    heading(
      "Jobs",
      note("Maintenance, refreshes and other background work on the tables that you manage."),
    ),
    card("The newest 200", later(query("SHOW JOBS LIMIT 200").then(jobsGrid))),
  ];
}
