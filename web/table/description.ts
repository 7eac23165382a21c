// DESCRIBE EXTENDED, parted into its sections.
import { query, type Row } from "../api";
import { type Path, sqlName } from "../names";

export interface Table {
  path: Path;
  name: string; // as SQL spells it
  columns: Row[];
  details: Map<string, string>;
  // Each of these is empty unless it applies.
  publication: Map<string, string>; // of a Delta table as Iceberg
  asDelta: Map<string, string>; // of an Iceberg table as Delta
  copy: Map<string, string>; // Compatibility Mode's
  refresh: Map<string, string>; // of a streaming table or a materialized view
  sections: Map<string, Row[]>; // the rest, by heading
}

export function pairsIn(rows: Row[] = []): [string, string][] {
  return rows.map((row) => [row.col_name ?? "", row.data_type ?? ""]);
}

export async function describe(path: Path): Promise<Table> {
  const name = sqlName(path);
  const columns: Row[] = [];
  const sections = new Map<string, Row[]>();
  let section = columns;
  for (const row of await query(`DESCRIBE TABLE EXTENDED ${name}`)) {
    // A column may have any name, but it always has a type.
    if (!row.data_type && row.col_name?.startsWith("# ")) {
      section = [];
      sections.set(row.col_name.slice(2), section);
    } else if (row.col_name && (section === columns || row.col_name !== "# col_name")) {
      section.push(row);
    }
  }
  const take = (heading: string) => {
    const pairs = new Map(pairsIn(sections.get(heading)));
    sections.delete(heading);
    return pairs;
  };
  return {
    path,
    name,
    columns,
    sections,
    details: take("Detailed Table Information"),
    publication: take("Delta Uniform Iceberg"),
    asDelta: take("Published as Delta"),
    copy: take("UniForm Compatibility Information"),
    refresh: take("Refresh Information"),
  };
}

export const isView = (table: Table) => table.details.get("Type") === "VIEW";
export const isForeign = (table: Table) => table.details.get("Type") === "FOREIGN";
export const isDelta = (table: Table) => table.details.get("Provider") === "delta";
export const hasPolicy = (table: Table) =>
  table.details.has("Row Filter") || table.sections.has("Column Masks");
