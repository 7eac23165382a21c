"""Spark and PyIceberg append and delete while Tarn compacts and vacuums, and is killed."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

import pytest

from tools.minio import BUCKET
from tools.processes import wait_for
from tools.program import SqlError

import engines as clients
from engines import NAMESPACE

TABLE = f"{NAMESPACE}.t"
CREATION = f"""CREATE TABLE {TABLE} (id BIGINT, name STRING) USING ICEBERG TBLPROPERTIES (
    'write.delete.mode' = 'merge-on-read', 'tarn.vacuum.allowShortRetention' = 'true',
    'commit.retry.num-retries' = 50, 'commit.retry.min-wait-ms' = 5, 'commit.retry.max-wait-ms' = 50
)"""
MAINTENANCE = [
    f"OPTIMIZE {TABLE}",
    f"OPTIMIZE {TABLE}",
    f"VACUUM {TABLE} RETAIN 0 HOURS",
    f"ALTER TABLE {TABLE} EXPIRE SNAPSHOTS RETAIN LAST 3 RETAIN 0 HOURS",
    f"ALTER TABLE {TABLE} REWRITE MANIFESTS",
]


class Writer:
    """It alone writes the rows that bear its name, so it knows what they must be."""

    def __init__(self, name, rng):
        self.name, self.rng, self.numbers = name, rng, itertools.count(ord(name[0]) * 10**6)
        self.ids, self.in_doubt, self.commits = set(), None, 0

    def step(self, engine, killed):
        deletes = self.ids and self.rng.random() < 0.4
        if deletes:
            self.in_doubt = self.ids - {victim := self.rng.choice(sorted(self.ids))}
        else:
            self.in_doubt = self.ids | (new := set(itertools.islice(self.numbers, 3)))
        try:
            if deletes:
                engine.delete("t", victim)
            else:
                engine.append("t", [(id, self.name) for id in new])
        except Exception as error:
            if killed.is_set():
                return
            # A delete may lose its files to a compaction. An append fails only where PyIceberg,
            # having lost to Spark, will not retry from a snapshot that RETAIN 0 HOURS has expired.
            if not deletes and "Cannot find starting snapshot" not in str(error):
                raise
        else:
            self.ids, self.commits = self.in_doubt, self.commits + 1
        self.in_doubt = None

    def check(self, rows):
        found = sorted(id for id, name in rows if name == self.name)
        if self.in_doubt is not None and found == sorted(self.in_doubt):
            self.ids = self.in_doubt
        self.in_doubt = None
        assert found == sorted(self.ids)


def maintain(server, rng, killed, results):
    try:
        results += server.sql(rng.choice(MAINTENANCE))
    except (SqlError, OSError, HTTPException):
        if not killed.is_set():
            raise


def race(server, engines, writers, rng, results):
    """Until each writer has made some commits, and then the server is killed."""
    killed, maintenance_rng = threading.Event(), random.Random(rng.random())
    goals = [writer.commits + rng.randint(2, 5) for writer in writers]

    def repeat(work, *args):
        while not killed.wait(0.02):
            work(*args)

    with ThreadPoolExecutor() as pool:
        running = [pool.submit(repeat, w.step, engines[w.name], killed) for w in writers]
        running.append(pool.submit(repeat, maintain, server, maintenance_rng, killed, results))

        def is_over():
            reached = all(w.commits >= goal for w, goal in zip(writers, goals, strict=True))
            return reached or any(thread.done() for thread in running)

        try:
            wait_for(is_over, "commits", 120)
            killed.wait(rng.random() / 5)
        finally:
            killed.set()
            server.kill()
    for thread in running:
        thread.result()


@pytest.mark.soak
def test_rows_equal_the_models_and_retained_snapshots_stay_readable(
    tarn, minio, spark, tmp_path, seed, scale
):
    rng, results, tagged = random.Random(seed), [], {}
    writers = [Writer(name, random.Random(rng.random())) for name in ("py", "spark")]
    flags = [] if seed % 2 else ["--storage", f"s3://{BUCKET}/races-{seed}"]
    for turn in range(2 * scale + 1):
        with tarn.serve(tmp_path, *flags) as server:
            if turn == 0:
                server.sql(f"CREATE SCHEMA main.{NAMESPACE}")
                server.sql(CREATION)
            py = clients.PyIceberg(server, minio)
            engines = {"py": py, "spark": clients.Spark(server, minio, spark)}
            rows, table = py.rows("t"), py.load("t")
            for writer in writers:
                writer.check(rows)
            assert engines["spark"].rows("t") == rows
            retained = {s.snapshot_id: py.rows("t", s.snapshot_id) for s in table.snapshots()}
            assert tagged.items() <= retained.items()
            if head := table.current_snapshot():
                table.manage_snapshots().create_tag(head.snapshot_id, f"turn{turn}").commit()
                tagged[head.snapshot_id] = rows
            if turn < 2 * scale:
                race(server, engines, writers, rng, results)
    assert sum(int(row.get("deleted_files", 0)) for row in results) > 0
