import { query } from "../api";
import type { Child } from "../dom";
import { time } from "../format";
import { card, grid, later, pairs } from "../widgets";
import { isDelta, type Table } from "./description";

async function commits(table: Table): Promise<Child> {
  return grid(
    await query(`DESCRIBE HISTORY ${table.name} LIMIT 200`),
    [
      [isDelta(table) ? "Version" : "Snapshot", "version", "number"],
      ["Time", (row) => time(row.timestamp)],
      ["Operation", "operation"],
      ["By", (row) => row.userName ?? row.engineInfo],
      ["What", (row) => [pairs(row.operationParameters), pairs(row.operationMetrics)], "wide"],
    ],
    "It has no commit yet.",
  );
}

export const historyTab = (table: Table) => card("The newest 200 commits", later(commits(table)));
