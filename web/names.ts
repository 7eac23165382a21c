// The names of catalogs, schemas and tables: as SQL spells them, and as links.
import type { Row } from "./api";

/** A catalog, any levels of schema, and perhaps a table. */
export type Path = string[];

export function quote(name: string): string {
  return /^[A-Za-z_]\w*$/.test(name) ? name : `\`${name.replaceAll("`", "``")}\``;
}

export const sqlName = (path: Path) => path.map(quote).join(".");

export const sqlString = (text: string) => `'${text.replace(/['\\]/g, "\\$&")}'`;

/** The reverse of sqlName. */
export function parseName(text: string): Path {
  const parts = text.match(/`(?:[^`]|``)*`|[^.]+/g) ?? [];
  return parts.map((part) => (part[0] === "`" ? part.slice(1, -1).replaceAll("``", "`") : part));
}

/** From a system table, which joins a nested schema's levels with dots. */
export function pathIn(row: Row): Path {
  const schema = row.table_schema ?? row.schema_name ?? "";
  return [row.table_catalog ?? row.catalog_name ?? "", ...schema.split("."), row.table_name ?? ""];
}

export const link = (...parts: string[]) => `#/${parts.map(encodeURIComponent).join("/")}`;
export const tableLink = (path: Path, tab = "schema") => link("table", tab, ...path);
export const browseLink = (path: Path) => link("browse", ...path);
export const volumeLink = (path: Path, folder = "") => link("volume", folder, ...path);
