// The frame around every page, and which page an address means.
import { isSignedIn, query, signOut } from "./api";
import { type Child, fill, h } from "./dom";
import { link } from "./names";
import { auditPage } from "./pages/audit";
import { browsePage } from "./pages/browse";
import { editorPage } from "./pages/editor";
import { jobsPage } from "./pages/jobs";
import { overviewPage } from "./pages/overview";
import { signInPage } from "./pages/sign_in";
import { tablePage } from "./pages/table";
import { unreadPage } from "./pages/unread";
import { volumePage } from "./pages/volume";
import { reveal, tree } from "./tree";
import { failure, heading, later, note } from "./widgets";

const SECTIONS: [address: string, title: string, page: () => Child][] = [
  ["", "Overview", overviewPage],
  ["sql", "SQL", editorPage],
  ["jobs", "Jobs", jobsPage],
  ["audit", "Audit", auditPage],
  ["unread", "Unread tables", unreadPage],
];

function pageAt(hash: string): Child {
  const [address = "", ...rest] = hash.split("/").slice(1).map(decodeURIComponent);
  const path = ["table", "volume"].includes(address) ? rest.slice(1) : rest;
  const [, title, page] = SECTIONS.find(([own]) => own === address) ?? [];
  document.title = `${title ?? path.join(".")} · Tarn`;
  reveal(path, address === "volume");
  if (page) return page();
  if (address === "browse" && path.length > 0) return browsePage(path);
  if (address === "table" && path.length > 2) return tablePage(path, rest[0]!);
  if (address === "volume" && path.length === 3) return volumePage(path, rest[0]!);
  return heading("No such page", note("Choose one on the left."));
}

function start(): void {
  const anchors = SECTIONS.map(([address, title]) => h("a", { href: link(address) }, title));
  const user = query("SELECT current_user() AS name").then(([row]) => row?.name);
  const main = h("main");
  const side = h(
    "aside",
    {},
    h("a", { class: "brand", href: link() }, h("img", { src: "icon.svg", alt: "" }), "Tarn"),
    h("nav", {}, anchors),
    tree(),
    h("footer", {}, later(user), h("button", { onclick: signOut }, "Sign out")),
  );
  const show = () => {
    for (const a of anchors) a.classList.toggle("current", a.hash === (location.hash || link()));
    try {
      fill(main, pageAt(location.hash));
    } catch (error) {
      fill(main, failure(error));
    }
    main.scrollTop = 0;
  };
  addEventListener("hashchange", show);
  // A link to the page that is open changes no address, and loads it afresh.
  addEventListener("click", ({ target, ctrlKey, metaKey, shiftKey }) => {
    const address = (target as Element).closest("a")?.getAttribute("href");
    if (address === location.hash && !(ctrlKey || metaKey || shiftKey)) show();
  });
  fill(document.body, side, main);
  show();
}

if (isSignedIn()) start();
else fill(document.body, signInPage(start));
