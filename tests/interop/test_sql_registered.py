"""Delta tables that CREATE TABLE registers, as Iceberg engines find them."""

import json
import shutil
import types

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from pyiceberg.transforms import BucketTransform

from tools.processes import wait_for
from tools.program import Tarn

from api import Api, identifier, path_of, setting
from logs import Log, changed
from tables import contents, numbered


def ids(server, name):
    return sorted(server.catalog().load_table(name).scan().to_arrow()["id"].to_pylist())


def as_user(server, name):
    token = server.sql(f"CREATE TOKEN FOR {name}")[0]["token"]
    return types.SimpleNamespace(token=token, request=server.request)


@pytest.fixture
def server(tmp_path):
    with Tarn().serve(tmp_path, "--storage", tmp_path / "lake") as started:
        started.sql("CREATE SCHEMA s")
        yield started


@pytest.fixture
def folder(server, tmp_path):
    """That of the registered table s.t."""
    write_deltalake(tmp_path / "lake/t", numbered([1, 2]))
    server.sql(f"CREATE TABLE s.t USING DELTA LOCATION '{tmp_path}/lake/t'")
    return tmp_path / "lake/t"


def test_it_is_kept_current_through_renames_and_recovery(server, folder):
    hint = folder / "_iceberg/metadata/version-hint.text"
    wait_for(hint.exists, "a publication that no load asked for")
    assert server.catalog().list_tables("s") == [("s", "t")]
    assert server.catalog().table_exists("S.T")
    write_deltalake(folder, numbered([3]), mode="append")
    assert ids(server, "s.t") == [1, 2, 3]

    server.sql("ALTER TABLE s.t RENAME TO s.u")
    before = hint.read_text()
    write_deltalake(folder, numbered([4]), mode="append")
    wait_for(lambda: hint.read_text() != before, "the watcher")
    assert Api(server).metric('tarn_table_delta_version{table="main.s.u"}') == 2
    Api(server).refusal(404, "GET", path_of("s.t"))

    files = contents(folder)
    server.sql("DROP TABLE s.u")
    Api(server).refusal(404, "GET", path_of("s.u"))
    assert Api(server).tables("s") == []
    assert contents(folder) == files
    write_deltalake(folder, numbered([5]), mode="append")
    server.sql("UNDROP TABLE s.u")
    assert ids(server, "s.u") == [1, 2, 3, 4, 5]

    shutil.rmtree(folder / "_delta_log")
    Api(server).refusal(404, "GET", path_of("s.u"))
    server.sql("DROP TABLE s.u")


def test_iceberg_engines_cannot_change_it(server, folder):
    api, table = Api(server), path_of("s.t")
    metadata = api.load("s.t")["metadata-location"]
    for request in [
        ("POST", table, setting(a="b")),
        (
            "POST",
            "transactions/commit",
            {"table-changes": [{"identifier": identifier("s.t"), **setting(a="b")}]},
        ),
        ("DELETE", table + "?purgeRequested=true"),
        ("POST", table + "/unregister", {}),
        ("POST", "tables/rename", {"source": identifier("s.t"), "destination": identifier("s.u")}),
        (
            "POST",
            "namespaces/s/register",
            {"name": "t", "metadata-location": metadata, "overwrite": True},
        ),
    ]:
        assert "read-only" in api.refusal(403, *request)
    assert "Table already exists" in api.refusal(409, *api.creation("s.T"))
    assert "not empty" in api.refusal(409, "DELETE", "namespaces/s")
    api.refusal(400, *api.creation("s.inside", location=f"{folder}/inside"))
    api.refusal(404, "GET", path_of("s.t", "views"))
    assert ids(server, "s.t") == [1, 2]


def test_on_s3_with_the_view_kept_elsewhere(serve, minio, s3_table):
    s3_table.append(numbered([1, 2]))
    s3_table.upload()
    parent = s3_table.url.rpartition("/")[0]
    server = serve("--storage", parent, "--output", parent + "-views")
    server.sql("CREATE SCHEMA s")
    server.sql(f"CREATE TABLE s.t LOCATION '{s3_table.url}'")
    first = Api(server).load("s.t")["metadata-location"]
    assert first.startswith(parent + "-views/")
    server.sql("ALTER TABLE s.t RENAME TO s.u")
    table = server.catalog(**minio.properties).load_table("s.u")
    assert table.metadata_location == first
    assert sorted(table.scan().to_arrow()["id"].to_pylist()) == [1, 2]


def test_a_log_leads_only_into_tables_that_the_owner_may_read(server, folder, tmp_path):
    for statement in (
        "CREATE USER ann",
        "GRANT USE CATALOG ON CATALOG main TO ann",
        "GRANT USE SCHEMA, CREATE TABLE, EXTERNAL USE SCHEMA ON SCHEMA s TO ann",
        "CREATE SCHEMA inside",
        "ALTER TABLE s.t RENAME TO inside.t",
        "GRANT USE SCHEMA, SELECT ON SCHEMA inside TO ann",
    ):
        server.sql(statement)
    ann = as_user(server, "ann")
    write_deltalake(tmp_path / "lake/unknown", numbered([9]))
    for name, source in [("clone", folder), ("stray", tmp_path / "lake/unknown")]:
        Log(tmp_path / "lake" / name).commit(
            *(
                changed(action, path=f"{source.as_uri()}/{action['add']['path']}")
                if "add" in action
                else action
                for action in Log(source).actions(0)
            )
        )
        server.sql(f"CREATE TABLE s.{name} LOCATION '{tmp_path}/lake/{name}'", ann.token)
        assert "outside the table" in Api(ann).refusal(403, "GET", path_of(f"s.{name}"))
    # Nor in the moments when its owner is on record under another name.
    for old, new in [("clone", "x"), ("x", "clone")] * 20:
        server.sql(f"ALTER TABLE s.{old} RENAME TO s.{new}", ann.token)
        Api(ann).refusal(403, "GET", path_of(f"s.{new}"))

    server.sql("GRANT EXTERNAL USE SCHEMA ON SCHEMA inside TO ann")
    wait_for(lambda: Api(ann).send("GET", path_of("s.clone")).status == 200, "another attempt")
    assert ids(server, "s.clone") == [1, 2]
    server.sql("ALTER TABLE s.stray OWNER TO admin")
    Api(server).refusal(403, "GET", path_of("s.stray"))


def test_describe_spells_types_and_partitions_as_spark_does(server):
    columns = {
        "id": pa.int64(),
        "at": pa.timestamp("us"),
        "tags": pa.map_(pa.string(), pa.list_(pa.decimal128(9, 2))),
        "who": pa.struct([("a b", pa.date32()), ("c", pa.binary())]),
    }
    table = server.catalog().create_table("s.i", pa.schema(columns))
    table.update_spec().add_field("id", BucketTransform(4)).commit()
    rows = {row["col_name"]: row["data_type"] for row in server.sql("DESCRIBE EXTENDED s.i")}
    assert [rows[name] for name in (*columns, "Part 0", "Type", "Provider")] == [
        "bigint",
        "timestamp_ntz",
        "map<string,array<decimal(9,2)>>",
        "struct<`a b`:date,c:binary>",
        "bucket(4, id)",
        "MANAGED",
        "iceberg",
    ]


def test_views_are_listed_described_renamed_and_dropped(server, folder):
    Api(server).create_view("s.a")
    server.sql("ALTER VIEW s.a RENAME TO s.v")
    shell = Tarn({"TARN_URL": server.url, "TARN_TOKEN": server.token})
    assert json.loads(shell.run("sql", "--format", "json", "-c", "SHOW TABLES IN s").stdout) == [
        {"database": "s", "tableName": name, "isTemporary": False} for name in "tv"
    ]
    assert [row["viewName"] for row in server.sql("SHOW VIEWS IN s")] == ["v"]
    rows = {row["col_name"]: row["data_type"] for row in server.sql("DESCRIBE EXTENDED s.v")}
    assert (rows["id"], rows["View Text (spark)"]) == ("bigint", "SELECT 1 AS id")
    server.sql("DROP VIEW s.v")
    assert server.sql("SHOW VIEWS IN s") == server.sql("SHOW TABLES DROPPED IN s") == []
