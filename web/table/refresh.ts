// What keeps a streaming table or a materialized view current, and how that has gone.
import { query } from "../api";
import type { Child } from "../dom";
import { time } from "../format";
import { story } from "../pages/jobs";
import { badge, card, facts, grid, later, note, snippet } from "../widgets";
import type { Table } from "./description";

async function runs(table: Table): Promise<Child> {
  const jobs = await query(`SHOW JOBS OF ${table.name} LIMIT 200`);
  return grid(
    jobs.filter((job) => job.kind === "refresh"),
    [
      ["Queued", (row) => time(row.created_at)],
      ["State", (row) => badge(row.state)],
      ["Why, and how it ended", story, "wide"],
    ],
    "None is on record that you may see.",
  );
}

export function refreshTab(table: Table): Child {
  const { refresh } = table;
  const kind = table.details.get("Type")?.replace("_", " ");
  const text = refresh.get("View Text");
  return [
    card(
      "Refreshing",
      facts([
        ["Schedule", refresh.get("Refresh Schedule")],
        ["Runs as", refresh.get("Runs As")],
        ["Last refreshed", time(refresh.get("Last Refreshed")) || "never"],
      ]),
      snippet(`REFRESH ${kind} ${table.name}`),
    ),
    card("Definition", text ? snippet(text) : note("It awaits a flow.")),
    card("Recent refreshes", later(runs(table))),
  ];
}
