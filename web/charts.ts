// A line over time, and bars.
import { type Child, h, svg } from "./dom";
import { localTime } from "./format";

export interface Point {
  ms: number;
  value: number;
  label: string;
}

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [900, 220, 64, 12, 12, 28];

/** The least of 1, 2, 4, 10, 20... that is at least `value`, so that its half is round too. */
function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 2, 4, 10].map((step) => step * power).find((top) => top >= value)!;
}

export function lineChart(
  name: string,
  points: Point[],
  format: (n: number) => string,
): SVGElement {
  const times = points.map(({ ms }) => ms);
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const top = roundUp(Math.max(...points.map(({ value }) => value)));
  const x = (ms: number) =>
    LEFT + (WIDTH - LEFT - RIGHT) * (last === first ? 0.5 : (ms - first) / (last - first));
  const y = (value: number) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - value / top);

  const level = (value: number) => [
    svg("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(value), y2: y(value) }),
    svg("text", { x: LEFT - 10, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ];
  const moment = (ms: number, at: number, anchor: string) =>
    svg("text", { x: at, y: HEIGHT - 6, "text-anchor": anchor }, localTime(ms));
  const dot = ({ ms, value, label }: Point) =>
    svg(
      "circle",
      { cx: x(ms), cy: y(value), r: 3 },
      svg("title", {}, `${label}: ${format(value)}`),
    );
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": name },
    [0, top / 2, top].map(level),
    moment(first, LEFT, "start"),
    moment(last, WIDTH - RIGHT, "end"),
    svg("polyline", { points: points.map(({ ms, value }) => `${x(ms)},${y(value)}`).join(" ") }),
    points.map(dot),
  );
}

export interface Bar {
  label: string;
  value: number;
  text: Child;
  tone?: string;
}

export function barChart(bars: Bar[]): HTMLElement {
  const most = Math.max(1, ...bars.map(({ value }) => value));
  const line = ({ label, value, text, tone = "" }: Bar) => {
    const bar = h("div", { class: `bar ${tone}`, hidden: value === 0 });
    bar.style.width = `${(100 * value) / most}%`;
    return [h("dt", {}, label), h("dd", { class: "track" }, bar), h("dd", {}, text)];
  };
  return h("dl", { class: "bars" }, bars.map(line));
}
