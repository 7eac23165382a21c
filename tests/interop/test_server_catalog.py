"""The rules of the catalog that are Tarn's own, which the Compatibility Kit does not reach."""

import gzip
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tools.minio import BUCKET
from tools.program import REST_PATH

from api import Api, identifier, path_of, setting
from tables import contents, local, numbered


@pytest.fixture
def storage(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def api(serve, storage):
    api = Api(serve("--storage", storage))
    api.create_namespace("n")
    return api


def registration(name, location):
    return "POST", "namespaces/n/register", {"name": name, "metadata-location": str(location)}


def new_key():
    return {"Idempotency-Key": str(uuid.uuid4())}


def test_a_managed_location_is_made_of_the_id_and_not_the_name(api, storage):
    created = api.create("n.secret")
    metadata = created["metadata"]
    assert local(metadata["location"]) == storage / "managed" / metadata["table-uuid"]
    assert json.loads(local(created["metadata-location"]).read_text()) == metadata


def test_tables_on_s3_outlive_the_server(tarn, minio, tmp_path):
    flags = ("--storage", f"s3://{BUCKET}/{uuid.uuid4()}")
    with tarn.serve(tmp_path, *flags) as server:
        catalog = server.catalog(**minio.properties)
        catalog.create_namespace("n")
        catalog.create_table("n.t", numbered([]).schema).append(numbered([1, 2]))
        config = server.request(f"{REST_PATH}/v1/config").json()["defaults"]
        assert config["s3.endpoint"] == minio.url
        assert minio.env["AWS_SECRET_ACCESS_KEY"] not in json.dumps(config)
        server.kill()
    with tarn.serve(tmp_path, *flags) as server:
        assert server.catalog(**minio.properties).load_table("n.t").scan().count() == 2


def test_names_match_in_any_case_and_keep_their_spelling(api):
    api.create("n.Süd West")
    for spelling in ("S%C3%9CD+WEST", "s%C3%BCd%20west"):
        api.ok("GET", f"namespaces/N/tables/{spelling}")
    assert api.tables("n") == ["Süd West"]
    api.refusal(409, *api.creation("n.SÜD WEST"))
    names = {"source": identifier("n.süd west"), "destination": identifier("n.SÜD WEST")}
    api.ok("POST", "tables/rename", names)
    assert api.tables("n") == ["SÜD WEST"]


def test_namespaces_nest_and_catalogs_are_apart(serve, tmp_path):
    server = serve("--mount", f"other.lake={tmp_path}")
    main, other = Api(server), Api(server, "other")
    other.create_namespace("a.b.c")
    other.create("a.b.t")
    assert main.ok("GET", "namespaces")["namespaces"] == []
    main.refusal(404, "GET", path_of("a.b.t"))
    assert other.ok("GET", "namespaces")["namespaces"] == [["a"], ["lake"]]
    assert other.ok("GET", "namespaces?parent=a%1Fb")["namespaces"] == [["a", "b", "c"]]
    assert "holds the namespace b" in other.refusal(409, "DELETE", "namespaces/a")


def test_a_catalog_with_tables_outlasts_the_mount_that_named_it(tarn, tmp_path):
    with tarn.serve(tmp_path, "--mount", f"other.lake={tmp_path}/lake") as server:
        Api(server, "other").create_namespace("n")
        created = Api(server, "other").create("n.t")
    with tarn.serve(tmp_path) as server:
        assert Api(server, "other").load("n.t") == created


def test_pages_miss_nothing_when_names_come_and_go(api):
    for name in "aBcDe":
        api.create(f"n.{name}")
    assert len(api.ok("GET", "namespaces/n/tables?pageSize=2")["identifiers"]) == 5
    pages, token = [], ""
    while token is not None:
        page = api.ok("GET", f"namespaces/n/tables?pageSize=2&pageToken={token}")
        pages.append("".join(table["name"] for table in page["identifiers"]))
        api.ok("DELETE", path_of(f"n.{pages[-1][-1]}"))
        token = page["next-page-token"]
    assert pages == ["aB", "cD", "e"]


def test_of_concurrent_creations_one_wins(api, storage):
    with ThreadPoolExecutor(8) as pool:
        statuses = pool.map(lambda _: api.send(*api.creation("n.t")).status, range(8))
    assert sorted(statuses) == [200] + [409] * 7
    assert len(contents(storage)) == 1


def test_a_transaction_changes_every_table_or_none(api, storage):
    changes = [{"identifier": identifier(name), **setting(k="v")} for name in ("n.a", "n.b")]
    before = [api.create(name) for name in ("n.a", "n.b")]
    stale = [{"type": "assert-current-schema-id", "current-schema-id": 9}]
    failing = {"table-changes": [changes[0], {**changes[1], "requirements": stale}]}
    assert "CommitFailedException" in api.refusal(409, "POST", "transactions/commit", failing)
    assert [api.load(name) for name in ("n.a", "n.b")] == before
    assert len(contents(storage)) == 2
    api.ok("POST", "transactions/commit", {"table-changes": changes})
    assert api.properties("n.a")["k"] == api.properties("n.b")["k"] == "v"


def test_etags_and_referenced_snapshots(api):
    table = api.server.catalog().create_table("n.t", numbered([]).schema)
    for n in range(2):
        table.append(numbered([n]))
    whole, refs = (api.send("GET", path_of("n.t") + query) for query in ("", "?snapshots=refs"))
    assert [len(reply.json()["metadata"]["snapshots"]) for reply in (whole, refs)] == [2, 1]
    cached = {"If-None-Match": refs.headers["ETag"]}
    assert api.send("GET", path_of("n.t") + "?snapshots=refs", headers=cached).status == 304
    assert api.send("GET", path_of("n.t"), headers=cached).status == 200
    cached = {"If-None-Match": api.send("POST", path_of("n.t"), setting(k="v")).headers["ETag"]}
    assert cached["If-None-Match"] != whole.headers["ETag"]
    assert api.send("GET", path_of("n.t"), headers=cached).status == 304


def test_a_repeated_key_gets_the_first_answer_even_after_a_crash(tarn, tmp_path):
    with tarn.serve(tmp_path) as server:
        api = Api(server)
        requests = [
            ("POST", "namespaces", {"namespace": ["n"]}),
            ("POST", "namespaces/n/properties", {"updates": {"a": "b"}}),
            ("DELETE", path_of("n.t")),  # a 404 is final too, though the table then appears
            api.creation("n.t"),
            ("POST", path_of("n.t"), setting(k="first")),
            ("POST", path_of("n.t"), setting(k="second")),
            api.creation("n.u", **{"stage-create": True}),
            api.creation("n.u"),
            (
                "POST",
                "tables/rename",
                {"source": identifier("n.u"), "destination": identifier("n.v")},
            ),
            ("POST", path_of("n.v") + "/unregister"),
        ]
        keyed = [(request, new_key()) for request in requests]
        first = [api.send(*request, headers=key) for request, key in keyed]
        assert [reply.status for reply in first] == [200, 200, 404, *[200] * 5, 204, 200]
        before = api.load("n.t")
        server.kill()
    with tarn.serve(tmp_path) as server:
        api = Api(server)
        for (request, key), reply in reversed(list(zip(keyed, first, strict=True))):
            again = api.send(*request, headers=key)
            assert (again.status, again.body) == (reply.status, reply.body)
        assert (api.tables("n"), api.load("n.t")) == (["t"], before)
        reused = api.refusal(400, "DELETE", path_of("n.t"), headers=keyed[0][1])
        assert "different request" in reused


def test_concurrent_repeats_of_a_key_apply_once(api):
    key = new_key()
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: api.ok(*api.creation("n.t"), headers=key), range(8)))
    assert replies == [api.load("n.t")] * 8


def test_a_location_must_be_clear_of_all_that_is_not_its_table(api, storage, table, tmp_path):
    table.append(numbered([1]))
    api.create("n.taken", location=f"{storage}/taken")
    managed = api.create("n.managed")["metadata"]["location"]
    api.create("n.t", location=f"{storage}/taken2")
    (storage / "link").symlink_to("taken")
    files = contents(storage)
    for location, reason in {
        f"{tmp_path}/elsewhere": "not beneath",
        f"{storage}2/t": "not beneath",
        f"{storage}": "not beneath",
        f"{storage}/../elsewhere": "two dots",
        "relative": "relative",
        f"{storage}/taken": "table taken",
        f"file:{storage}/taken/inner/": "table taken",
        f"{storage}/link/inner": "symbolic link",
        f"{managed}/data": "table managed",
        f"{storage}/managed": "managed tables",
        f"{table.path}/inner": "Delta table",
    }.items():
        move = {"requirements": [], "updates": [{"action": "set-location", "location": location}]}
        for request in (
            api.creation("n.new", location=location),
            api.creation("n.new", location=location, **{"stage-create": True}),
            api.creation("n.new", properties={"write.data.path": location}),
            registration("new", location),
            ("POST", path_of("n.t"), move),
            ("POST", path_of("n.t"), setting(**{"write.metadata.path": location})),
        ):
            assert reason in api.refusal(400, *request), request
    assert contents(storage) == files
    assert list(tmp_path.iterdir()) == [storage]
    (storage / "file").touch()
    for location in (f"{storage}/file", f"{storage}/file/inner"):
        assert "is a file" in api.refusal(400, *api.creation("n.new", location=location))


def test_a_registered_file_is_checked_for_where_it_points(api, storage, tmp_path):
    metadata = api.create("n.t", **{"stage-create": True})["metadata"] | {"x-future": [1]}
    (file := storage / "ext/metadata/7.gz.metadata.json").parent.mkdir(parents=True)
    file.write_bytes(gzip.compress(json.dumps(metadata | {"location": str(tmp_path)}).encode()))
    assert "not beneath" in api.refusal(400, *registration("t", file))
    file.write_text("id,name")
    assert "is not a table's metadata" in api.refusal(400, *registration("t", file))

    metadata["location"] = f"{storage}/ext"
    file.write_bytes(gzip.compress(json.dumps(metadata).encode()))
    api.ok(*registration("t", file))
    committed = api.ok("POST", path_of("n.t"), setting(k="v"))
    assert json.loads(local(committed["metadata-location"]).read_text())["x-future"] == [1]


@pytest.mark.parametrize("removal", ["", "?purgeRequested=True", "/unregister"])
def test_a_removed_table_frees_its_names_and_can_be_registered_again(api, storage, removal):
    catalog = api.server.catalog()
    api.create_namespace("gone")
    table = catalog.create_table("gone.t", numbered([]).schema)
    table.append(numbered([1, 2]))
    files = contents(storage)
    api.ok("POST" if removal == "/unregister" else "DELETE", path_of("gone.t") + removal)
    api.refusal(404, "GET", path_of("gone.t"))
    api.ok("DELETE", "namespaces/gone")
    assert contents(storage) == files
    assert len(catalog.register_table("n.back", table.metadata_location).scan().to_arrow()) == 2


def test_old_metadata_files_go_only_if_the_table_asks(api):
    for name, delete, files in (("kept", "false", 6), ("pruned", "true", 3)):
        properties = {
            "write.metadata.delete-after-commit.enabled": delete,
            "write.metadata.previous-versions-max": "2",
        }
        folder = local(api.create(f"n.{name}", properties=properties)["metadata"]["location"])
        for n in range(5):
            api.ok("POST", path_of(f"n.{name}"), setting(k=str(n)))
        assert len(contents(folder)) == files


def test_the_legacy_path_reads_and_says_where_to_write(api):
    created = api.create("n.t")
    api.create_view("n.v")
    legacy = Api(api.server, root="/api/2.1/unity-catalog/iceberg")
    assert legacy.load("n.t") == created
    assert legacy.ok("GET", path_of("n.v", "views")) == api.ok("GET", path_of("n.v", "views"))
    config = api.server.request("/api/2.1/unity-catalog/iceberg/v1/config").json()
    endpoints = [endpoint.split(" /v1/{prefix}/") for endpoint in config["endpoints"]]
    reads = ("metrics", "sign", "plan", "{plan-id}", "tasks")
    writes = [e for e in endpoints if e[0] in ("POST", "DELETE") and not e[1].endswith(reads)]
    assert len(writes) == 15
    for method, path in writes:
        path = path.format(namespace="n", table="t", view="v")
        assert "write through /api/2.1/unity-catalog/iceberg-rest" in legacy.refusal(
            403, method, path, {}
        )
