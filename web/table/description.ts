// DESCRIBE EXTENDED, parted into its sections.
import { query, type Row } from "../api";
import { type Path, sqlName } from "../names";

export interface Table {
  path: Path;
  name: string; // as SQL spells it
  columns: Row[];
  details: Map<string, string>;
  publication: Map<string, string>; // empty unless it is a published Delta table
  sections: Map<string, Row[]>; // all of them, by heading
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
  const pairs = (heading: string) => new Map(pairsIn(sections.get(heading)));
  const details = pairs("Detailed Table Information");
  return { path, name, columns, sections, details, publication: pairs("Delta Uniform Iceberg") };
}
