// How publishing is going, worst first.
import { query } from "../api";
import type { Child } from "../dom";
import { count, duration, time } from "../format";
import { pathIn } from "../names";
import { badge, card, grid, heading, later, note, tableAnchor, tiles } from "../widgets";

const MOST_TABLES = 200;

async function totals(): Promise<Child> {
  const [row = {}] = await query(
    `SELECT (SELECT count(*) FROM system.information_schema.tables) AS tables, count(*) AS published,
       count_if(state = 'BEHIND') AS behind, count_if(state = 'FAILING') AS failing
     FROM system.storage.published_tables`,
  );
  const figure = (name: string) => count(Number(row[name]));
  return tiles(
    ["Tables and views", figure("tables")],
    ["Published as Iceberg", figure("published")],
    ["Behind", figure("behind")],
    ["Failing", figure("failing")],
  );
}

async function published(): Promise<Child> {
  const rows = await query(
    `SELECT * FROM system.storage.published_tables
     ORDER BY state = 'CURRENT', lag_ms DESC, converted_delta_timestamp DESC LIMIT ${MOST_TABLES}`,
  );
  return [
    grid(
      rows,
      [
        ["Table", (row) => tableAnchor(pathIn(row), "publishing")],
        ["State", (row) => badge(row.state)],
        ["Delta version", "converted_delta_version", "number"],
        ["Lag", (row) => duration(Number(row.lag_ms)), "number"],
        ["Last commit", (row) => time(row.converted_delta_timestamp)],
        ["Trouble", (row) => row.last_error ?? row.contract_breach, "wide"],
      ],
      "No Delta table is published yet. ALTER TABLE name START PUBLISHING publishes one.",
    ),
    rows.length === MOST_TABLES && note(`These are the first ${MOST_TABLES}.`),
  ];
}

export function overviewPage(): Child {
  return [heading("Overview"), later(totals()), card("Published tables", later(published()))];
}
