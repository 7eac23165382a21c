"""Mounted Delta tables: found, current at every load, and never written."""

import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from deltalake import write_deltalake

from tools.minio import BUCKET
from tools.processes import wait_for
from tools.program import REST_PATH

from api import Api, identifier, log_lines, path_of, setting
from logs import NUMBERED, Log, protocol
from tables import contents, numbered


@pytest.fixture
def mount(serve, tmp_path):
    """mount(*flags) serves the folder of `table` and `new_table` as main.lake."""
    return lambda *flags: Api(serve("--mount", f"main.lake={tmp_path / 'lake'}", *flags))


def ids(server, name, **properties):
    return sorted(server.catalog(**properties).load_table(name).scan().to_arrow()["id"].to_pylist())


def test_tables_come_and_go_with_their_folders(mount, new_table, tmp_path):
    api = mount()
    assert api.ok("GET", "namespaces")["namespaces"] == [["lake"]]
    assert api.tables("lake") == []
    assert "NoSuchTableException" in api.refusal(404, "GET", path_of("lake.a"))

    for name in ("a", "Größe 1+1%"):
        new_table(name).append(numbered([1, 2]))
    (tmp_path / "lake/notes/_delta_log").mkdir(parents=True)
    assert ids(api.server, "lake.Größe 1+1%") == ids(api.server, "LAKE.GRÖßE 1+1%") == [1, 2]
    assert api.tables("lake") == ["Größe 1+1%", "a"]
    assert [api.send("HEAD", path_of(f"lake.{n}")).status for n in ("a", "notes")] == [204, 404]

    shutil.rmtree(tmp_path / "lake/a/_delta_log")
    assert api.send("HEAD", path_of("lake.a")).status == 404
    api.refusal(404, "GET", path_of("lake.a"))
    assert api.tables("lake") == ["Größe 1+1%"]


def test_a_table_made_again_at_its_path_is_a_new_table(mount, table):
    table.append(numbered([1]))
    api = mount()
    first = api.load("lake.t")["metadata"]["table-uuid"]
    shutil.rmtree(table.path / "_delta_log")
    table.append(numbered([2]))
    assert api.load("lake.t")["metadata"]["table-uuid"] != first
    assert ids(api.server, "lake.t") == [2]


def test_a_mount_may_be_one_table_in_a_catalog_of_its_own(serve, table):
    table.append(numbered([1]))
    server = serve("--mount", f"other.one={table.path}")
    assert ids(server, "one.t", warehouse="other") == [1]
    assert server.catalog().list_namespaces() == []
    assert server.request(f"{REST_PATH}/v1/config?warehouse=absent").status == 404


def test_a_name_never_leads_out_of_its_mount(serve, new_table, tmp_path):
    new_table("private").append(numbered([1]))
    new_table("open/t").append(numbered([2]))
    api = Api(serve("--mount", f"main.lake={tmp_path}/lake/open"))
    for name in ("..%2Fprivate", "t%2F..%2F..%2Fprivate", "%2E%2E", "t%00"):
        api.refusal(404, "GET", f"namespaces/lake/tables/{name}")


def test_a_log_may_name_files_of_other_mounted_tables_only(mount, new_table, tmp_path):
    for name, source in (("clone", tmp_path / "lake/source"), ("thief", tmp_path / "private")):
        original, log = Log(source), Log(new_table(name).path)
        original.create()
        original.commit(add := original.add(numbered([7])))
        log.create()
        log.commit({"add": {**add["add"], "path": (source / add["add"]["path"]).as_uri()}})
    api = mount()
    assert ids(api.server, "lake.clone") == [7]
    assert "/private/" in api.refusal(403, "GET", path_of("lake.thief"))


def test_folders_that_differ_only_in_case_need_their_exact_names(mount, new_table):
    new_table("ab").append(numbered([1]))
    new_table("AB").append(numbered([2]))
    api = mount()
    assert (ids(api.server, "lake.ab"), ids(api.server, "lake.AB")) == ([1], [2])
    assert "could mean" in api.refusal(400, "GET", path_of("lake.Ab"))


def test_every_write_is_refused_and_names_the_writer(mount, table):
    table.append(numbered([1]))
    api = mount()
    api.create_namespace("own")
    api.create("own.t")
    before = contents(table.path)
    mounted, own = identifier("lake.t"), identifier("own.t")
    for request in (
        api.creation("lake.new"),
        ("POST", path_of("lake.t"), setting(a="b")),
        ("DELETE", path_of("lake.t") + "?purgeRequested=true"),
        ("POST", path_of("lake.t") + "/unregister"),
        ("POST", "namespaces/lake/register", {"name": "new", "metadata-location": "/x"}),
        ("POST", "namespaces/lake/views", {}),
        ("POST", "namespaces/lake/properties", {"updates": {"a": "b"}}),
        ("DELETE", "namespaces/LAKE"),
        ("POST", "namespaces", {"namespace": ["lake", "inner"]}),
        ("POST", "tables/rename", {"source": mounted, "destination": identifier("own.u")}),
        ("POST", "tables/rename", {"source": own, "destination": identifier("lake.u")}),
        ("POST", "transactions/commit", {"table-changes": [{"identifier": mounted, **setting()}]}),
    ):
        assert "Delta is the only writer" in api.refusal(403, *request)
    assert contents(table.path) == before


@pytest.mark.soak
@pytest.mark.parametrize("storage", ["disk", "s3"])
def test_a_load_right_after_a_commit_is_never_stale(serve, minio, tmp_path, storage, scale):
    url, options = str(tmp_path / "t"), None
    if storage == "s3":
        url, options = f"s3://{BUCKET}/{uuid.uuid4()}/t", minio.storage_options
    api = Api(serve("--mount", f"main.lake={url}"))
    rounds = 1000 if scale > 1 else {"disk": 120, "s3": 30}[storage]
    with ThreadPoolExecutor(3) as pool:
        for n in range(rounds):
            # Loads that began before the commit must not answer for one that begins after it.
            earlier = [pool.submit(api.send, "GET", path_of("lake.t")) for _ in range(3)]
            write_deltalake(url, numbered([n]), mode="append", storage_options=options)
            assert api.version("lake.t") == n
            assert n == 0 or all(load.result().status == 200 for load in earlier)
    assert ids(api.server, "lake.t", **minio.properties) == list(range(rounds))


def test_the_watcher_publishes_with_no_load(mount, table):
    api = mount()
    for version in range(3):
        table.append(numbered([version]))
        wait_for(lambda v=version: (view := table.hinted()) and view.version == v, "a publication")
    series = 'tarn_table_{}{{table="main.lake.t"}}'.format
    wait_for(lambda: api.metric(series("delta_version")) == 2, "the metrics")
    assert api.metric(series("lag_seconds")) == api.metric(series("failing")) == 0
    properties = api.properties("lake.t")
    assert properties["tarn.lag-ms"] == "0"
    timestamp = api.metric(series("delta_timestamp_seconds"))
    assert timestamp == pytest.approx(int(properties["delta-timestamp"]) / 1000, abs=0.002)


def test_an_etag_holds_until_the_next_commit(mount, table):
    table.append(numbered([1]))
    api = mount()
    cached = {"If-None-Match": api.send("GET", path_of("lake.t")).headers["ETag"]}
    assert api.send("GET", path_of("lake.t"), headers=cached).status == 304
    table.append(numbered([2]))
    assert api.send("GET", path_of("lake.t"), headers=cached).status == 200


def test_output_leaves_the_tables_untouched_and_is_made_again_if_lost(mount, table, tmp_path):
    table.append(numbered([1]))
    before = set(table.path.rglob("*"))
    api = mount("--output", tmp_path / "views")
    location = api.load("lake.t")["metadata-location"]
    assert location.startswith(f"file://{tmp_path}/views/main/lake/t/metadata/")
    (tmp_path / "views").rename(tmp_path / "lost")
    assert ids(api.server, "lake.t") == [1]
    assert set(table.path.rglob("*")) == before


@pytest.mark.parametrize(
    ("flag", "table_property", "served"),
    [
        (None, None, False),
        ("1h", None, True),
        ("none", None, True),
        ("0s", None, False),
        (None, "none", True),
        ("none", "0s", False),
        ("none", "soon", False),
    ],
)
def test_behind_a_commit_that_cannot_be_published(mount, log, flag, table_property, served):
    log.create(properties={"tarn.maxLag": table_property} if table_property else None)
    api = mount(*("--max-lag", flag) if flag else ())
    assert api.version("lake.t") == 0
    log.commit(log.add(numbered([1])))
    assert api.version("lake.t") == 1
    log.commit(protocol("timeMachine"))
    if served:
        properties = api.properties("lake.t")
        assert properties["delta-version"] == "1"
        assert int(properties["tarn.lag-ms"]) > 0
    else:
        cause = api.refusal(400, "GET", path_of("lake.t"))
        assert "timeMachine" in cause
        assert "at Delta version 1" in cause
    assert api.metric('tarn_table_failing{table="main.lake.t"}') == 1
    assert api.metric('tarn_table_lag_seconds{table="main.lake.t"}') > 0
    wait_for(lambda: log_lines(api.server, "cannot publish"), "the cause to be logged")

    log.commit(protocol(), log.metadata(NUMBERED), log.add(numbered([2])))
    wait_for(lambda: b'"delta-version":"3"' in api.send("GET", path_of("lake.t")).body, "the cure")
    assert ids(api.server, "lake.t") == [1, 2]


def test_a_restart_catches_up_before_its_first_answer(tarn, table, tmp_path):
    for version in range(2):
        table.append(numbered([version]))
        with tarn.serve(tmp_path / "server", "--mount", f"main.lake={table.path}") as server:
            assert Api(server).version("lake.t") == version
            assert len(Api(server).load("lake.t")["metadata"]["snapshots"]) == version + 1
