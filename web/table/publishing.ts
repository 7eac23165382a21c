// Each Delta version beside the Iceberg snapshot that stands for it.
import { query } from "../api";
import { lineChart } from "../charts";
import type { Child } from "../dom";
import { duration, time } from "../format";
import { badge, card, facts, failure, grid, later, note, snippet, tiles } from "../widgets";
import type { Table } from "./description";

function stateOf({ publication }: Table): string {
  if (publication.has("Paused")) return "paused";
  if (publication.get("Last error")) return "failing";
  return parseInt(publication.get("Lag") ?? "", 10) === 0 ? "current" : "behind";
}

async function versions(table: Table): Promise<Child> {
  const [[newest], rows] = await Promise.all([
    query(`DESCRIBE HISTORY ${table.name} LIMIT 1`),
    query(`SHOW PUBLICATIONS OF ${table.name} LIMIT 200`),
  ]);
  const points = rows
    .filter((row) => row.lag_ms)
    .map((row) => ({
      ms: Date.parse(row.published_at!),
      value: Number(row.lag_ms),
      label: `version ${row.delta_version}`,
    }))
    .reverse();
  return [
    tiles(
      ["Delta is at version", newest?.version],
      ["Iceberg shows version", table.publication.get("Converted delta version") ?? "none"],
      ["Lag now", duration(parseInt(table.publication.get("Lag") ?? "0", 10))],
      ["State", badge(stateOf(table))],
    ),
    points.length > 0 &&
      card("Time from commit to publication", lineChart("Lag over time", points, duration)),
    card(
      "Versions",
      grid(
        rows,
        [
          ["Delta version", "delta_version", "number"],
          ["Committed", (row) => time(row.delta_timestamp)],
          ["Iceberg snapshot", "snapshot_id", "code"],
          ["Published", (row) => time(row.published_at)],
          ["Lag", (row) => row.lag_ms && duration(Number(row.lag_ms)), "number"],
        ],
        "None is published yet.",
      ),
    ),
  ];
}

export function publishingTab(table: Table): Child {
  const { publication } = table;
  if (publication.size === 0) {
    return card(
      "Not published",
      note(
        "Iceberg engines cannot see this table. This shows it to them, with no copy and no commit:",
      ),
      snippet(`ALTER TABLE ${table.name} START PUBLISHING`),
    );
  }
  return [
    ["Last error", "Contract breach"].map(
      (name) => publication.get(name) && failure(publication.get(name)),
    ),
    later(versions(table)),
    card(
      "Details",
      facts(["Metadata location", "Contract"].map((name) => [name, publication.get(name)])),
    ),
  ];
}
