// Settings to paste into each engine. They name a service principal's id and secret by placeholders,
// and never hold the viewer's token.
import { type Child, fill, h } from "../dom";
import { type Path, quote, sqlName } from "../names";
import { card, note, snippet } from "../widgets";
import type { Table } from "./description";

interface Target {
  uri: string;
  tokenUri: string;
  catalog: string;
  rest: Path; // the schema's levels, and the table
  location: string;
}

const CREDENTIAL = "CLIENT_ID:CLIENT_SECRET";

const doubled = (mark: string) => (text: string) =>
  mark + text.replaceAll(mark, mark + mark) + mark;
const [literal, name, backticked] = [doubled("'"), doubled('"'), doubled("`")];
const shellWord = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;
const python = (text: string) => JSON.stringify(text);
const snowflakeLiteral = (text: string) => literal(text.replaceAll("\\", "\\\\"));

// For an engine whose schemas do not nest.
const flatName = ({ rest }: Target) => `${name(rest.slice(0, -1).join("."))}.${name(rest.at(-1)!)}`;

function javaOptions({ uri, tokenUri, catalog }: Target): [string, string][] {
  return Object.entries({
    uri,
    warehouse: catalog,
    credential: CREDENTIAL,
    "oauth2-server-uri": tokenUri,
    scope: "all-apis",
  });
}

function trinoStorage(location: string): string {
  if (location.startsWith("file:")) return "fs.local.enabled=true\nlocal.location=/";
  const system = location.startsWith("abfs") ? "azure" : location.startsWith("gs:") ? "gcs" : "s3";
  return `iceberg.rest-catalog.vended-credentials-enabled=true\nfs.${system}.enabled=true`;
}

const trino = (t: Target) => [
  `# etc/catalog/tarn.properties
connector.name=iceberg
iceberg.catalog.type=rest
iceberg.rest-catalog.uri=${t.uri}
iceberg.rest-catalog.warehouse=${t.catalog.replaceAll("\\", "\\\\")}
iceberg.rest-catalog.nested-namespace-enabled=true
iceberg.rest-catalog.security=OAUTH2
iceberg.rest-catalog.oauth2.credential=${CREDENTIAL}
iceberg.rest-catalog.oauth2.server-uri=${t.tokenUri}
iceberg.rest-catalog.oauth2.scope=all-apis
${trinoStorage(t.location)}`,
  `SELECT * FROM tarn.${flatName(t)} LIMIT 10;`,
];

function spark(t: Target): string[] {
  const option = ([key, value]: [string, string]) =>
    `  --conf ${shellWord(`spark.sql.catalog.tarn.${key}=${value}`)}`;
  const lines = [
    "spark-sql --packages org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0",
    "  --conf spark.sql.catalog.tarn=org.apache.iceberg.spark.SparkCatalog",
    ...[["type", "rest"] as [string, string], ...javaOptions(t)].map(option),
  ];
  return [lines.join(" \\\n"), `SELECT * FROM tarn.${sqlName(t.rest)} LIMIT 10;`];
}

const snowflake = (t: Target) => [
  `CREATE CATALOG INTEGRATION tarn
  CATALOG_SOURCE = ICEBERG_REST
  TABLE_FORMAT = ICEBERG
  REST_CONFIG = (
    CATALOG_URI = ${snowflakeLiteral(t.uri)}
    CATALOG_NAME = ${snowflakeLiteral(t.catalog)}
    ACCESS_DELEGATION_MODE = VENDED_CREDENTIALS)
  REST_AUTHENTICATION = (
    TYPE = OAUTH
    OAUTH_TOKEN_URI = ${snowflakeLiteral(t.tokenUri)}
    OAUTH_CLIENT_ID = 'CLIENT_ID'
    OAUTH_CLIENT_SECRET = 'CLIENT_SECRET'
    OAUTH_ALLOWED_SCOPES = ('all-apis'))
  ENABLED = TRUE;`,
  `CREATE ICEBERG TABLE ${name(t.rest.at(-1)!)}
  CATALOG = 'tarn'
  CATALOG_NAMESPACE = ${snowflakeLiteral(t.rest.slice(0, -1).join("."))}
  CATALOG_TABLE_NAME = ${snowflakeLiteral(t.rest.at(-1)!)}
  AUTO_REFRESH = TRUE;`,
];

const duckdb = (t: Target) => [
  `CREATE SECRET tarn (TYPE iceberg, CLIENT_ID 'CLIENT_ID', CLIENT_SECRET 'CLIENT_SECRET',
  OAUTH2_SERVER_URI ${literal(t.tokenUri)}, OAUTH2_SCOPE 'all-apis');
ATTACH ${literal(t.catalog)} AS tarn (TYPE iceberg, SECRET tarn,
  ENDPOINT ${literal(t.uri)}${t.rest.length > 2 ? ", SUPPORT_NESTED_NAMESPACES true" : ""});
SELECT * FROM tarn.${flatName(t)} LIMIT 10;`,
];

const pyiceberg = (t: Target) => [
  `from pyiceberg.catalog import load_catalog

catalog = load_catalog("tarn", **{
    "type": "rest",
${javaOptions(t)
  .map(([key, value]) => `    ${python(key)}: ${python(value)},`)
  .join("\n")}
})
print(catalog.load_table((${t.rest.map(python).join(", ")})).scan(limit=10).to_arrow())`,
];

const flink = (t: Target) => [
  `CREATE CATALOG tarn WITH (
  'type' = 'iceberg',
  'catalog-type' = 'rest',
${javaOptions(t)
  .map(([key, value]) => `  ${literal(key)} = ${literal(value)}`)
  .join(",\n")}
);
SELECT * FROM tarn.${backticked(t.rest.slice(0, -1).join("."))}.${backticked(t.rest.at(-1)!)} LIMIT 10;`,
];

const ENGINES = {
  Trino: trino,
  Spark: spark,
  Snowflake: snowflake,
  DuckDB: duckdb,
  PyIceberg: pyiceberg,
  Flink: flink,
};

function grantsFor(table: Table): string {
  const unpublished = table.details.get("Provider") === "delta" && table.publication.size === 0;
  return [
    "CREATE SERVICE PRINCIPAL engine;  -- prints CLIENT_ID and CLIENT_SECRET",
    `GRANT USE CATALOG ON CATALOG ${quote(table.path[0]!)} TO engine;`,
    `GRANT USE SCHEMA, EXTERNAL USE SCHEMA ON SCHEMA ${sqlName(table.path.slice(0, -1))} TO engine;`,
    `GRANT SELECT ON TABLE ${table.name} TO engine;`,
    ...(unpublished ? [`ALTER TABLE ${table.name} START PUBLISHING;`] : []),
  ].join("\n");
}

export function connectTab(table: Table): Child {
  const target: Target = {
    uri: new URL("api/2.1/unity-catalog/iceberg-rest", location.href).href,
    tokenUri: new URL("oidc/v1/token", location.href).href,
    catalog: table.path[0]!,
    rest: table.path.slice(1),
    location: table.details.get("Location") ?? "",
  };
  const settings = h("div", { class: "settings" });
  const buttons = Object.entries(ENGINES).map(([engine, texts]) => {
    const onclick = () => {
      for (const other of buttons) other.setAttribute("aria-pressed", String(other === button));
      const isRemote = engine === "Snowflake";
      fill(
        settings,
        isRemote &&
          note(
            "Snowflake must reach this server by HTTPS, and the table must lie in cloud storage.",
          ),
        texts(target).map(snippet),
      );
    };
    const button: HTMLButtonElement = h("button", { onclick }, engine);
    return button;
  });
  buttons[0]!.click();
  return [
    card("1. Give the engine a principal", snippet(grantsFor(table))),
    card("2. Paste its settings", h("div", { class: "choices" }, buttons), settings),
  ];
}
