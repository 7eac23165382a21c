// The SQL editor. It keeps its text while the page lives and stores none, as that may hold secrets.
import { type Cell, type Result, run, type Scope } from "../api";
import { type Child, fill, h } from "../dom";
import { duration, plural } from "../format";
import { link } from "../names";
import { statementsOf, tokenize } from "../script";
import { refreshTree } from "../tree";
import { failure, type GridColumn, grid, heading, note } from "../widgets";

const MOST_ROWS = 1000;
const NUMBERS = /^(BYTE|SHORT|INT|LONG|FLOAT|DOUBLE|DECIMAL)$/;

// The text is typed in transparent letters over its coloured copy.
const input = h("textarea", {
  "aria-label": "SQL",
  placeholder: "SELECT * FROM catalog.schema.table LIMIT 100",
  spellcheck: "false",
  oninput: colour,
  onkeydown: (event: KeyboardEvent) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !running) void runScript();
  },
});
const coloured = h("pre", { "aria-hidden": "true" });
const button = h(
  "button",
  { class: "primary", onclick: () => (running ? running.abort() : runScript()) },
  "Run",
);
const where = h("span", { class: "note" });
const results = h("div", { class: "results" });

let scope: Scope | undefined;
let running: AbortController | undefined;

function colour(): void {
  const spans = tokenize(input.value).map(({ kind, text }) =>
    kind === "other" ? text : h("span", { class: kind }, text),
  );
  fill(coloured, spans, "\n");
}

function resultCard({ columns, rows, truncated }: Result, ms: number): HTMLElement {
  const shown = columns.map(
    ({ name, type_name = "", type_text = "" }, i): GridColumn<Cell[]> => [
      [name, h("small", { title: type_text }, type_text.toLowerCase())],
      (row) => row[i] ?? h("i", {}, "NULL"),
      NUMBERS.test(type_name) ? "number" : "value",
    ],
  );
  const what = columns.length
    ? (truncated ? "The first " : "") + plural(rows.length, "row")
    : "Done";
  const title = h("h2", {}, `${what}, in ${duration(ms)}`);
  return h(
    "section",
    { class: "card" },
    title,
    columns.length > 0 && grid(rows, shown, "No rows."),
  );
}

// Creating a streaming table or a materialized view returns the outcome of its first refresh.
function mayChangeNames(statement: string, { columns }: Result): boolean {
  const verb = tokenize(statement).find(({ kind }) => kind === "keyword");
  return columns.length === 0 || verb?.text.toLowerCase() === "create";
}

async function runScript(): Promise<void> {
  const { value, selectionStart, selectionEnd } = input;
  const [start, end] =
    selectionStart < selectionEnd ? [selectionStart, selectionEnd] : [0, value.length];
  running = new AbortController();
  const { signal } = running;
  button.textContent = "Cancel";
  fill(results).setAttribute("aria-busy", "true");
  try {
    for (const { text, place } of statementsOf(value, start, end)) {
      if (signal.aborted) throw new Error("the rest was cancelled");
      const began = performance.now();
      const result = await run(text, { ...scope, ...place, row_limit: MOST_ROWS }, signal);
      results.append(resultCard(result, Math.round(performance.now() - began)));
      scope = result.scope ?? scope;
      if (mayChangeNames(text, result)) refreshTree();
    }
  } catch (error) {
    results.append(failure(error));
  }
  running = undefined;
  button.textContent = "Run";
  where.textContent = scope ? `in ${scope.catalog}.${scope.schema}` : "";
  results.removeAttribute("aria-busy");
}

/** Adds a statement to the editor, selected and not yet run, and goes there. */
export function draft(statement: string): void {
  const before = input.value.trim() ? `${input.value.trimEnd().replace(/;?$/, ";")}\n\n` : "";
  input.value = `${before}${statement};\n`;
  input.setSelectionRange(before.length, input.value.length);
  colour();
  location.hash = link("sql");
}

export function editorPage(): Child {
  setTimeout(() => input.focus());
  return [
    heading("SQL"),
    h("div", { class: "editor" }, coloured, input),
    h(
      "div",
      { class: "bar-of-controls" },
      button,
      note("Ctrl+Enter runs the selection, or else everything."),
      where,
    ),
    results,
  ];
}
