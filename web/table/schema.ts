import { query, type Row } from "../api";
import { type Child, h } from "../dom";
import { badge, card, facts, grid, later, snippet } from "../widgets";
import { pairsIn, type Table } from "./description";

// The sections of DESCRIBE that mark columns.
const ROLES = {
  "Partition Information": "partition",
  "Clustering Information": "clustering",
  "Column Masks": "masked",
};
const IN_HEADING = [
  "Catalog",
  "Database",
  "Table",
  "Comment",
  "Type",
  "Provider",
  "Table Properties",
];

async function properties(table: Table): Promise<Child> {
  const rows = await query(`SHOW TBLPROPERTIES ${table.name}`);
  return grid(
    rows,
    [
      ["Key", "key", "code"],
      ["Value", "value", "wide code"],
    ],
    "It has none.",
  );
}

export function schemaTab(table: Table): Child {
  const roles = ({ col_name }: Row) =>
    Object.entries(ROLES)
      .filter(([section]) => table.sections.get(section)?.some((row) => row.col_name === col_name))
      .map(([, role]) => [" ", badge(role)]);
  const details = [...table.details].filter(([name]) => !IN_HEADING.includes(name));
  const isQuery = ([name]: [string, string]) => name.startsWith("View Text");
  const others = [...table.sections].filter(([heading]) => !(heading in ROLES));
  return [
    card(
      "Columns",
      grid(
        table.columns,
        [
          ["Name", (row) => [h("b", {}, row.col_name), roles(row)]],
          ["Type", "data_type", "code"],
          ["Comment", "comment", "wide"],
        ],
        "It has none.",
      ),
    ),
    details.filter(isQuery).map(([name, text]) => card(name, snippet(text))),
    card("Details", facts(details.filter((pair) => !isQuery(pair)))),
    others.map(([heading, rows]) => card(heading, facts(pairsIn(rows)))),
    card("Properties", later(properties(table))),
  ];
}
