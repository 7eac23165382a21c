// What a table is made from, what is made from it, and who uses it.
import { query } from "../api";
import { type Child, h, svg } from "../dom";
import { count, time } from "../format";
import { parseName, sqlName, tableLink } from "../names";
import { card, grid, later, note } from "../widgets";
import type { Table } from "./description";

const MOST_STEPS = 3;
const MOST_IN_STEP = 20;
const [BOX_WIDTH, BOX_HEIGHT, GAP_X, GAP_Y, MOST_LETTERS] = [180, 48, 70, 16, 22];
const LEAST_SCALE = 0.7; // below which it scrolls
const LAST_YEAR = "event_date >= current_date() - INTERVAL 365 DAYS";

type Edge = [source: string, target: string];

/** The tables one step away along `edges`, then two steps, and so on, each where it is first met. */
function walk(start: string, edges: Edge[], met: Set<string>): string[][] {
  const steps: string[][] = [];
  for (let step = [start]; steps.length < MOST_STEPS; steps.push(step)) {
    const next = edges.filter(([from, to]) => step.includes(from) && !met.has(to));
    step = [...new Set(next.map(([, to]) => to))].slice(0, MOST_IN_STEP);
    if (step.length === 0) break;
    for (const name of step) met.add(name);
  }
  return steps;
}

function box(name: string, [x, y]: [number, number], current: boolean): SVGElement {
  const path = parseName(name);
  const line = (text: string, down: number, kind?: string) =>
    svg(
      "text",
      { x: x + 12, y: y + down, class: kind },
      text.length > MOST_LETTERS ? `${text.slice(0, MOST_LETTERS - 1)}…` : text,
    );
  return svg(
    "a",
    { href: tableLink(path, "lineage"), class: current && "current" },
    svg("title", {}, name),
    svg("rect", { x, y, width: BOX_WIDTH, height: BOX_HEIGHT, rx: 8 }),
    line(path.at(-1)!, 21),
    line(path.slice(0, -1).join("."), 38, "small"),
  );
}

function draw(name: string, edges: Edge[]): Child {
  const met = new Set([name]);
  const sources = walk(
    name,
    edges.map(([from, to]) => [to, from]),
    met,
  );
  const targets = walk(name, edges, met);
  const columns = [...sources.reverse(), [name], ...targets];
  if (met.size === 1)
    return note(
      "No statement that you may see has made this table from another, or another from it.",
    );

  const height = Math.max(...columns.map((column) => column.length)) * (BOX_HEIGHT + GAP_Y);
  const places = new Map<string, [number, number]>();
  for (const [i, column] of columns.entries()) {
    for (const [j, table] of column.entries()) {
      const middle = (height * (j + 0.5)) / column.length;
      places.set(table, [1 + i * (BOX_WIDTH + GAP_X), middle - BOX_HEIGHT / 2]);
    }
  }
  const arrow = ([source, target]: Edge) => {
    const [from, to] = [places.get(source), places.get(target)];
    if (!from || !to) return null;
    const [x1, y1, x2, y2] = [
      from[0] + BOX_WIDTH,
      from[1] + BOX_HEIGHT / 2,
      to[0],
      to[1] + BOX_HEIGHT / 2,
    ];
    const bend = GAP_X / 2;
    return svg("path", {
      d: `M${x1},${y1} C${x1 + bend},${y1} ${x2 - bend},${y2} ${x2 - 2},${y2} m-6,-5 l6,5 l-6,5`,
    });
  };
  const width = columns.length * (BOX_WIDTH + GAP_X) - GAP_X + 2;
  const boxes = [...places].map(([table, place]) => box(table, place, table === name));
  const size = { width, height, viewBox: `0 0 ${width} ${height}` };
  const picture = svg("svg", size, edges.map(arrow), boxes);
  picture.style.minWidth = `${width * LEAST_SCALE}px`;
  const [above, below] = [sources, targets].map((steps) => new Set([name, ...steps.flat()]));
  const isCut = edges.some(
    ([from, to]) => (above!.has(to) && !met.has(from)) || (below!.has(from) && !met.has(to)),
  );
  return [
    h("div", { class: "lineage" }, picture),
    isCut &&
      note(
        `There is more: this shows ${MOST_STEPS} steps each way, of up to ${MOST_IN_STEP} tables each.`,
      ),
  ];
}

async function graph(name: string): Promise<Child> {
  const rows = await query(
    `SELECT DISTINCT source_table_full_name AS source, target_table_full_name AS target
     FROM system.access.table_lineage
     WHERE ${LAST_YEAR} AND source_table_full_name <> target_table_full_name ORDER BY 1, 2`,
  );
  return draw(
    name,
    rows.map((row) => [row.source!, row.target!]),
  );
}

async function users(name: string): Promise<Child> {
  const rows = await query(
    `SELECT created_by, entity_type, if(target_table_full_name <=> :name, 'wrote', 'read') AS did,
       sum(event_count) AS times, max(event_time) AS latest
     FROM system.access.table_lineage
     WHERE ${LAST_YEAR} AND :name IN (source_table_full_name, target_table_full_name)
     GROUP BY 1, 2, 3 ORDER BY latest DESC LIMIT 200`,
    { name },
  );
  return grid(
    rows,
    [
      ["Principal", "created_by"],
      ["Did", "did"],
      ["Through", (row) => row.entity_type?.replace("ICEBERG_REST", "Iceberg REST")],
      ["Times", (row) => count(Number(row.times)), "number"],
      ["Last", (row) => time(row.latest), "wide"],
    ],
    "No use is on record that you may see.",
  );
}

export function lineageTab(table: Table): Child {
  // Lineage keeps names with their ASCII letters in lower case.
  const name = sqlName(table.path).replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  return [card("Lineage", later(graph(name))), card("Use in the last year", later(users(name)))];
}
