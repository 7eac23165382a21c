// What a table takes in storage, and whether its files are of a good size.
import { type Cell, query, type Row } from "../api";
import { barChart } from "../charts";
import type { Child } from "../dom";
import { bytes, count, plural } from "../format";
import { card, later, note, snippet, tiles } from "../widgets";
import { hasPolicy, isDelta, isForeign, type Table } from "./description";

const sum = (rows: Row[], column: string) =>
  rows.reduce((all, row) => all + Number(row[column]), 0);

async function parts(table: Table): Promise<Child> {
  const [detail = {}] = await query(`DESCRIBE DETAIL ${table.name}`);
  if (!detail.sizeInBytes)
    return note("Only its managers see the sizes of a table with a row filter or a mask.");
  const bar = (label: string, size?: string | null) => {
    const value = Number(size ?? 0);
    return { label, value, text: bytes(value) };
  };
  const isPublished = table.publication.size > 0;
  const all: [label: string, size: Cell | undefined, applies: boolean][] = [
    ["Data", detail.sizeInBytes, true],
    ["Delta log", detail.deltaLogSizeInBytes, isDelta(table)],
    ["Iceberg metadata", detail.icebergMetadataSizeInBytes, isPublished],
    ["Repaired copies", detail.repairedCopiesSizeInBytes, isPublished],
    ["Sanitised copies", detail.sanitisedCopiesSizeInBytes, hasPolicy(table)],
    ["Compatibility copy", table.copy.get("Copy bytes"), table.copy.size > 0],
  ];
  const shown = all.filter(([, size, applies]) => applies || Number(size) > 0);
  return barChart(shown.map(([label, size]) => bar(label, size)));
}

async function health(table: Table): Promise<Child> {
  const bands = await query(`SHOW FILE SIZES OF ${table.name}`);
  const files = sum(bands, "num_files");
  const small = sum(
    bands.filter((band) => band.is_small === "true"),
    "num_files",
  );
  const withDeletes = sum(bands, "num_files_with_deletes");
  const bars = bands.map((band, i) => {
    const [least, next] = [bytes(Number(band.min_size)), bands[i + 1]?.min_size];
    const value = Number(band.num_files);
    return {
      label: next ? `${least} to ${bytes(Number(next))}` : `${least} or more`,
      value,
      text: value ? `${plural(value, "file")}, ${bytes(Number(band.size_in_bytes))}` : "",
      tone: band.is_small === "true" && small > 1 ? "warn" : "",
    };
  });
  return [
    tiles(
      ["Data files", count(files)],
      ["Mean size", bytes(sum(bands, "size_in_bytes") / Math.max(files, 1))],
      ["Small files", count(small)],
      ["Files with deletes", count(withDeletes)],
    ),
    card(
      "Files by size",
      barChart(bars),
      (small > 1 || withDeletes > 0) &&
        !isForeign(table) && [
          note("This joins the small files of each partition, and folds deletes in:"),
          snippet(`OPTIMIZE ${table.name}`),
        ],
    ),
  ];
}

export const storageTab = (table: Table) => [
  later(health(table)),
  card("Bytes", later(parts(table))),
];
