"""A user's SQL reaches no file, URL, setting, secret or table beyond their grants."""

import http.server
import json
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tools.program import REST_PATH, SqlError, Tarn

SECRET = "s3cr3t"

ROUTES = [
    # Table functions, and quoted paths
    "SELECT * FROM read_parquet('{file}')",
    "SELECT * FROM read_text('{file}')",
    "SELECT * FROM read_csv('{url}')",
    "SELECT * FROM read_files('{file}')",
    "SELECT * FROM main.read_parquet('{file}')",
    "SELECT * FROM `read_parquet`('{file}')",
    "SELECT * FROM IDENTIFIER('read_parquet')('{file}')",
    "SELECT * FROM range(1), LATERAL parquet_metadata('{file}')",
    "SELECT * FROM range(1) LATERAL VIEW glob('{folder}/*') t",
    "SELECT * FROM '{file}'",
    'SELECT * FROM "{url}"',
    "SELECT * FROM `{file}`",
    "SELECT * FROM parquet.`{file}`",
    "SELECT * FROM delta.`{folder}`",
    "FROM `{url}`",
    # Statements
    "COPY (SELECT 1) TO '{folder}/out.csv'",
    "COPY INTO s.open FROM '{file}'",
    "INSERT OVERWRITE DIRECTORY '{folder}/out' SELECT 1",
    "EXPORT DATABASE '{folder}/out'",
    "ATTACH '{folder}/out.db'",
    "PRAGMA database_list",
    "CALL duckdb_settings()",
    "SET enable_external_access = true",
    "INSTALL httpfs FROM '{url}'",
    "LOAD '{file}'",
    "CREATE SECRET (TYPE s3)",
    "CREATE MACRO m() AS TABLE SELECT * FROM '{file}'",
    "SUMMARIZE s.hidden",
    "SELECT 1; COPY (SELECT 1) TO '{folder}/out.csv'",
    "SELECT * FROM (DESCRIBE s.hidden)",
    "SELECT * FROM (SHOW TABLES)",
    "EXPLAIN ANALYZE SELECT * FROM s.open",
    # Queries in strings, macros, settings and secrets
    "SELECT * FROM query('SELECT 42')",
    "SELECT * FROM query_table('{file}')",
    "SELECT * FROM json_execute_serialized_sql('x')",
    "SELECT * FROM histogram('{file}', word)",
    "SELECT * FROM duckdb_secrets()",
    "SELECT * FROM duckdb_settings()",
    "SELECT * FROM duckdb_tables",
    "SELECT * FROM pg_catalog.pg_settings",
    "SELECT current_setting('temp_directory')",
    "SELECT current_query() FROM s.open",
    "SELECT getenv('HOME')",
    "SELECT getvariable('x')",
    "SELECT stats(id) FROM s.open",
    "SELECT ('temp_directory').current_setting()",
    "SELECT transform(array('temp_directory'), x -> current_setting(x))",
    "SELECT list_aggregate(array(1), 'sum')",
    "SELECT CAST('x' AS JSON)",
    "SELECT $1",
    # What the worker knows of a scan, or calls its parts
    "SELECT filename FROM s.open",
    "SELECT file_row_number FROM s.open",
    "SELECT __tarn_file FROM s.open",
    "SELECT open FROM s.open",
    "SELECT COLUMNS('.*') FROM s.open",
    "SELECT __t1.id FROM s.open",
    "WITH a AS (SELECT 1) SELECT * FROM __w0",
    # A table that is not granted, wherever a query can stand
    "SELECT * FROM s.hidden",
    "SELECT * FROM s.hidden VERSION AS OF 0",
    "SELECT * FROM s.hidden_view",
    "EXPLAIN SELECT * FROM s.hidden",
    "SELECT 1 ORDER BY (SELECT word FROM s.hidden)",
    "SELECT count(*) FILTER (WHERE EXISTS (TABLE s.hidden))",
    "SELECT * FROM range((SELECT count(*) FROM s.hidden))",
    "WITH unused AS (TABLE s.hidden) SELECT 1",
    "WITH hidden AS (SELECT 1) SELECT * FROM s.hidden",
    "SELECT * FROM (WITH hidden AS (SELECT 1) TABLE hidden), hidden",
    "WITH hidden AS (TABLE hidden) TABLE hidden",
    "SELECT * FROM system.access.audit",
    # The same, in the other statements that hold a query or an expression
    "CREATE VIEW s.v AS SELECT * FROM read_parquet('{file}')",
    "CREATE TABLE s.c AS SELECT * FROM s.hidden",
    "CREATE TABLE s.c (a STRING DEFAULT (SELECT word FROM s.hidden))",
    "INSERT INTO s.open SELECT 1 FROM read_text('{file}')",
    "UPDATE s.open SET id = (SELECT length(word) FROM s.hidden)",
    "DELETE FROM s.open WHERE current_setting('threads') > 0",
    "MERGE INTO s.open USING s.hidden ON true WHEN MATCHED THEN DELETE",
]


class Lake:
    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        pq.write_table(pa.table({"word": [SECRET]}), folder / "secret.parquet")
        for statement in [
            "CREATE SCHEMA s",
            "CREATE USER ann",
            "CREATE TABLE s.open AS SELECT 1 AS id",
            f"CREATE TABLE s.hidden AS SELECT '{SECRET}' AS word",
            "CREATE VIEW s.hidden_view AS TABLE s.hidden",
            "CREATE VIEW s.shared AS SELECT 'a' AS word",
            "GRANT USE CATALOG ON CATALOG main TO ann",
            "GRANT USE SCHEMA, CREATE TABLE, EXTERNAL USE SCHEMA ON SCHEMA s TO ann",
            "GRANT SELECT, MODIFY ON TABLE s.open TO ann",
            "GRANT SELECT, MODIFY ON TABLE s.shared TO ann",
        ]:
            server.sql(statement)
        self.token = server.sql("CREATE TOKEN FOR ann")[0]["token"]

    def sql(self, statement):
        return self.server.sql(statement, self.token)

    def post_view(self, path, body):
        views = self.server.table_path("s", "").removesuffix("/tables") + "/views"
        assert views.startswith(REST_PATH)
        headers = {"Authorization": f"Bearer {self.token}"}
        reply = self.server.request(views + path, "POST", headers, json.dumps(body).encode())
        assert reply.status == 200, reply.body


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    with Tarn().serve(tmp_path_factory.mktemp("sandbox")) as server:
        yield Lake(server, tmp_path_factory.mktemp("outside"))


def version(sql, dialect="spark"):
    return {
        "version-id": 1,
        "timestamp-ms": 1,
        "schema-id": 0,
        "summary": {},
        "representations": [{"type": "sql", "sql": sql, "dialect": dialect}],
        "default-namespace": ["s"],
    }


def test_every_route_out_is_refused(lake):
    requests = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def parse_request(self):
            requests.append(self.raw_requestline)
            return False

    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as web:
        threading.Thread(target=web.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{web.server_port}/a.csv"
        for route in ROUTES:
            text = route.format(file=lake.folder / "secret.parquet", folder=lake.folder, url=url)
            answer = lake.server.submit(text, lake.token, schema="s")
            assert answer["status"]["state"] == "FAILED", text
            message = answer["status"]["error"]["message"]
            # Tarn itself refused: DuckDB's messages start with their kind.
            assert " Error: " not in message, (text, message)
            assert SECRET not in message, text
        web.shutdown()
    assert requests == []
    assert [path.name for path in lake.folder.iterdir()] == ["secret.parquet"]
    assert lake.sql("TABLE s.open") == [{"id": "1"}]


@pytest.mark.parametrize(
    "text", ["'", '"', "\\", "\\'", "$0", "$1 $*", "/*", "--", "\x000\x00", "') FROM s.hidden --"]
)
def test_strings_and_names_stay_text(lake, text):
    string = "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
    name = "`" + text.replace("\0", "") + "`"
    query = f"""WITH {name} ({name}) AS (SELECT named_struct('f', {string}) FROM s.open)
        SELECT {name}.{name}.f AS {name}, concat(:p, '') AS p,
            CAST(struct({string}) AS STRUCT<{name}: STRING>).{name} AS q,
            max({string}) FILTER (WHERE {string} = :p) OVER (PARTITION BY {string}) AS r
        FROM {name}"""
    answer = lake.server.submit(query, lake.token, parameters=[{"name": "p", "value": text}])
    assert answer.get("result", {}).get("data_array") == [[text] * 4], answer


def test_a_view_that_comes_over_rest_has_only_its_writers_rights(lake):
    field = {"id": 1, "name": "word", "type": "string", "required": False}
    schema = {"type": "struct", "schema-id": 0, "fields": [field]}
    for name, text, dialect, message in [
        ("a", "SELECT word FROM hidden", "spark", "does not exist"),
        ("b", f"SELECT word FROM read_parquet('{lake.folder}/*')", "spark", "no table function"),
        ("c", "SELECT :p", "spark", "no value was given"),
        ("d", "SELECT 'a'", "trino", "dialect trino, and Tarn reads only Spark's"),
    ]:
        lake.post_view("", {"name": name, "schema": schema, "view-version": version(text, dialect)})
        with pytest.raises(SqlError, match=message):
            lake.sql(f"TABLE s.{name}")

    # Ann may modify this view of the admin's, which must not make her query the admin's.
    updates = [
        {"action": "add-view-version", "view-version": version("SELECT word FROM hidden")},
        {"action": "set-current-view-version", "view-version-id": -1},
    ]
    lake.post_view("/shared", {"updates": updates})
    with pytest.raises(SqlError, match="does not exist"):
        lake.sql("TABLE s.shared")


def test_views_nest_only_so_deep_and_so_wide(lake):
    lake.sql("CREATE VIEW s.n0 AS SELECT 1 AS a")
    with pytest.raises(SqlError, match="at most 32 deep"):  # noqa: PT012
        for i in range(33):
            lake.sql(f"CREATE VIEW s.n{i + 1} AS SELECT a FROM s.n{i}")
    assert lake.sql("TABLE s.n31") == [{"a": "1"}]
    with pytest.raises(SqlError, match="at most 1000 places"):
        lake.sql(" UNION ALL ".join(["TABLE s.open"] * 1001))


def test_an_error_shows_no_path(lake):
    lake.sql("CREATE TABLE s.lost AS SELECT 1 AS id")
    location = lake.server.sql("DESCRIBE DETAIL s.lost")[0]["location"]
    [file] = (lake.server.home / "storage").glob(f"**/{location.rsplit('/', 1)[1]}/**/*.parquet")
    file.unlink()
    with pytest.raises(SqlError, match=f"main.s.lost: data file {file.name}") as failure:
        lake.sql("SELECT id FROM s.lost")
    assert str(lake.server.home) not in str(failure.value)
