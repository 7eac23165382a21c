// Numbers, sizes and times for people.
import type { Cell } from "./api";
import { type Child, h } from "./dom";

export const count = (n: number) => n.toLocaleString("en");
export const plural = (n: number, noun: string) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

function scaled(amount: number, steps: [unit: string, size: number][]): string {
  const [unit, size] = steps.findLast(([, least]) => amount >= least) ?? steps[0]!;
  const value = amount / size;
  return `${value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 })} ${unit}`;
}

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

export function bytes(n: number): string {
  return scaled(
    n,
    BYTE_UNITS.map((unit, i) => [unit, 1024 ** i]),
  );
}

export function duration(ms: number): string {
  return scaled(ms, [
    ["ms", 1],
    ["s", 1e3],
    ["min", 6e4],
    ["h", 3.6e6],
    ["d", 8.64e7],
  ]);
}

export function localTime(moment: string | number): string {
  const style = { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" } as const;
  return new Date(moment).toLocaleString("en", style);
}

/** In the viewer's zone, with UTC on hover. */
export function time(text: Cell | undefined): Child {
  return text && h("time", { datetime: text, title: text }, localTime(text));
}
