"""Replicas on PostgreSQL: what one is told, the next request to another sees."""

import json
import shutil
import socket
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
from cluster import Cluster, bearer
from deltalake import DeltaTable
from lakehouse import fresh
from test_compatibility import FORMATS, mode
from test_planning import list_files, paths

from tools import ROOT
from tools.minio import BUCKET
from tools.postgres import BIN, PASSWORD, Postgres
from tools.processes import wait_for
from tools.program import SQL_PATH, SqlError, Tarn

from api import Api, path_of, setting
from flaky import Flaky, answer

UNIFORM = """TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'iceberg',
    'delta.enableIcebergCompatV2' = 'true')"""


@pytest.fixture(scope="module")
def cluster(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    (folder / "lake").mkdir()
    flags = "--mount", f"main.raw={folder}/lake", "--lease", "2s"
    with Cluster(folder, postgres.new_database(), *flags) as servers:
        servers[0].sql("CREATE SCHEMA s")
        servers[1].sql("GRANT USE CATALOG ON CATALOG main TO `account users`")
        servers[2].sql("GRANT USE SCHEMA, EXTERNAL USE SCHEMA ON SCHEMA s TO `account users`")
        yield servers


@pytest.fixture
def name():
    return f"s.{fresh('t')}"


def new_user(server):
    user = fresh("u")
    server.sql(f"CREATE USER {user}")
    return user, server.sql(f"CREATE TOKEN FOR {user}")[0]["token"]


def statuses(cluster, name, token=None):
    headers = bearer(token) if token else {}
    return [api.send("GET", path_of(name), headers=headers).status for api in cluster.apis]


def at_once(work, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(work, items))


def test_grants_groups_and_tokens_hold_for_the_next_request(cluster, name):
    a, b, c = cluster
    Api(a).create(name)
    (user, token), group = new_user(b), fresh("g")
    for server, statement, status in [
        (c, f"CREATE GROUP {group} WITH USER {user}", 404),
        (a, f"GRANT SELECT ON TABLE {name} TO {group}", 200),
        (b, f"ALTER GROUP {group} DROP USER {user}", 404),
        (c, f"ALTER GROUP {group} ADD USER {user}", 200),
        (a, "ALTER METASTORE SET EXTERNAL ACCESS OFF", 403),
        (b, "ALTER METASTORE SET EXTERNAL ACCESS ON", 200),
        (c, f"REVOKE SELECT ON TABLE {name} FROM {group}", 404),
        (a, f"ALTER TABLE {name} OWNER TO {user}", 200),
        (b, f"DROP USER {user}", 401),
    ]:
        server.sql(statement)
        assert statuses(cluster, name, token) == [status] * 3, statement


def test_a_new_token_may_bring_a_large_body_and_oauth_works_anywhere(cluster):
    a, b, c = cluster
    token = new_user(a)[1]
    assert b.sql("SELECT 1 AS one" + " " * 100_000, token) == [{"one": "1"}]
    [made] = a.sql(f"CREATE SERVICE PRINCIPAL {fresh('p')}")
    form = "grant_type=client_credentials&client_id={client_id}&client_secret={client_secret}"
    kind = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = b.request("/oidc/v1/token", "POST", kind, form.format(**made).encode())
    assert c.sql("SELECT 1 AS one", reply.json()["access_token"]) == [{"one": "1"}]


def test_commits_renames_and_drops_are_seen_and_racing_commits_all_land(cluster, name):
    apis = cluster.apis
    apis[0].create(name)
    for turn, writer in enumerate(apis * 2):
        writer.ok("POST", path_of(name), setting(turn=str(turn)))
        assert [api.properties(name)["turn"] for api in apis * 3] == [str(turn)] * 9
    at_once(lambda n: apis[n % 3].ok("POST", path_of(name), setting(**{f"k{n}": ""})), range(24))
    assert {f"k{n}" for n in range(24)} <= apis[1].properties(name).keys()
    cluster[0].sql(f"ALTER TABLE {name} RENAME TO {name}_2")
    assert statuses(cluster, name) + statuses(cluster, f"{name}_2") == [404] * 3 + [200] * 3
    cluster[1].sql(f"DROP TABLE {name}_2")
    assert statuses(cluster, f"{name}_2") == [404] * 3


def test_one_idempotency_key_at_three_replicas_applies_once(cluster, name):
    for turn in range(5):
        key = {"Idempotency-Key": str(uuid.uuid4())}
        request = *cluster.apis[0].creation(f"{name}_{turn}"), key
        made = at_once(lambda api, request=request: api.ok(*request), cluster.apis)
        assert len({answer["metadata-location"] for answer in made}) == 1


def test_of_racing_rules_that_exclude_each_other_one_wins(cluster, tmp_path):
    def wins(turn):
        try:
            return turn[0].sql(turn[1]) == []
        except SqlError as error:
            if not any(why in str(error) for why in ("of itself", "overlaps", "try again")):
                raise
            return False

    for _ in range(3):
        x, y, url = fresh("x"), fresh("y"), (tmp_path / fresh("f")).as_uri()
        for group in (x, y):
            cluster[2].sql(f"CREATE GROUP {group}")
        for pair in (
            [f"ALTER GROUP {x} ADD GROUP {y}", f"ALTER GROUP {y} ADD GROUP {x}"],
            [f"CREATE EXTERNAL LOCATION {n} URL '{url}{end}'" for n, end in ((x, ""), (y, "/in"))],
        ):
            assert sum(at_once(wins, list(zip(cluster, pair, strict=False)))) == 1


def test_delta_tables_and_their_terms_are_seen(cluster, name):
    a, b, c = cluster
    a.sql(f"CREATE TABLE {name} (id INT, x INT) {UNIFORM}")
    b.sql(f"INSERT INTO {name} VALUES (1, 1)")
    assert [api.version(name) for api in cluster.apis] == [1] * 3
    c.sql(f"ALTER TABLE {name} PAUSE PUBLISHING")
    a.sql(f"INSERT INTO {name} VALUES (2, 2)")
    assert [api.version(name) for api in cluster.apis] == [1] * 3
    b.sql(f"ALTER TABLE {name} RESUME PUBLISHING")
    assert [api.version(name) for api in cluster.apis] == [2] * 3
    c.sql(f"ALTER TABLE {name} SET CONTRACT MAX LAG '1 minute'")
    unset = f"ALTER TABLE {name} UNSET TBLPROPERTIES ('delta.universalFormat.enabledFormats')"
    with pytest.raises(SqlError, match="contract"):
        a.sql(unset)
    b.sql(f"ALTER TABLE {name} DROP CONTRACT")
    a.sql(unset)
    assert statuses(cluster, name) == [404] * 3
    b.sql(f"DROP TABLE {name}")
    c.sql(f"CREATE TABLE {name} {UNIFORM} AS SELECT 5 AS other")
    assert [server.sql(f"TABLE {name}") for server in cluster] == [[{"other": "5"}]] * 3


def test_a_policy_holds_everywhere_and_its_copies_are_shared_and_erased(cluster, name, postgres):
    a, b, c = cluster
    user, token = new_user(a)
    a.sql(f"CREATE TABLE {name} {UNIFORM} AS SELECT id FROM range(4)")
    a.sql(f"GRANT SELECT ON TABLE {name} TO {user}")
    a.sql(f"CREATE FUNCTION {name}_f(id BIGINT) RETURN id % 2 = 0")

    def read(server):
        by_sql = sorted(int(row["id"]) for row in server.sql(f"TABLE {name}", token))
        catalog = type(server.catalog())("theirs", uri=server.rest_uri, token=token)
        assert sorted(catalog.load_table(name).scan().to_arrow()["id"].to_pylist()) == by_sql
        return by_sql

    assert read(b) == [0, 1, 2, 3]
    c.sql(f"ALTER TABLE {name} SET ROW FILTER {name}_f ON (id)")
    assert at_once(read, cluster) == [[0, 2]] * 3
    copies = set(a.home.glob("storage/_sanitised/**/*.parquet"))
    assert copies
    a.sql(f"ALTER TABLE {name} SET TBLPROPERTIES ('tarn.vacuum.allowShortRetention' = 'true')")
    b.sql(f"INSERT OVERWRITE {name} VALUES (6), (7)")
    assert at_once(read, cluster) == [[6]] * 3
    c.sql(f"VACUUM {name} RETAIN 0 HOURS")
    wait_for(lambda: not any(copy.exists() for copy in copies), "the copies to be erased", 60)
    assert [read(server) for server in cluster] == [[6]] * 3


def test_a_plan_is_served_by_any_replica_and_outlasts_its_own(cluster, name):
    table = cluster[2].catalog().create_table(name, pa.schema({"id": pa.int64()}))
    files = {f"{table.location()}/data/{n}.parquet" for n in range(2100)}
    list_files(table, files)
    first = cluster.apis[2].ok("POST", f"{path_of(name)}/plan", {})
    cluster.kill_and_restart(2)
    a, b, _ = cluster.apis
    [task], plan = first["plan-tasks"], f"{path_of(name)}/plan/{first['plan-id']}"
    rest = a.ok("POST", f"{path_of(name)}/tasks", {"plan-task": task})
    assert sorted(paths(first) + paths(rest)) == sorted(files)
    assert paths(b.ok("GET", plan)) == paths(first)
    user, token = new_user(cluster[0])
    cluster[0].sql(f"GRANT SELECT ON TABLE {name} TO {user}")
    assert "NoSuchPlanId" in b.refusal(404, "GET", plan, headers=bearer(token))
    b.ok("DELETE", plan)
    assert "NoSuchPlanId" in a.refusal(404, "GET", plan)


def test_a_statement_is_polled_read_and_cancelled_anywhere(cluster):
    a, b, c = cluster
    whole = b.whole(a.submit("SELECT id, repeat('x', 999) FROM range(9000)", wait_timeout="0s"))
    assert whole["manifest"]["total_chunk_count"] > 1
    assert [int(row[0]) for row in whole["result"]["data_array"]] == list(range(9000))
    path = f"{SQL_PATH}/{whole['statement_id']}"
    assert c.request(path, headers=bearer(new_user(a)[1])).status == 404
    assert c.request(f"{SQL_PATH}/{uuid.uuid4()}").status == 404

    endless = a.submit("SELECT max(id % 7 + id % 11) FROM range(9000000000000)", wait_timeout="0s")
    assert c.request(f"{SQL_PATH}/{endless['statement_id']}/cancel", "POST").status == 200
    assert b.whole(endless)["status"]["state"] == "CANCELED"


def test_one_replica_watches_each_table_and_another_takes_over(cluster):
    names = [f"m{n}" for n in range(24)]
    for table in names:
        shutil.copytree(ROOT / "demo/table", cluster.folder / "new")
        (cluster.folder / "new").rename(cluster.folder / "lake" / table)

    def shares(servers):
        texts = [server.request("/metrics").body.decode() for server in servers]
        series = 'tarn_table_delta_version{{table="main.raw.{}"}}'.format
        found = [[table for table in names if series(table) in text] for text in texts]
        return all(found) and sorted(t for share in found for t in share) == sorted(names)

    wait_for(lambda: shares(cluster), "the tables to be shared out", 60)
    with cluster.paused(0):
        wait_for(lambda: shares(cluster[1:]), "the others to take over", 60)


def test_a_replica_paused_in_a_transaction_is_cut_off(cluster, postgres, name):
    a, b, _ = cluster.apis
    a.create(name)
    psql = [BIN / "psql", "-XqAt", "-d", cluster.url]
    with (
        subprocess.Popen(psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder,
        ThreadPoolExecutor(1) as pool,
    ):
        # The commit stops at this lock, by then holding the one that all writers need.
        print("BEGIN; LOCK relations IN SHARE MODE; SELECT 1;", file=holder.stdin, flush=True)
        holder.stdout.readline()
        cut = pool.submit(a.send, "POST", path_of(name), setting(cut="off"))
        waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND locktype = 'relation'"
        wait_for(lambda: postgres.sql(cluster.url, waiting), "the commit to begin")
        with cluster.paused(0):
            holder.stdin.close()
            b.ok("POST", path_of(name), setting(went="on"))
        assert cut.result().json()["error"]["type"] == "CommitStateUnknownException"
        assert cut.result().status == 500
    assert {"cut", "went"} & a.properties(name).keys() == {"went"}


def test_a_replica_that_missed_too_many_changes_reads_everything(cluster, postgres, name):
    cluster[0].sql(f"CREATE TABLE {name} (id INT) {UNIFORM}")
    user, token = new_user(cluster[0])
    cluster[0].sql(f"GRANT SELECT ON TABLE {name} TO {user}")
    assert statuses(cluster, name, token) == [200] * 3
    unannounced = f"""DELETE FROM grants WHERE position('{name[2:]}' IN key) > 0;
        UPDATE changes SET number = number + 1000000"""
    postgres.sql(cluster.url, unannounced)
    assert statuses(cluster, name, token) + statuses(cluster, name) == [404] * 3 + [200] * 3


def test_restore_gives_way_to_a_vacuum_that_has_not_ended(cluster, name):
    a, b, _ = cluster
    a.sql(f"CREATE TABLE {name} AS SELECT 1 AS id")
    a.sql(f"INSERT OVERWRITE {name} VALUES (2)")
    log = Path(
        a.sql(f"DESCRIBE DETAIL {name}")[0]["location"].removeprefix("file://"), "_delta_log"
    )

    def note(version, operation, **parameters):
        info = {"operation": operation, "operationParameters": parameters}
        (log / f"{version:020}.json").write_text(json.dumps({"commitInfo": info}))

    note(2, "VACUUM START", defaultRetentionMillis="604800000")
    b.sql(f"RESTORE TABLE {name} TO VERSION AS OF 0")
    note(4, "VACUUM START", specifiedRetentionMillis="0")
    note(5, "VACUUM END")
    with pytest.raises(SqlError, match="a VACUUM that has not ended"):
        b.sql(f"RESTORE TABLE {name} TO VERSION AS OF 1")
    note(6, "VACUUM END")
    b.sql(f"RESTORE TABLE {name} TO VERSION AS OF 1")
    assert a.sql(f"TABLE {name}") == [{"id": "2"}]


def test_text_is_bytes_whatever_the_collation(cluster):
    a, b, _ = cluster.apis
    space, names = fresh("n"), ["a-b", "a0", "a_b", "ab", "z", "é", "\\x00"]
    a.ok("POST", "namespaces", {"namespace": [space], "properties": {"nul": "a\0b\\"}})
    for table in names:
        a.create(f"{space}.{table}")
    assert b.tables(space) == sorted(names, key=str.encode)
    assert b.ok("GET", f"namespaces/{space}")["properties"]["nul"] == "a\0b\\"
    for odd in ("%00", "%ff%fe"):
        assert b.send("GET", f"namespaces/{space}/tables/{odd}").status == 404


def test_while_the_database_is_away_nothing_is_served(tmp_path):
    with Postgres() as postgres, Cluster(tmp_path, postgres.new_database(), size=1) as [server]:
        api = Api(server)
        api.create_namespace("s")
        api.create("s.t")
        for _ in range(3):
            api.load("s.t")
        postgres.stop()
        assert [server.request(path).status for path in ("/healthz", "/readyz")] == [200, 503]
        assert "cannot read its metastore" in api.refusal(503, "GET", path_of("s.t"))
        key = {"Idempotency-Key": str(uuid.uuid4())}
        assert "CommitStateUnknown" in api.refusal(500, "POST", path_of("s.t"), setting(), key)
        postgres.start()
        assert server.request("/readyz").status == 200
        api.ok("POST", path_of("s.t"), setting(back="again"))
    assert "cannot reach the metastore" in server.stderr
    assert PASSWORD not in server.stderr + server.stdout


def test_replicas_may_start_together_but_only_with_the_same_key(postgres, tmp_path):
    url, tarn = postgres.new_database(), Tarn()
    for number in "0123":
        (tmp_path / number / "home").mkdir(parents=True)
        (tmp_path / number / "home/encryption.key").write_text("the same key for all of them")
    for server in at_once(lambda n: tarn.serve(tmp_path / n, "--metastore", url), "0123"):
        server.kill()
    flags = "serve", "--home", tmp_path / "other", "--listen", "127.0.0.1:0", "--metastore"
    assert "is not the key of this metastore" in tarn.refusal(*flags, url)

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = url.replace(str(postgres.port), str(closed.getsockname()[1]))
        for bad, cause in [
            (nowhere, "cannot reach the metastore"),
            (url.replace(PASSWORD, PASSWORD + "x"), "password authentication failed"),
            (url.replace(PASSWORD, PASSWORD + "%zz"), "URL cannot be read"),
            (url.replace("postgresql:", "mysql:"), "URL cannot be read"),
        ]:
            message = tarn.refusal(*flags, bad)
            assert cause in message
            assert PASSWORD not in message


@pytest.mark.parametrize("using", ["DELTA", "ICEBERG"])
def test_refreshes_that_race_take_each_commit_once(cluster, name, using):
    cluster[0].sql(f"CREATE TABLE {name}_source (id INT)")
    cluster[0].sql(f"CREATE STREAMING TABLE {name} USING {using} AS FROM STREAM {name}_source")
    for number in range(10):
        cluster[number % 3].sql(f"INSERT INTO {name}_source VALUES ({number})")
        answers = at_once(lambda server: server.sql(f"REFRESH TABLE {name}"), list(cluster))
        outcomes = sorted(rows[0]["outcome"] for rows in answers)
        assert outcomes == ["inserted 1 row", *["skipped: no source has changed"] * 2]
    assert sorted(row["id"] for row in cluster[1].sql(f"FROM {name}")) == list("0123456789")


def test_volumes_and_unity_catalog_s_api_follow_another_replica(cluster, name):
    a, b, c = cluster
    user, token = new_user(a)
    file = f"/api/2.0/fs/files/Volumes/main/{name.replace('.', '/')}_v/a"
    table = f"/api/2.1/unity-catalog/tables/main.{name}"

    def seen():
        paths = (file, table)
        return [{s.request(p, headers=bearer(token)).status for s in cluster} for p in paths]

    a.sql(f"CREATE VOLUME {name}_v")
    assert b.request(file, "PUT", None, b"x").status == 204
    c.sql(f"CREATE TABLE {name} AS SELECT 1 AS id")
    assert seen() == [{404}, {404}]
    a.sql(f"GRANT READ VOLUME ON VOLUME {name}_v TO {user}")
    b.sql(f"GRANT SELECT ON TABLE {name} TO {user}")
    assert seen() == [{200}, {200}]
    c.sql(f"ALTER TABLE {name} ADD COLUMN more INT")
    assert [len(server.request(table).json()["columns"]) for server in cluster] == [2] * 3
    a.sql(f"REVOKE SELECT ON TABLE {name} FROM {user}")
    b.sql(f"DROP VOLUME {name}_v")
    assert seen() == [{404}, {404}]


def test_a_foreign_catalog_is_changed_and_started_afresh_everywhere(cluster, serve, tmp_path):
    a, b, c = cluster
    remote, foreign, url = serve("--storage", tmp_path / "theirs"), fresh("f"), tmp_path.as_uri()
    remote.sql("CREATE SCHEMA s")
    remote.sql("CREATE TABLE s.t USING ICEBERG AS SELECT 1 AS id")
    a.sql(f"CREATE EXTERNAL LOCATION {foreign} URL '{url}'")
    options = f"OPTIONS (uri '{remote.rest_uri}', token '{remote.token}')"
    b.sql(f"CREATE CONNECTION {foreign} TYPE ICEBERG_REST {options}")
    c.sql(f"""CREATE FOREIGN CATALOG {foreign} USING CONNECTION {foreign}
        OPTIONS (warehouse 'main', authorized_paths '{url}/theirs', storage_root '{url}/ours')""")

    def loads():
        return {Api(server, foreign).send("GET", path_of("s.t")).status for server in cluster}

    def sessions():
        return Api(remote).metric('tarn_http_requests_total{route="getConfig",status="200"}')

    assert loads() == {200}
    before = sessions()
    a.sql(f"REFRESH FOREIGN CATALOG {foreign}")
    assert (loads(), sessions()) == ({200}, before + 3)
    b.sql(f"ALTER CATALOG {foreign} OPTIONS (authorized_paths '{url}/other')")
    assert loads() == {403}


def test_a_late_deletion_of_a_copy_spares_the_next_in_its_folder(minio, postgres, tmp_path):
    copy, held, go = f"s3://{BUCKET}/{uuid.uuid4()}/copy", threading.Event(), threading.Event()
    on = f"ALTER TABLE s.t SET TBLPROPERTIES ({mode(copy)})"

    def hold_first_listing(request):
        if held.is_set() or "copy%2Ffiles" not in request.path:
            return None
        held.set()
        return lambda request: (go.wait(60), answer(request))

    with (
        Flaky(minio) as proxy,
        Cluster(tmp_path, postgres.new_database(), size=2, tarn=proxy.tarn) as cluster,
    ):
        a, b = cluster
        a.sql("CREATE SCHEMA s")
        a.sql(f"CREATE EXTERNAL LOCATION out URL '{copy.removesuffix('/copy')}'")
        a.sql("CREATE TABLE s.t AS SELECT 1 AS id")
        a.sql(on)
        a.sql("REFRESH TABLE s.t SYNC UNIFORM")
        proxy.fault = hold_first_listing
        late = a.submit(f"ALTER TABLE s.t UNSET TBLPROPERTIES ('{FORMATS}')", wait_timeout="0s")
        assert held.wait(60)
        with cluster.paused(0):
            b.sql(on)
            b.sql("REFRESH TABLE s.t SYNC UNIFORM")
        go.set()
        assert a.whole(late)["status"]["state"] == "SUCCEEDED"
        rows = DeltaTable(copy, storage_options=minio.storage_options).to_pyarrow_table()
        assert rows.to_pylist() == [{"id": 1}]
