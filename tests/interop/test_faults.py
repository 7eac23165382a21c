"""After a kill, a full disk, an S3 error or a race, the view is whole and the next sync works."""

import itertools
import random
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bench.big_table import BigTable, Shape
from tools.program import PROGRAM

import flaky
from logs import remove, with_ids
from tables import View, numbered

EAGER = {"tarn.gracePeriod": "0s", "tarn.maxSnapshots": "2"}


class Workload:
    """Commits that call for every kind of file that Tarn writes or deletes."""

    def __init__(self, table, log, properties=EAGER):
        self.table, self.log, self.last = table, log, []
        log.create(properties=properties, features=["deletionVectors"])
        self.ids = [[]]  # at each version

    def commit(self):
        n = len(self.ids)
        (vector,) = self.log.vectors([0])
        needs_copy = self.log.add(with_ids(numbered([-1, -n]), 3, 1, 2))
        needs_copy["add"]["deletionVector"] = vector
        self.log.commit(self.log.add(numbered([n])), needs_copy, *self.last)
        self.last = [remove(needs_copy)]
        self.ids.append([*range(1, n + 1), -n])
        self.table.upload()

    def assert_readable(self, at_least):
        """The hint leads to a whole view, of no earlier version than `at_least`."""
        if (view := self.table.hinted()) is None:
            assert at_least is None
            return
        assert view.version >= (at_least or 0)
        view.readers = {"duckdb": view.readers["duckdb"]}
        view.assert_reads(numbered(self.ids[view.version]))

    def assert_finishes(self):
        assert self.table.sync().version == len(self.ids) - 1
        self.assert_readable(at_least=len(self.ids) - 1)

    def assert_exact(self):
        self.table.publish(expected=numbered(self.ids[-1]), copies=1)


@pytest.fixture
def store(minio):
    with flaky.Flaky(minio) as proxy:
        yield proxy


@pytest.mark.parametrize("first", [True, False], ids=["first sync", "later sync"])
def test_kill_after_each_write_to_s3(s3_table, log, store, tmp_path, first):
    work = Workload(s3_table, log)
    work.commit()
    for last_write in itertools.count():
        s3_table.sync()
        work.commit()
        if first:
            s3_table.fs.delete_dir(f"{s3_table.prefix}/_iceberg")
        writes, reached = itertools.count(), threading.Event()

        def stall(request, writes=writes, last_write=last_write, reached=reached):
            if request.command in ("GET", "HEAD") or (write := next(writes)) < last_write:
                return None
            if write > last_write:
                return flaky.never_answer
            return flaky.after_acting(lambda r: (reached.set(), flaky.never_answer(r)))

        store.fault = stall
        sync = store.tarn.start(tmp_path, "sync", s3_table.url)
        while not reached.wait(0.01) and sync.process.poll() is None:
            pass
        sync.kill()
        work.assert_readable(None if first else len(work.ids) - 2)
        work.assert_finishes()
        if not reached.is_set():
            break
    assert (sync.process.returncode, last_write > 5) == (0, True)
    work.assert_exact()


@pytest.mark.soak
def test_kill_at_random_on_disk(table, log, tmp_path, seed, scale):
    rng, work, killed = random.Random(seed), Workload(table, log), 0

    def start():
        """Returns once the sync has begun to write."""
        for _ in range(3):
            work.commit()
        before, sync = table.own_files(), table.tarn.start(tmp_path, "sync", table.url)
        while table.own_files() <= before and sync.process.poll() is None:
            time.sleep(0.0005)
        return sync

    while killed < 20 * scale:
        assert len(work.ids) < 3000 * scale, "every sync ended before it could be killed"
        published = table.hinted() and table.hinted().version
        sync = start()
        time.sleep(rng.expovariate(1 / 0.003))
        sync.kill()
        killed += sync.process.returncode == -9
        work.assert_readable(published)
        if rng.random() < 0.5:
            work.assert_finishes()
    work.assert_exact()


# In a private mount namespace, puts the folder on a disk that has room for so many more pages.
ON_A_SMALL_DISK = """set -e; folder=$1 spare=$2; shift 2
mount -t tmpfs tmpfs "$folder"; cp -a "$folder.saved/." "$folder"
mount -t tmpfs -o remount,nr_blocks=$(( $(stat -f -c '%b - %f' "$folder") + spare )) tmpfs "$folder"
status=0; "$@" || status=$?
cp -a "$folder" "$folder.after"; exit $status"""


@pytest.mark.parametrize("first", [True, False], ids=["first sync", "later sync"])
def test_a_disk_that_fills_at_each_page(table, log, first):
    work, folder = Workload(table, log), table.path / "_iceberg"
    work.commit()
    for spare_pages in itertools.count(1):
        table.sync()
        work.commit()
        if first:
            shutil.rmtree(folder)
            folder.mkdir()
        saved = folder.rename(folder.with_suffix(".saved"))
        folder.mkdir()
        command = ["unshare", "-rm", "sh", "-c", ON_A_SMALL_DISK, "sh", folder, str(spare_pages)]
        sync = subprocess.run(
            [*command, PROGRAM, "sync", table.url], capture_output=True, text=True
        )
        assert sync.returncode == 0 or "No space left" in sync.stderr, sync.stderr
        shutil.rmtree(saved)
        folder.with_suffix(".after").replace(folder)
        work.assert_readable(None if first else len(work.ids) - 2)
        work.assert_finishes()
        if sync.returncode == 0:
            break
    assert spare_pages > 5
    work.assert_exact()


PASSING = {
    "server error": flaky.error(500, "InternalError"),
    "slow down": flaky.error(503, "SlowDown"),
    "hang up": flaky.hang_up,
    "reply cut short": flaky.cut_short,
    "reply lost": flaky.after_acting(flaky.hang_up),
    "error after acting": flaky.after_acting(flaky.error(500, "InternalError")),
}


@pytest.mark.parametrize("fault", PASSING)
def test_every_request_fails_once(s3_table, log, store, fault):
    work, attempts = Workload(s3_table, log), {}

    def every_other_attempt(request):
        key = (request.command, request.path, request.headers.get("Range"), request.body)
        return PASSING[fault] if next(attempts.setdefault(key, itertools.cycle([1, 0]))) else None

    store.fault = every_other_attempt
    for number in (1, 2):
        work.commit()
        report = store.tarn.sync(s3_table.url)
        assert report["metadata_location"].endswith(f"/v{number}.metadata.json")
    work.assert_exact()


@pytest.mark.soak
def test_requests_fail_at_random(s3_table, log, store, seed, scale):
    rng, work, published = random.Random(seed), Workload(s3_table, log), None
    denied = flaky.error(403, "AccessDenied")
    faults = [*PASSING.values(), denied]
    store.fault = lambda request: rng.choice(faults) if rng.random() < 0.15 else None
    for _ in range(12 * scale):
        work.commit()
        sync = store.tarn.run("sync", s3_table.url)
        assert sync.returncode == 0 or sync.stderr.count("error: ") == 1, sync.stderr
        published = s3_table.version if sync.returncode == 0 else published
        work.assert_readable(published)
    work.assert_exact()


def test_a_store_that_refuses_to_write(s3_table, log, store):
    work = Workload(s3_table, log)
    s3_table.sync()
    work.commit()
    store.fault = lambda request: request.publishes and flaky.error(403, "AccessDenied")
    message = store.tarn.refusal("sync", s3_table.url)
    assert all(word in message for word in ("v2.metadata.json", "AccessDenied", "hint: "))
    assert s3_table.hinted().version == 0
    work.assert_exact()


@pytest.mark.soak
def test_a_request_that_is_never_answered_times_out(s3_table, log, store):
    work, faults = Workload(s3_table, log), iter([flaky.after_acting(flaky.never_answer)])
    work.commit()
    store.fault = lambda request: request.publishes and next(faults, None)
    assert store.tarn.sync(s3_table.url)["metadata_location"].endswith("/v1.metadata.json")
    assert next(faults, None) is None
    work.assert_exact()


def test_a_first_sync_makes_about_one_request_for_each_file_and_many_at_once(s3_table, store):
    files, together = 320, threading.Barrier(16, timeout=10)
    BigTable(s3_table.path, Shape(files, partitions=10)).create()
    s3_table.upload()
    footers = itertools.count()

    def wait_for_company(request):
        """Holds some of the reads until sixteen wait, which a sequential reader never reaches."""
        if "/day" in request.path and 16 <= next(footers) < 32:
            return lambda request: (together.wait(), flaky.answer(request))

    store.fault = wait_for_company
    assert store.tarn.sync(s3_table.url)["data_files"] == files
    assert not together.broken
    assert files <= len(store.requests) <= files + 40


@pytest.mark.soak
def test_publishers_race_a_writer(stored_table, log, seed, scale):
    rng, work = random.Random(seed), Workload(stored_table, log, {"tarn.maxSnapshots": "5"})
    stored_table.upload()

    def sync(wait):
        committed = len(work.ids) - 1
        time.sleep(wait)
        report = stored_table.tarn.sync(stored_table.url)
        assert report["delta_version"] >= committed
        return View(report["metadata_location"], {"duckdb": stored_table.readers["duckdb"]})

    uuids = set()
    with ThreadPoolExecutor(4) as pool:
        for _ in range(8 * scale):
            work.commit()
            views = pool.map(sync, [rng.random() / 100 for _ in range(4)])
            time.sleep(rng.random() / 10)
            work.commit()
            views = list(views)
            for view in views:
                view.assert_reads(numbered(work.ids[view.version]))
                uuids.add(view.iceberg.metadata.table_uuid)
            work.assert_readable(max(view.version for view in views))
    assert len(uuids) == 1
    work.assert_exact()


@pytest.mark.parametrize("held", [".metadata.json", "version-hint.text"])
def test_a_stalled_publisher_wakes_after_its_version_is_deleted(s3_table, log, store, held):
    work, stalled, woken = Workload(s3_table, log), threading.Event(), threading.Event()
    s3_table.sync()
    work.commit()

    def hold(request):
        if request.command == "PUT" and request.path.endswith(held):
            return lambda request: (stalled.set(), woken.wait(), flaky.answer(request))

    store.fault = hold
    with ThreadPoolExecutor(1) as pool:
        sleeper = pool.submit(store.tarn.sync, s3_table.url)
        try:
            assert stalled.wait(30)
            s3_table.sync()
            work.commit()
            s3_table.sync()
            for number in (1, 2):  # as a publisher does, a hundred versions on
                s3_table.fs.delete_file(
                    f"{s3_table.prefix}/_iceberg/metadata/v{number}.metadata.json"
                )
        finally:
            woken.set()
        report = sleeper.result()
    if held == ".metadata.json":
        assert report["delta_version"] == s3_table.version
    work.assert_readable(at_least=s3_table.version)
    work.assert_exact()
