// The pieces that pages are made of.
import type { Cell, Row } from "./api";
import { type Child, fill, h } from "./dom";
import { browseLink, type Path, tableLink } from "./names";

export const note = (...text: Child[]) => h("p", { class: "note" }, text);

export function failure(error: unknown): HTMLElement {
  const text = error instanceof Error ? error.message : String(error);
  return h("p", { class: "failure", role: "alert", title: text }, text);
}

/** Stands in for content until it has come, and shows the server's words if it does not. */
export function later(content: Promise<Child>): HTMLElement {
  const place = h("div", { class: "later", "aria-busy": "true" });
  content.catch(failure).then((child) => fill(place, child).removeAttribute("aria-busy"));
  return place;
}

export function heading(title: Child, ...below: Child[]): HTMLElement {
  return h("header", { class: "heading" }, h("h1", {}, title), below);
}

/** The heading of something in the catalog. */
export function headingOf(
  path: Path,
  labels: (Cell | undefined)[] = [],
  comment?: Cell,
  action?: Child,
): Child {
  const crumb = (name: string, i: number) => [
    h("a", { href: browseLink(path.slice(0, i + 1)) }, name),
    " / ",
  ];
  return heading(
    [h("span", { class: "crumbs" }, path.slice(0, -1).map(crumb)), path.at(-1)],
    action,
    labels.length > 0 &&
      h(
        "p",
        {},
        labels.map((label) => [badge(label), " "]),
      ),
    comment && note(comment),
  );
}

/** The page of something that may be missing, or in a remote catalog that is down. */
export function pageOf(path: Path, content: () => Promise<Child>): HTMLElement {
  const place = h("div", { class: "later" });
  const load = (): void => {
    const failed = (error: unknown) => [
      headingOf(path, [], null, h("button", { onclick: load }, "Try again")),
      failure(error),
    ];
    fill(place, later(content().catch(failed)));
  };
  load();
  return place;
}

export function card(title: string, ...body: Child[]): HTMLElement {
  return h("section", { class: "card" }, h("h2", {}, title), body);
}

const TONES: [tone: string, words: RegExp][] = [
  ["good", /^(current|succeeded|allowed|healthy)$/],
  ["warn", /^(behind|paused)$/],
  ["bad", /^(failing|failed|denied|stopped)$/],
  ["info", /^(running|applied|foreign|streaming table|materialized view)$/],
];

export function badge(text: Cell | undefined): Child {
  if (!text) return null;
  const word = text.toLowerCase().replaceAll("_", " ");
  const [tone] = TONES.find(([, words]) => words.test(word)) ?? [""];
  return h("span", { class: `badge ${tone}` }, word);
}

export function tiles(...figures: [label: string, value: Child][]): HTMLElement {
  const tile = ([label, value]: [string, Child]) =>
    h("div", {}, h("dt", {}, label), h("dd", {}, value));
  return h("dl", { class: "tiles" }, figures.map(tile));
}

export function facts(pairs: [name: string, value: Child][]): HTMLElement {
  const shown = pairs.filter(([, value]) => value);
  return h(
    "dl",
    { class: "facts" },
    shown.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

const IN_EVERY_SNAPSHOT = /^(total|manifests)-/;

/** From a JSON object of strings, without those that say nothing. */
export function pairs(json: Cell | undefined): Child {
  const pair = ([name, value]: [string, unknown]) => [
    h("span", { class: "pair" }, h("i", {}, name), ` ${value}`),
    " ",
  ];
  return Object.entries<string>(JSON.parse(json ?? "{}"))
    .filter(([name, value]) => !["", "[]", "{}"].includes(value) && !IN_EVERY_SNAPSHOT.test(name))
    .map(pair);
}

export const tableAnchor = (path: Path, tab?: string) =>
  h("a", { href: tableLink(path, tab) }, path.join("."));

/** A title, and a column's name or what makes a cell of a row, and perhaps a class. */
export type GridColumn<T> = [title: Child, cell: keyof T | ((row: T) => Child), kind?: string];

export function grid<T = Row>(rows: T[], columns: GridColumn<T>[], ifEmpty: string): HTMLElement {
  if (rows.length === 0) return note(ifEmpty);
  const head = columns.map(([title, , kind]) => h("th", { class: kind }, title));
  const line = (row: T) =>
    columns.map(([, cell, kind]) =>
      h("td", { class: kind }, typeof cell === "function" ? cell(row) : (row[cell] as Child)),
    );
  const body = h(
    "tbody",
    {},
    rows.map((row) => h("tr", {}, line(row))),
  );
  return h("div", { class: "grid" }, h("table", {}, h("thead", {}, h("tr", {}, head)), body));
}

export function snippet(text: string): HTMLElement {
  const code = h("pre", {}, text);
  // A page that came by plain HTTP from another machine has no clipboard API.
  const copy = () => {
    getSelection()?.selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  };
  const button = h("button", { type: "button", onclick: copy }, "Copy");
  return h("div", { class: "snippet" }, button, code);
}
