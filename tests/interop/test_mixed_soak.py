"""All kinds of work at once, on a catalog whose size stays the same: so must the server's.

It runs for a few rounds, for 15 minutes with --long, or for --minutes.
"""

import contextlib
import itertools
import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from string import Template

import pytest

from tools.processes import resident_bytes, wait_for
from tools.program import REST_PATH, SqlError

TABLES = f"{REST_PATH}/v1/catalogs/main/namespaces/s/tables"
SHORT = "'tarn.vacuum.allowShortRetention' = 'true'"
UNIFORM = (
    "'delta.enableIcebergCompatV2' = 'true', 'delta.universalFormat.enabledFormats' = 'iceberg'"
)
ROWS = "SELECT id, 0 AS n FROM range(100)"
SETUP = """
CREATE USER ann
GRANT USE CATALOG, USE SCHEMA ON CATALOG main TO ann
CREATE EXTERNAL LOCATION files URL '$files'
CREATE CONNECTION theirs TYPE ICEBERG_REST OPTIONS (uri '$uri', token '$token')
CREATE FOREIGN CATALOG theirs USING CONNECTION theirs OPTIONS (warehouse 'main',\
 authorized_paths '$files/theirs', storage_root '$files/ours')
"""
# A Delta table keeps days of commits and tombstones, so the tables are made anew this often.
ROUNDS_PER_SCHEMA = 50
SCHEMA = f"""
DROP SCHEMA IF EXISTS s CASCADE
CREATE SCHEMA s
CREATE TABLE s.rest (id BIGINT) USING ICEBERG
CREATE TABLE s.ice USING ICEBERG TBLPROPERTIES ({SHORT}, 'format-version' = '3') AS {ROWS}
CREATE TABLE s.del TBLPROPERTIES ({SHORT}) AS {ROWS}
CREATE TABLE s.pub TBLPROPERTIES ({SHORT}, {UNIFORM}) AS {ROWS}
CREATE TABLE s.guarded TBLPROPERTIES ({SHORT}) AS {ROWS}
CREATE FUNCTION s.even(id BIGINT) RETURN id % 2 = 0
ALTER TABLE s.guarded SET ROW FILTER s.even ON (id)
ALTER TABLE s.ice SET TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'delta')
ALTER TABLE s.del SET TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'compatibility',\
 'delta.universalFormat.compatibility.location' = '$files/copy')
CREATE MATERIALIZED VIEW s.latest TBLPROPERTIES ({SHORT}) AS SELECT max(n) AS n FROM s.del
CREATE STREAMING TABLE s.events TBLPROPERTIES ({SHORT}) TRIGGER CONTINUOUS\
 AS SELECT * FROM STREAM read_files('$files/in', format => 'json')
"""


class Work:
    """Each public method but `renew` is one step of one kind of work. `n` counts from 1."""

    def __init__(self, server, remote, files):
        self.server, self.sql, self.remote = server, server.sql, remote
        remote.sql("CREATE SCHEMA s")
        remote.sql(f"CREATE TABLE s.t USING ICEBERG TBLPROPERTIES ({SHORT}) AS {ROWS}")
        self._run(SETUP, files=files.as_uri(), uri=remote.rest_uri, token=remote.token)
        self.ann = self.sql("CREATE TOKEN FOR ann")[0]["token"]

    def renew(self, files):
        self.files = files
        (files / "in").mkdir(parents=True)
        self._drop_file(0)
        self._run(SCHEMA, files=files.as_uri())

    def _run(self, script, **names):
        for statement in Template(script).substitute(names).strip().splitlines():
            self.sql(statement)

    def _drop_file(self, n):
        (self.files / "draft").write_text(json.dumps({"n": n}))
        (self.files / "draft").rename(self.files / f"in/{n}.json")

    def _rest(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        reply = self.server.request(path, "POST" if data else "GET", None, data)
        assert reply.status == 200, reply.body
        return reply.json()

    def _write(self, table, n):
        self.sql(f"UPDATE s.{table} SET n = {n} WHERE id = {n % 50 * 2}")
        assert self.sql(f"SELECT max(n) AS n FROM s.{table}") == [{"n": str(n)}]
        if n % 5 == 0:
            self.sql(f"OPTIMIZE s.{table}")
            self.sql(f"VACUUM s.{table} RETAIN 0 HOURS")

    def commit_and_load(self, n):
        for value in (f"{n}.{i}" for i in range(10)):
            update = {"action": "set-properties", "updates": {"n": value}}
            self._rest(f"{TABLES}/rest", {"requirements": [], "updates": [update]})
            assert self._rest(f"{TABLES}/rest")["metadata"]["properties"]["n"] == value
        assert self._rest(TABLES)["identifiers"]
        assert self.server.request("/metrics").status == 200

    def write_iceberg(self, n):
        self._write("ice", n)
        assert self._rest(f"{TABLES}/ice/plan", {})["file-scan-tasks"]

    def write_delta(self, n):
        self._write("del", n)
        self.sql("REFRESH TABLE s.del SYNC UNIFORM")
        self.sql("REFRESH MATERIALIZED VIEW s.latest")
        assert self.sql("SELECT n FROM s.latest") == [{"n": str(n)}]

    def stream(self, n):
        self._drop_file(n)
        count = "SELECT count(*) AS n FROM s.events"
        wait_for(lambda: self.sql(count) == [{"n": str(n + 1)}], "the new file's row", 120)

    def publish(self, n):
        self._write("pub", n)
        assert int(self._rest(f"{TABLES}/pub")["metadata"]["properties"]["delta-version"]) >= n

    def grant(self, n):
        self._write("guarded", n)
        count = "SELECT count(*) AS n FROM s.guarded"
        self.sql("GRANT SELECT ON TABLE s.guarded TO ann")
        assert self.sql(count, self.ann) == [{"n": "50"}]
        self.sql("REVOKE SELECT ON TABLE s.guarded FROM ann")
        with pytest.raises(SqlError):
            self.sql(count, self.ann)

    def federate(self, n):
        self.remote.sql(f"UPDATE s.t SET n = {n} WHERE id = 0")
        assert self.sql("SELECT max(n) AS n FROM theirs.s.t") == [{"n": str(n)}]
        self.remote.sql("ALTER TABLE s.t EXPIRE SNAPSHOTS RETAIN 0 HOURS")

    def create_and_drop(self, n):
        self.sql(f"CREATE TABLE s.brief{n} USING {('DELTA', 'ICEBERG')[n % 2]} AS {ROWS}")
        with pytest.raises(SqlError):
            self.sql(f"SELECT raise_error('no') FROM s.brief{n}")
        self.sql(f"DROP TABLE s.brief{n}")


def usage(pid):
    """What the server holds, and what its worker processes do together."""

    def of(process):
        handles, threads = (
            len(list(Path(f"/proc/{process}/{f}").iterdir())) for f in ("fd", "task")
        )
        return {"MiB": resident_bytes(process) / 2**20, "handles": handles, "threads": threads}

    found = {f"server {what}": value for what, value in of(pid).items()}
    found |= dict.fromkeys(("workers", "workers' MiB", "workers' handles", "workers' threads"), 0)
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError, IndexError):  # it has just ended
            for child in (task / "children").read_text().split():
                found["workers"] += 1
                for what, value in of(child).items():
                    found[f"workers' {what}"] += value
    return found


# What may come and go between the second quarter and the last. A leak of a handle or a worker in
# each round passes it even in the short form.
SLACK = {"server MiB": 16, "server handles": 6, "server threads": 24}
SLACK |= {"workers": 3, "workers' MiB": 160, "workers' handles": 24, "workers' threads": 48}


@pytest.mark.soak
def test_memory_and_handles_stay_flat(serve, request, tmp_path):
    option = request.config.option
    minutes = option.minutes or 15 * option.long
    server = serve("--maintenance-interval", "1s", "--manifest-cache", "2MiB")
    work = Work(server, serve("--storage", tmp_path / "theirs"), tmp_path)
    steps = [getattr(work, name) for name in vars(Work) if name[0] != "_" and name != "renew"]
    # Results are kept for an hour, up to 32 MiB. A slow fill of that would look like a leak.
    for _ in range(330 if minutes else 0):
        server.sql("SELECT id, md5(CAST(id AS STRING)) FROM range(2500)")
    samples, end = [], time.monotonic() + 60 * minutes
    with ThreadPoolExecutor(len(steps)) as pool:
        for n in itertools.cycle(range(1, ROUNDS_PER_SCHEMA + 1)):
            if n == 1:
                work.renew(tmp_path / f"from-{len(samples)}")
            for step in [pool.submit(step, n) for step in steps]:
                step.result()
            samples.append(usage(server.process.pid))
            if len(samples) >= 16 and time.monotonic() > end:
                break

    # The first quarter fills caches and pools.
    quarters = list(itertools.batched(samples[len(samples) % 4 :], len(samples) // 4))
    medians = {what: [statistics.median(s[what] for s in q) for q in quarters] for what in SLACK}
    print(
        f"{len(samples)} rounds; by quarter:", {k: list(map(round, v)) for k, v in medians.items()}
    )
    # Allocators take longer than the short form to settle.
    slack = {k: v * (4 if "MiB" in k and not minutes else 1) for k, v in SLACK.items()}
    assert {what: m for what, m in medians.items() if m[3] > m[1] + slack[what]} == {}
    assert '"level":"error"' not in server.stderr
