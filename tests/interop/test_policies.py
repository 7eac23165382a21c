"""Sanitised copies: that nothing else can be reached, and how they are shared, made and deleted."""

import io
import json
import random
import re
import time
import uuid
import zlib
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest
import test_vending_engines as vended
from deltalake import DeltaTable
from lakehouse import SIGN, VEND, Bucket, Lakehouse, fresh
from protected import (
    FIRST,
    SECOND,
    People,
    files_beneath,
    governed_lake,
    member,
    seen_in_eu,
    settle,
    strings_in,
)

from tools.program import SqlError

from api import Api, log_lines, setting

PROTECTED = re.compile("SECRET|HIDDEN|7000003")


@pytest.fixture(scope="module")
def lake(tarn, minio, tmp_path_factory):
    with governed_lake(tarn, minio, tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="module")
def eu(lake):
    return member(lake, "eu")


@pytest.fixture(params=["delta", "iceberg"])
def people(lake, request):
    return People(lake, request.param).write(FIRST)


def scanned(principal, people, **options):
    table = vended.PyIceberg(principal).catalog.load_table(people.name)
    return sorted(tuple(row.values()) for row in table.scan(**options).to_arrow().to_pylist())


def contents(url, data):
    """All that a file says, as text."""
    if url.endswith(".parquet"):
        file = pq.ParquetFile(io.BytesIO(data))
        return strings_in([file.read().to_pylist(), file.metadata.to_dict()])
    if url.endswith(".avro") and b"avro.codec\x0edeflate" in data:
        text = data.decode("latin-1")
        for block in data.split(data[-16:])[1:-1]:
            varints = re.match(rb"(?:[\x80-\xff]*[\x00-\x7f]){2}", block)
            text += zlib.decompress(block[varints.end() :], wbits=-15).decode("latin-1")
        return text
    return data.decode("latin-1")


def everything_reachable(principal, people, also):
    """Asks for all that it may, and tries every credential on every path and its folders."""
    api, path = principal.api, people.path
    replies = [principal.load(people.name), api.ok("GET", f"{path}/credentials")]
    replies.append(api.ok("GET", f"{path}?snapshots=refs", headers=SIGN))
    for snapshot in people.snapshots:
        request = {"snapshot-id": snapshot, "stats-fields": ["id", "region", "ssn"]}
        replies.append(people.plan(principal, **request))
    found = {"replies": strings_in(replies)}
    keys = [key["config"] for reply in replies for key in reply.get("storage-credentials", [])]
    buckets = [Bucket(key) for key in {key["s3.session-token"]: key for key in keys}.values()]
    urls, tried = set(also), set()
    while urls := (urls | set(re.findall(r"s3://[\w./=-]+", "".join(found.values())))) - tried:
        tried.add(url := urls.pop())
        if url.count("/") > 2:
            urls.add(url.rpartition("/")[0])
        for bucket in buckets:
            try:
                data = bucket.fs.open_input_file(url.removeprefix("s3://")).read()
            except OSError:
                try:
                    urls |= files_beneath(bucket.fs, url)
                except OSError:
                    continue
            else:
                found[url] = url + contents(url, data)
    return found


def test_a_client_that_ignores_the_protocol_finds_no_protected_value(lake, people, eu):
    people.write(SECOND)
    raw_files = files_beneath(lake.minio.fs, people.loaded["metadata"]["location"])
    found = everything_reachable(eu, people, raw_files)
    assert all(re.search("SECRET", found[url]) for url in raw_files if url.endswith("parquet"))

    people.protect()
    people.plan(member(lake, "us", "hr"))
    others = files_beneath(lake.minio.fs, people.policy_folder(eu))
    found = everything_reachable(eu, people, raw_files | others)
    assert {url.rpartition(".")[2] for url in found} == {"replies", "json", "avro", "parquet"}
    assert "***4" in "".join(text for url, text in found.items() if url.endswith(".avro"))
    for url, text in found.items():
        assert not PROTECTED.search(text), url
        assert people.raw["metadata"]["location"] not in text
    copy = next(url for url in found if url.endswith(".parquet"))
    assert Bucket(eu.load(people.name)["config"]).powers(copy) == {"read", "list"}


def test_a_load_describes_the_copies_under_the_sources_snapshots(lake, people, eu):
    tag = eu.api.send("GET", people.write(SECOND).path).headers["ETag"]
    raw = people.protect().raw["metadata"]
    reply = eu.api.send("GET", people.path, headers={"If-None-Match": tag})
    assert reply.status == 200
    for headers in ({}, VEND, SIGN):
        assert eu.load(people.name, headers=headers)["config"]["scan-planning-mode"] == "server"
    metadata = reply.json()["metadata"]
    history = [(s["snapshot-id"], s["timestamp-ms"]) for s in metadata["snapshots"]]
    assert history == [(s["snapshot-id"], s["timestamp-ms"]) for s in raw["snapshots"]]
    assert metadata["snapshots"][-1]["summary"]["total-records"] == "2"
    assert metadata["snapshots"][0]["summary"] == {"operation": "append"}
    assert not metadata.get("metadata-log")
    cached = {"If-None-Match": reply.headers["ETag"]}
    assert eu.api.send("GET", people.path, headers=cached).status == 304
    assert member(lake, "us").api.send("GET", people.path, headers=cached).status == 200


def test_plans_prune_by_the_masked_values_alone(people, eu):
    people.write(SECOND).protect()
    equal = lambda value: {"type": "eq", "term": "ssn", "value": value}  # noqa: E731
    assert len(people.planned(eu)) == 2
    assert len(people.planned(eu, filter=equal("***4"))) == 1
    assert not people.planned(eu, filter=equal("SECRET-4"))


def test_what_was_begun_before_the_policy_ends_with_it(lake, eu):
    people = People(lake, "iceberg").write(FIRST)
    plan = people.plan(eu)
    raw_file = plan["file-scan-tasks"][0]["data-file"]["file-path"]
    request = {
        "method": "GET",
        "uri": f"{lake.minio.url}/{raw_file[5:]}",
        "headers": {},
        "region": "x",
    }
    sign = ("POST", f"{people.path}/sign", request)
    commit = ("POST", people.path, setting(a="b"), {"Idempotency-Key": str(uuid.uuid4())})
    eu.api.ok(*sign)
    eu.api.ok(*commit)
    people.protect()
    eu.api.refusal(404, "GET", f"{people.path}/plan/{plan['plan-id']}")
    eu.api.refusal(403, *sign)
    assert "has been applied" in eu.api.refusal(500, *commit)


def test_no_engine_changes_a_protected_table_or_gives_it_a_second_name(lake, eu):
    people = People(lake, "iceberg").write(FIRST).protect()
    location, file = people.raw["metadata"]["location"], people.raw["metadata-location"]
    register = ("POST", "namespaces/lake/register")
    name = people.name.partition(".")[2]
    for api in (eu.api, lake.admin):
        assert "row filter" in api.refusal(403, "POST", people.path, setting())
        change = {"identifier": {"namespace": ["lake"], "name": name}, **setting()}
        api.refusal(403, "POST", "transactions/commit", {"table-changes": [change]})
        api.refusal(403, "POST", f"{people.path}/unregister")
        api.refusal(403, *register, {"name": name, "metadata-location": file, "overwrite": True})
        assert api.send(*register, {"name": "twin", "metadata-location": file}).status in (400, 403)
        copies = eu.load(people.name)["metadata"]["location"]
        for folder in (location, copies, copies.rpartition("/")[0], f"{copies}/data"):
            staged = api.creation("lake.twin", location=folder, **{"stage-create": True})
            assert api.send(*staged, headers=VEND).status in (400, 403)


def test_a_table_cannot_borrow_the_files_of_a_protected_one(lake, eu):
    people = People(lake, "delta").write(FIRST)
    log = lake.minio.fs.open_input_file(f"{people.delta_url[5:]}/_delta_log/{0:020}.json").read()
    actions = [json.loads(line) for line in log.splitlines()]
    for action in actions:
        if "add" in action:
            action["add"]["path"] = f"{people.delta_url}/{action['add']['path']}"
    clone = "gold." + fresh("clone")
    text = "\n".join(map(json.dumps, actions)).encode()
    lake.put(f"{lake.root}/{clone.replace('.', '/')}/_delta_log/{0:020}.json", text)
    raw_file = min(f for f in files_beneath(lake.minio.fs, people.delta_url) if "region=" in f)
    assert "read" in Bucket(eu.load(clone)["config"]).powers(raw_file)
    assert len(lake.sql(f"SELECT * FROM main.{clone}", eu.token)) == 3
    people.protect()
    assert Bucket(eu.load(clone)["config"]).powers(raw_file) == set()
    with pytest.raises(SqlError, match="outside the table"):
        lake.sql(f"SELECT * FROM main.{clone}", eu.token)


def test_a_second_mount_of_the_folder_is_no_way_in(tarn, minio, tmp_path):
    with Lakehouse.start(tarn, minio, tmp_path, "--mount", "main.again=$/gold") as lake:
        lake.sql("CREATE FUNCTION main.lake.none() RETURN false")
        lake.admin.load("again.orders")
        lake.sql("ALTER TABLE main.gold.orders SET ROW FILTER main.lake.none ON ()")
        for method, tail in (("GET", ""), ("GET", "/credentials"), ("POST", "/plan")):
            refusal = lake.admin.refusal(403, method, f"namespaces/again/tables/orders{tail}")
            assert "row filter or a mask" in refusal
        lake.sql("CREATE FUNCTION main.lake.every() RETURN true")
        for statement in (
            "SELECT * FROM main.again.orders",
            "DESCRIBE HISTORY main.again.orders",
            "DESCRIBE DETAIL main.again.orders",
            "ALTER TABLE main.again.orders SET ROW FILTER main.lake.every ON ()",
        ):
            with pytest.raises(SqlError, match="row filter or a mask"):
                lake.sql(statement)


def test_a_second_mount_does_not_tell_why_publishing_fails(tarn, minio, tmp_path):
    with Lakehouse.start(tarn, minio, tmp_path, "--mount", "main.again=$/gold") as lake:
        lake.sql("CREATE FUNCTION main.lake.none() RETURN false")
        lake.sql("ALTER TABLE main.gold.orders SET ROW FILTER main.lake.none ON ()")
        damaged = b'{"add": {"path": "region=HIDDEN/\n{"commitInfo": {}}\n'
        lake.put(f"{lake.root}/gold/orders/_delta_log/{1:020}.json", damaged)
        for method, tail in (("GET", ""), ("GET", "/credentials"), ("POST", "/plan")):
            refusal = lake.admin.refusal(403, method, f"namespaces/again/tables/orders{tail}")
            assert "leads to the files" in refusal
        for statement in ("MSCK REPAIR TABLE {} SYNC METADATA", "ALTER TABLE {} REDO PUBLISHING"):
            with pytest.raises(SqlError, match="HIDDEN"):
                lake.sql(statement.format("main.gold.orders"))
            with pytest.raises(SqlError, match="leads to the files"):
                lake.sql(statement.format("main.again.orders"))
        rows = lake.sql("SELECT last_error FROM system.storage.published_tables ORDER BY 1")
        assert ["HIDDEN" in row["last_error"] for row in rows] == [True, False]
        assert "withheld" in rows[1]["last_error"]


def test_only_managers_learn_what_is_wrong_with_a_log(lake, eu):
    people = People(lake, "delta").write(FIRST).protect()
    commit = f"{people.delta_url}/_delta_log/{1:020}.json".removeprefix("s3://")
    with lake.minio.fs.open_output_stream(commit) as out:
        out.write(b'{"add": {"path": "region=HIDDEN/\n{"commitInfo": {}}\n')
    with pytest.raises(SqlError, match="HIDDEN"):
        lake.sql(f"DESCRIBE DETAIL main.{people.name}")
    for statement in ("SELECT * FROM", "DESCRIBE EXTENDED", "DESCRIBE DETAIL", "DESCRIBE HISTORY"):
        with pytest.raises(SqlError, match="withheld") as failure:
            lake.sql(f"{statement} main.{people.name}", eu.token)
        assert not PROTECTED.search(str(failure.value))
    assert "withheld" in eu.api.refusal(403, "GET", people.path)
    errors = strings_in(lake.sql("SELECT * FROM system.storage.published_tables", eu.token))
    assert "withheld" in errors
    assert not PROTECTED.search(errors)


def test_no_file_shows_which_rows_share_a_masked_partition(lake, people, eu):
    def ids_by_file(**request):
        urls = people.planned(eu, **request)
        files = (pq.read_table(url.removeprefix("s3://"), filesystem=lake.minio.fs) for url in urls)
        return sorted((file["id"].to_pylist() for file in files), key=min)

    people.write([(id, "eu" if id < 60 else "us", "") for id in range(10, 110)], "overwrite")
    people.write([(id, "eu" if id < 203 else "us", "") for id in range(200, 206)])
    name = f"main.lake.{fresh('f')}"
    lake.sql(f"CREATE FUNCTION {name}(s STRING) RETURN '?'")
    people.alter(f"ALTER COLUMN region SET MASK {name}")
    old, new = ids_by_file()
    assert (sorted(old), sorted(new)) == (list(range(10, 110)), list(range(200, 206)))
    assert {id < 60 for id in old[:50]} == {True, False}
    start, end = people.snapshots[-2:]
    assert ids_by_file(**{"start-snapshot-id": start, "end-snapshot-id": end}) == [new]

    if people.kind == "iceberg":
        lake.sql(f"INSERT INTO main.{people.name} VALUES (300, 'eu', '')")
        assert ids_by_file() == [old, new, [300]]
        lake.sql(f"DELETE FROM main.{people.name} WHERE id = 10")
    else:
        people.write([(300, "eu", "")])
        assert ids_by_file() == [old, new, [300]]
        DeltaTable(people.delta_url, storage_options=lake.minio.storage_options).delete("id = 10")
    rest, *others = ids_by_file()
    assert (sorted(rest), others) == (list(range(11, 110)), [new, [300]])
    want = [(id, "?", "") for id in sorted(rest + new + [300])]
    assert people.select(eu) == scanned(eu, people) == want


def test_a_failing_mask_shows_its_value_only_in_the_log(lake, people, eu):
    name = f"main.lake.{fresh('f')}"
    lake.sql(f"CREATE FUNCTION {name}(s STRING) RETURN CAST(CAST(s AS INT) AS STRING)")
    people.alter(f"ALTER COLUMN ssn SET MASK {name}")
    with pytest.raises(SqlError) as failure:
        people.select(eu)
    told = [str(failure.value), eu.api.refusal(403, "GET", people.path)]
    told.append(eu.api.refusal(403, "POST", f"{people.path}/plan", {}))
    for message in [*told, strings_in(lake.sql("SHOW JOBS"))]:
        assert not PROTECTED.search(message)
    incident = re.search(r"incident (\w+)", told[0])[1]

    def logged():
        return [e for e in log_lines(lake.server, "cannot sanitise") if e["incident"] == incident]

    assert "SECRET" in lake.server.wait_until(logged, "the log line")[0]["error"]
    people.alter("ALTER COLUMN ssn DROP MASK")


def test_copies_are_shared_and_follow_groups_and_functions(lake, people, eu):
    people.protect()
    colleague = member(lake, "eu")
    copies = people.planned(eu)
    assert people.planned(colleague) == copies
    assert people.select(colleague) == seen_in_eu(FIRST)
    assert files_beneath(lake.minio.fs, min(copies).rpartition("/")[0]) == copies

    plan = people.plan(colleague)
    lake.sql(f"ALTER GROUP eu REMOVE SERVICE PRINCIPAL {colleague.name}")
    colleague.api.refusal(404, "GET", f"{people.path}/plan/{plan['plan-id']}")
    assert scanned(colleague, people) == []
    (key,) = colleague.api.ok("GET", f"{people.path}/credentials")["storage-credentials"]
    assert Bucket(key["config"]).powers(min(copies)) == set()

    name = f"main.lake.{fresh('f')}"
    lake.sql(f"CREATE FUNCTION {name}(s STRING) RETURN 'old'")
    assert scanned(eu, people.alter(f"ALTER COLUMN ssn SET MASK {name}")) == [(1, "eu", "old")]
    lake.sql(f"CREATE OR REPLACE FUNCTION {name}(s STRING) RETURN current_user()")
    assert scanned(eu, people) == [(1, "eu", eu.name)]


def test_a_commit_to_a_mapping_table_holds_for_the_next_plan(lake, people, eu):
    mapping, name = People(lake, people.kind).write([(0, "eu", eu.name)]), f"main.lake.{fresh('f')}"
    lake.sql(
        f"CREATE FUNCTION {name}(r STRING) RETURN EXISTS "
        f"(SELECT 1 FROM main.{mapping.name} WHERE region = r AND ssn = current_user())"
    )
    people.alter(f"SET ROW FILTER {name} ON (region)")
    assert scanned(eu, people) == FIRST[:1]
    mapping.write([(0, "us", eu.name)], "overwrite")
    assert scanned(eu, people) == people.select(eu) == FIRST[1:2]


def test_an_append_sanitises_only_its_own_file(lake, people, eu):
    before = people.protect().planned(eu)
    folder = eu.load(people.name)["metadata"]["location"] + "/data"
    if people.kind == "iceberg":
        lake.sql(f"INSERT INTO main.{people.name} VALUES (8, 'eu', 'SECRET-8')")
    else:
        people.write([(8, "eu", "SECRET-8")])
    after = people.planned(eu)
    assert before < after == files_beneath(lake.minio.fs, folder)
    assert len(after - before) == 1
    assert scanned(eu, people) == [(1, "eu", "***1"), (8, "eu", "***8")]


def test_jobs_make_copies_and_recent_history_before_anyone_asks(lake, people, eu):
    people.write(SECOND, "overwrite").write(FIRST).protect()
    settle(lake)
    made = files_beneath(lake.minio.fs, f"{lake.root}/storage/_sanitised")
    assert people.planned(eu) <= made
    assert scanned(eu, people, snapshot_id=people.snapshots[1]) == seen_in_eu(SECOND)
    # Its files were never copied, so a client that plans for itself fails until the server has.
    with pytest.raises(FileNotFoundError):
        scanned(eu, people, snapshot_id=people.snapshots[0])
    people.plan(eu, **{"snapshot-id": people.snapshots[0]})
    assert scanned(eu, people, snapshot_id=people.snapshots[0]) == seen_in_eu(FIRST)


def test_an_incremental_scan_gives_the_appended_rows(people, eu):
    people.write(SECOND).write([(8, "eu", "SECRET-8")]).protect()
    first, second, third = people.snapshots
    at = {id: people.planned(eu, **{"snapshot-id": id}) for id in people.snapshots}
    for start, end in ((first, second), (first, third), (second, third)):
        planned = people.planned(eu, **{"start-snapshot-id": start, "end-snapshot-id": end})
        assert planned == at[end] - at[start] != set()


def test_an_incremental_scan_outlasts_the_log_of_its_start(lake, eu):
    people = People(lake, "delta").write(FIRST).write(SECOND)
    DeltaTable(people.delta_url, storage_options=lake.minio.storage_options).create_checkpoint()
    lake.minio.fs.delete_file(f"{people.delta_url}/_delta_log/{0:020}.json".removeprefix("s3://"))
    start, end = people.protect().snapshots
    tasks = people.plan(eu, **{"start-snapshot-id": start, "end-snapshot-id": end})
    assert [task["data-file"]["record-count"] for task in tasks["file-scan-tasks"]] == [1]
    assert scanned(eu, people) == seen_in_eu(FIRST + SECOND)


def test_a_load_that_outwaits_its_patience_is_told_to_come_back(tarn, tmp_path):
    server = tarn.serve(tmp_path, "--load-wait", "0s")
    try:
        for statement in (
            "CREATE SCHEMA main.s",
            "CREATE FUNCTION main.s.hide(s STRING) RETURN current_user()",
            "CREATE TABLE main.s.t (s STRING MASK main.s.hide) USING ICEBERG",
            "INSERT INTO main.s.t VALUES ('SECRET')",
        ):
            server.sql(statement)
        api, path = Api(server), "namespaces/s/tables/t"
        assert "are being made" in api.refusal(503, "GET", path)
        server.wait_until(lambda: api.send("GET", path).status == 200, "the copies")
        assert server.catalog().load_table("s.t").scan().to_arrow().to_pylist() == [{"s": "admin"}]
    finally:
        server.stop()


def test_copies_go_with_vacuumed_files_and_with_the_policy(lake, eu):
    people = People(lake, "delta").write(FIRST).protect()
    (old,) = people.planned(eu)
    people.write(SECOND, "overwrite")
    (new,), folder = people.planned(eu), people.policy_folder(eu)
    settle(lake)
    delta = DeltaTable(people.delta_url, storage_options=lake.minio.storage_options)
    delta.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    people.alter("ALTER COLUMN id DROP MASK")  # which changes nothing, but asks for the upkeep
    settle(lake)
    left = files_beneath(lake.minio.fs, folder)
    assert new in left
    assert old not in left
    read = lambda url: lake.minio.fs.open_input_file(url[5:]).read()  # noqa: E731
    assert not [url for url in left if re.search(r"\*\*\*1|SECRET-2", contents(url, read(url)))]
    assert scanned(eu, people) == seen_in_eu(SECOND)

    people.alter("DROP ROW FILTER").alter("ALTER COLUMN ssn DROP MASK")
    settle(lake)
    assert not files_beneath(lake.minio.fs, folder)
    assert "scan-planning-mode" not in eu.load(people.name)["config"]
    assert scanned(eu, people) == SECOND


def test_copies_go_with_their_table_and_come_back_with_it(lake, eu):
    people = People(lake, "iceberg").write(FIRST).protect()
    folder = people.policy_folder(eu)
    settle(lake)
    lake.sql(f"DROP TABLE main.{people.name}")
    settle(lake)
    assert not files_beneath(lake.minio.fs, folder)
    lake.sql(f"UNDROP TABLE main.{people.name}")
    assert scanned(eu, people) == seen_in_eu(FIRST)


def test_concurrent_loads_sanitise_each_file_once(lake, people):
    reader, name = member(lake), f"main.lake.{fresh('f')}"
    lake.sql(f"CREATE FUNCTION {name}(s STRING) RETURN current_user()")
    people.alter(f"ALTER COLUMN ssn SET MASK {name}")
    settle(lake)
    lake.sql(f"CREATE OR REPLACE FUNCTION {name}(s STRING) RETURN upper(current_user())")
    with ThreadPoolExecutor(8) as pool:
        asked = [pool.submit(ask, reader) for ask in [people.planned, people.select] * 4]
    folder = reader.load(people.name)["metadata"]["location"] + "/data"
    copies = files_beneath(lake.minio.fs, folder)
    assert len(copies) == 3
    rows = [(id, region, reader.name.upper()) for id, region, _ in FIRST]
    assert [answer.result() for answer in asked] == [copies, rows] * 4


@pytest.mark.soak
@pytest.mark.parametrize("kind", ["DELTA", "ICEBERG"])
@pytest.mark.parametrize("layout", ["", "PARTITIONED BY (n)"])
def test_readers_see_a_model_through_changes_and_crashes(tarn, tmp_path, kind, layout, seed, scale):
    chance, server = random.Random(seed), tarn.serve(tmp_path)
    try:
        properties = "TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')" * (kind == "DELTA")
        for statement in (
            "CREATE SCHEMA main.s",
            "CREATE FUNCTION main.s.keep(id INT) RETURN id % 2 = 0",
            "CREATE FUNCTION main.s.hide(n INT, id INT) RETURN n % 10 + id",
            "CREATE TABLE main.s.t (id INT, n INT MASK main.s.hide USING COLUMNS (id)) "
            f"USING {kind} {layout} WITH ROW FILTER main.s.keep ON (id) {properties}",
            *["ALTER TABLE main.s.t START PUBLISHING"] * (kind == "DELTA"),
        ):
            server.sql(statement)
        model, modulus = {}, 2
        for step in range(8 * scale):
            match chance.choice(["insert", "insert", "delete", "update", "policy", "optimize"]):
                case "insert":
                    rows = {step * 10 + i: chance.randrange(1000) for i in range(6)}
                    server.sql(f"INSERT INTO main.s.t VALUES {str(list(rows.items()))[1:-1]}")
                    model |= rows
                case "delete":
                    server.sql(f"DELETE FROM main.s.t WHERE n % 3 = {step % 3}")
                    model = {id: n for id, n in model.items() if n % 3 != step % 3}
                case "update":
                    server.sql("UPDATE main.s.t SET n = n + 1 WHERE id % 4 = 0")
                    model = {id: n + (id % 4 == 0) for id, n in model.items()}
                case "policy":
                    modulus = chance.randrange(1, 4)
                    server.sql(
                        f"CREATE OR REPLACE FUNCTION main.s.keep(id INT) RETURN id % {modulus} = 0"
                    )
                case "optimize":
                    server.sql("OPTIMIZE main.s.t")
            if chance.random() < 0.3:
                with ThreadPoolExecutor(1) as pool:
                    pool.submit(Api(server).load, "s.t")
                    time.sleep(chance.random() / 5)
                    server.kill()
                server = tarn.serve(tmp_path)
            want = sorted((id, n % 10 + id) for id, n in model.items() if id % modulus == 0)
            found = server.catalog().load_table("s.t").scan().to_arrow().to_pylist()
            assert sorted(tuple(row.values()) for row in found) == want
            found = server.sql("SELECT * FROM main.s.t")
            assert sorted((int(row["id"]), int(row["n"])) for row in found) == want
    finally:
        server.stop()
