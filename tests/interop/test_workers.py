"""The worker processes behind SQL: what they hold, and what no statement can do to the server."""

import os
import random
import resource
import signal
import time
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from bench import tpch
from bench.big_table import BigTable, Shape
from tools.minio import BUCKET, KEY, REGION, SECRET
from tools.processes import wait_for
from tools.program import SQL_PATH, SqlError

import flaky

ENDLESS = "SELECT max(a.id + b.id) FROM range(100000000) a, range(100000000) b"


def status(pid):
    """A process's state and its parent's id."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except (FileNotFoundError, ProcessLookupError):
        return ["Z", ""]


def workers(server):
    pids = filter(str.isdigit, os.listdir("/proc"))
    return [int(pid) for pid in pids if status(pid)[1] == str(server.process.pid)]


def is_alive(pid):
    return status(pid)[0] != "Z"


def is_well(server):
    return server.sql("SELECT 1 AS one") == [{"one": "1"}]


def start_endless(server):
    answer = server.submit(ENDLESS, wait_timeout="0s")
    server.wait_until(lambda: busy(server), "the statement to start")
    return answer


def busy(server):
    """Only a worker that is in use has a memory limit."""
    unlimited = resource.RLIM_INFINITY
    return [p for p in workers(server) if resource.prlimit(p, resource.RLIMIT_DATA)[0] != unlimited]


def test_a_worker_starts_on_demand_and_inherits_nothing(serve):
    server = serve()
    assert workers(server) == []
    assert is_well(server)
    assert "duckdb" not in Path(f"/proc/{server.process.pid}/maps").read_text()
    (worker,) = workers(server)
    assert b"AWS_" not in Path(f"/proc/{worker}/environ").read_bytes()
    assert os.readlink(f"/proc/{worker}/fd/2") == "/dev/null"


def test_the_server_outlives_a_greedy_statement_and_a_crash(serve):
    server = serve("--statement-memory", "128MiB")
    with pytest.raises(SqlError, match="more than its 128MiB of memory"):
        server.sql("SELECT length(repeat('x', 2000000000 + id)) FROM range(8)")
    answer = start_endless(server)
    os.kill(busy(server)[0], signal.SIGSEGV)
    assert "signal 11" in server.whole(answer)["status"]["error"]["message"]
    assert is_well(server)
    for spare in workers(server):
        os.kill(spare, signal.SIGKILL)
    wait_for(lambda: not any(map(is_alive, workers(server))), "the spares to end", 60)
    assert is_well(server)


def test_a_scan_s_memory_does_not_grow_with_the_footers_that_it_has_read(serve, tmp_path):
    BigTable(tmp_path / "lake/t", Shape(300, columns=1000, partitions=3)).create()
    server = serve("--statement-memory", "256MiB", "--mount", f"main.s={tmp_path / 'lake'}")
    assert server.sql("SELECT sum(c0) AS n FROM s.t") == [{"n": "30000"}]


def test_a_bare_count_misses_a_lost_file_as_a_scan_does(serve, tmp_path):
    write_deltalake(tmp_path / "lake/t", pa.table({"id": [1, 2, 3]}))
    (file,) = (tmp_path / "lake/t").glob("*.parquet")
    server = serve("--mount", f"main.s={tmp_path / 'lake'}")
    assert server.sql("SELECT count(*) AS n FROM s.t") == [{"n": "3"}]
    file.unlink()
    with pytest.raises(SqlError, match=file.name):
        server.sql("SELECT count(*) FROM s.t")


def test_an_endless_statement_ends_at_the_time_limit(serve):
    with pytest.raises(SqlError, match="time limit of 1 s"):
        serve("--statement-timeout", "1s").sql(ENDLESS)


def test_a_cancelled_statement_frees_the_only_worker(serve):
    server = serve("--workers", "1")
    answer = start_endless(server)
    server.request(f"{SQL_PATH}/{answer['statement_id']}/cancel", "POST")
    assert server.whole(answer)["status"]["state"] == "CANCELED"
    assert is_well(server)


def test_workers_die_with_a_killed_server_and_the_next_sweeps_up(tarn, tmp_path):
    with tarn.serve(tmp_path) as server:
        start_endless(server)
        orphans = workers(server)
        server.kill()
    wait_for(lambda: not any(map(is_alive, orphans)), "the workers to end", 60)
    assert list((server.home / "scratch").iterdir())
    with tarn.serve(tmp_path):
        assert not list((server.home / "scratch").iterdir())


@pytest.mark.parametrize(
    "flag", ["--workers=0", "--statement-memory=1MB", "--statement-timeout=0s"]
)
def test_a_limit_that_nothing_could_meet_is_refused(tarn, tmp_path, flag):
    assert flag.partition("=")[0] in tarn.refusal("serve", "--home", tmp_path, flag)


def test_reads_s3_by_signed_urls_that_no_error_shows(serve, minio, tmp_path):
    key = f"{tmp_path.name}/t"
    cities = ["a b", "50%", "é+&#?*", "x=1/[y]"]
    rows = pa.table({"id": range(4), "city": cities})
    write_deltalake(tmp_path, rows, partition_by="city")
    for file in filter(Path.is_file, tmp_path.rglob("*")):
        minio.put(f"{BUCKET}/{key}/{file.relative_to(tmp_path)}", file.read_bytes())
    server = serve("--mount", f"main.s=s3://{BUCKET}/{key}")
    assert [row["city"] for row in server.sql("SELECT city FROM s.t ORDER BY id")] == cities

    # The server remembers the footer, so it is the worker that finds the file broken.
    broken = next(tmp_path.rglob("*.parquet")).relative_to(tmp_path)
    minio.put(f"{BUCKET}/{key}/{broken}", b"not Parquet at all")
    with pytest.raises(SqlError) as failure:
        server.sql("SELECT sum(id) FROM s.t")
    message = str(failure.value)
    assert f"s3://{BUCKET}/{key}/{broken}" in message
    assert "X-Amz" not in message
    assert KEY not in message


@pytest.mark.parametrize(
    ("memory", "largest", "is_wide"), [("2GiB", 1, True), ("256MiB", 1, False), ("2GiB", 9, False)]
)
def test_many_small_remote_files_are_read_at_once(minio, tmp_path, memory, largest, is_wide):
    url, options = f"s3://{BUCKET}/{tmp_path.name}", minio.storage_options
    noise = [random.Random(1).randbytes(largest << 20)] + [b""] * 39
    rows = pa.table({"id": range(40), "part": range(40), "noise": noise})
    write_deltalake(f"{url}/t", rows, partition_by="part", storage_options=options)
    waiting, counts = set(), []

    def slowly(request):
        waiting.add(request.number)
        time.sleep(0.05)
        counts.append(len(waiting))
        waiting.remove(request.number)
        flaky.answer(request)

    flags = ["--mount", f"main.s={url}", "--statement-memory", memory]
    with flaky.Flaky(minio) as store, store.tarn.serve(tmp_path, *flags) as server:
        store.fault = lambda request: slowly if "X-Amz-Signature" in request.path else None
        assert server.sql("SELECT sum(id) AS n FROM s.t") == [{"n": "780"}]
    assert max(counts) >= 5 if is_wide else max(counts) <= len(os.sched_getaffinity(0))


def test_bounds_that_leave_out_nan_hide_no_row(serve, tmp_path):
    write_deltalake(tmp_path / "t", pa.table({"f": [1.0, float("nan"), 2.0]}))
    server = serve("--mount", f"main.s={tmp_path}")
    assert server.sql("SELECT f FROM s.t WHERE f > 5") == [{"f": "NaN"}]
    assert server.sql("SELECT count(*) AS n FROM s.t WHERE f <= 2") == [{"n": "2"}]


def test_reads_s3_as_a_role(serve, minio, tmp_path):
    url = f"s3://{BUCKET}/{tmp_path.name}"
    write_deltalake(f"{url}/t", pa.table({"id": [7]}), storage_options=minio.storage_options)
    server = serve("--mount", f"main.s={url}")
    server.sql(
        f"CREATE STORAGE CREDENTIAL k TYPE S3 OPTIONS (endpoint '{minio.url}', region '{REGION}', "
        f"access_key_id '{KEY}', secret_access_key '{SECRET}', "
        "role_arn 'arn:aws:iam::123456789012:role/lake')"
    )
    server.sql(f"CREATE EXTERNAL LOCATION l URL '{url}' WITH (STORAGE CREDENTIAL k)")
    assert server.sql("SELECT id FROM s.t") == [{"id": "7"}]


def test_tpch_gives_the_reference_answers(tmp_path):
    tpch.generate(tpch.SMALL_SCALE, tmp_path / "data")
    queries = tpch.queries(tpch.SMALL_SCALE)
    assert len(queries) == 22
    with tpch.tarn_with(tmp_path / "data", tmp_path / "server") as server:
        for schema in tpch.FORMATS:
            for query in queries:
                query.time(lambda text, schema=schema: tpch.ask_tarn(server, schema, text))
