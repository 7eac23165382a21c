// How publishing and background work are going, worst first.
import { query, type Row } from "../api";
import type { Child } from "../dom";
import { count, duration, time } from "../format";
import { pathIn } from "../names";
import { badge, card, grid, heading, later, note, tableAnchor, tiles } from "../widgets";
import { jobsGrid } from "./jobs";

const MOST_TABLES = 200;
const MOST_JOBS = 1000;

async function totals(): Promise<Child> {
  // This asks every foreign catalog's remote, so nothing else waits for it.
  const tables = later(
    query("SELECT count(*) AS n FROM system.information_schema.tables").then(([row]) =>
      count(Number(row?.n)),
    ),
  );
  const [row = {}] = await query(
    `SELECT count(*) AS published,
       count_if(state = 'BEHIND') AS behind, count_if(state = 'FAILING') AS failing
     FROM system.storage.published_tables`,
  );
  const figure = (name: string) => count(Number(row[name]));
  return tiles(
    ["Tables and views", tables],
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
        ["Shows version", "converted_delta_version", "number"],
        ["Lag", (row) => duration(Number(row.lag_ms)), "number"],
        ["Committed", (row) => time(row.converted_delta_timestamp)],
        ["Trouble", (row) => row.last_error ?? row.contract_breach, "wide"],
      ],
      "None that you may see. ALTER TABLE name START PUBLISHING publishes a Delta table.",
    ),
    rows.length === MOST_TABLES && note(`These are the first ${MOST_TABLES}.`),
  ];
}

/** Each kind of work on a table whose last job to end has failed. */
async function failedWork(): Promise<Child> {
  const last = new Map<string, Row>();
  for (const job of (await query(`SHOW JOBS LIMIT ${MOST_JOBS}`)).reverse()) {
    const hasEnded = job.state === "succeeded" || job.state === "failed";
    if (hasEnded) last.set(`${job.kind} ${job.operation} ${job.table}`, job);
  }
  const failed = [...last.values()].filter((job) => job.state === "failed").reverse();
  return failed.length > 0 && card("Work that last failed", jobsGrid(failed));
}

export function overviewPage(): Child {
  return [
    heading("Overview"),
    later(totals()),
    later(failedWork()),
    card("Published tables", later(published())),
  ];
}
