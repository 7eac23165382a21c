"""Three replicas under commits, grants, publishing, refreshes and compaction, while they fail."""

import contextlib
import http.client
import itertools
import json
import random
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from cluster import Cluster, bearer
from histories import Probe, Read, Write, check_access, check_jobs, check_table
from pyiceberg.table import StaticTable
from test_backup import delta_ids
from test_compatibility import FORMATS, mode

from tools.postgres import Postgres
from tools.processes import wait_for
from tools.program import REST_PATH, SQL_PATH

from api import Api, path_of

ICEBERG = ("s.i0", "s.i1")
RECORD_JOBS = """
    CREATE TABLE job_steps (n serial, id bytea, state bytea, lease bytea,
      replica text DEFAULT current_setting('application_name'));
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      INSERT INTO job_steps (id, state, lease) VALUES (new.id, new.state, new.lease); RETURN new;
    END $$;
    CREATE TRIGGER note AFTER INSERT OR UPDATE ON jobs FOR EACH ROW EXECUTE FUNCTION note()"""
RUNNING = """SELECT replica, lease FROM jobs JOIN job_steps USING (id, state, lease)
    WHERE state = 'running' ORDER BY n DESC"""


class Clients:
    """Each request goes to any replica, and is given up if that is paused for long."""

    def __init__(self, cluster):
        self.cluster, self.ids, self.stop = cluster, itertools.count(1), threading.Event()
        self.writes = {name: [] for name in (*ICEBERG, "s.d")}
        self.reads = {name: [] for name in self.writes}
        self.probes, self.done = [], Counter()

    def send(self, rng, method, path, body=None, headers=()):
        server = rng.choice(self.cluster)
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=1.5)
        headers = {**bearer(server.token), **dict(headers)}
        try:
            connection.request(method, path, body and json.dumps(body), headers)
            reply = connection.getresponse()
            return reply.status, json.loads(reply.read())
        except (OSError, http.client.HTTPException):
            return 599, None
        finally:
            connection.close()
            self.stop.wait(0.005)

    def rest(self, rng, method, name, *rest):
        return self.send(rng, method, f"{REST_PATH}/v1/catalogs/main/{path_of(name)}", *rest)

    def sql(self, rng, statement):
        """Its rows, or None if it failed or its end is not known."""
        status, answer = self.send(rng, "POST", SQL_PATH, {"statement": statement})
        succeeded = status == 200 and answer["status"]["state"] == "SUCCEEDED"
        return answer["result"]["data_array"] if succeeded else None

    def commit(self, rng):
        name, began = rng.choice(ICEBERG), time.monotonic()
        status, table = self.rest(rng, "GET", name)
        if status != 200:
            return
        metadata, id = table["metadata"], next(self.ids)
        seen = frozenset(snapshot["snapshot-id"] for snapshot in metadata["snapshots"])
        self.reads[name].append(Read(began, time.monotonic(), seen))
        head = metadata["current-snapshot-id"] if seen else None
        snapshot = {
            "snapshot-id": id,
            "parent-snapshot-id": head,
            "sequence-number": len(seen) + 1,
            "timestamp-ms": time.time_ns() // 10**6,
            "manifest-list": f"{metadata['location']}/metadata/{id}.avro",
            "summary": {"operation": "overwrite"},
        }
        move = {"ref-name": "main", "type": "branch", "snapshot-id": id}
        body = {
            "requirements": [
                {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": head}
            ],
            "updates": [
                {"action": "add-snapshot", "snapshot": snapshot},
                {"action": "set-snapshot-ref", **move},
            ],
        }
        began, key = time.monotonic(), {"Idempotency-Key": str(uuid.uuid4())}
        for _ in range(2):
            if (status := self.rest(rng, "POST", name, body, key)[0]) < 500:
                break
        assert status in (200, 409) or status >= 500
        outcome = {200: "acknowledged", 409: "refused"}.get(status, "unknown")
        self.writes[name].append(Write(began, time.monotonic(), id, outcome, head or 0))
        self.done["commits"] += status == 200

    def insert(self, rng):
        began, id = time.monotonic(), next(self.ids)
        landed = self.sql(rng, f"INSERT INTO s.d VALUES ({id})") is not None
        outcome = "acknowledged" if landed else "unknown"
        self.writes["s.d"].append(Write(began, time.monotonic(), id, outcome))
        began = time.monotonic()
        status, table = self.rest(rng, "GET", "s.d")
        if status == 200:
            version = int(table["metadata"]["properties"]["delta-version"])
            self.reads["s.d"].append((began, time.monotonic(), version))
        self.done["inserts"] += landed

    def grant(self, rng):
        # A statement that was given up may yet land, so its principal is not used again.
        user = f"u{next(self.ids)}"
        if self.sql(rng, f"CREATE USER {user}") is None:
            return
        if not (token := self.sql(rng, f"CREATE TOKEN FOR {user}")):
            return
        for verb, word in [("GRANT", "TO"), ("REVOKE", "FROM")] * 2:
            if self.sql(rng, f"{verb} SELECT ON TABLE s.i0 {word} {user}") is None:
                return
            for _ in range(3):
                status = self.rest(rng, "GET", "s.i0", None, bearer(token[0][0]))[0]
                self.probes.append(Probe(verb, status))
            self.done["grants"] += 1

    @contextlib.contextmanager
    def running(self, rng, works):
        def repeat(work, rng):
            while not self.stop.is_set():
                work(rng)

        with ThreadPoolExecutor(len(works)) as pool:
            self.threads = [pool.submit(repeat, w, random.Random(rng.random())) for w in works]
            try:
                yield
            finally:
                self.stop.set()
        for thread in self.threads:
            thread.result()

    def progress(self, **counts):
        goal = self.done + Counter(counts)
        wait_for(lambda: self.done >= goal or any(t.done() for t in self.threads), "progress", 120)


def set_up(server):
    server.sql("CREATE SCHEMA s")
    server.sql("GRANT USE CATALOG ON CATALOG main TO `account users`")
    server.sql("GRANT USE SCHEMA, EXTERNAL USE SCHEMA ON SCHEMA s TO `account users`")
    for name in ICEBERG:
        Api(server).create(name)
        server.sql(f"ALTER TABLE {name} DISABLE PREDICTIVE OPTIMIZATION")


def follow(server, folder):
    """Jobs take each row of s.d on from table to table, so one that commits twice doubles rows."""
    folder.mkdir()
    server.sql(f"CREATE EXTERNAL LOCATION out URL '{folder}'")
    for name, clauses, source in [
        ("first", f"USING ICEBERG TBLPROPERTIES ('{FORMATS}' = 'delta')", "d"),
        ("second", f"TBLPROPERTIES ({mode(folder / 'copy', '0s')})", "first"),
    ]:
        query = f"TRIGGER CONTINUOUS AS FROM STREAM s.{source}"
        server.sql(f"CREATE STREAMING TABLE s.{name} {clauses} {query}")


def followed_ids(server, folder):
    """Those in the first table's Delta log, and in the second's copy, once all have caught up."""
    for statement in ("s.first", "s.second", "s.second SYNC UNIFORM"):
        server.sql(f"REFRESH TABLE {statement}")
    first = server.request("/api/2.1/unity-catalog/tables/main.s.first").json()
    return [delta_ids(log) for log in (first["storage_location"], folder / "copy")]


def iceberg_faults(clients, server):
    for name in ICEBERG:
        snapshots = Api(server).load(name)["metadata"]["snapshots"]
        order = [s["snapshot-id"] for s in sorted(snapshots, key=lambda s: s["sequence-number"])]
        yield from check_table(order, clients.writes[name], clients.reads[name])


def read_delta_log(folder):
    """The ids inserted up to each version, and the files that rewrites removed."""
    inserted, removed = [], []
    for commit in sorted(folder.glob("_delta_log/?*[0-9].json")):
        actions = [json.loads(line) for line in commit.read_text().splitlines()]
        added = [a["add"]["path"] for a in actions if a.get("add", {}).get("dataChange")]
        ids = [id for path in added for id in pq.read_table(folder / path)[0].to_pylist()]
        inserted.append((inserted[-1] if inserted else []) + ids)
        removed += [action["remove"]["path"] for action in actions if "remove" in action]
    return inserted, removed


def pause_in_a_job(cluster, postgres, clients):
    """Until the others have gone on without it. False if it had no job left to lose."""
    if not (running := postgres.sql(cluster.url, RUNNING)):
        return False
    number, lease = int(running[0][0]), running[0][1]

    def is_held():
        return running[0] in postgres.sql(cluster.url, RUNNING)

    with cluster.paused(number):
        if not is_held():
            return False
        other = Api(cluster[number - 1])
        wait_for(lambda: other.metric("tarn_replicas") == 2, "its lease to run out", 120)
        wait_for(lambda: not is_held(), "its job to be taken", 120)
        clients.progress(commits=2)
        ended = f"SELECT 1 FROM job_steps WHERE lease = '{lease}' AND state <> 'running'"
        return not postgres.sql(cluster.url, ended)


@pytest.mark.soak
def test_histories_are_linear_while_replicas_and_the_database_fail(tmp_path, seed, scale):
    rng = random.Random(seed)
    flags = ["--lease=1s", "--max-lag=0s", "--maintenance-interval=200ms", "--maintenance-cpu=100"]
    with Postgres() as postgres, Cluster(tmp_path, postgres.new_database(), *flags) as cluster:
        postgres.sql(cluster.url, RECORD_JOBS)
        set_up(cluster[0])
        cluster[0].sql("CREATE TABLE s.d (id BIGINT)")
        cluster[0].sql("ALTER TABLE s.d START PUBLISHING")
        follow(cluster[0], tmp_path / "out")
        clients = Clients(cluster)

        def kill():
            cluster.kill_and_restart(rng.randrange(3))

        def pause():
            wait_for(lambda: pause_in_a_job(cluster, postgres, clients), "a job to pass on", 120)

        def crash():
            postgres.stop(crash=True)
            postgres.start()

        faults = [kill, pause, crash] * scale * scale
        rng.shuffle(faults)
        with clients.running(rng, [clients.commit] * 3 + [clients.insert] * 2 + [clients.grant]):
            for fault in faults:
                clients.progress(commits=10, inserts=5, grants=2)
                fault()
            clients.progress(commits=10, inserts=5, grants=2)
            compacted = "SELECT 1 FROM jobs WHERE position('_files\":\"' IN outcome) > 0"
            wait_for(lambda: postgres.sql(cluster.url, compacted), "a compaction", 120)

        # One that is killed and started again has nothing more under way.
        for number in range(3):
            cluster.kill_and_restart(number)
        table = Api(cluster[0]).load("s.d")
        inserted, removed = read_delta_log(
            Path(table["metadata"]["location"].removeprefix("file://"))
        )
        reads = [Read(*times, frozenset(inserted[at])) for *times, at in clients.reads["s.d"]]
        steps = postgres.sql(cluster.url, "SELECT id, state, lease FROM job_steps ORDER BY n")
        found = [
            *iceberg_faults(clients, cluster[1]),
            *check_table(inserted[-1], clients.writes["s.d"], reads),
            *check_access(clients.probes),
            *check_jobs(steps, removed),
        ]
        assert found == []
        published = StaticTable.from_metadata(table["metadata-location"]).scan().to_arrow()
        assert sorted(published[0].to_pylist()) == sorted(inserted[-1])
        assert followed_ids(cluster[2], tmp_path / "out") == [sorted(inserted[-1])] * 2
        assert removed
        assert {Probe("GRANT", 200)} < set(clients.probes)
        print(dict(clients.done), f"{len(faults)} faults, {len(removed)} files compacted")


def test_the_checker_finds_out_servers_that_share_no_metastore(sqlite, tmp_path):
    with Cluster(tmp_path, None, "--storage", tmp_path / "storage", size=1) as first:
        set_up(first[0])
    with Cluster(tmp_path, None, "--storage", tmp_path / "storage", size=2) as cluster:
        clients = Clients(cluster)
        with clients.running(random.Random(1), [clients.commit]):
            clients.progress(commits=30)
        found = " ".join(iceberg_faults(clients, cluster[0]))
    assert "is lost" in found
    assert "a state that the table was never in" in found


def test_the_checker_finds_each_kind_of_fault():
    first, second = Write(0, 1, 7, "acknowledged", 0), Write(2, 3, 8, "acknowledged", 7)
    writes, read = [first, second], Read(4, 5, frozenset({7, 8}))
    assert check_table([7, 8], writes, [read, Read(2.5, 6, frozenset({7}))]) == []
    for fault, history in {
        "committed twice": ([7, 8, 8], writes, []),
        "is lost": ([7], writes, []),
        "nobody wrote": ([7, 8, 9], writes, []),
        "refused commit": ([7, 8], [first, replace(second, outcome="refused")], []),
        "its parent": ([7, 8], [first, replace(second, parent=0)], []),
        "never in": ([7, 8], writes, [replace(read, seen=frozenset({8}))]),
        "went back": ([7, 8], writes, [replace(read, seen=frozenset({7}))]),
    }.items():
        assert fault in " ".join(check_table(*history))
    assert check_access([Probe("REVOKE", 200), Probe("REVOKE", 503)]) == ["200 after a REVOKE"]
    taken = [("j", "running", "a"), ("j", "running", "b")]
    assert check_jobs([*taken, ("j", "succeeded", "b")], ["x", "y"]) == []
    assert "earlier holder" in check_jobs([*taken, ("j", "succeeded", "a")], [])[0]
    assert "had ended" in check_jobs([*taken, *[("j", "succeeded", "b")] * 2], [])[0]
    assert "rewritten twice" in check_jobs([], ["x", "x"])[0]
