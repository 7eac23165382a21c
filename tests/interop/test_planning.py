"""Scans that the server plans: the protocol, PyIceberg and Spark, and Java's planner beside it."""

import datetime
import decimal
import json
import subprocess

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from lakehouse import ROWS, VEND, Bucket, Lakehouse, fresh
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.manifest import DataFile
from pyiceberg.typedef import Record

from tools.iceberg_java import compile_program

import engines
from api import Api, path_of, setting
from tables import numbered

ON_SERVER = {"scan-planning-mode": "server"}
SERVER_SCANS, CLIENT_SCANS = (f'tarn_scans_total{{planned_by="{s}"}}' for s in ("server", "client"))


@pytest.fixture(scope="module")
def s3(tarn, minio, tmp_path_factory):
    with Lakehouse.start(tarn, minio, tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="module")
def disk(tarn, minio, tmp_path_factory):
    root = tmp_path_factory.mktemp("lake")
    (root / "gold").mkdir()
    with tarn.serve(
        tmp_path_factory.mktemp("server"), "--mount", f"main.gold={root}/gold"
    ) as server:
        yield Lakehouse(server, minio, f"file://{root}")


@pytest.fixture(params=["disk", "s3"])
def lake(request):
    return request.getfixturevalue(request.param)


def three_appends(server):
    """A table whose files hold the ids 0 to 9, 10 to 19 and 20 to 29."""
    name = f"lake.{fresh('t')}"
    table = server.catalog().create_table(name, pa.schema({"id": pa.int64(), "Name": pa.string()}))
    for start in (0, 10, 20):
        ids = range(start, start + 10)
        table.append(pa.table({"id": ids, "Name": [f"n{id:02}" for id in ids]}))
    return name, table


def list_files(table, paths):
    """Commits files that do not exist."""
    with table.transaction() as change, change.update_snapshot().fast_append() as append:
        for path in paths:
            sizes = {"record_count": 1, "file_size_in_bytes": 1}
            file = DataFile.from_args(
                content=0, file_path=path, file_format="PARQUET", partition=Record(), **sizes
            )
            file.spec_id = 0
            append.append_data_file(file)


def plan(api, name, headers=(), **body):
    body = {key.replace("_", "-"): value for key, value in body.items()}
    return api.ok("POST", f"{path_of(name)}/plan", body, headers)


def paths(answer):
    return [task["data-file"]["file-path"] for task in answer["file-scan-tasks"]]


def compare(op, term, value):
    return {"type": op, "term": term, "value": value}


@pytest.fixture(scope="module")
def thirty(disk):
    return three_appends(disk.server)


@pytest.fixture(scope="module")
def first_ids(disk, thirty):
    """first_ids(**request) gives the lowest id of each file in the plan."""

    def lowest(**request):
        tasks = plan(disk.admin, thirty[0], stats_fields=["id"], **request)["file-scan-tasks"]
        bounds = (task["data-file"]["lower-bounds"] for task in tasks)
        return sorted(int.from_bytes(bytes.fromhex(*b["values"]), "little") for b in bounds)

    return lowest


def test_filters_prune_in_either_form(disk, thirty, first_ids):
    column = {"type": "reference", "id": 1}
    assert first_ids() == [0, 10, 20]
    assert first_ids(filter=False) == []
    assert first_ids(filter=compare("gt", "id", 19)) == [20]
    assert first_ids(filter={"type": "gt", "left": 10, "right": column}) == [0]
    assert first_ids(filter=compare("starts-with", "NAME", "n1"), case_sensitive=False) == [10]
    tasks = plan(disk.admin, thirty[0], filter={"type": "gt", "left": column, "right": 15})
    residuals = [task["residual-filter"] for task in tasks["file-scan-tasks"]]
    assert residuals == [True, compare("gt", "id", 15)]
    assert "lower-bounds" not in json.dumps(tasks)


def test_snapshots_increments_and_limits(thirty, first_ids):
    first, second, third = (snapshot.snapshot_id for snapshot in thirty[1].snapshots())
    assert first_ids(snapshot_id=second, use_snapshot_schema=True) == [0, 10]
    assert first_ids(snapshot_id=0) == [0, 10, 20]
    assert first_ids(start_snapshot_id=first, end_snapshot_id=second) == [10]
    assert first_ids(start_snapshot_id=first, end_snapshot_id=third) == [10, 20]
    assert first_ids(start_snapshot_id=third, end_snapshot_id=third) == []
    assert len(first_ids(min_rows_requested=11)) == 2
    # A file that matches only in part promises no row.
    assert first_ids(min_rows_requested=1, filter=compare("lt", "id", 25)) == [10, 20]


def test_bad_requests_say_what_is_wrong(disk, thirty):
    first, _, third = (snapshot.snapshot_id for snapshot in thirty[1].snapshots())
    deep = compare("eq", "id", 1)
    for _ in range(360):
        deep = {"type": "not", "child": deep}
    for body, words in [
        ({"snapshot-id": 5}, "no snapshot 5"),
        ({"start-snapshot-id": first}, "needs both"),
        ({"snapshot-id": first, "start-snapshot-id": first, "end-snapshot-id": third}, "either"),
        ({"start-snapshot-id": third, "end-snapshot-id": first}, "not an ancestor"),
        ({"select": ["name"]}, "no column 'name' in this letter case"),
        ({"stats-fields": ["absent"]}, "no column 'absent'"),
        ({"filter": compare("eq", "id", "one")}, '"one" is not a value of type long'),
        ({"filter": deep}, "over 350 levels"),
        ({"filter": {"type": "in", "term": "id", "values": [1] * 100_001}}, "over 100000 values"),
    ]:
        assert words in disk.admin.refusal(400, "POST", f"{path_of(thirty[0])}/plan", body)
    assert "NoSuchTable" in disk.admin.refusal(404, "POST", f"{path_of('lake.absent')}/plan", {})
    assert disk.admin.metric("tarn_open_plans") == 0


def test_a_past_snapshot_is_filtered_by_the_names_that_it_had(disk):
    name, table = three_appends(disk.server)
    with table.update_schema() as update:
        update.rename_column("id", "number")
    with table.update_schema() as update:
        update.add_column("id", table.schema().find_type("number"))
    past = {"snapshot_id": table.current_snapshot().snapshot_id, "filter": compare("eq", "id", 5)}
    assert len(paths(plan(disk.admin, name, **past, use_snapshot_schema=True))) == 1
    assert len(paths(plan(disk.admin, name, **past))) == 3


def test_a_large_plan_comes_in_pages_and_belongs_to_its_principal(disk, thirty):
    name = f"lake.{fresh('t')}"
    table = disk.server.catalog().create_table(name, pa.schema({"id": pa.int64()}))
    files = [f"{table.location()}/data/{n:04}.parquet" for n in range(4100)]
    list_files(table, files)
    owner, other = (disk.principal(lake="SELECT") for _ in range(2))
    answer = plan(owner.api, name)
    tasks, result = f"{path_of(name)}/tasks", f"{path_of(name)}/plan/{answer['plan-id']}"
    second, third = ({"plan-task": task} for task in answer["plan-tasks"])
    assert "NoSuchPlanTask" in other.api.refusal(404, "POST", tasks, second)
    assert "NoSuchPlanTask" in owner.api.refusal(404, "POST", f"{path_of(thirty[0])}/tasks", second)
    assert "NoSuchPlanId" in other.api.refusal(404, "GET", result)
    assert "NoSuchPlanId" in other.api.refusal(404, "DELETE", result)

    table.append(pa.table({"id": [1]}))  # which changes no plan that is made
    # A shared metastore holds the pages in the server's place.
    assert disk.admin.metric("tarn_open_plans") == (0 if disk.server.new_metastore else 1)
    pages = [answer, *(owner.api.ok("POST", tasks, page) for page in (second, third))]
    assert [path for page in pages for path in paths(page)] == files
    assert disk.admin.metric("tarn_open_plans") == 0
    assert owner.api.ok("POST", tasks, second) == pages[1]
    assert len(disk.server.catalog(**ON_SERVER).load_table(name).scan().plan_files()) == 4101

    owner.api.ok("DELETE", result)
    assert "NoSuchPlanTask" in owner.api.refusal(404, "POST", tasks, second)


def test_each_use_of_a_plan_is_authorised(disk, thirty):
    owner, table = disk.principal(lake="SELECT"), path_of(thirty[0])
    id = plan(owner.api, thirty[0])["plan-id"]
    uses = [("POST", f"{table}/tasks", {"plan-task": f"{id}:0"})]
    uses += [(method, f"{table}/plan/{id}") for method in ("GET", "DELETE")]
    owner.grant("MODIFY", "SCHEMA main.lake")  # so that the table is not hidden
    for privilege in ("SELECT", "EXTERNAL USE SCHEMA"):
        owner.revoke(privilege, "SCHEMA main.lake")
        for use in uses:
            assert f"GRANT {privilege} ON" in owner.api.refusal(403, *use)
        owner.grant(privilege, "SCHEMA main.lake")
    for use in uses:
        owner.api.ok(*use)


def test_a_plan_ends_with_its_table(disk):
    name, _ = three_appends(disk.server)
    result = f"{path_of(name)}/plan/{plan(disk.admin, name)['plan-id']}"
    assert len(paths(disk.admin.ok("GET", result))) == 3
    disk.admin.ok("DELETE", path_of(name))
    disk.admin.create(name)
    assert "NoSuchPlanId" in disk.admin.refusal(404, "GET", result)
    assert paths(plan(disk.admin, name)) == []


def test_a_path_outside_the_table_is_not_returned(disk, thirty):
    name, table = three_appends(disk.server)
    list_files(table, [paths(plan(disk.admin, thirty[0]))[0]])
    assert "outside the table" in disk.admin.refusal(403, "POST", f"{path_of(name)}/plan", {})


def test_polling_the_flag_and_a_small_cache(serve):
    server = serve("--plan-wait=0s", "--plan-on-server", "--manifest-cache=2KB")
    api = Api(server)
    api.create_namespace("lake")
    name, _ = three_appends(server)

    def poll(**request):
        submitted = plan(api, name, **request)
        assert submitted["status"] == "submitted"
        result = f"{path_of(name)}/plan/{submitted['plan-id']}"
        server.wait_until(lambda: api.ok("GET", result)["status"] != "submitted", "the plan")
        return api.ok("GET", result)

    assert len(paths(poll())) == 3
    failed = poll(snapshot_id=5)
    assert (failed["status"], failed["error"]["code"]) == ("failed", 400)
    assert 0 <= api.metric("tarn_manifest_cache_bytes") <= 2048
    assert api.load(name)["config"] == ON_SERVER
    api.ok("POST", path_of(name), setting(**{"tarn.scanPlanning": "client"}))
    assert api.load(name)["config"] == {}


def test_a_delta_table_can_ask_for_the_server_and_loads_and_queries_are_counted(disk):
    api, name = disk.admin, f"lake.{fresh('t')}"
    disk.sql(f"CREATE TABLE main.{name} AS SELECT 1 AS id")
    disk.sql(f"ALTER TABLE main.{name} START PUBLISHING")
    series = [f'tarn_loads_total{{planning="{side}"}}' for side in ("client", "server")]
    series.append('tarn_scans_total{planned_by="sql"}')
    before = [api.metric(one) for one in series]
    assert api.load(name)["config"] == {}
    disk.sql(f"ALTER TABLE main.{name} SET TBLPROPERTIES ('tarn.scanPlanning' = 'server')")
    assert [api.load(name)["config"] for _ in range(2)] == [ON_SERVER] * 2
    disk.sql(f"SELECT * FROM main.{name}")
    assert [api.metric(one) - old for one, old in zip(series, before, strict=True)] == [1, 2, 1]


def test_scans_are_counted_and_manifests_read_once(disk, thirty):
    api, (name, _) = disk.admin, thirty
    series = (SERVER_SCANS, CLIENT_SCANS, 'tarn_manifest_reads_total{from="storage"}')
    plan(api, name)
    before = [api.metric(one) for one in series]
    plan(api, name, filter=compare("eq", "id", 3))
    report = {"report-type": "scan-report", "filter": compare("eq", "id", "(1-digit-int)")}
    api.ok("POST", f"{path_of(name)}/metrics", report)
    assert [api.metric(one) - old for one, old in zip(series, before, strict=True)] == [1, 1, 0]
    scans = [row for row in disk.sql("SHOW AUDIT LIMIT 20") if row["action"].endswith(" scan")]
    assert {row["action"] for row in scans} == {"client-side scan", "server-side scan"}
    assert any((row["detail"] or "").startswith("1 files of snapshot") for row in scans)


def test_a_plan_s_credentials_read_its_table_and_no_more(s3):
    name, _ = three_appends(s3.server)
    engine = s3.principal(lake="SELECT, MODIFY")
    assert "storage-credentials" not in plan(engine.api, name)
    answer = plan(engine.api, name, VEND)
    (credential,) = answer["storage-credentials"]
    assert paths(answer)[0].startswith(credential["prefix"])
    bucket = Bucket(credential["config"])
    assert bucket.powers(paths(answer)[0]) == {"read", "list"}
    assert bucket.powers(paths(plan(engine.api, "gold.orders"))[0]) == set()


def write_events(lake):
    """A Delta table, whose files lack the column that it is partitioned by."""
    name, days = fresh("events"), [datetime.date(1969, 12, 31), datetime.date(2024, 2, 29)]
    for n, day in enumerate(days):
        rows = pa.table({"id": [2 * n, 2 * n + 1], "day": [day] * 2})
        options = {"storage_options": lake.minio.storage_options, "partition_by": ["day"]}
        write_deltalake(f"{lake.root}/gold/{name}", rows, mode="append", **options)
    return f"gold.{name}", days


def test_pyiceberg_plans_on_the_server(lake):
    (name, table), (events, days) = three_appends(lake.server), write_events(lake)
    with table.update_spec() as update:
        update.add_field("Name", "truncate[1]")
    table.append(pa.table({"id": [30], "Name": pa.array([None], pa.string())}))
    engine, before = lake.principal(lake="SELECT"), lake.admin.metric(SERVER_SCANS)
    catalog = RestCatalog("tarn", uri=lake.server.rest_uri, token=engine.token, **ON_SERVER)

    def scan(table, where, **options):
        return catalog.load_table(table).scan(where, **options)

    assert sorted(scan(name, "id >= 28 or id = 3").to_arrow()["id"].to_pylist()) == [3, 28, 29, 30]
    assert scan(name, "id < 15").count() == 15
    assert scan(name, "id > 5", snapshot_id=table.snapshots()[0].snapshot_id).count() == 4
    found = scan(events, "day > '2000-01-01' and id != 2").to_arrow().to_pylist()
    assert found == [{"id": 3, "day": days[1]}]
    assert len(scan(events, "day < '1970-01-01'").plan_files()) == 1
    assert lake.admin.metric(SERVER_SCANS) == before + 5


def test_a_delta_table_s_vectors_and_appends_under_another_output(serve, table, log, tmp_path):
    log.create(features=["deletionVectors"])
    first = log.add(numbered(range(4)))
    log.commit(first)
    server = serve("--mount", f"main.gold={table.path}", "--output", tmp_path / "out")
    api, catalog = Api(server), server.catalog(**ON_SERVER)
    start = api.load("gold.t")["metadata"]["current-snapshot-id"]
    log.commit(log.add(numbered(range(4, 6))))
    api.load("gold.t")
    log.delete_rows(first, [1, 2])
    found = catalog.load_table("gold.t")
    assert sorted(found.scan().to_arrow()["id"].to_pylist()) == [0, 3, 4, 5]
    end = found.current_snapshot().snapshot_id
    (task,) = plan(api, "gold.t", start_snapshot_id=start, end_snapshot_id=end)["file-scan-tasks"]
    assert task["data-file"]["record-count"] == 2


def test_a_table_registered_in_an_external_location(s3):
    _, url = s3.location()
    name, catalog = f"lake.{fresh('t')}", s3.server.catalog(**ON_SERVER)
    rows = pa.table({"id": [1, 2]})
    catalog.create_table(name, rows.schema, location=f"{url}/t").append(rows)
    metadata = s3.admin.ok("POST", f"{path_of(name)}/unregister")["metadata-location"]
    assert catalog.register_table(f"{name}b", metadata).scan("id > 1").count() == 1
    assert paths(plan(s3.admin, f"{name}b"))[0].startswith(url)


def spark_of(lake, session, **settings):
    """It holds a token, and no key to MinIO."""
    engine = lake.principal(lake="CREATE TABLE")
    prefix = f"spark.sql.catalog.{engine.name}"
    session.conf.set(prefix, "org.apache.iceberg.spark.SparkCatalog")
    settings |= {"type": "rest", "uri": lake.server.rest_uri, "token": engine.token}
    for key, value in {**settings, "cache-enabled": "false"}.items():
        session.conf.set(f"{prefix}.{key}", value)
    return lambda sql: sorted(map(tuple, session.sql(sql.replace("$", engine.name)).collect()))


def test_spark_plans_on_the_server_when_a_table_says_so(lake, spark):
    sql, name = spark_of(lake, spark), f"lake.{fresh('t')}"
    sql(
        f"CREATE TABLE $.{name} (id int, at timestamp, cost decimal(5, 2)) USING iceberg "
        "PARTITIONED BY (days(at), cost) TBLPROPERTIES ('tarn.scanPlanning' = 'server', "
        f"'write.delete.mode' = 'merge-on-read', 'format-version' = {2 + ('s3:' in lake.root)})"
    )
    noon = "TIMESTAMP '2024-01-01 12:00:00'"
    sql(f"INSERT INTO $.{name} VALUES (1, {noon}, -0.05), (2, {noon}, -0.05), (3, NULL, NULL)")
    first = lake.admin.load(name)["metadata"]["current-snapshot-id"]
    sql(f"DELETE FROM $.{name} WHERE id = 1")
    before = lake.admin.metric(SERVER_SCANS)
    cost = decimal.Decimal("-0.05")
    assert sql(f"SELECT id, cost FROM $.{name}") == [(2, cost), (3, None)]
    assert sql(f"SELECT id FROM $.{name} VERSION AS OF {first} WHERE at >= {noon}") == [(1,), (2,)]
    assert lake.admin.metric(SERVER_SCANS) >= before + 2
    assert len(plan(lake.admin, name)["delete-files"]) == 1


def test_spark_plans_a_delta_table_on_the_server(lake, spark):
    sql, (events, days) = spark_of(lake, spark, **ON_SERVER), write_events(lake)
    before = lake.admin.metric(SERVER_SCANS)
    assert sql(f"SELECT * FROM $.{events} WHERE day < '2000-01-01' AND id > 0") == [(1, days[0])]
    assert sql("SELECT * FROM $.gold.orders") == ROWS
    assert lake.admin.metric(SERVER_SCANS) >= before + 2


@pytest.mark.soak
@pytest.mark.jvm
def test_plans_hold_every_matching_file_that_java_keeps(disk, seed, scale, tmp_path):
    source = engines.JAVA_SOURCES / "RandomPlans.java"
    command = compile_program(source, tmp_path, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
    command += [disk.server.rest_uri, disk.server.token, str(seed), str(12 * scale)]
    before = disk.admin.metric(SERVER_SCANS)
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    met = json.loads(run.stdout)
    print(met)
    assert disk.admin.metric(SERVER_SCANS) == before + 24 * 12 * scale
    kinds = ["POSITION_DELETES PARQUET", "POSITION_DELETES PUFFIN", "EQUALITY_DELETES PARQUET"]
    assert all(met[kind] > 0 for kind in kinds)
    # A plan that kept every file would hold them too.
    assert met["all"] - met["tarn"] > 0.85 * (met["all"] - met["java"]) > 0
