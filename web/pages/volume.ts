// A volume, and the files in one of its folders.
import { query, type Row } from "../api";
import { type Child, h } from "../dom";
import { bytes, localTime } from "../format";
import { type Path, sqlName, sqlString, volumeLink } from "../names";
import { grants } from "../table/access";
import { card, facts, grid, headingOf, later, note, pageOf } from "../widgets";
import { draft } from "./editor";

const MOST_FILES = 1000;

// A folder is empty for the volume's root, and otherwise ends in a slash.
function folderString(path: Path, folder: string): string {
  return sqlString(`/Volumes/${path.join("/")}/${folder}`);
}

function trail(path: Path, folder: string): Child {
  const levels = folder.split("/").slice(0, -1);
  const step = (name: string, i: number) => [
    " / ",
    h("a", { href: volumeLink(path, `${levels.slice(0, i + 1).join("/")}/`) }, name),
  ];
  return folder && note(h("a", { href: volumeLink(path) }, path.at(-1)), levels.map(step));
}

async function files(path: Path, folder: string): Promise<Child> {
  const rows = await query(`LIST ${folderString(path, folder)} LIMIT ${MOST_FILES}`);
  const isFolder = (row: Row) => row.name!.endsWith("/");
  const name = (row: Row) =>
    isFolder(row) ? h("a", { href: volumeLink(path, folder + row.name) }, row.name) : row.name;
  return [
    grid(
      rows,
      [
        ["Name", name, "wide"],
        ["Size", (row) => !isFolder(row) && bytes(Number(row.size)), "number"],
        ["Modified", (row) => !isFolder(row) && localTime(Number(row.modification_time))],
      ],
      "There are none.",
    ),
    rows.length === MOST_FILES && note(`These are the first ${MOST_FILES}.`),
  ];
}

async function content(path: Path, folder: string): Promise<Child> {
  const [volume = {}] = await query(`DESCRIBE VOLUME ${sqlName(path)}`);
  const onclick = () => draft(`SELECT * FROM read_files(${folderString(path, folder)}) LIMIT 100`);
  const action = h("button", { onclick }, "Query");
  return [
    headingOf(path, ["volume", volume.volume_type], volume.comment, action),
    card("Files", trail(path, folder), later(files(path, folder))),
    card(
      "Details",
      facts([
        ["Owner", volume.owner],
        ["Location", volume.storage_location],
      ]),
    ),
    card("Grants", later(grants(`VOLUME ${sqlName(path)}`))),
  ];
}

export const volumePage = (path: Path, folder: string) => pageOf(path, () => content(path, folder));
