"""Delta clients open and write tables by name, through Unity Catalog's API."""

import asyncio
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import delta_rs_by_name as by_name
import polars as pl
import pyarrow as pa
import pytest
from deltalake import write_deltalake
from lakehouse import ROWS, Bucket, Lakehouse, Principal, fresh

from tools.minio import REGION
from tools.processes import wait_for
from tools.program import SqlError
from tools.unity_server import UNITY_PATH, UnityApi

from api import path_of

pytestmark = pytest.mark.filterwarnings("ignore::polars.exceptions.UnstableWarning")

READING, WRITING = {"read", "list"}, {"read", "list", "write", "delete"}
# No key and no endpoint: both are vended.
NO_KEYS = {"AWS_REGION": REGION, "AWS_ALLOW_HTTP": "true"}
THIRD = pa.table({"id": [3], "name": ["three"]})
SHORT_RETENTION = "'tarn.vacuum.allowShortRetention' = 'true'"
UNIFORM = (
    "TBLPROPERTIES ('delta.enableIcebergCompatV2' = 'true', "
    "'delta.universalFormat.enabledFormats' = 'iceberg')"
)


@pytest.fixture(scope="module", autouse=True)
def _no_instance_metadata():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="module")
def lake(tarn, minio, tmp_path_factory):
    """Its managed tables are on MinIO, and `lake.disk` is an external location on disk."""
    with Lakehouse.start(tarn, minio, tmp_path_factory.mktemp("server")) as running:
        running.disk = tmp_path_factory.mktemp("disk")
        running.sql(f"CREATE EXTERNAL LOCATION disk URL 'file://{running.disk}'")
        running.unity = unity(running, running.server)
        yield running


def unity(lake, principal, agent="tests"):
    return UnityApi(lake.server.port, principal.token, agent)


def create(lake, clauses=""):
    name = fresh("t")
    values = ", ".join(map(str, ROWS))
    lake.sql(
        f"CREATE TABLE lake.{name} {clauses} AS "
        f"SELECT CAST(id AS BIGINT) AS id, name FROM VALUES {values} AS v(id, name)"
    )
    return name


@pytest.fixture(params=["disk", "s3"])
def name(request, lake):
    return create(lake, f"LOCATION '{lake.disk}/{fresh('f')}'" if request.param == "disk" else "")


def sql_rows(lake, name):
    return [(int(row["id"]), row["name"]) for row in lake.sql(f"TABLE lake.{name} ORDER BY id")]


def delta_rs_options(lake, principal):
    own = {"databricks_host": lake.server.url, "databricks_token": principal.token}
    return NO_KEYS | own | {"unity_allow_http_url": "true"}


@pytest.fixture(scope="module")
def delta_rs(lake):
    """delta_rs(work, principal, full_name, *more) runs a function of delta_rs_by_name."""
    with by_name.sound_process("uc://main.gold.orders", delta_rs_options(lake, lake.server)) as run:
        yield lambda work, principal, name, *more: run(
            work, f"uc://{name}", delta_rs_options(lake, principal), *more
        )


def polars(lake, principal):
    return pl.Catalog(lake.server.url, bearer_token=principal.token, require_https=False)


def keys(api, full_name, operation):
    """The status and the reply of a request for a table's credentials."""
    table = api.ok("GET", f"tables/{full_name}?include_browse=true")
    body = {"table_id": table["table_id"], "operation": operation}
    return api.send("POST", "temporary-table-credentials", body)


def powers(lake, answer, folder):
    status, reply = answer
    assert status == 200, reply
    given = reply["aws_temp_credentials"]
    config = {"s3.region": REGION, "s3.endpoint": given.pop("access_point", lake.minio.url)}
    config |= {"s3." + key.replace("_", "-"): value for key, value in given.items()}
    lake.put(url := f"{folder}/{fresh('probe')}")
    return Bucket(config).powers(url)


def refusal(answer, status, code):
    assert (answer[0], answer[1].get("error_code")) == (status, code), answer
    return answer[1]["message"]


def test_delta_rs_is_sent_to_a_local_tables_folder(lake, delta_rs):
    name = create(lake, f"LOCATION '{lake.disk}/{fresh('f')}'")
    with pytest.raises(RuntimeError, match="open it at its storage_location") as refused:
        delta_rs(by_name.rows, lake.principal(lake="SELECT"), f"main.lake.{name}")
    assert by_name.rows(str(refused.value).rpartition(" ")[2].rstrip(")"), None) == ROWS


def test_delta_rs_reads_and_writes_by_name(lake, delta_rs):
    name = create(lake)
    assert delta_rs(by_name.rows, lake.principal(lake="SELECT"), f"main.lake.{name}") == ROWS
    writer = lake.principal(lake="SELECT, MODIFY")
    delta_rs(by_name.append, writer, f"main.lake.{name}", THIRD)
    assert sql_rows(lake, name) == [*ROWS, (3, "three")]
    delta_rs(by_name.delete, writer, f"main.lake.{name}", "id = 1")
    assert sql_rows(lake, name) == [(2, "two"), (3, "three")]


def test_polars_reads_and_writes_by_name(lake, name):
    catalog = polars(lake, lake.principal(lake="SELECT, MODIFY"))
    frame = pl.from_arrow(THIRD)
    catalog.write_table(frame, "main", "lake", name, delta_mode="append", storage_options=NO_KEYS)
    scan = polars(lake, lake.principal(lake="SELECT")).scan_table(
        "main", "lake", name, storage_options=NO_KEYS
    )
    assert sorted(scan.collect().rows()) == sql_rows(lake, name) == [*ROWS, (3, "three")]


def test_a_reader_cannot_write_and_is_told_what_it_lacks(lake, delta_rs):
    name, reader = create(lake), lake.principal(gold="", lake="SELECT")
    with pytest.raises(RuntimeError, match="AccessDenied"):
        delta_rs(by_name.append, reader, f"main.lake.{name}", THIRD)
    reader.revoke("EXTERNAL USE SCHEMA", "SCHEMA main.lake")
    with pytest.raises(RuntimeError, match=r"GRANT EXTERNAL USE SCHEMA ON SCHEMA main\.lake"):
        delta_rs(by_name.rows, reader, f"main.lake.{name}")
    assert sql_rows(lake, name) == ROWS


def test_polars_makes_and_drops_a_catalog_with_a_table_of_every_type(lake):
    catalog, c = polars(lake, lake.server), fresh("cat")
    schema = {
        "tiny": pl.Int8, "small": pl.Int16, "i": pl.Int32, "f": pl.Float32, "yes": pl.Boolean,
        "price": pl.Decimal(9, 2), "day": pl.Date,
        "local": pl.Datetime("us"), "bytes": pl.Binary, "tags": pl.List(pl.String),
        "point": pl.Struct({"x": pl.Float64, "ys": pl.List(pl.Int64)}),
    }  # fmt: skip
    assert catalog.create_catalog(c, comment="it's").comment == "it's"
    catalog.create_namespace(c, "s")
    catalog.create_table(
        c, "s", "a+b", schema=schema, table_type="MANAGED", data_source_format="DELTA"
    )
    assert c in [found.name for found in catalog.list_catalogs()]
    assert [found.name for found in catalog.list_namespaces(c)] == ["s"]
    (listed,) = catalog.list_tables(c, "s")
    assert listed == catalog.get_table_info(c, "s", "a+b")
    assert listed.get_polars_schema() == schema
    assert catalog.scan_table(c, "s", "a+b", storage_options=NO_KEYS).collect().schema == schema
    catalog.delete_table(c, "s", "a+b")
    catalog.delete_namespace(c, "s")
    catalog.delete_catalog(c)
    assert c not in [row["catalog"] for row in lake.sql("SHOW CATALOGS")]


def test_the_generated_client_opens_and_writes_by_name(lake, name):
    from unitycatalog import client as uc

    lake.sql(f"ALTER TABLE lake.{name} DECLARE WRITERS SAFE")
    writer = lake.principal(lake="SELECT, MODIFY")

    async def ask():
        settings = uc.Configuration(host=lake.server.url + UNITY_PATH)
        async with uc.ApiClient(settings, "Authorization", f"Bearer {writer.token}") as client:
            assert (await uc.CatalogsApi(client).get_catalog("main")).owner == "admin"
            schemas = (await uc.SchemasApi(client).list_schemas("main")).schemas
            assert [schema.full_name for schema in schemas] == ["main.gold", "main.lake"]
            listed = await uc.TablesApi(client).list_tables("main", "lake")
            table = await uc.TablesApi(client).get_table(f"main.lake.{name}")
            assert table in listed.tables
            wanted = uc.GenerateTemporaryTableCredential(
                table_id=table.table_id, operation="READ_WRITE"
            )
            vending = uc.TemporaryCredentialsApi(client)
            return table, await vending.generate_temporary_table_credentials(wanted)

    table, given = asyncio.run(ask())
    assert 0 < given.expiration_time / 1000 - time.time() <= 3601
    options = NO_KEYS | {"AWS_ENDPOINT_URL": lake.minio.url}
    if aws := given.aws_temp_credentials:
        parts = ("access_key_id", "secret_access_key", "session_token")
        options |= {f"aws_{part}": getattr(aws, part) for part in parts}
    write_deltalake(table.storage_location, THIRD, mode="append", storage_options=options)
    assert sql_rows(lake, name) == [*ROWS, (3, "three")]


def test_databricks_sdk_lists_updates_and_meets_errors(lake):
    from databricks.sdk import WorkspaceClient, errors

    sdk = WorkspaceClient(host=lake.server.url, token=lake.server.token, auth_type="pat")
    s, owner = fresh("s"), Principal(lake.server)
    sdk.schemas.create(s, "main", properties={"a": "1"})
    with pytest.raises(errors.AlreadyExists):
        sdk.schemas.create(s, "main")
    schema = sdk.schemas.update(f"main.{s}", comment="new", properties={"b": "2"}, owner=owner.name)
    assert (schema.comment, schema.properties, schema.owner) == ("new", {"b": "2"}, owner.name)
    for table in "cAb":
        lake.sql(f"CREATE TABLE {s}.{table} (id INT)")
    assert [table.name for table in sdk.tables.list("main", s, max_results=1)] == ["A", "b", "c"]
    sdk.tables.update(f"main.{s}.a", owner=owner.name)
    assert sdk.tables.get(f"main.{s}.a").owner == owner.name
    with pytest.raises(errors.NotFound):
        sdk.tables.get(f"main.{s}.absent")
    with pytest.raises(errors.DatabricksError, match="not empty"):
        sdk.schemas.delete(f"main.{s}")
    sdk.schemas.delete(f"main.{s}", force=True)


def test_a_table_is_described_as_its_newest_commit_has_it(lake):
    name = fresh("t")
    lake.sql(
        f"CREATE TABLE lake.{name} (id BIGINT NOT NULL COMMENT 'key', m MAP<STRING, DECIMAL(5, 1)>,"
        " v VARCHAR(3), day DATE) PARTITIONED BY (day) COMMENT 'all'"
        " TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"
    )
    lake.unity.ok("GET", f"tables/main.lake.{name}")
    lake.sql(f"ALTER TABLE lake.{name} RENAME COLUMN v TO `a b`")
    table = lake.unity.ok("GET", f"tables/MAIN.LAKE.{name.upper()}")
    assert (table["name"], table["table_type"], table["comment"]) == (name, "MANAGED", "all")
    assert time.time() - 600 < table["created_at"] / 1000 < time.time()
    facts = ("name", "type_name", "type_text", "nullable", "comment", "partition_index")
    assert [tuple(map(column.get, facts)) for column in table["columns"]] == [
        ("id", "LONG", "bigint", False, "key", None),
        ("m", "MAP", "map<string,decimal(5,1)>", True, None, None),
        ("a b", "STRING", "string", True, None, None),
        ("day", "DATE", "date", True, None, 0),
    ]
    info = polars(lake, lake.server).get_table_info("main", "lake", name)
    assert list(info.get_polars_schema()) == ["id", "m", "a b", "day"]


def test_write_credentials_reach_the_table_but_not_its_iceberg_view(lake):
    name, other = create(lake, UNIFORM), create(lake)
    api = unity(lake, lake.principal(lake="SELECT, MODIFY"), "deltalake-catalog-unity/1")
    writing = keys(api, f"main.lake.{name}", "READ_WRITE")
    url = writing[1]["url"]
    assert powers(lake, writing, url) == powers(lake, writing, f"{url}/_delta_log") == WRITING
    assert powers(lake, writing, f"{url}/_iceberg") == READING
    assert powers(lake, writing, f"{url}/_iceberg/metadata") == READING
    assert powers(lake, writing, f"{url}2") == set()
    assert powers(lake, writing, keys(api, f"main.lake.{other}", "READ")[1]["url"]) == set()
    assert powers(lake, keys(api, f"main.lake.{name}", "READ"), url) == READING
    minted = [event for event in lake.sql("SHOW AUDIT") if event["action"] == "mint credentials"]
    assert {event["endpoint"] for event in minted[:3]} == {
        "unity/generateTemporaryTableCredentials"
    }


def test_a_clones_writer_only_reads_the_source(lake):
    _, place = lake.location()
    source, clone = (f"{place.removeprefix(lake.root + '/')}/{part}" for part in ("a", "b"))
    lake.write_delta(source)
    log = log_with_full_paths(lake, f"{place}/a")
    lake.put(f"{lake.root}/{clone}/_delta_log/{0:020}.json", log.encode())
    name = fresh("t")
    lake.sql(f"CREATE TABLE lake.{name}_source LOCATION '{place}/a'")
    lake.sql(f"CREATE TABLE lake.{name} LOCATION '{place}/b'")
    writing = keys(lake.unity, f"main.lake.{name}", "READ_WRITE")
    assert powers(lake, writing, f"{place}/b") == WRITING
    assert powers(lake, writing, f"{place}/a") == READING
    assert sql_rows(lake, name) == ROWS


def log_with_full_paths(lake, url):
    """The first commit of the table at `url`, as that of a shallow clone of it."""
    log = lake.minio.fs.open_input_stream(f"{url[5:]}/_delta_log/{0:020}.json").read().decode()
    return log.replace('"path":"', f'"path":"{url}/')


def assert_not_followed(lake, name, principal):
    for statement, token in ("TABLE {}", principal.token), ("OPTIMIZE {}", lake.server.token):
        with pytest.raises(SqlError, match="outside the table"):
            lake.sql(statement.format(f"lake.{name}"), token)


@pytest.mark.parametrize("kind", ["managed", "registered"])
def test_a_writer_gains_nothing_by_naming_another_tables_file(lake, kind):
    secret, writer = create(lake), lake.principal(lake="")
    source = keys(lake.unity, f"main.lake.{secret}", "READ")[1]["url"]
    if kind == "managed":
        name = create(lake, UNIFORM)
    else:
        name, (_, place) = fresh("t"), lake.location()
        lake.write_delta(f"{place.removeprefix(lake.root + '/')}/t")
        lake.sql(f"CREATE TABLE lake.{name} LOCATION '{place}/t'")
        lake.sql(f"ALTER TABLE lake.{name} DECLARE WRITERS SAFE")
    writer.grant("SELECT, MODIFY", f"TABLE lake.{name}")
    api = unity(lake, writer, "polars")
    url = keys(api, f"main.lake.{name}", "READ_WRITE")[1]["url"]
    (add,) = (line for line in log_with_full_paths(lake, source).splitlines() if '{"add"' in line)
    lake.put(f"{url}/_delta_log/{1:020}.json", add.encode())
    assert_not_followed(lake, name, writer)
    assert "outside the table" in writer.api.refusal(403, "GET", path_of(f"lake.{name}"))
    for operation in "READ", "READ_WRITE":
        assert powers(lake, keys(api, f"main.lake.{name}", operation), source) == set()
    (restored,) = lake.sql(f"RESTORE lake.{name} VERSION AS OF 0")
    assert (restored["num_of_files_after_restore"], restored["num_removed_files"]) == ("1", None)
    lake.sql(f"ALTER TABLE lake.{name} SET TBLPROPERTIES ({SHORT_RETENTION})")
    lake.sql(f"VACUUM lake.{name} RETAIN 0 HOURS")
    assert sql_rows(lake, name) == sql_rows(lake, secret) == ROWS


def test_an_iceberg_writer_gains_nothing_by_it_either(lake):
    folder, name = lake.disk / fresh("f"), fresh("t")
    create(lake, f"LOCATION '{folder}'")
    lake.sql(
        f"CREATE EXTERNAL TABLE lake.{name} (id BIGINT, name STRING) USING ICEBERG "
        f"LOCATION '{folder}_b'"
    )
    table = lake.server.catalog().load_table(f"lake.{name}")
    table.append(THIRD)
    good = table.current_snapshot().snapshot_id
    table.add_files([file.as_uri() for file in folder.rglob("*.parquet")])
    writer = lake.principal(lake="")
    writer.grant("SELECT, MODIFY", f"TABLE lake.{name}")
    assert_not_followed(lake, name, writer)
    lake.sql(f"RESTORE lake.{name} VERSION AS OF {good}")
    assert sql_rows(lake, name) == [(3, "three")]


@pytest.mark.parametrize(
    "how", ["ALTER TABLE {table} OWNER TO admin", "DROP SERVICE PRINCIPAL {who}"]
)
def test_a_clone_that_passes_to_an_admin_reaches_no_further(lake, how):
    source = keys(lake.unity, f"main.lake.{create(lake)}", "READ")[1]["url"]
    (location, place), name, maker = lake.location(), fresh("t"), lake.principal()
    maker.grant("CREATE EXTERNAL TABLE", f"EXTERNAL LOCATION {location}")
    lake.put(f"{place}/t/_delta_log/{0:020}.json", log_with_full_paths(lake, source).encode())
    lake.sql(f"CREATE TABLE lake.{name} LOCATION '{place}/t'", maker.token)
    statement = how.format(table=f"lake.{name}", who=maker.name)
    lake.sql(statement, (maker if "OWNER" in how else lake.server).token)
    with pytest.raises(SqlError, match="outside the table"):
        sql_rows(lake, name)
    lake.sql(f"ALTER TABLE lake.{name} OWNER TO admin")
    assert sql_rows(lake, name) == ROWS


def test_a_client_that_may_overwrite_commits_writes_a_managed_table_only_once_declared_safe(lake):
    name = create(lake)
    spark = unity(lake, lake.principal(lake="SELECT, MODIFY"), "UnityCatalog-Java-Client/0.6.0")
    message = refusal(keys(spark, f"main.lake.{name}", "READ_WRITE"), 403, "PERMISSION_DENIED")
    assert keys(spark, f"main.lake.{name}", "READ")[0] == 200
    lake.sql(message[message.index("ALTER TABLE") :].rstrip(")"))
    writing = keys(spark, f"main.lake.{name}", "READ_WRITE")
    assert powers(lake, writing, writing[1]["url"]) == WRITING


def test_tarn_and_delta_rs_lose_none_of_each_others_commits(lake, delta_rs):
    name = create(lake)
    writer = lake.principal(lake="SELECT, MODIFY")

    def append(i):
        if i % 2:
            return lake.sql(f"INSERT INTO lake.{name} VALUES ({i}, 'x')")
        rows = pa.table({"id": [i], "name": ["x"]})
        delta_rs(by_name.append, writer, f"main.lake.{name}", rows)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append, range(3, 11)))
    assert [row[0] for row in sql_rows(lake, name)] == list(range(1, 11))


def test_a_mount_is_read_by_name_and_never_written(lake, delta_rs):
    assert delta_rs(by_name.rows, lake.server, "main.gold.orders") == ROWS
    assert [table.name for table in polars(lake, lake.server).list_tables("main", "gold")] == [
        "orders"
    ]
    for answer in (
        keys(lake.unity, "main.gold.orders", "READ_WRITE"),
        lake.unity.send("DELETE", "tables/main.gold.orders"),
    ):
        assert "read-only" in refusal(answer, 403, "PERMISSION_DENIED")
    lake.sql(f"CREATE EXTERNAL LOCATION around_gold URL '{lake.root}/gold'")
    body = {"url": f"{lake.root}/gold/new", "operation": "PATH_CREATE_TABLE"}
    answer = lake.unity.send("POST", "temporary-path-credentials", body)
    assert "read-only" in refusal(answer, 403, "PERMISSION_DENIED")


def test_a_protected_table_gives_neither_its_location_nor_credentials(lake, name):
    full_name = f"main.lake.{name}"
    url = keys(lake.unity, full_name, "READ")[1]["url"]
    lake.sql(f"CREATE FUNCTION lake.{name}_one(id BIGINT) RETURN id = 1")
    lake.sql(f"ALTER TABLE {full_name} SET ROW FILTER lake.{name}_one ON (id)")
    for answer in (
        lake.unity.send("GET", f"tables/{full_name}"),
        keys(lake.unity, full_name, "READ"),
        keys(lake.unity, full_name, "READ_WRITE"),
        lake.unity.send(
            "POST", "temporary-path-credentials", {"url": url, "operation": "PATH_READ"}
        ),
    ):
        assert "row filter" in refusal(answer, 403, "PERMISSION_DENIED")
    body = {"url": url, "operation": "PATH_CREATE_TABLE"}
    assert lake.unity.send("POST", "temporary-path-credentials", body)[0] == 400
    listed = lake.unity.ok("GET", "tables?catalog_name=main&schema_name=lake")["tables"]
    (shown,) = (table for table in listed if table["name"] == name)
    assert len(shown["columns"]) == 2
    assert url not in json.dumps(listed)


def test_a_client_writes_a_new_folder_and_then_names_it(lake):
    location, place = lake.location()
    url, name = f"{place}/new", fresh("t")
    creator, rival = lake.principal(), lake.principal()
    api, body = unity(lake, creator), {"url": url, "operation": "PATH_CREATE_TABLE"}
    request = "POST", "temporary-path-credentials", body
    assert "CREATE EXTERNAL TABLE" in refusal(api.send(*request), 403, "PERMISSION_DENIED")
    insider = Principal(lake.server)
    for principal in creator, rival, insider:
        principal.grant("CREATE EXTERNAL TABLE", f"EXTERNAL LOCATION {location}")
    assert "EXTERNAL USE" in refusal(unity(lake, insider).send(*request), 403, "PERMISSION_DENIED")
    writing = api.send(*request)
    assert powers(lake, writing, url) == WRITING
    assert powers(lake, writing, f"{url}/_iceberg") == READING
    assert "another principal" in refusal(
        unity(lake, rival).send(*request), 400, "INVALID_ARGUMENT"
    )
    lake.write_delta(url.removeprefix(lake.root + "/"))
    fields = {"catalog_name": "main", "schema_name": "lake", "name": name, "columns": []}
    fields |= {"table_type": "EXTERNAL", "storage_location": url, "properties": {"fs.key": "x"}}
    table = api.ok("POST", "tables", fields)
    assert ([c["name"] for c in table["columns"]], table["owner"]) == (["id", "name"], creator.name)
    assert sql_rows(lake, name) == ROWS
    assert "overlaps" in refusal(api.send(*request), 400, "INVALID_ARGUMENT")


def test_lists_show_only_what_the_caller_may_see(lake):
    c, caller = fresh("cat"), Principal(lake.server)
    api = unity(lake, caller)
    lake.sql(f"CREATE CATALOG {c}")
    for schema in "s", "s.inner", "hidden":
        lake.sql(f"CREATE SCHEMA {c}.{schema}")
    for table in "abde":
        lake.sql(f"CREATE TABLE {c}.s.{table} (id INT)")
    lake.sql(f"CREATE VIEW {c}.s.c AS SELECT 1 AS one")
    assert api.ok("GET", "catalogs") == {"catalogs": []}
    caller.grant("USE CATALOG", f"CATALOG {c}")
    caller.grant("USE SCHEMA", f"SCHEMA {c}.s")
    for table in "bce":
        caller.grant("SELECT", f"TABLE {c}.s.{table}")
    assert [found["name"] for found in api.ok("GET", "catalogs")["catalogs"]] == [c]
    schemas = api.ok("GET", f"schemas?catalog_name={c}")["schemas"]
    assert [schema["name"] for schema in schemas] == ["s", "s.inner"]
    path = f"tables?catalog_name={c}&schema_name=s&max_results=2"
    first = api.ok("GET", path)
    second = api.ok("GET", f"{path}&page_token={first['next_page_token']}")
    assert "next_page_token" not in second
    tables = first["tables"] + second["tables"]
    assert [(t["name"], t["table_type"]) for t in tables] == [
        ("b", "MANAGED"),
        ("c", "VIEW"),
        ("e", "MANAGED"),
    ]
    assert not any("storage_location" in table for table in tables)  # it may not read from outside


def test_any_text_stays_text(lake):
    draw = random.Random(1)
    pieces = [
        "'",
        '"',
        "`",
        "\\",
        "\\'",
        ";",
        "--",
        "/*",
        ":x",
        "%",
        "+",
        " ",
        "é",
        "/",
        "${a}",
        "a",
    ]
    for i in range(15):
        name, text = ("".join([str(i), *draw.choices(pieces, k=6)]) for _ in range(2))
        fields = {"catalog_name": "main", "name": name, "comment": text, "properties": {text: name}}
        lake.unity.ok("POST", "schemas", fields)
        path = f"schemas/main.{quote(name, safe='')}"
        assert lake.unity.ok("GET", path).items() >= fields.items()
        lake.unity.ok("DELETE", path)


@pytest.mark.parametrize(
    ("line", "body", "status", "code", "words"),
    [
        ("GET tables/main.lake.absent", None, 404, "TABLE_NOT_FOUND", "absent"),
        ("DELETE tables/main.lake.absent", None, 404, "TABLE_NOT_FOUND", "absent"),
        ("GET schemas/main.absent", None, 404, "SCHEMA_NOT_FOUND", "absent"),
        ("PATCH schemas/main.absent", {}, 404, "SCHEMA_NOT_FOUND", "absent"),
        ("PATCH catalogs/absent", {}, 404, "NOT_FOUND", "absent"),
        ("GET tables/main.lake", None, 400, "INVALID_ARGUMENT", "catalog.schema.name"),
        ("GET tables?catalog_name=main", None, 400, "INVALID_ARGUMENT", "schema_name"),
        ("GET catalogs?page_token=zz", None, 400, "INVALID_ARGUMENT", "page_token"),
        ("GET catalogs?max_results=-1", None, 400, "INVALID_ARGUMENT", "max_results"),
        ("GET models", None, 404, "NOT_FOUND", "No route"),
        ("PUT catalogs", {}, 405, "UNIMPLEMENTED", "No route"),
        (
            "PATCH schemas/main.lake",
            {"new_name": "x"},
            400,
            "FAILED_PRECONDITION",
            "keeps its name",
        ),
        (
            "POST catalogs",
            {"name": "x", "storage_root": "/x"},
            400,
            "FAILED_PRECONDITION",
            "--storage",
        ),
        ("POST staging-tables", {}, 400, "FAILED_PRECONDITION", "LOCATION"),
        (
            "POST temporary-table-credentials",
            {"table_id": "name-zz", "operation": "READ"},
            404,
            "NOT_FOUND",
            "id",
        ),
        (
            "POST temporary-table-credentials",
            {"table_id": "x", "operation": "ALL"},
            400,
            "INVALID_ARGUMENT",
            "READ_WRITE",
        ),
        (
            "POST tables",
            {"catalog_name": "main", "schema_name": "lake", "name": "x", "table_type": "MANAGED"}
            | {"columns": [{"name": "a", "type_text": "int) AS SELECT (1"}]},
            400,
            "INVALID_ARGUMENT",
            "Syntax error",
        ),
    ],
)
def test_a_bad_request_is_told_why(lake, line, body, status, code, words):
    assert words in refusal(lake.unity.send(*line.split(), body), status, code)


def test_a_bad_token_is_refused_in_this_apis_shape(lake):
    refusal(UnityApi(lake.server.port, "wrong").send("GET", "catalogs"), 401, "UNAUTHENTICATED")


def test_a_read_shows_in_lineage(lake):
    name = create(lake)
    keys(lake.unity, f"main.lake.{name}", "READ")
    query = (
        f"SELECT entity_type FROM system.access.table_lineage WHERE source_table_name = '{name}'"
    )
    assert wait_for(lambda: lake.sql(query), "lineage") == [{"entity_type": "UNITY_REST"}]


def test_an_iceberg_table_opens_once_it_is_published_as_delta(lake, delta_rs):
    name = create(lake, "USING ICEBERG")
    full_name = f"main.lake.{name}"
    (listed,) = (t for t in polars(lake, lake.server).list_tables("main", "lake") if t.name == name)
    assert (listed.data_source_format, list(listed.get_polars_schema())) == (None, ["id", "name"])
    message = refusal(lake.unity.send("GET", f"tables/{full_name}"), 400, "FAILED_PRECONDITION")
    lake.sql(message[message.index("ALTER TABLE") : -1])
    lake.sql(f"INSERT INTO {full_name} VALUES (3, 'three')")
    writer = lake.principal(lake="SELECT, MODIFY")
    assert delta_rs(by_name.rows, writer, full_name) == [*ROWS, (3, "three")]
    for answer in (
        keys(lake.unity, full_name, "READ_WRITE"),
        lake.unity.send("DELETE", f"tables/{full_name}"),
    ):
        assert "read-only" in refusal(answer, 403, "PERMISSION_DENIED")
    reading = keys(unity(lake, writer), full_name, "READ")
    assert powers(lake, reading, reading[1]["url"]) == READING


def test_a_foreign_table_is_listed_and_neither_opened_nor_changed(lake, serve):
    remote, c = serve("--storage", f"{lake.disk}/remote"), fresh("cat")
    remote.sql("CREATE SCHEMA s")
    remote.sql("CREATE TABLE s.t (id INT) USING ICEBERG")
    options = f"uri '{remote.rest_uri}', warehouse 'main', token '{remote.token}'"
    lake.sql(f"CREATE CONNECTION {c} TYPE ICEBERG_REST OPTIONS ({options})")
    options = f"authorized_paths '{lake.disk}/remote', storage_root '{lake.disk}/own'"
    lake.sql(f"CREATE FOREIGN CATALOG {c} USING CONNECTION {c} OPTIONS ({options})")
    assert [table.name for table in polars(lake, lake.server).list_tables(c, "s")] == ["t"]
    for answer in lake.unity.send("GET", f"tables/{c}.s.t"), keys(lake.unity, f"{c}.s.t", "READ"):
        assert "Iceberg REST" in refusal(answer, 400, "FAILED_PRECONDITION")
    new_folder = {"url": f"{lake.disk}/remote/managed", "operation": "PATH_CREATE_TABLE"}
    for answer in (
        keys(lake.unity, f"{c}.s.t", "READ_WRITE"),
        lake.unity.send("DELETE", f"tables/{c}.s.t"),
        lake.unity.send("POST", "temporary-path-credentials", new_folder),
    ):
        assert "read-only" in refusal(answer, 403, "PERMISSION_DENIED")
    lake.sql(f"DROP CATALOG {c}")


def test_volumes_are_listed(lake):
    lake.sql("CREATE VOLUME lake.landing COMMENT 'raw'")
    (volume,) = lake.unity.ok("GET", "volumes?catalog_name=main&schema_name=lake")["volumes"]
    assert volume == lake.unity.ok("GET", "volumes/main.lake.landing")
    facts = [volume[key] for key in ("full_name", "volume_type", "comment")]
    assert facts == ["main.lake.landing", "MANAGED", "raw"]


@pytest.mark.parametrize(
    ("kind", "source"), [("STREAMING TABLE", "STREAM lake.{}"), ("MATERIALIZED VIEW", "lake.{}")]
)
def test_a_refreshed_table_is_read_by_name_and_never_written(lake, delta_rs, kind, source):
    full_name, word = f"main.lake.{fresh('t')}", kind.replace(" ", "_")
    lake.sql(f"CREATE {kind} {full_name} AS SELECT * FROM {source.format(create(lake))}")
    assert lake.unity.ok("GET", f"tables/{full_name}")["table_type"] == word
    as_spark_asks = f"tables/{full_name}?read_{word.lower()}_as_managed=true"
    assert lake.unity.ok("GET", as_spark_asks)["table_type"] == "MANAGED"
    assert delta_rs(by_name.rows, lake.server, full_name) == ROWS
    for answer in (
        keys(lake.unity, full_name, "READ_WRITE"),
        lake.unity.send("DELETE", f"tables/{full_name}"),
    ):
        assert "read-only" in refusal(answer, 403, "PERMISSION_DENIED")
