// The server's public APIs, as the signed-in principal. The token lasts as long as the tab.

const STATEMENTS = "api/2.0/sql/statements";
const TOKEN_KEY = "tarn.token";
const POLL_MS = 200;

export type Cell = string | null;
export type Row = Record<string, Cell | undefined>;
export interface Column {
  name: string;
  type_name?: string;
  type_text?: string; // as SQL spells it
}
export interface Scope {
  catalog: string;
  schema: string;
}
export interface Result {
  columns: Column[];
  rows: Cell[][];
  truncated: boolean;
  scope?: Scope;
}

interface Chunk {
  data_array?: Cell[][];
  next_chunk_index?: number;
}
interface Answer {
  statement_id: string;
  status: { state: string; error?: { message: string } };
  manifest?: { schema: { columns: Column[] }; truncated: boolean };
  result?: Chunk;
  session?: Scope;
}

export const isSignedIn = () => sessionStorage.getItem(TOKEN_KEY) !== null;

export function signOut(): void {
  sessionStorage.removeItem(TOKEN_KEY);
  location.reload();
}

async function read<T>(response: Response): Promise<T> {
  const body = await response.json().catch(() => ({}));
  if (response.ok) return body;
  const message = body.message ?? body.error?.message ?? body.error_description;
  throw new Error(message ?? `the server answered ${response.status}`);
}

function unanswered(): never {
  throw new Error(`no answer from ${location.host} (check that the server is up, and try again)`);
}

function send(token: string, path: string, body?: object): Promise<Response> {
  return fetch(path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  }).catch(unanswered);
}

async function call<T>(path: string, body?: object): Promise<T> {
  const response = await send(sessionStorage.getItem(TOKEN_KEY) ?? "", path, body);
  if (response.status === 401) signOut();
  return read(response);
}

export async function signIn(token: string): Promise<void> {
  if (!/^[!-~]+$/.test(token)) throw new Error("that is not a token: paste it again");
  await read(await send(token, STATEMENTS, { statement: "SHOW CURRENT SCHEMA" }));
  sessionStorage.setItem(TOKEN_KEY, token);
}

export async function tokenForClient(id: string, secret: string): Promise<string> {
  const fields = { grant_type: "client_credentials", client_id: id, client_secret: secret };
  const body = new URLSearchParams({ ...fields, scope: "all-apis" });
  const request = { method: "POST", body, credentials: "omit" } as const;
  const response = await fetch("oidc/v1/token", request).catch(unanswered);
  return (await read<{ access_token: string }>(response)).access_token;
}

/** Runs one statement. With a `signal` it can be cancelled; `fields` go into the request. */
export async function run(statement: string, fields = {}, signal?: AbortSignal): Promise<Result> {
  const wait_timeout = signal ? "0s" : "30s";
  let answer = await call<Answer>(STATEMENTS, { statement, wait_timeout, ...fields });
  const path = `${STATEMENTS}/${answer.statement_id}`;
  for (let pause = 5; ["PENDING", "RUNNING"].includes(answer.status.state); pause *= 2) {
    if (signal?.aborted) await call(`${path}/cancel`, {});
    await new Promise((resume) => setTimeout(resume, Math.min(pause, POLL_MS)));
    answer = await call(path);
  }
  if (answer.status.state !== "SUCCEEDED") {
    throw new Error(answer.status.error?.message ?? "the statement was cancelled");
  }
  let chunk = answer.result ?? {};
  let rows = chunk.data_array ?? [];
  while (chunk.next_chunk_index !== undefined) {
    chunk = await call(`${path}/result/chunks/${chunk.next_chunk_index}`);
    rows = rows.concat(chunk.data_array ?? []);
  }
  const { schema, truncated = false } = answer.manifest ?? {};
  return { columns: schema?.columns ?? [], rows, truncated, scope: answer.session };
}

/** The rows of a statement, by column name. Users' text goes in `values`, for :name markers. */
export async function query(
  statement: string,
  values: Record<string, string> = {},
): Promise<Row[]> {
  const parameters = Object.entries(values).map(([name, value]) => ({ name, value }));
  const { columns, rows } = await run(statement, { parameters });
  return rows.map((row) => Object.fromEntries(columns.map(({ name }, i) => [name, row[i]])));
}
