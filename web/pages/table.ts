// One table or view, with a tab for each thing to know of it.
import { type Child, h } from "../dom";
import { type Path, sqlName, tableLink } from "../names";
import { accessTab } from "../table/access";
import { connectTab } from "../table/connect";
import { describe, isForeign, isView, type Table } from "../table/description";
import { historyTab } from "../table/history";
import { lineageTab } from "../table/lineage";
import { publishingTab } from "../table/publishing";
import { refreshTab } from "../table/refresh";
import { schemaTab } from "../table/schema";
import { storageTab } from "../table/storage";
import { headingOf, pageOf } from "../widgets";
import { draft } from "./editor";

const always = () => true;
const hasFiles = (table: Table) => !isView(table);

const TABS: [name: string, applies: (table: Table) => boolean, content: (table: Table) => Child][] =
  [
    ["schema", always, schemaTab],
    ["refresh", (table) => table.refresh.size > 0, refreshTab],
    ["history", hasFiles, historyTab],
    ["publishing", (table) => hasFiles(table) && !isForeign(table), publishingTab],
    ["storage", hasFiles, storageTab],
    ["access", always, accessTab],
    ["lineage", always, lineageTab],
    ["connect", hasFiles, connectTab],
  ];

async function content(path: Path, wanted: string): Promise<Child> {
  const table = await describe(path);
  const tabs = TABS.filter(([, applies]) => applies(table));
  const [current, , tab] = tabs.find(([name]) => name === wanted) ?? tabs[0]!;
  const anchor = (name: string) =>
    h("a", { href: tableLink(path, name), class: name === current && "current" }, name);
  const { details } = table;
  const labels = [
    details.get("Type"),
    details.get("Provider"),
    table.publication.size > 0 ? "published as iceberg" : null,
    table.asDelta.size > 0 ? "published as delta" : null,
    table.copy.size > 0 ? "compatibility copy" : null,
  ];
  const onclick = () => draft(`SELECT * FROM ${sqlName(path)} LIMIT 100`);
  return [
    headingOf(path, labels, details.get("Comment"), h("button", { onclick }, "Query")),
    h(
      "nav",
      { class: "tabs" },
      tabs.map(([name]) => anchor(name)),
    ),
    tab(table),
  ];
}

export const tablePage = (path: Path, tab: string) => pageOf(path, () => content(path, tab));
