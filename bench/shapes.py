"""The same steps through each interface, on tables of awkward shapes, beside a peer."""

import dataclasses
import json
import os
import statistics
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake

from bench.big_table import BigTable, Shape, day
from bench.harness import Figure, Run, benchmark, milliseconds
from bench.latency import delayed
from tools.minio import BUCKET, Minio
from tools.program import Server, Tarn, table_of

type Work = Callable[[], object]

ONE_DAY = f"day = DATE '{day(0)}'"
PLAN = {"filter": {"type": "eq", "term": "day", "value": day(0)}}


class Course:
    """Times steps on main.b.t. A peer's step starts from nothing but the table's address."""

    def __init__(self, run: Run, count_requests: Callable[[], int] | None = None) -> None:
        self.run, self.count_requests = run, count_requests
        self.server: Server
        self.has_peer = True

    def measure(self, work: Work, rounds: int) -> tuple[float, float]:
        count = self.count_requests or (lambda: 0)
        before = count()
        ms = statistics.median(milliseconds(work) for _ in range(rounds))
        return ms, (count() - before) / rounds

    def step(
        self, what: str, ours: Work, peer: str = "", theirs: Work | None = None, once: bool = False
    ) -> Iterator[Figure]:
        rounds = 1 if once else self.run.rounds(3)
        ms, requests = self.measure(ours, rounds)
        their_ms, their_requests = (
            self.measure(theirs, rounds) if theirs and self.has_peer else (None, None)
        )
        yield Figure(what, ms, "ms", their_ms, peer)
        if self.count_requests:
            yield Figure("  requests", requests, "", their_requests or None, peer)

    def sql(self, statement: str) -> Work:
        return lambda: table_of(self.server.whole(self.server.submit(statement)))

    def rest(self, suffix: str = "", body: object = None) -> Work:
        path = self.server.table_path("b", "t") + suffix

        def send() -> None:
            data = json.dumps(body).encode() if body else None
            reply = self.server.request(path, "POST" if body else "GET", body=data)
            if reply.status != 200:
                raise RuntimeError(f"{path}: status {reply.status}: {reply.body[:500]!r}")

        return send


def delta_steps(
    course: Course, tarn: Tarn, url: str, options: dict[str, str] | None = None
) -> Iterator[Figure]:
    # With a thread for each of two cores, delta-rs's queries wait for one another for ever.
    os.environ["TOKIO_WORKER_THREADS"] = "8"

    def opened() -> Any:
        return DeltaTable(url, storage_options=options)

    def query(text: str) -> Work:
        return lambda: QueryBuilder().register("t", opened()).execute(text).read_all()

    step, sql, output = course.step, course.sql, f"{url}-{uuid.uuid4()}"
    yield from step("tarn check", lambda: tarn.json("check", url), "delta-rs opens", opened, True)
    yield from step("tarn sync", lambda: tarn.sync(url, "--output", output), once=True)
    yield from step("  with nothing new", lambda: tarn.sync(url, "--output", output))
    yield from step("tarn verify", lambda: tarn.json("verify", url, "--output", output), once=True)
    with tarn.serve(course.run.folder / "server") as server:
        course.server = server
        server.sql("CREATE SCHEMA b")
        keys = " WITH (STORAGE CREDENTIAL keys)" if options else ""
        server.sql("CREATE STORAGE CREDENTIAL keys TYPE S3")
        server.sql(f"CREATE EXTERNAL LOCATION lake URL '{url.rpartition('/')[0]}'{keys}")
        register = sql(f"CREATE TABLE b.t USING delta LOCATION '{url}'")
        yield from step("register, and load", lambda: (register(), course.rest()()), once=True)
        server.sql("ALTER TABLE b.t DECLARE WRITERS SAFE")
        yield from step("loadTable", course.rest())
        yield from step("plan one day", course.rest("/plan", PLAN))
        for statement in ("DESCRIBE EXTENDED b.t", "DESCRIBE DETAIL b.t"):
            yield from step(statement, sql(statement))
        history = sql("DESCRIBE HISTORY b.t LIMIT 100")
        yield from step("100 commits' history", history, "delta-rs", lambda: opened().history(100))
        # A query of delta-rs on 100,000 deletion vectors gives no answer within three minutes.
        course.has_peer = "deletionVectors" not in (opened().protocol().reader_features or [])
        for what, text in {
            "count(*)": "SELECT count(*) FROM {}",
            "all columns of one day": f"SELECT * FROM {{}} WHERE {ONE_DAY} LIMIT 10",
            "sum of a column": "SELECT sum(c0) FROM {}",
        }.items():
            once = what.startswith("sum")
            yield from step(
                what, sql(text.format("b.t")), "delta-rs", query(text.format("t")), once
            )
        if course.has_peer:
            row = pa.table(query(f"SELECT * FROM t WHERE {ONE_DAY} LIMIT 1")())
        yield from step(
            "insert a row",
            sql(f"INSERT INTO b.t (c0, day) VALUES (1, DATE '{day(0)}')"),
            "delta-rs",
            lambda: write_deltalake(url, row, mode="append", storage_options=options),
        )
        yield from step(
            "update one day",
            sql(f"UPDATE b.t SET c0 = 2 WHERE {ONE_DAY}"),
            "delta-rs",
            lambda: opened().update({"c0": "2"}, predicate=f"day = '{day(0)}'"),
        )
        yield from step("loadTable after those", course.rest(), once=True)
        yield from step(
            "VACUUM DRY RUN",
            sql("VACUUM b.t DRY RUN"),
            "delta-rs",
            lambda: opened().vacuum(full=True),
            once=True,
        )
        yield from step("OPTIMIZE one day", sql(f"OPTIMIZE b.t WHERE {ONE_DAY}"), once=True)


def make(run: Run, shape: Shape) -> Path:
    shape = dataclasses.replace(shape, files=run.size(shape.files))
    BigTable(root := run.folder / "lake/t", shape).create()
    os.sync()
    return root


def on_disk(run: Run, shape: Shape) -> Iterator[Figure]:
    return delta_steps(Course(run), Tarn(), make(run, shape).as_uri())


@benchmark
def shape_columns(run: Run) -> Iterator[Figure]:
    """Each interface on 1,000 columns, in 1,000 files."""
    return on_disk(run, Shape(1000, columns=1000, partitions=100))


@benchmark
def shape_partitions(run: Run) -> Iterator[Figure]:
    """Each interface on 50,000 partitions of one file."""
    return on_disk(run, Shape(50_000, columns=6, partitions=50_000))


@benchmark
def shape_commits(run: Run) -> Iterator[Figure]:
    """Each interface on 10,000 commits without a checkpoint."""
    return on_disk(run, Shape(10_000, columns=6, checkpoint=False, files_per_commit=1))


@benchmark
def shape_vectors(run: Run) -> Iterator[Figure]:
    """Each interface on 100,000 files that each have a deletion vector."""
    return on_disk(run, Shape(100_000, columns=6, partitions=10_000, vectors=True))


@benchmark
def shape_latency(run: Run) -> Iterator[Figure]:
    """Each interface on 1,000 files in 50 commits, on S3 with 30 ms added to each request."""
    root = make(run, Shape(1000, partitions=100, checkpoint=False, files_per_commit=20))
    with Minio(run.folder / "minio") as minio, delayed(minio.address, 0.03) as endpoint:
        for file in filter(Path.is_file, root.rglob("*")):
            minio.put(f"{BUCKET}/far/{file.relative_to(root.parent)}", file.read_bytes())
        far = {"AWS_ENDPOINT_URL": endpoint}
        course, url = Course(run, minio.requests), f"s3://{BUCKET}/far/t"
        yield from delta_steps(course, Tarn(minio.env | far), url, minio.storage_options | far)


def repeat_snapshot(course: Course, times: int) -> None:
    """Adds snapshots that hold the files of the table's only one, each in a list of its own."""
    metadata = course.server.request(course.server.table_path("b", "t")).json()["metadata"]
    (last,) = metadata["snapshots"]
    first_list, updates = last["manifest-list"].removeprefix("file://"), []
    for number in range(2, times + 1):
        os.link(first_list, own_list := f"{first_list}.{number}.avro")
        last = last | {
            "snapshot-id": 10**18 + number,
            "parent-snapshot-id": last["snapshot-id"],
            "sequence-number": number,
            "manifest-list": f"file://{own_list}",
        }
        branch = {"ref-name": "main", "type": "branch", "snapshot-id": last["snapshot-id"]}
        updates += [{"action": "add-snapshot", "snapshot": last}]
        updates += [{"action": "set-snapshot-ref", **branch}]
    course.rest("", {"requirements": [], "updates": updates})()


@benchmark
def shape_snapshots(run: Run) -> Iterator[Figure]:
    """Each interface on an Iceberg table of 10,000 snapshots."""
    course = Course(run)
    step, sql = course.step, course.sql
    with Tarn().serve(run.folder) as server:
        course.server, catalog = server, server.catalog()
        server.sql("CREATE SCHEMA b")
        server.sql("ALTER SCHEMA b DISABLE PREDICTIVE OPTIMIZATION")
        server.sql(
            f"CREATE TABLE b.t USING iceberg AS SELECT id, DATE '{day(0)}' AS day FROM range(1000)"
        )
        repeat_snapshot(course, run.size(10_000))

        def loaded() -> Any:
            return catalog.load_table("b.t")

        row = loaded().scan(limit=1).to_arrow()
        yield from step("loadTable", course.rest(), "PyIceberg loads", loaded)
        yield from step("plan one day", course.rest("/plan", PLAN))
        change = {"action": "set-properties", "updates": {"a": "b"}}
        yield from step("commit", course.rest("", {"requirements": [], "updates": [change]}))
        for statement in (
            "DESCRIBE EXTENDED b.t",
            "DESCRIBE DETAIL b.t",
            "DESCRIBE HISTORY b.t LIMIT 100",
        ):
            yield from step(statement, sql(statement))
        total = sql("SELECT sum(id) FROM b.t")
        yield from step("sum of a column", total, "PyIceberg", lambda: loaded().scan().to_arrow())
        insert = sql("INSERT INTO b.t (id) VALUES (1)")
        yield from step("insert a row", insert, "PyIceberg", lambda: loaded().append(row))
        update = sql("UPDATE b.t SET id = id + 1 WHERE id = 1")
        yield from step("update a row", update, once=True)
        yield from step("VACUUM DRY RUN", sql("VACUUM b.t DRY RUN"), once=True)
        yield from step("OPTIMIZE", sql("OPTIMIZE b.t"), once=True)
