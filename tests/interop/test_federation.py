"""Two servers on one MinIO, each of which owns some tables and is linked to the other."""

from types import SimpleNamespace

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from lakehouse import VEND, Bucket, Lakehouse, Principal, fresh
from pyarrow import fs
from pyiceberg.catalog.rest import RestCatalog

from tools.program import SqlError

from api import Api, path_of, setting

SEGMENTS = "uc_prod.road_safety.crash_risk_segments"
REGISTRATIONS = "horizon.registrations.active_registrations_daily"


def rows(house, query, token=None):
    return sorted(tuple(row.values()) for row in house.sql(query, token))


def link(house, name, owner, catalog, schema):
    """`house` reads one schema of `owner`, as a service principal that may do no more."""
    guest = Principal(owner.server)
    guest.grant("USE CATALOG", f"CATALOG {catalog}")
    guest.grant("USE SCHEMA, EXTERNAL USE SCHEMA, SELECT", f"SCHEMA {catalog}.{schema}")
    house.sql(f"CREATE EXTERNAL LOCATION {name} URL '{owner.root}'")
    house.sql(
        f"""CREATE CONNECTION {name} TYPE ICEBERG_REST OPTIONS (
              uri '{owner.server.rest_uri}', warehouse '{catalog}', scope 'all-apis',
              oauth2_server_uri '{owner.server.url}/oidc/v1/token',
              client_id '{guest.id}', client_secret '{guest.secret}')"""
    )
    house.sql(
        f"""CREATE FOREIGN CATALOG {name} USING CONNECTION {name} OPTIONS (
              authorized_paths '{owner.root}', storage_root '{house.external}/{name}',
              allowed_namespaces '{schema}')"""
    )


@pytest.fixture(scope="module")
def both(tarn, minio, tmp_path_factory):
    """`bricks` owns a Delta table that Spark would write, and `snow` two Iceberg tables."""
    with (
        Lakehouse.start(tarn, minio, tmp_path_factory.mktemp("bricks")) as bricks,
        Lakehouse.start(tarn, minio, tmp_path_factory.mktemp("snow")) as snow,
    ):
        bricks.external, snow.external = bricks.location()[1], snow.location()[1]
        scores = pa.table({"segment_id": [1, 2], "risk": [0.5, 0.25]})
        write_deltalake(f"{bricks.external}/risk", scores, storage_options=minio.storage_options)
        for statement in (
            "CREATE CATALOG prod",
            "CREATE SCHEMA prod.road_safety",
            f"CREATE TABLE prod.road_safety.crash_risk_segments LOCATION '{bricks.external}/risk'",
            "ALTER TABLE prod.road_safety.crash_risk_segments DECLARE WRITERS SAFE",
            """ALTER TABLE prod.road_safety.crash_risk_segments SET TBLPROPERTIES (
                 'delta.enableIcebergCompatV2' = 'true',
                 'delta.universalFormat.enabledFormats' = 'iceberg')""",
        ):
            bricks.sql(statement)
        for statement in (
            "CREATE CATALOG gold",
            "CREATE SCHEMA gold.registrations",
            """CREATE TABLE gold.registrations.active_registrations_daily (snapshot_date DATE,
                 vehicle_class STRING, region_code STRING, active_count DECIMAL(12, 0))
                 USING ICEBERG""",
            """INSERT INTO gold.registrations.active_registrations_daily VALUES
                 (DATE '2026-11-06', 'car', 'N', 70), (DATE '2026-11-06', 'bus', 'S', 5)""",
            """CREATE TABLE lake.road_asset USING ICEBERG AS SELECT *
                 FROM VALUES (1, 'Bruce'), (2, 'Warrego'), (3, 'Gore') t(segment_id, road)""",
        ):
            snow.sql(statement)
        link(snow, "uc_prod", bricks, "prod", "road_safety")
        link(bricks, "horizon", snow, "gold", "registrations")
        yield SimpleNamespace(bricks=bricks, snow=snow)


def files(house, url):
    selector = fs.FileSelector(url.removeprefix("s3://"), recursive=True, allow_not_found=True)
    return {(f.path, f.mtime) for f in house.minio.fs.get_file_info(selector) if f.is_file}


def engine(house, catalog, schema):
    """A principal that may read the schema from outside, and its PyIceberg, which holds no key."""
    reader = Principal(house.server)
    reader.grant("USE CATALOG", f"CATALOG {catalog}")
    reader.grant("USE SCHEMA, EXTERNAL USE SCHEMA, SELECT", f"SCHEMA {catalog}.{schema}")
    reader.api = Api(reader, catalog)
    uri = house.server.rest_uri
    return reader, lambda **more: RestCatalog(
        "far", uri=uri, token=reader.token, warehouse=catalog, **more
    )


def test_a_delta_table_is_joined_and_served_on_by_the_other_catalog(both):
    bricks, snow = both.bricks, both.snow
    joined = f"SELECT road, risk FROM {SEGMENTS} JOIN lake.road_asset USING (segment_id)"
    assert rows(snow, joined) == [("Bruce", "0.5"), ("Warrego", "0.25")]
    bricks.sql("INSERT INTO prod.road_safety.crash_risk_segments VALUES (3, 0.75)")
    assert rows(snow, joined) == [("Bruce", "0.5"), ("Gore", "0.75"), ("Warrego", "0.25")]

    reader, client = engine(snow, "uc_prod", "road_safety")
    name = "road_safety.crash_risk_segments"
    assert client().list_tables("road_safety") == [tuple(name.split("."))]
    assert client().table_exists(name)
    for planning in "client", "server":
        table = client(**{"scan-planning-mode": planning}).load_table(name)
        assert sorted(table.scan().to_arrow()["risk"].to_pylist()) == [0.25, 0.5, 0.75]
    # The data is stored once.
    assert all(t.file.file_path.startswith(bricks.external) for t in table.scan().plan_files())
    assert not files(snow, snow.external)

    config = Api(snow.server, "uc_prod").ok("GET", path_of(name), headers=VEND)["config"]
    for url, powers in (("risk/_probe", {"read", "list"}), ("other/_probe", set())):
        bricks.put(f"{bricks.external}/{url}")
        assert Bucket(config).powers(f"{bricks.external}/{url}") == powers

    snow.sql(f"CREATE TABLE lake.risky AS SELECT * FROM {SEGMENTS} WHERE risk > 0.3")
    lineage = "SELECT target_table_full_name, created_by FROM system.access.table_lineage"
    uses = snow.sql(f"{lineage} WHERE source_table_full_name = '{SEGMENTS}'")
    assert {("main.lake.risky", "admin"), (None, reader.name)} <= {tuple(u.values()) for u in uses}
    audit = {(e["principal"], e["action"], e["object"]) for e in snow.sql("SHOW AUDIT LIMIT 500")}
    assert {(reader.name, a, f"TABLE {SEGMENTS}") for a in ("read", "mint credentials")} <= audit


def test_an_iceberg_table_is_read_the_other_way_at_any_version(both):
    bricks, snow = both.bricks, both.snow
    query = f"SELECT vehicle_class, active_count FROM {REGISTRATIONS}"
    assert rows(bricks, query) == [("bus", "5"), ("car", "70")]
    (first,) = bricks.sql(f"DESCRIBE HISTORY {REGISTRATIONS}")
    snow.sql(
        """UPDATE gold.registrations.active_registrations_daily
           SET active_count = 6 WHERE active_count = 5"""
    )
    assert rows(bricks, query) == [("bus", "6"), ("car", "70")]
    assert rows(bricks, f"{query} VERSION AS OF {first['version']}") == [
        ("bus", "5"),
        ("car", "70"),
    ]

    assert ("Type", "FOREIGN", "") in {
        tuple(row.values()) for row in bricks.sql(f"DESCRIBE EXTENDED {REGISTRATIONS}")
    }
    assert bricks.sql(f"DESCRIBE DETAIL {REGISTRATIONS}")[0]["location"].startswith(snow.root)
    columns = "SELECT count(*) FROM horizon.information_schema.columns"
    assert rows(bricks, f"{columns} WHERE table_name = 'active_registrations_daily'") == [("4",)]


def test_tables_appear_and_vanish_by_themselves(both):
    def listed():
        return {row["tableName"] for row in both.bricks.sql("SHOW TABLES IN horizon.registrations")}

    before = listed()
    both.snow.sql("CREATE TABLE gold.registrations.fleeting USING ICEBERG AS SELECT 1 AS id")
    assert rows(both.bricks, "TABLE horizon.registrations.fleeting") == [("1",)]
    assert listed() == before | {"fleeting"}
    unity = "/api/2.1/unity-catalog/tables?catalog_name=horizon&schema_name=registrations"
    assert {t["name"] for t in both.bricks.server.request(unity).json()["tables"]} == listed()
    both.snow.sql("DROP TABLE gold.registrations.fleeting")
    missing = Api(both.bricks.server, "horizon").refusal(
        404, "GET", path_of("registrations.fleeting")
    )
    assert missing.startswith("NoSuchTableException")
    assert listed() == before


def test_a_materialized_view_and_a_stream_follow_a_foreign_table(both):
    bricks, snow, source = both.bricks, both.snow, "horizon.registrations.events"
    snow.sql("CREATE TABLE gold.registrations.events USING ICEBERG AS SELECT 1 AS id")
    bricks.sql(f"CREATE MATERIALIZED VIEW lake.total AS SELECT sum(id) AS total FROM {source}")
    bricks.sql(f"CREATE OR REFRESH STREAMING TABLE lake.events AS SELECT id FROM STREAM {source}")
    snow.sql("INSERT INTO gold.registrations.events VALUES (2)")
    bricks.sql("REFRESH MATERIALIZED VIEW lake.total")
    bricks.sql("REFRESH STREAMING TABLE lake.events")
    assert rows(bricks, "TABLE lake.total") == [("3",)]
    assert rows(bricks, "SELECT id FROM lake.events") == [("1",), ("2",)]


def test_no_door_writes(both):
    bricks, t = both.bricks, REGISTRATIONS
    before = files(bricks, both.snow.root)
    compatibility = f"""'delta.universalFormat.enabledFormats' = 'compatibility',
        'delta.universalFormat.compatibility.location' = '{bricks.external}/copy'"""
    for statement in (
        f"INSERT INTO {t} SELECT * FROM {t}",
        f"INSERT OVERWRITE {t} SELECT * FROM {t}",
        f"UPDATE {t} SET active_count = 0",
        f"DELETE FROM {t}",
        f"MERGE INTO {t} USING (SELECT 1) ON true WHEN MATCHED THEN DELETE",
        f"TRUNCATE TABLE {t}",
        f"OPTIMIZE {t}",
        f"VACUUM {t}",
        f"ANALYZE TABLE {t} COMPUTE STATISTICS",
        f"REORG TABLE {t} APPLY (PURGE)",
        f"RESTORE TABLE {t} TO VERSION AS OF 1",
        f"ALTER TABLE {t} ADD COLUMN x INT",
        f"ALTER TABLE {t} SET TBLPROPERTIES ({compatibility})",
        f"ALTER TABLE {t} RENAME TO horizon.registrations.x",
        f"CREATE OR REPLACE TABLE {t} (id INT)",
        f"DROP TABLE {t}",
        "CREATE TABLE horizon.registrations.x AS SELECT 1 AS id",
        "CREATE VIEW horizon.registrations.x AS SELECT 1 AS id",
        "CREATE MATERIALIZED VIEW horizon.registrations.x AS SELECT 1 AS id",
        f"CREATE OR REFRESH STREAMING TABLE horizon.registrations.x AS SELECT * FROM STREAM {t}",
        "CREATE VOLUME horizon.registrations.x",
        "CREATE FUNCTION horizon.registrations.x() RETURN 1",
        "CREATE SCHEMA horizon.x",
        "ALTER SCHEMA horizon.registrations SET DBPROPERTIES (a = 'b')",
        "DROP SCHEMA horizon.registrations CASCADE",
    ):
        with pytest.raises(SqlError, match="horizon is read-only: it is a foreign catalog"):
            bricks.sql(statement)
    api, name = Api(bricks.server, "horizon"), t.removeprefix("horizon.")
    table = {"namespace": ["registrations"], "name": "active_registrations_daily"}
    for request in (
        ("POST", path_of(name), setting(a="b")),
        (
            "POST",
            "transactions/commit",
            {"table-changes": [setting(a="b") | {"identifier": table}]},
        ),
        ("DELETE", path_of(name) + "?purgeRequested=true"),
        ("POST", path_of(name) + "/unregister", {}),
        ("POST", path_of(name) + "/sign", {"method": "PUT", "uri": "http://s3/x", "headers": {}}),
        ("POST", "tables/rename", {"source": table, "destination": table | {"name": "x"}}),
        api.creation("registrations.x"),
        ("POST", "namespaces/registrations/register", {"name": "x", "metadata-location": "/x"}),
        ("POST", "namespaces", {"namespace": ["x"]}),
        ("DELETE", "namespaces/registrations"),
    ):
        assert "it is a foreign catalog" in api.refusal(403, *request)
    assert files(bricks, both.snow.root) == before


def test_a_policy_is_applied_through_copies_under_the_storage_root(both):
    bricks, snow = both.bricks, both.snow
    snow.sql("CREATE CATALOG hr")
    snow.sql("CREATE SCHEMA hr.s")
    snow.sql(
        """CREATE TABLE hr.s.people USING ICEBERG AS
           SELECT * FROM VALUES (1, '111'), (2, '222'), (3, '333') t(id, ssn)"""
    )
    bricks.sql("CREATE FUNCTION lake.hide(x STRING) RETURN '***'")
    bricks.sql("CREATE FUNCTION lake.odd(x INT) RETURN x % 2 = 1")
    bricks.sql(
        f"""CREATE CONNECTION hr TYPE ICEBERG_REST
            OPTIONS (uri '{snow.server.rest_uri}', token '{snow.server.token}')"""
    )
    root, theirs = f"{bricks.external}/hr", files(snow, snow.root)
    bricks.sql(
        f"""CREATE FOREIGN CATALOG hr USING CONNECTION hr OPTIONS (
              warehouse 'hr', authorized_paths '{snow.root}/storage', storage_root '{root}')"""
    )
    bricks.sql("ALTER TABLE hr.s.people ALTER COLUMN ssn SET MASK main.lake.hide")
    bricks.sql("ALTER TABLE hr.s.people SET ROW FILTER main.lake.odd ON (id)")
    reader, client = engine(bricks, "hr", "s")
    assert rows(bricks, "TABLE hr.s.people", reader.token) == [("1", "***"), ("3", "***")]
    assert files(snow, snow.root) == theirs

    snow.sql("INSERT INTO hr.s.people VALUES (5, '555')")
    for planning in "client", "server":
        found = client(**{"scan-planning-mode": planning}).load_table("s.people").scan().to_arrow()
        assert found.sort_by("id").to_pydict() == {"id": [1, 3, 5], "ssn": ["***"] * 3}
    loaded = reader.api.ok("GET", path_of("s.people"), headers=VEND)
    assert loaded["metadata"]["location"].startswith(root + "/")
    assert snow.root not in str(loaded)
    probe = Api(snow.server, "hr").load("s.people")["metadata"]["location"] + "/_probe"
    snow.put(probe)
    assert Bucket(loaded["config"]).powers(probe) == set()

    assert files(bricks, root)
    bricks.sql("DROP CATALOG hr")
    assert not files(bricks, root)


def test_catalogs_that_lead_in_a_loop_say_so(both):
    name = fresh("loop")
    for house, other in (both.bricks, both.snow), (both.snow, both.bricks):
        house.sql(
            f"""CREATE CONNECTION {name} TYPE ICEBERG_REST OPTIONS (warehouse '{name}',
                  uri '{other.server.rest_uri}', token '{other.server.token}')"""
        )
        house.sql(
            f"""CREATE FOREIGN CATALOG {name} USING CONNECTION {name}
                OPTIONS (authorized_paths '{other.root}', storage_root '{house.external}')"""
        )
    with pytest.raises(SqlError, match="or in a loop"):
        both.snow.sql(f"TABLE {name}.s.t")
    assert "or in a loop" in Api(both.bricks.server, name).refusal(400, "GET", path_of("s.t"))

    # A table that comes back to its own catalog is not read around its grants.
    both.bricks.sql(
        f"""ALTER CATALOG {name}
            OPTIONS (warehouse 'uc_prod', authorized_paths '{both.bricks.external}')"""
    )
    with pytest.raises(SqlError, match="which a foreign table may not reach"):
        both.bricks.sql(f"TABLE {name}.road_safety.crash_risk_segments")
    for house in both.bricks, both.snow:
        house.sql(f"DROP CATALOG {name}")
