"""What vended credentials open, as MinIO itself enforces it."""

import json
import time
import uuid
from urllib.parse import urlencode

import pytest
from lakehouse import VEND, Bucket, Lakehouse, broken_sts, fresh
from pyarrow.fs import FileSelector

from tools.minio import SECRET
from tools.program import REST_PATH, SqlError

from api import Api, path_of, setting

READ_ONLY_PATH = REST_PATH.removesuffix("-rest")
READING, WRITING = {"read", "list"}, {"read", "list", "write", "delete"}


@pytest.fixture(scope="module")
def lake(tarn, minio, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with Lakehouse.start(tarn, minio, folder, "--credential-lifetime", "20m") as running:
        yield running


@pytest.fixture
def name():
    return fresh("lake.t")


def powers(lake, loaded, folder):
    """What the credentials of a loaded table allow on a new object in `folder`."""
    lake.put(url := f"{folder}/{fresh('probe')}")
    return Bucket(loaded["config"]).powers(url)


def own_powers(lake, loaded):
    return powers(lake, loaded, loaded["metadata"]["location"] + "/data")


def refresh(principal, loaded, root=REST_PATH):
    endpoint = loaded["config"]["client.refresh-credentials-endpoint"]
    return principal.request(
        f"{root}/{endpoint}", headers={"Authorization": f"Bearer {principal.token}"}
    )


def test_a_load_has_credentials_in_both_places_with_their_expiry(lake):
    loaded = lake.principal().load("gold.orders")
    (credential,) = loaded["storage-credentials"]
    assert credential["prefix"] == loaded["metadata"]["location"] == f"{lake.root}/gold/orders"
    assert credential["config"].items() <= loaded["config"].items()
    expiry = int(credential["config"]["s3.session-token-expires-at-ms"]) / 1000
    assert 19 * 60 < expiry - time.time() <= 20 * 60
    assert SECRET not in json.dumps(loaded)


def test_only_a_client_that_asks_gets_credentials(lake):
    loaded = lake.principal().load("gold.orders", headers={})
    assert loaded["config"] == {}
    assert "storage-credentials" not in loaded


def test_a_sibling_with_a_longer_name_is_refused(lake, name):
    folder = f"{lake.root}/storage/{fresh('a')}"
    created = lake.principal().create(name, location=folder)
    assert own_powers(lake, created) == WRITING
    for other in (folder + "2", folder + "-old/data", f"{lake.root}/storage"):
        assert powers(lake, created, other) == set(), other


def test_credentials_write_only_while_their_holder_may(lake, name):
    lake.admin.create(name)
    engine = lake.principal()
    engine.grant("SELECT", f"TABLE main.{name}")
    assert own_powers(lake, engine.load(name)) == READING
    engine.grant("MODIFY", f"TABLE main.{name}")
    assert own_powers(lake, engine.load(name)) == WRITING
    on_old_path = engine.load(name, READ_ONLY_PATH)
    assert own_powers(lake, on_old_path) == READING
    (refreshed,) = refresh(engine, on_old_path, READ_ONLY_PATH).json()["storage-credentials"]
    assert own_powers(lake, on_old_path | refreshed) == READING
    lake.sql(f"ALTER SERVICE PRINCIPAL {engine.name} SET READ ONLY")
    assert own_powers(lake, engine.load(name)) == READING


@pytest.mark.parametrize("root", [REST_PATH, READ_ONLY_PATH])
def test_nobody_gets_to_write_a_published_table(lake, root):
    admin = Api(lake.server, root=root).ok("GET", path_of("gold.orders"), headers=VEND)
    for loaded in (admin, lake.principal(gold="ALL PRIVILEGES").load("gold.orders", root)):
        for folder in ("", "/_delta_log", "/_iceberg/metadata"):
            assert powers(lake, loaded, f"{lake.root}/gold/orders{folder}") == READING


def test_the_owner_of_a_registered_delta_table_only_reads_it(lake, name):
    (place, url), engine = lake.location(), lake.principal()
    lake.write_delta(f"{place}/delta")
    engine.grant("CREATE EXTERNAL TABLE", f"EXTERNAL LOCATION {place}")
    lake.sql(f"CREATE TABLE main.{name} USING DELTA LOCATION '{url}/delta'", engine.token)
    loaded = engine.load(name)
    for folder in ("delta", "delta/_delta_log", "delta/_iceberg/metadata"):
        assert powers(lake, loaded, f"{url}/{folder}") == READING
    assert refresh(engine, loaded).status == 200
    with pytest.raises(SqlError, match="holds a table"):
        lake.sql(f"DROP EXTERNAL LOCATION {place}")
    lake.sql(f"DROP EXTERNAL LOCATION {place} FORCE")
    assert engine.load(name)["config"] == {}


def test_no_iceberg_table_can_be_laid_over_a_published_one(lake, name):
    place, url = lake.location()
    lake.write_delta(f"{place}/delta")
    for folder in (f"{url}/delta", f"{url}/delta/_iceberg", f"{lake.root}/gold/orders"):
        lake.admin.refusal(400, *lake.admin.creation(name, location=folder))
    # Folders are judged again whenever credentials are minted.
    lake.admin.create(name, location=f"{url}/later")
    lake.write_delta(f"{place}/later")
    assert lake.admin.ok("GET", path_of(name), headers=VEND)["config"] == {}
    assert "Delta table" in lake.admin.refusal(400, "GET", path_of(name) + "/credentials")


@pytest.mark.parametrize("odd", ["*", "a?", "$x", "${aws:username}", "a\"b'c", "...", "a/../b"])
def test_an_odd_table_name_widens_nothing(lake, odd):
    engine, other = lake.principal(), lake.admin.create(fresh("lake.t"))["metadata"]["location"]
    body = lake.admin.creation("lake.t")[2] | {"name": odd}
    created = engine.api.ok("POST", "namespaces/lake/tables", body, VEND)
    assert own_powers(lake, created) == WRITING
    assert powers(lake, created, other) == set()
    assert refresh(engine, created).status == 200


@pytest.mark.parametrize("odd", ["a$b", "a$", 'a"],"b', "a'b", "a b", "é", "a..", "a%2Ab"])
def test_an_odd_folder_is_taken_literally(lake, name, odd):
    parent = f"{lake.root}/storage/{fresh('odd')}"
    created = lake.principal().create(name, location=f"{parent}/{odd}")
    assert own_powers(lake, created) == WRITING
    for other in ("a", "ab", "axb", odd + "x"):
        assert powers(lake, created, f"{parent}/{other}") == set(), other


@pytest.mark.parametrize("odd", ["*", "a*", "${aws:username}", "${*}"])
def test_a_folder_that_no_policy_can_state_gets_no_credentials(lake, name, odd):
    engine = lake.principal()
    assert engine.create(name, location=f"{lake.root}/storage/{fresh('odd')}/{odd}")["config"] == {}
    assert "remote-signing" in engine.api.send("GET", path_of(name) + "/credentials").body.decode()


@pytest.mark.parametrize("odd", ["a?", "..", "a/../b", "a//b"])
def test_a_folder_that_engines_read_differently_is_refused(lake, name, odd):
    api = lake.principal().api
    api.refusal(400, *api.creation(name, location=f"{lake.root}/storage/x/{odd}"))


def test_a_mounted_folder_with_a_wildcard_in_its_name_gets_no_credentials(lake):
    source, engine = f"{lake.root}/gold/orders".removeprefix("s3://"), lake.principal()
    lake.write_delta("plain")
    plain = source.replace("gold/orders", "plain")
    for odd in ("ord*", "order?"):
        for file in lake.minio.fs.get_file_info(FileSelector(plain, recursive=True)):
            if file.is_file:
                data = lake.minio.fs.open_input_file(file.path).read()
                lake.put(f"{lake.root}/gold/{odd}{file.path.removeprefix(plain)}", data)
        assert engine.load(f"gold.{odd}")["config"] == {}


def test_a_revoke_stops_the_next_load_and_the_next_refresh(lake):
    engine = lake.principal()
    loaded = engine.load("gold.orders")
    (refreshed,) = refresh(engine, loaded).json()["storage-credentials"]
    assert own_powers(lake, loaded | refreshed) == READING
    engine.revoke("EXTERNAL USE SCHEMA", "SCHEMA main.gold")
    assert refresh(engine, loaded).status == 403
    engine.api.refusal(403, "GET", path_of("gold.orders"), headers=VEND)


def test_credentials_are_minted_once_for_each_principal_and_audited(lake, name):
    first, second = lake.principal(), lake.principal()
    tokens = [p.load("gold.orders")["config"]["s3.session-token"] for p in (first, first, second)]
    assert tokens[0] == tokens[1] != tokens[2]
    events = [
        row for row in lake.sql("SHOW AUDIT LIMIT 5000") if row["action"] == "mint credentials"
    ]
    (event,) = [row for row in events if row["principal"] == first.name]
    assert event["object"] == "TABLE main.gold.orders"
    assert tokens[0] not in json.dumps(events) + lake.server.stderr


def test_a_tag_changes_with_the_credentials(lake, name):
    engine = lake.principal()
    engine.create(name)

    def load(tag, headers=VEND):
        return engine.api.send("GET", path_of(name), headers={**headers, "If-None-Match": tag})

    tag, bare = load("*").headers["ETag"], load('"x"', {}).headers["ETag"]
    assert [load(t).status for t in (tag, bare, "*")] == [304, 200, 200]
    lake.location()  # any change to the keys ends the reuse of what was minted
    assert load(tag).status == 200


def test_a_staged_table_reserves_its_folder_and_can_refresh(lake, name):
    engine, rival, folder = lake.principal(), lake.principal(), f"{lake.root}/storage/{fresh('s')}"
    request = engine.api.creation(name, location=folder, **{"stage-create": True})
    headers = VEND | {"Idempotency-Key": str(uuid.uuid4())}
    staged = engine.api.ok(*request, headers=headers)
    assert "creating a table there" in rival.api.refusal(400, *request)
    assert own_powers(lake, staged) == WRITING
    assert own_powers(lake, engine.api.ok(*request, headers=headers)) == WRITING
    assert refresh(rival, staged).status == 404
    (refreshed,) = refresh(engine, staged).json()["storage-credentials"]
    assert own_powers(lake, staged | refreshed) == WRITING
    engine.api.ok(*request)  # a failed job's retry, though the folder has files now
    engine.revoke("CREATE TABLE", "SCHEMA main.lake")
    assert refresh(engine, staged).status in (403, 404)
    assert engine.api.send(*request, headers=headers).status in (403, 404)


def test_a_staged_folder_is_not_minted_again_once_its_location_is_revoked(lake, name):
    (place, url), engine = lake.location(), lake.principal()
    engine.grant("CREATE EXTERNAL TABLE", f"EXTERNAL LOCATION {place}")
    staged = engine.create(name, location=f"{url}/t", **{"stage-create": True})
    lake.location()  # any change to the keys ends the reuse of what was minted
    assert refresh(engine, staged).status == 200
    engine.revoke("CREATE EXTERNAL TABLE", f"EXTERNAL LOCATION {place}")
    lake.location()
    assert refresh(engine, staged).status in (403, 404)


def test_a_table_cannot_be_pointed_at_files_that_are_not_its_own(lake, name):
    engine, theirs = lake.principal(), fresh("lake.t")
    engine.create(name)
    live = lake.admin.create(fresh("lake.t"))["metadata"]["location"]
    dropped = lake.admin.create(theirs)
    lake.admin.ok("DELETE", path_of(theirs))
    lake.put(f"{lake.root}/storage/loose/secret")
    for folder in (live, dropped["metadata"]["location"], f"{lake.root}/storage/loose", lake.root):
        move = {"requirements": [], "updates": [{"action": "set-location", "location": folder}]}
        paths = [setting(**{f"write.{kind}.path": folder}) for kind in ("data", "metadata")]
        for commit in (move, *paths):
            assert engine.api.send("POST", path_of(name), commit).status in (400, 403), folder
        staging = engine.api.creation(theirs, location=folder, **{"stage-create": True})
        assert engine.api.send(*staging).status in (400, 403), folder
    body = {"name": "taken", "metadata-location": dropped["metadata-location"]}
    engine.api.refusal(403, "POST", "namespaces/lake/register", body)


def test_credentials_follow_a_table_to_a_new_folder_and_still_cover_the_old(lake, name):
    engine, folder = lake.principal(), f"{lake.root}/storage/{fresh('moved')}"
    before = engine.create(name)
    engine.api.ok("POST", path_of(name), setting(**{"write.data.path": folder}))
    after = engine.load(name)
    assert own_powers(lake, after) == powers(lake, after, folder) == WRITING
    assert powers(lake, before, folder) == set()
    assert len(after["storage-credentials"]) == 2
    # Java takes no more than one.
    (refreshed,) = refresh(engine, after).json()["storage-credentials"]
    assert refreshed["prefix"] == f"{lake.root}/storage"


def test_an_external_location_takes_a_privilege_and_its_own_keys(lake, name):
    place, url = lake.location(role_arn="arn:aws:iam::123456789012:role/lake", external_id="ours")
    engine = lake.principal()
    request = engine.api.creation(name, location=f"{url}/t")
    assert "CREATE EXTERNAL TABLE" in engine.api.refusal(403, *request)
    engine.grant("CREATE EXTERNAL TABLE", f"EXTERNAL LOCATION {place}")
    created = engine.create(name, location=f"{url}/t")
    assert own_powers(lake, created) == WRITING
    engine.api.ok("POST", path_of(name) + "/unregister")
    body = {"name": name.split(".")[1], "metadata-location": created["metadata-location"]}
    assert (
        own_powers(lake, engine.api.ok("POST", "namespaces/lake/register", body, VEND)) == WRITING
    )

    wrong = f"endpoint '{lake.minio.url}', access_key_id 'a', secret_access_key 'not-the-key'"
    lake.sql(f"ALTER STORAGE CREDENTIAL {place} SET OPTIONS ({wrong})")
    reply = engine.api.send("POST", path_of(name), setting(a="b"))
    assert reply.status >= 500
    assert b"InvalidAccessKeyId" in reply.body
    assert "not-the-key" not in lake.server.stderr + json.dumps(lake.sql("SHOW AUDIT LIMIT 5000"))
    assert not any(SECRET.encode() in f.read_bytes() for f in lake.server.home.glob("metastore*"))


def test_an_sts_that_is_down_fails_a_load_but_not_a_creation(lake, name):
    with broken_sts(503) as sts:
        _, url = lake.location(sts_endpoint=sts)
        assert lake.admin.ok(*lake.admin.creation(name, location=f"{url}/t"), VEND)["config"] == {}
        assert "STS" in lake.admin.refusal(503, "GET", path_of(name), headers=VEND)


def test_credentials_cover_the_output_folder_and_a_clones_source(tarn, minio, tmp_path):
    with Lakehouse.start(tarn, minio, tmp_path, "--output", "$/out") as lake:
        source = f"{lake.root}/gold/orders"
        log = f"_delta_log/{0:020}.json"
        text = minio.fs.open_input_file(f"{source[5:]}/{log}").read().decode()
        lake.put(
            f"{lake.root}/gold/clone/{log}", text.replace('"path":"', f'"path":"{source}/').encode()
        )
        engine = lake.principal(gold="")
        engine.grant("SELECT", "TABLE main.gold.clone")
        loaded = engine.load("gold.clone")
        for folder in ("gold/clone", "out/main/gold/clone/metadata", "gold/orders"):
            assert powers(lake, loaded, f"{lake.root}/{folder}") == READING, folder
        assert powers(lake, loaded, f"{lake.root}/out/main/gold/orders") == set()

        owner = lake.principal(gold="")
        lake.sql(f"ALTER TABLE main.gold.clone OWNER TO {owner.name}")
        assert powers(lake, owner.load("gold.clone"), source) == set()


@pytest.mark.parametrize("authentication", ["oauth", "bearer"])
def test_the_requests_that_snowflake_documents(lake, name, authentication):
    engine = lake.principal()
    if authentication == "oauth":
        form = {"grant_type": "client_credentials", "scope": "all-apis"}
        form |= {"client_id": engine.id, "client_secret": engine.secret}
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        reply = engine.request("/oidc/v1/token", "POST", headers, urlencode(form).encode())
        engine.token = reply.json()["access_token"]
    bearer = {"Authorization": f"Bearer {engine.token}"}
    config = engine.request(f"{REST_PATH}/v1/config?warehouse=main", headers=bearer).json()
    assert engine.api.prefix == f"{REST_PATH}/v1/{config['overrides']['prefix']}"

    def poll():
        """As a linked database does, down to the namespaces that hold none."""
        spaces = [level for (level,) in engine.api.ok("GET", "namespaces")["namespaces"]]
        for space in spaces:
            assert engine.api.ok("GET", f"namespaces?parent={space}")["namespaces"] == []
        return {f"{space}.{table}" for space in spaces for table in engine.api.tables(space)}

    before = poll()
    assert "gold.orders" in before
    loaded = engine.load("GOLD.ORDERS")
    assert loaded["config"]["expiration-time"] == loaded["config"]["s3.session-token-expires-at-ms"]
    assert own_powers(lake, loaded) == READING

    # Without vending it writes through an external volume, whose keys are its own.
    created = engine.api.create(name.upper())
    assert created["config"] == {}
    lake.put(manifests := created["metadata"]["location"] + "/metadata/snap-1.avro")
    snapshot = {"snapshot-id": 1, "sequence-number": 1, "timestamp-ms": int(time.time() * 1000)}
    snapshot |= {"manifest-list": manifests, "summary": {"operation": "append"}}
    branch = {"ref-name": "main", "type": "branch", "snapshot-id": 1}
    updates = [
        {"action": "add-snapshot", "snapshot": snapshot},
        {"action": "set-snapshot-ref", **branch},
    ]
    engine.api.ok("POST", path_of(name.upper()), {"requirements": [], "updates": updates})
    assert lake.admin.load(name)["metadata"]["current-snapshot-id"] == 1
    assert poll() - before == {f"lake.{name[5:].upper()}"}

    lake.sql(f"ALTER SERVICE PRINCIPAL {engine.name} SET READ ONLY")
    engine.api.refusal(403, "DELETE", path_of(name) + "?purgeRequested=true")
