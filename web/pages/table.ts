// One table or view, with a tab for each thing to know of it.
import { type Child, h } from "../dom";
import { type Path, sqlName, tableLink } from "../names";
import { accessTab } from "../table/access";
import { connectTab } from "../table/connect";
import { describe, type Table } from "../table/description";
import { historyTab } from "../table/history";
import { lineageTab } from "../table/lineage";
import { publishingTab } from "../table/publishing";
import { schemaTab } from "../table/schema";
import { storageTab } from "../table/storage";
import { badge, heading, later, note } from "../widgets";
import { breadcrumbs } from "./browse";
import { draft } from "./editor";

const always = () => true;
const hasFiles = (table: Table) => table.details.get("Type") !== "VIEW";
const isDelta = (table: Table) => table.details.get("Provider") === "delta";

const TABS: [name: string, applies: (table: Table) => boolean, content: (table: Table) => Child][] =
  [
    ["schema", always, schemaTab],
    ["history", hasFiles, historyTab],
    ["publishing", isDelta, publishingTab],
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
  const { details, publication } = table;
  const labels = [
    details.get("Type"),
    details.get("Provider"),
    publication.size > 0 ? "published as iceberg" : null,
  ];
  const onclick = () => draft(`SELECT * FROM ${sqlName(path)} LIMIT 100`);
  return [
    heading(
      breadcrumbs(path),
      h("button", { onclick }, "Query"),
      h(
        "p",
        {},
        labels.map((label) => [badge(label), " "]),
      ),
      details.get("Comment") && note(details.get("Comment")),
    ),
    h(
      "nav",
      { class: "tabs" },
      tabs.map(([name]) => anchor(name)),
    ),
    tab(table),
  ];
}

export const tablePage = (path: Path, tab: string) => later(content(path, tab));
