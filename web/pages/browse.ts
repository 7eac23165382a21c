// A catalog or a schema.
import { query } from "../api";
import { type Child, h } from "../dom";
import { browseLink, type Path, sqlName, tableLink } from "../names";
import { grants } from "../table/access";
import { childrenOf } from "../tree";
import { badge, card, grid, heading, later, note } from "../widgets";

const MOST_TABLES = 1000;

export function breadcrumbs(path: Path): Child {
  const crumb = (name: string, i: number) => [
    h("a", { href: browseLink(path.slice(0, i + 1)) }, name),
    " / ",
  ];
  return [h("span", { class: "crumbs" }, path.slice(0, -1).map(crumb)), path.at(-1)];
}

async function schemas(path: Path): Promise<Child> {
  const children = await childrenOf(path);
  if (children.length === 0 && path.length > 1) return null;
  const anchor = (child: Path) => h("a", { href: browseLink(child) }, child.at(-1));
  return card("Schemas", grid(children, [["Name", anchor]], "There are none that you may see."));
}

async function tables(path: Path): Promise<Child> {
  const rows = await query(
    `SELECT * FROM system.information_schema.tables
     WHERE table_catalog = :catalog AND table_schema = :schema
     ORDER BY table_name LIMIT ${MOST_TABLES}`,
    { catalog: path[0]!, schema: path.slice(1).join(".") },
  );
  return [
    grid(
      rows,
      [
        ["Name", (row) => h("a", { href: tableLink([...path, row.table_name!]) }, row.table_name)],
        ["Kind", (row) => [badge(row.table_type), " ", badge(row.data_source_format)]],
        ["Owner", "table_owner"],
        ["Comment", "comment", "wide"],
      ],
      "There are none that you may see.",
    ),
    rows.length === MOST_TABLES && note(`These are the first ${MOST_TABLES}: search for the rest.`),
  ];
}

export function browsePage(path: Path): Child {
  const kind = path.length > 1 ? "SCHEMA" : "CATALOG";
  return [
    heading(breadcrumbs(path), h("p", {}, badge(kind))),
    later(schemas(path)),
    path.length > 1 && card("Tables", later(tables(path))),
    card("Grants", later(grants(`${kind} ${sqlName(path)}`))),
  ];
}
