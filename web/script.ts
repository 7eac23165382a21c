// Enough of SQL's spelling to colour a script, and to part it into statements.

export interface Token {
  kind: "comment" | "string" | "name" | "number" | "keyword" | "other";
  text: string;
}

const KEYWORDS = new Set(
  `all alter analyze and as between by case cast catalog cluster comment create delete desc describe
  distinct drop else end except exists explain from full grant group having if in inner insert into is
  join left like limit materialized merge not null on optimize or order outer over partition refresh
  replace revoke right schema select set show streaming table then to union update use using vacuum
  values view when where with`.split(/\s+/),
);

const PATTERNS: [Token["kind"], RegExp][] = [
  ["comment", /--.*/y],
  ["string", /r'[^']*'?|r"[^"]*"?|'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?/isy],
  ["name", /`[^`]*`?/y],
  ["number", /\d[\w.]*/y],
  ["other", /\w+|\s+|./sy],
];

/** These comments nest, which no pattern can follow. */
function blockComment(script: string, start: number): Token {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = start;
  let depth = 0;
  for (const mark of script.matchAll(marks)) {
    depth += mark[0] === "/*" ? 1 : -1;
    if (depth === 0) return { kind: "comment", text: script.slice(start, mark.index + 2) };
  }
  return { kind: "comment", text: script.slice(start) };
}

function tokenAt(script: string, start: number): Token {
  if (script.startsWith("/*", start)) return blockComment(script, start);
  for (const [, pattern] of PATTERNS) pattern.lastIndex = start;
  const [kind, pattern] = PATTERNS.find(([, own]) => own.test(script))!;
  const text = script.slice(start, pattern.lastIndex);
  return { kind: KEYWORDS.has(text.toLowerCase()) ? "keyword" : kind, text };
}

export function tokenize(script: string): Token[] {
  const tokens: Token[] = [];
  for (let at = 0; at < script.length; at += tokens.at(-1)!.text.length) {
    tokens.push(tokenAt(script, at));
  }
  return tokens;
}

/** Each with the line and column at which it starts, so that errors count from the script's start. */
export function statementsOf(script: string, start: number, end: number) {
  const statements = [];
  let [from, at, blank] = [start, start, true];
  for (const { kind, text } of [
    ...tokenize(script.slice(start, end)),
    { kind: "other", text: ";" },
  ]) {
    if (text === ";") {
      const lines = script.slice(0, from).split("\n");
      const place = { start_line: lines.length, start_column: lines.at(-1)!.length + 1 };
      if (!blank) statements.push({ text: script.slice(from, at), place });
      [from, blank] = [at + 1, true];
    } else {
      blank &&= kind === "comment" || text.trim() === "";
    }
    at += text.length;
  }
  return statements;
}
