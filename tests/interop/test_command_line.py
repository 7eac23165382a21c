"""`tarn sync` and `tarn check` as a person or a script drives them."""

import contextlib
import json
import os
import pty
import shutil
import signal
import subprocess

import pytest

from bench.big_table import BigTable, Shape
from tools.program import PROGRAM

from flaky import Flaky, delay
from logs import Log, protocol, with_ids
from tables import contents, local, numbered


def test_runs_from_any_folder_with_no_environment(table):
    table.append(numbered([1]))
    for spelling in ("t", "./t/", f"file://{table.path}", "../lake/t"):
        command = [PROGRAM, "sync", spelling]
        run = subprocess.run(command, cwd=table.path.parent, env={}, capture_output=True, text=True)
        assert (run.returncode, run.stderr) == (0, "")
        assert f"{table.path}/_iceberg/metadata/v1.metadata.json" in run.stdout


def test_output_leaves_the_table_s_folder_untouched(table, log, tmp_path):
    log.create(features=["deletionVectors"])
    log.commit(add := log.add(with_ids(numbered([1, 2]), 3, 1, 2)))
    table.sync("--output", tmp_path / "view")
    log.delete_rows(add, [0])
    view = table.publish("--output", tmp_path / "view", expected=numbered([2]), copies=1)
    assert not (table.path / "_iceberg").exists()
    assert local(view.location) == tmp_path / "view/metadata/v2.metadata.json"
    assert local(view.iceberg.location()) == table.path


def test_check_warns_of_an_output_in_another_bucket(s3_table, minio):
    s3_table.append(numbered([1]))
    minio.fs.create_dir("views")
    s3_table.publish("--output", "s3://views/t")
    (row,) = s3_table.tarn.check(s3_table.url, "--output", "s3://views/t")
    assert "Snowflake" in " ".join(row["warnings"])
    assert s3_table.hinted() is None


def test_another_converter_s_metadata_is_left_alone(table):
    table.append(numbered([1]))
    table.set({"tarn.gracePeriod": "0s", "delta.universalFormat.enabledFormats": "iceberg"})
    (theirs := table.path / "metadata").mkdir()
    for name in ("v1.metadata.json", "00001-a.metadata.json", "version-hint.text", "snap-1.avro"):
        (theirs / name).write_text("1")
    for n in (2, 3):
        table.append(numbered([n]))
        table.publish()
    assert [file.read_text() for file in theirs.iterdir()] == ["1"] * 4


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_watch_publishes_each_commit_and_outlives_a_bad_one(table, log, tarn, tmp_path, stop):
    log.create()
    with tarn.start(tmp_path / "watch", "sync", table.url, "--watch", "--json") as watch:

        def wait_for_version(version):
            def published():
                return (view := table.hinted()) and view.version == version

            watch.wait_until(published, f"version {version}")

        wait_for_version(0)
        for n in (1, 2):
            log.commit(log.add(numbered([n])))
            wait_for_version(n)
        log.commit(protocol("teleportation"))
        watch.wait_until(lambda: "teleportation" in watch.stderr, "the refusal")
        log.write(log.path(3), [log.add(numbered([3]))])
        wait_for_version(3)
        watch.process.send_signal(stop)
        assert watch.process.wait(20) == 0
    assert [json.loads(line)["delta_version"] for line in watch.stdout.splitlines()] == [0, 1, 2, 3]
    table.hinted().assert_reads(numbered([1, 2, 3]))


def test_watch_follows_a_table_that_is_deleted_and_created_again(table, tarn, tmp_path):
    table.append(numbered([1]))
    with tarn.start(tmp_path / "watch", "sync", table.url, "--watch") as watch:
        watch.wait_until(lambda: watch.stdout, "the first view")
        shutil.rmtree(table.path)
        table.append(numbered([2]))
        watch.wait_until(table.hinted, "the second view").assert_reads(numbered([2]))


def test_check_foretells_what_sync_does_and_writes_nothing(stored_table, log):
    log.create(features=["deletionVectors"])
    log.commit(add := log.add(numbered([1, 2])), log.add(with_ids(numbered([3]), 3, 1, 2)))
    log.delete_rows(add, [0])
    for data_files in (2, 3):
        stored_table.upload()
        before = stored_table.own_files()
        (row,) = stored_table.tarn.check(stored_table.url)
        assert stored_table.own_files() == before
        assert (row["outcome"], row["data_files"]) == ("publish", data_files)
        assert row["copied_bytes"] > 0
        report = stored_table.sync().report
        for key in (
            "delta_version",
            "format_version",
            "data_files",
            "delete_files",
            "copied_files",
        ):
            assert row[key] == report[key], key
        assert len(row["warnings"]) == len(report["warnings"])
        log.commit(log.add(numbered([4])))
    (row,) = stored_table.tarn.check(stored_table.url, "--format-version", 3)
    assert row["format_version"] == 3


def test_check_finds_every_table_beneath_a_folder(stored_table):
    lake, tarn = stored_table.path, stored_table.tarn
    good = ["a", "deep/er/b", "deep/with space", *(f"many/t{n:02}" for n in range(30))]
    for name in good:
        Log(lake / name).create()
    Log(lake / "deep/bad").create(features=["teleportation"])
    (lake / "empty/folder").mkdir(parents=True)
    (lake / "notes.txt").write_text("not a table")
    stored_table.upload()
    before = contents(lake)

    rows = tarn.check(stored_table.url)
    outcomes = {row["table"].partition(f"{stored_table.url}/")[2]: row["outcome"] for row in rows}
    assert outcomes == {**dict.fromkeys(good, "publish"), "deep/bad": "refuse"}
    assert len(rows) == len(outcomes)

    run = tarn.run("check", stored_table.url)
    assert run.returncode != 0
    assert "teleportation" in run.stdout
    assert all(name in run.stdout for name in outcomes)
    assert tarn.run("check", f"{stored_table.url}/many").returncode == 0
    assert contents(lake) == before
    assert not list(lake.rglob("_iceberg"))


def test_check_of_a_folder_with_no_table_is_an_error(tarn, tmp_path):
    assert str(tmp_path) in tarn.refusal("check", tmp_path)


def test_long_work_shows_a_progress_bar_on_a_terminal_only(s3_table, minio):
    BigTable(s3_table.path, Shape(20, partitions=1, checkpoint=False)).create()
    s3_table.upload()
    with Flaky(minio) as store:
        store.fault = lambda request: delay(0.7) if request.path.endswith(".parquet") else None
        assert store.tarn.run("sync", s3_table.url, "--output", f"{s3_table.url}-2").stderr == ""

        screen, terminal = pty.openpty()
        command = [PROGRAM, "sync", s3_table.url, "--json"]
        with subprocess.Popen(
            command, env=store.tarn.env, stdout=subprocess.PIPE, stderr=terminal
        ) as sync:
            os.close(terminal)
            shown = b""
            with contextlib.suppress(OSError):  # how Linux says that the terminal has closed
                while text := os.read(screen, 4096):
                    shown += text
            os.close(screen)
            assert json.load(sync.stdout)["data_files"] == 20
    assert b"%" in shown
    assert b"\r" in shown


def test_a_log_cannot_write_to_the_terminal(table, log, tarn):
    log.create(features=["\x1b[2Jwipe"])
    for verb in ("sync", "check"):
        run = tarn.run(verb, table.url)
        assert r"\u001b[2Jwipe" in run.stdout + run.stderr
        assert "\x1b" not in run.stdout + run.stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("se", ["serve"]),
        ("sync --co", ["--copy-limit"]),
        ("serve --tls", ["--tls-cert", "--tls-key"]),
        ("sync ta", []),
    ],
)
def test_bash_completes_verbs_and_their_own_options(tarn, typed, offered):
    words = f"COMP_WORDS=(tarn {typed}); COMP_CWORD={len(typed.split())}"
    script = f'{tarn.run("completion", "bash").stdout}\n{words}; _tarn; echo "${{COMPREPLY[@]}}"'
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == offered
