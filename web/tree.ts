// The catalog as a tree that loads as it opens, and the search that stands in for it.
import { query, type Row } from "./api";
import { type Child, fill, h } from "./dom";
import { browseLink, type Path, pathIn, sqlName, tableLink, volumeLink } from "./names";
import { later, note } from "./widgets";

const MOST_LEAVES = 500;
const MOST_MATCHES = 100;
const TYPING_MS = 150;

export async function childrenOf(path: Path): Promise<Path[]> {
  const rows = await query(path.length ? `SHOW SCHEMAS IN ${sqlName(path)}` : "SHOW CATALOGS");
  return rows.map((row) => [...path, row.catalog ?? row.databaseName ?? ""]);
}

function leaf(path: Path, isVolume: boolean, detail?: string): HTMLElement {
  const attributes = {
    class: isVolume ? "leaf volume" : "leaf",
    href: isVolume ? volumeLink(path) : tableLink(path),
    "data-name": sqlName(path),
  };
  return h("a", attributes, h("span", {}, path.at(-1)), detail && h("small", {}, detail));
}

async function contents(path: Path): Promise<Child> {
  const [children, tables, volumes] = await Promise.all([
    childrenOf(path),
    path.length > 1 ? query(`SHOW TABLES IN ${sqlName(path)}`) : [],
    path.length === 2 ? query(`SHOW VOLUMES IN ${sqlName(path)}`) : [],
  ]);
  const leaves = (rows: Row[], isVolume: boolean) => [
    rows
      .slice(0, MOST_LEAVES)
      .map((row) => leaf([...path, row.tableName ?? row.volume_name ?? ""], isVolume)),
    rows.length > MOST_LEAVES && note(`and ${rows.length - MOST_LEAVES} more: search for them`),
  ];
  return [
    children.map(branch),
    leaves(tables, false),
    leaves(volumes, true),
    children.length + tables.length + volumes.length === 0 && note("empty"),
  ];
}

let shown: Path = [];
let isVolumeShown = false; // a volume may have a table's name
const opened = new Set<string>(); // so that a refresh or a search leaves the tree as it was
const leadsTo = (path: Path) => path.every((name, i) => name === shown[i]);

function branch(path: Path): HTMLElement {
  const name = sqlName(path);
  // Each opening lists afresh.
  const ontoggle = () => {
    if (details.open) {
      opened.add(name);
      fill(details, summary, later(contents(path).finally(mark)));
    } else {
      opened.delete(name);
    }
  };
  const anchor = h("a", { href: browseLink(path), "data-name": name }, path.at(-1));
  const summary = h("summary", {}, anchor);
  const details: HTMLElement & { open: boolean } = h(
    "details",
    { ontoggle, open: opened.has(name) || leadsTo(path) },
    summary,
  );
  return details;
}

function mark(): void {
  setTimeout(() => {
    for (const anchor of place.querySelectorAll<HTMLElement>("[data-name]")) {
      const depth = shown.findIndex(
        (_, i) => sqlName(shown.slice(0, i + 1)) === anchor.dataset.name,
      );
      anchor.classList.toggle(
        "current",
        depth >= 0 && depth === shown.length - 1 && anchor.matches(".volume") === isVolumeShown,
      );
      if (depth >= 0 && !anchor.matches(".leaf")) anchor.closest("details")!.open = true;
    }
  });
}

/** Opens the way to this object, and marks it. */
export function reveal(path: Path, isVolume: boolean): void {
  shown = path;
  isVolumeShown = isVolume;
  mark();
}

async function matches(text: string): Promise<Child> {
  const rows = await query(
    `SELECT table_catalog, table_schema, table_name, is_volume FROM (
       SELECT table_catalog, table_schema, table_name, comment, false AS is_volume
       FROM system.information_schema.tables UNION ALL
       SELECT volume_catalog, volume_schema, volume_name, comment, true
       FROM system.information_schema.volumes)
     WHERE contains(lower(concat_ws('.', table_catalog, table_schema, table_name)), lower(:text))
        OR contains(lower(comment), lower(:text))
     ORDER BY NOT contains(lower(table_name), lower(:text)), 1, 2, 3 LIMIT ${MOST_MATCHES}`,
    { text },
  );
  const found = rows.map((row) =>
    leaf(pathIn(row), row.is_volume === "true", `${row.table_catalog}.${row.table_schema}`),
  );
  return found.length ? found : note("Nothing matches.");
}

const place = h("div", { class: "tree" });
const search = h("input", {
  type: "search",
  placeholder: "Search the catalog",
  "aria-label": "Search the catalog",
});

export function refreshTree(): void {
  const text = search.value.trim();
  fill(place, later((text ? matches(text) : contents([])).finally(mark)));
}

export function tree(): Child {
  let timer = 0;
  search.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(refreshTree, TYPING_MS);
  });
  refreshTree();
  return [search, place];
}
