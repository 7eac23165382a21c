"""Tokens of OIDC providers."""

import contextlib
import hmac
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from identity import CURVES, EXCHANGE, Key, Provider, encode, get_config, post_form, refusal, whoami

from tools import INSTALLED
from tools.processes import wait_for
from tools.program import SQL_PATH, SqlError, Tarn

from api import Api, log_lines


@pytest.fixture
def provider():
    with Provider() as started:
        yield started


@pytest.fixture
def trusting(tmp_path_factory):
    """trusting(provider) starts a server on which that provider's subject u-1 is the user ann."""
    with contextlib.ExitStack() as servers:

        def start(provider, *flags, options=""):
            folder = tmp_path_factory.mktemp("server")
            server = Tarn().serve(folder, "--oidc", provider.flag + options, *flags)
            servers.enter_context(server)
            server.sql(f"CREATE USER ann IDENTITY 'u-1' FROM '{provider.issuer}'")
            return server

        yield start


def create_schema(server, token):
    headers = {"Authorization": f"Bearer {token}"}
    return Api(server).send("POST", "namespaces", {"namespace": ["mine"]}, headers).status


def test_each_algorithm_is_accepted(trusting):
    rsa, curves = Key("rsa", "RS256"), [Key(name, name) for name in CURVES]
    with Provider(rsa, *curves) as provider:
        server, claims = trusting(provider), provider.claims(aud=["other", "tarn"])
        tokens = [key.sign(claims) for key in curves] + [rsa.sign(claims, kid=None)]
        tokens += [rsa.sign(claims, alg=f"{a}S{bits}") for a in "RP" for bits in (256, 384, 512)]
        assert [whoami(server, token) for token in tokens] == ["ann"] * 10
        assert len(provider.asked) == 2


def test_what_is_refused(trusting):
    rsa, weak = Key("rsa", "RS256"), Key("weak", "RS256", bits=1024)
    with Provider(rsa, weak) as provider, Provider() as stranger:
        server, claims, now = trusting(provider), provider.claims(), time.time()
        head, body, signature = provider.token().split(".")
        public = rsa.private.public_key().public_bytes(
            Encoding.PEM, PublicFormat.SubjectPublicKeyInfo
        )
        as_hmac = f"{encode({'alg': 'HS256', 'kid': 'rsa'})}.{body}"
        its_own = stranger.keys[0]
        cases = [
            (provider.token(aud="other"), "another audience"),
            (provider.token(aud=None), "another audience"),
            (provider.token(exp=now - 1), "has expired"),
            (provider.token(exp=None), "has no expiry"),
            (provider.token(exp="never"), "is not valid"),
            (provider.token(nbf=now + 300), "not valid yet"),
            (provider.token(nbf=0, iat=1e300), "not valid yet"),
            (provider.token(sub=None), "no claim 'sub'"),
            (provider.token(groups=[{"name": "x"}]), "is not valid"),
            (provider.token(iss=provider.issuer + "/"), "does not trust"),
            (stranger.token(), "does not trust"),
            (
                its_own.sign(claims, jku=stranger.discovery["jwks_uri"], jwk=its_own.jwk()),
                "not signed by",
            ),
            (Key("rsa").sign(claims), "not signed by"),
            (weak.sign(claims), "not signed by"),
            (f"{head}.{encode(provider.claims(exp=now + 9999))}.{signature}", "not signed by"),
            (f"{head}.{body}.", "not signed by"),
            (f"{encode({'alg': 'none'})}.{body}.", "RSA or ECDSA"),
            (
                f"{as_hmac}.{encode(hmac.digest(public, as_hmac.encode(), 'sha256'))}",
                "RSA or ECDSA",
            ),
            (rsa.sign(claims, crit=["b64"]), "RSA or ECDSA"),
            (f"{head}.{encode(b'[' * 20000)}.{signature}", "is not valid"),
            *((junk, "is not valid") for junk in (".", "..", "a.b.c", "=.=.=", f"{body}.{body}")),
        ]
        for index, (token, reason) in enumerate(cases):
            assert reason in refusal(server, token), index
        assert whoami(server, provider.token(nbf=now + 30)) == "ann"
        assert stranger.asked == []


def test_a_claim_reaches_only_what_an_admin_has_linked(trusting, provider):
    with Provider() as second:
        server = trusting(provider, "--oidc", second.flag)
        server.sql("CREATE GROUP staff")
        server.sql(f"CREATE GROUP analysts IDENTITY 'g-1' FROM '{provider.issuer}'")
        server.sql("ALTER GROUP staff ADD GROUP analysts")
        local = ["admins", "account users", "staff", "analysts", "u-1"]
        for subject in ("admin", "ann", "U-1", "g-1"):
            assert "is known here" in refusal(server, provider.token(sub=subject, groups=local))
        assert "is known here" in refusal(server, second.token(groups=["g-1"]))

    visitor = provider.token(sub="admin", groups=[*local, "g-1"])
    assert whoami(server, visitor) == f"{provider.issuer}#admin"
    with pytest.raises(SqlError, match="admin"):
        server.sql("SHOW USERS", visitor)
    assert create_schema(server, visitor) == 403
    server.sql("GRANT USE CATALOG, CREATE SCHEMA ON CATALOG main TO staff")
    assert create_schema(server, visitor) == 200

    with pytest.raises(SqlError, match="USER ann has this identity already"):
        server.sql(f"CREATE USER bob IDENTITY 'u-1' FROM '{provider.issuer}'")
    for built_in in ("USER admin", "GROUP admins", "GROUP `account users`"):
        with pytest.raises(SqlError, match="built in"):
            server.sql(f"ALTER {built_in} SET IDENTITY 'x' FROM '{provider.issuer}'")

    ann = provider.token()
    assert whoami(server, ann) == "ann"
    server.sql("DROP USER ann")
    server.sql("ALTER GROUP analysts UNSET IDENTITY")
    assert "is known here" in refusal(server, ann)
    assert "is known here" in refusal(server, visitor)


def test_a_visitor_keeps_what_it_owns_once_it_is_linked(trusting, provider):
    server, token = trusting(provider), provider.token(sub="u-2", groups="g-1")
    server.sql(f"CREATE GROUP analysts IDENTITY 'g-1' FROM '{provider.issuer}'")
    server.sql("GRANT USE CATALOG, CREATE SCHEMA ON CATALOG main TO analysts")
    assert create_schema(server, token) == 200
    server.sql(f"CREATE USER bob IDENTITY 'u-2' FROM '{provider.issuer}'")
    assert whoami(server, token) == "bob"
    server.sql("GRANT SELECT ON SCHEMA main.mine TO ann", token)


def test_other_claims_can_be_chosen(trusting, provider):
    server = trusting(provider, options=",subject-claim=email,groups-claim=/realm_access/roles")
    server.sql(f"ALTER USER ann SET IDENTITY 'ann@example.com' FROM '{provider.issuer}'")
    server.sql(f"CREATE GROUP analysts IDENTITY 'g-1' FROM '{provider.issuer}'")
    assert whoami(server, provider.token(email="ann@example.com", email_verified=True)) == "ann"
    for verified in (None, False):
        token = provider.token(email="ann@example.com", email_verified=verified)
        assert "not verified" in refusal(server, token)
    token = provider.token(
        email="b@example.com", email_verified=True, realm_access={"roles": ["g-1"]}
    )
    assert whoami(server, token).endswith("#b@example.com")


def test_keys_rotate_and_unknown_ones_cause_few_fetches(trusting, provider):
    server, old = trusting(provider), provider.token()
    assert whoami(server, old) == "ann"
    provider.keys = [Key("second")]
    wait_for(lambda: get_config(server, provider.token()).status == 200 or None, "the new key")
    assert "not signed by" in refusal(server, old)
    start = time.monotonic()
    for index in range(50):
        assert "not signed by" in refusal(server, Key(f"unknown-{index}").sign(provider.claims()))
    assert provider.asked.count("/realm/keys") <= 3 + (time.monotonic() - start) // 5


def test_a_slow_provider_holds_up_only_its_own_tokens(trusting, provider):
    server, token = trusting(provider), provider.token()
    provider.answering.clear()
    with ThreadPoolExecutor(9) as pool:
        waiting = [pool.submit(whoami, server, token) for _ in range(8)]
        exchange = pool.submit(post_form, server, grant_type=EXCHANGE, subject_token=token)
        wait_for(lambda: provider.asked or None, "the fetch")
        assert whoami(server, server.token) == "admin"
        large = {"Authorization": f"Bearer {token}", "Content-Length": "1000000"}
        assert server.request(SQL_PATH, "POST", large).status == 503
        assert not any(request.done() for request in waiting)
        provider.answering.set()
        assert [request.result() for request in waiting] == ["ann"] * 8
        assert exchange.result().json()["access_token"] == token
    assert len(provider.asked) == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda issuer: {"issuer": issuer + "/"}, "calls itself"),
        (lambda issuer: {"jwks_uri": "file:///dev/null"}, "is not https"),
        (lambda issuer: {"jwks_uri": issuer + "/gone"}, "status 404"),
    ],
)
def test_a_broken_provider_is_a_503_with_its_cause_in_the_log(trusting, provider, change, cause):
    provider.discovery |= change(provider.issuer)
    server = trusting(provider)
    assert [get_config(server, provider.token()).status for _ in range(3)] == [503] * 3
    lines = server.wait_until(
        lambda: log_lines(server, "cannot fetch OIDC keys") or None, "the log"
    )
    assert cause in lines[0]["error"]


def test_a_providers_certificate_is_checked(trusting, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [INSTALLED / "test/bin/openssl", *command.split(), "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Provider(tls=tls) as provider:
        assert get_config(trusting(provider), provider.token()).status == 503
        assert (
            whoami(trusting(provider, options=f",ca-file={certificate}"), provider.token()) == "ann"
        )


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("issuer=https://login.invalid", "needs an issuer and an audience"),
        ("issuer=https://login.invalid,audience=a,colour=red", "is not a setting"),
        ("issuer=http://login.invalid,audience=a", "is not an https URL"),
        ("issuer=http://127.0.0.1.invalid,audience=a", "is not an https URL"),
        ("issuer=http://127.0.0.1@login.invalid,audience=a", "is not an https URL"),
        ("issuer=https://login.invalid/#a,audience=a", "is not an https URL"),
    ],
)
def test_a_bad_provider_stops_the_start(tmp_path, flag, reason):
    assert reason in Tarn().refusal(
        "serve", "--home", tmp_path, "--listen", "127.0.0.1:0", "--oidc", flag
    )
