// The other forms in which a table can be read: as Iceberg, as Delta, and as a plain copy.
import { query } from "../api";
import { lineChart } from "../charts";
import type { Child } from "../dom";
import { bytes, duration, plural, time } from "../format";
import { badge, card, facts, failure, grid, later, note, snippet, tiles } from "../widgets";
import { isDelta, type Table } from "./description";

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

const failures = (section: Map<string, string>, ...names: string[]) =>
  names.map((name) => section.get(name) && failure(section.get(name)));

function asIceberg(table: Table): Child {
  const { publication } = table;
  if (publication.size === 0) {
    const now = table.copy.size > 0 ? "are given its copy" : "cannot see this table";
    return card(
      "Not published as Iceberg",
      note(`Iceberg engines ${now}. This shows them its own files, with no copy and no commit:`),
      snippet(`ALTER TABLE ${table.name} START PUBLISHING`),
    );
  }
  return [
    failures(publication, "Last error", "Contract breach"),
    later(versions(table)),
    card(
      "Details",
      facts(["Metadata location", "Contract"].map((name) => [name, publication.get(name)])),
    ),
  ];
}

function asDelta({ name, asDelta: log, copy, details }: Table): Child {
  if (log.size === 0) {
    if (details.get("Type") !== "MANAGED") {
      return card("Not published as Delta", note("Iceberg engines read it as it is."));
    }
    const formats = copy.size > 0 ? "compatibility,delta" : "delta";
    return card(
      "Not published as Delta",
      note("Iceberg engines read it as it is. This shows Delta readers the same files:"),
      snippet(
        `ALTER TABLE ${name}\nSET TBLPROPERTIES ('delta.universalFormat.enabledFormats' = '${formats}')`,
      ),
    );
  }
  return card(
    "Published as Delta",
    failures(log, "Last error"),
    facts([
      ["State", badge(log.get("Delta state"))],
      ["Delta version", log.get("Delta version")],
      ["Iceberg snapshot", log.get("Converted snapshot")],
      ["Readers", log.get("Delta readers")],
      ["Location", log.get("Delta location")],
    ]),
  );
}

function compatibilityCopy({ copy }: Table): Child {
  const number = (name: string) => parseInt(copy.get(name) ?? "", 10);
  const [lag, interval] = [number("Copy lag"), number("Target refresh interval")];
  const exists = copy.has("Copy lag");
  const state = !exists ? "waiting" : lag === 0 ? "current" : "behind";
  return card(
    "Compatibility copy",
    failures(copy, "Last refresh error"),
    facts([
      ["State", badge(copy.get("Last refresh error") ? "failing" : state)],
      ["Lag", exists && duration(lag)],
      ["Refreshed", interval > 0 ? `at most every ${duration(interval)}` : "after each commit"],
      ["Last refreshed", time(copy.get("Last refreshed at"))],
      ["Copied version", copy.get("Last refreshed version")],
      ["Size", exists && `${plural(number("Copy files"), "file")}, ${bytes(number("Copy bytes"))}`],
      ["Location", copy.get("Copy location")],
    ]),
  );
}

export const publishingTab = (table: Table) => [
  table.copy.size > 0 && compatibilityCopy(table),
  isDelta(table) ? asIceberg(table) : asDelta(table),
];
