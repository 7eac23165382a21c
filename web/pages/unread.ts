import { query } from "../api";
import type { Child } from "../dom";
import { time } from "../format";
import { pathIn } from "../names";
import { card, grid, heading, later, note, tableAnchor } from "../widgets";

async function unread(): Promise<Child> {
  const rows = await query(
    `SELECT * FROM system.access.published_table_reads
     WHERE last_read_at IS NULL OR last_read_at < now() - INTERVAL 90 DAYS
     ORDER BY last_read_at NULLS FIRST, catalog_name, schema_name, table_name LIMIT 1000`,
  );
  return grid(
    rows,
    [
      ["Table", (row) => tableAnchor(pathIn(row), "publishing")],
      ["Owner", "table_owner"],
      ["Last read", (row) => time(row.last_read_at) || "no read on record", "wide"],
    ],
    "Each published table that you manage has been read in the last 90 days.",
  );
}

export function unreadPage(): Child {
  return [
    heading(
      "Unread tables",
      note("Published tables that you manage. Readers that open a table by its path are not seen."),
    ),
    card("Not read in 90 days", later(unread())),
  ];
}
