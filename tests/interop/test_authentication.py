"""OAuth client credentials and personal access tokens, by plain requests and with real clients."""

import base64
import json
import os
import shutil
import time

import pytest
from databricks.sdk import WorkspaceClient
from identity import EXCHANGE, audit_of, get_config, post_form, refusal, whoami
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import OAuthError, UnauthorizedError

from tools import ROOT
from tools.processes import wait_for
from tools.program import REST_PATH, SqlError, Tarn
from tools.readers import connect_duckdb

from api import log_lines
from engines import JAVA_SOURCES, java

TOKEN_PATHS = [
    "/oidc/v1/token",
    f"{REST_PATH}/v1/oauth/tokens",
    "/api/2.1/unity-catalog/iceberg/v1/oauth/tokens",
]


@pytest.fixture
def server(request, tmp_path):
    """Its service principal `engine` may read lake.gold.t, and has lake as its default catalog."""
    shutil.copytree(ROOT / "demo/table", tmp_path / "gold/t")
    flags = ["--mount", f"lake.gold={tmp_path}/gold", "--log-level", "debug"]
    with Tarn().serve(
        tmp_path, *flags, "--token-lifetime", getattr(request, "param", "1h")
    ) as started:
        (started.client,) = started.sql("CREATE SERVICE PRINCIPAL engine DEFAULT CATALOG lake")
        started.sql(
            "GRANT USE CATALOG, USE SCHEMA, SELECT, EXTERNAL USE SCHEMA ON CATALOG lake TO engine"
        )
        started.credential = ":".join(started.client.values())
        yield started


def short_lived(lifetime):
    return pytest.mark.parametrize("server", [lifetime], indirect=True)


def sign_in(server, client=None):
    reply = post_form(server, **(client or server.client))
    assert reply.status == 200, reply.body
    return reply.json()["access_token"]


def oauth_error(reply):
    return reply.status, reply.json()["error"]


def sign_ins(server):
    return [line["status"] for line in log_lines(server, "request") if line["path"] in TOKEN_PATHS]


@pytest.mark.parametrize("path", TOKEN_PATHS)
def test_client_credentials(server, path):
    id, secret = server.client.values()
    replies = [
        post_form(server, path, **server.client, scope="all-apis"),
        post_form(server, path, basic=(id, secret), scope="catalog sign"),
        post_form(server, path, client_id="Engine", client_secret=secret),
        post_form(server, path, client_secret=secret),
    ]
    for reply in replies:
        assert (reply.status, reply.headers["Cache-Control"]) == (200, "no-store")
        assert (reply.json()["token_type"], reply.json()["expires_in"]) == ("bearer", 3600)
        assert whoami(server, reply.json()["access_token"]) == "engine"


def test_what_the_token_endpoint_refuses(server):
    id, secret = server.client.values()
    (other,) = server.sql("CREATE SERVICE PRINCIPAL other")
    personal = server.sql("CREATE TOKEN FOR engine")[0]["token"]
    pairs = [
        (id, ""),
        (id, secret[:-1] + "x"),
        (other["client_id"], secret),
        ("admin", server.token),
    ]
    for pair in [*pairs, (id, personal), (id, sign_in(server))]:
        assert oauth_error(post_form(server, basic=pair)) == (401, "invalid_client")
    for fields, error in [
        ({"scope": "read-only"}, "invalid_scope"),
        ({"grant_type": "password"}, "unsupported_grant_type"),
        ({"grant_type": ""}, "invalid_request"),
        ({"grant_type": EXCHANGE, "actor_token": personal}, "invalid_request"),
    ]:
        assert oauth_error(post_form(server, **server.client, **fields)) == (400, error)
    garbled = server.request(
        TOKEN_PATHS[0], "POST", {"Authorization": "Basic *"}, b"grant_type=client_credentials"
    )
    assert oauth_error(garbled) == (401, "invalid_client")
    for large in ({"Content-Length": "1000000"}, {"Transfer-Encoding": "chunked"}):
        assert server.request(TOKEN_PATHS[0], "POST", large).status == 400
    assert "not a bearer token" in refusal(server, secret)


def test_rotation_ends_only_the_old_secrets_tokens(server):
    (new,) = server.sql("CREATE SECRET FOR engine")
    old_token, new_token = sign_in(server), sign_in(server, new)
    assert whoami(server, old_token) == "engine"
    server.sql(f"DROP SECRET '{server.sql('SHOW SECRETS FOR engine')[0]['id']}'")
    assert "was dropped" in refusal(server, old_token)
    assert post_form(server, **server.client).status == 401
    assert post_form(server, grant_type=EXCHANGE, subject_token=old_token).status == 401
    assert whoami(server, new_token) == "engine"
    server.sql("DROP SERVICE PRINCIPAL engine")
    assert "was dropped" in refusal(server, new_token)


def test_a_copy_of_the_home_accepts_access_tokens_unless_its_key_differs(server, tmp_path):
    shutil.copytree(server.home, tmp_path / "copy/home")
    token = sign_in(server)
    with Tarn().serve(tmp_path / "copy") as replica:
        assert whoami(replica, token) == "engine"
    (replica.home / "encryption.key").unlink()
    if server.new_metastore:
        with pytest.raises(RuntimeError, match="is not the key of this metastore"):
            Tarn().serve(tmp_path / "copy")
        return
    with Tarn().serve(tmp_path / "copy") as replica:
        assert "not valid" in refusal(replica, token)
        assert whoami(replica, sign_in(replica, server.client)) == "engine"


def test_the_default_catalog_stands_in_for_a_warehouse(server):
    token = sign_in(server)
    assert get_config(server, token).json()["overrides"]["prefix"] == "catalogs/lake"
    server.sql("GRANT USE CATALOG ON CATALOG main TO engine")
    asked = server.request(
        f"{REST_PATH}/v1/config?warehouse=main", headers={"Authorization": f"Bearer {token}"}
    )
    server.sql("ALTER SERVICE PRINCIPAL engine UNSET DEFAULT CATALOG")
    for reply in (asked, get_config(server, token)):
        assert reply.json()["overrides"]["prefix"] == "catalogs/main"


@short_lived("2s")
def test_pyiceberg_signs_in_again_when_its_token_expires(server):
    catalog = RestCatalog("tarn", uri=server.rest_uri, credential=server.credential)
    token = sign_in(server)
    wait_for(lambda: get_config(server, token).status == 401 or None, "the token to expire")
    assert "has expired" in refusal(server, token)
    assert catalog.load_table("gold.t").scan().count() > 0

    # Java's client renews an expired token so.
    exchange = {"grant_type": EXCHANGE, "subject_token": token}
    assert post_form(server, **exchange).status == 401
    assert post_form(server, basic=server.client.values(), **exchange).status == 200

    with pytest.raises(UnauthorizedError, match="has expired"):
        RestCatalog("tarn", uri=server.rest_uri, token=token)
    with pytest.raises(OAuthError, match="not valid"):
        RestCatalog("tarn", uri=server.rest_uri, credential=server.credential + "0")


def test_duckdb_signs_in(server):
    id, secret = server.client.values()
    db = connect_duckdb("avro", "httpfs", "iceberg")
    options = (
        f"TYPE iceberg, ENDPOINT '{server.rest_uri}', CLIENT_ID '{id}', CLIENT_SECRET '{secret}'"
    )
    db.sql(f"ATTACH 'lake' AS plain ({options})")
    unity = f"OAUTH2_SERVER_URI '{server.url}/oidc/v1/token', OAUTH2_SCOPE 'all-apis'"
    db.sql(f"ATTACH 'lake' AS unity ({options}, {unity})")
    want = server.catalog(warehouse="lake").load_table("gold.t").scan().count()
    for name in ("plain", "unity"):
        assert db.sql(f"SELECT count(*) FROM {name}.gold.t").fetchall() == [(want,)]


def test_databricks_sdk_finds_the_token_endpoint(server, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("DATABRICKS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DATABRICKS_CONFIG_FILE", str(tmp_path / "none"))
    client = WorkspaceClient(host=server.url, auth_type="oauth-m2m", **server.client)
    answer = client.statement_execution.execute_statement("SHOW SECRETS", "any")
    assert [row[1] for row in answer.result.data_array] == ["engine"]

    proxied = {"Host": "tarn.invalid", "X-Forwarded-Proto": "https"}
    document = server.request(
        "/oidc/.well-known/oauth-authorization-server", headers=proxied
    ).json()
    assert document["token_endpoint"] == "https://tarn.invalid/oidc/v1/token"


@pytest.mark.jvm
@short_lived("5s")
def test_java_renews_its_token_by_exchange(server):
    run = java(
        "java", ["kit/*"], JAVA_SOURCES / "ListLater.java", server.rest_uri, server.credential, "7"
    )
    assert run.returncode == 0, run.stderr[-2000:]
    assert run.stdout.splitlines()[-1] == "[gold.t]"
    assert sign_ins(server).count(200) >= 2


def test_failures_are_audited_at_a_bounded_rate(server):
    start = time.time()
    post_form(server, client_id="engine", client_secret="wrong")
    for _ in range(200):
        refusal(server, "wrong")
    seconds = int(time.time()) - int(start) + 1
    time.sleep(1)
    refusal(server, "")

    failures = [event for event in audit_of(server) if event["outcome"] == "denied"]
    assert {(event["action"], event["peer"]) for event in failures} == {
        ("authenticate", "127.0.0.1")
    }
    assert [event["endpoint"] for event in failures[:2]] == ["oauth/token", "getConfig"]
    assert len(failures) <= 10 * seconds + 1
    left_out = [event["detail"].partition("; ")[2].partition(" ")[0] for event in failures]
    assert len(failures) + sum(int(count or 0) for count in left_out) == 202


def test_no_secret_is_kept_or_shown_in_clear(server):
    personal = server.sql("CREATE TOKEN FOR engine")[0]["token"]
    key = (server.home / "encryption.key").read_text()
    secrets = [server.client["client_secret"], personal, sign_in(server), server.token]
    shown = []
    for secret in secrets:
        for text in (secret, secret + "0", f"{secret}.{secret}.{secret}"):
            shown.append(get_config(server, text).body)
            shown.append(post_form(server, client_id=text, client_secret=text).body)
            shown.append(post_form(server, basic=(text, "x"), scope=text).body)
            shown.append(post_form(server, grant_type=text).body)
            shown.append(post_form(server, f"/oidc/v1/token?client_secret={text}").body)
        for statement in (
            "DESCRIBE TOKEN '{}'",
            "DESCRIBE SECRET '{}'",
            "DROP TOKEN {}",
            "CREATE TOKEN FOR engine LIFETIME '{}'",
        ):
            try:
                shown.append(str(server.sql(statement.format(secret))).encode())
            except SqlError as error:
                shown.append(str(error).encode())
    for statement in (
        "SHOW TOKENS",
        "SHOW SECRETS",
        "SHOW SERVICE PRINCIPALS",
        "DESCRIBE SERVICE PRINCIPAL engine",
    ):
        shown.append(str(server.sql(statement)).encode())
    shown.append(server.request("/metrics").body)
    shown += [path.read_bytes() for path in server.home.glob("metastore.db*")]
    audit = audit_of(server)
    assert {"CREATE TOKEN", "CREATE SECRET", "authenticate"} <= {event["action"] for event in audit}
    server.stop()
    shown += [json.dumps(audit).encode(), server.stdout.encode(), server.stderr.encode()]

    everything = b"\n".join(shown)
    for secret in [*secrets, key]:
        tail = secret[-32:]
        assert not any(
            form in everything
            for form in (tail.encode(), bytes.fromhex(tail), base64.b64encode(secret.encode()))
        )
