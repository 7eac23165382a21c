"""What the tests of authentication share: signing in, and an OIDC provider on loopback."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils

from tools.program import REST_PATH, SQL_PATH

EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
CURVES = {"ES256": ec.SECP256R1(), "ES384": ec.SECP384R1(), "ES512": ec.SECP521R1()}


def post_form(server, path="/oidc/v1/token", basic=None, **fields):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    if basic:
        headers["Authorization"] = "Basic " + base64.b64encode(":".join(basic).encode()).decode()
    form = {"grant_type": "client_credentials", **fields}
    return server.request(path, "POST", headers, urlencode(form).encode())


def get_config(server, token):
    return server.request(f"{REST_PATH}/v1/config", headers={"Authorization": f"Bearer {token}"})


def refusal(server, token):
    reply = get_config(server, token)
    assert reply.status == 401, reply.body
    return reply.json()["error"]["message"]


def audit_of(server):
    return server.sql("SHOW AUDIT LIMIT 10000")[::-1]


def whoami(server, token):
    """The name under which the audit has a request with this token."""
    body = json.dumps({"statement": "SHOW TOKENS"}).encode()
    reply = server.request(SQL_PATH, "POST", {"Authorization": f"Bearer {token}"}, body)
    assert reply.status == 200, reply.body
    id = reply.headers["X-Request-Id"]
    return next(event["principal"] for event in audit_of(server) if event["request_id"] == id)


def encode(data):
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def number(value, size=0):
    return value.to_bytes(size or (value.bit_length() + 7) // 8)


class Key:
    def __init__(self, id, algorithm="ES256", bits=2048):
        self.id, self.algorithm, self.curve = id, algorithm, CURVES.get(algorithm)
        if self.curve:
            self.private = ec.generate_private_key(self.curve)
            self.size = (self.curve.key_size + 7) // 8
        else:
            self.private = rsa.generate_private_key(65537, bits)

    def jwk(self):
        public = self.private.public_key().public_numbers()
        if not self.curve:
            n, e = encode(number(public.n)), encode(number(public.e))
            return {"kid": self.id, "kty": "RSA", "n": n, "e": e}
        x, y = (encode(number(value, self.size)) for value in (public.x, public.y))
        return {"kid": self.id, "kty": "EC", "crv": f"P-{self.curve.key_size}", "x": x, "y": y}

    def sign(self, claims, **header):
        header = {"alg": self.algorithm, "kid": self.id, **header}
        text = f"{encode(header)}.{encode(claims)}".encode()
        digest = getattr(hashes, f"SHA{header['alg'][2:]}")()
        if self.curve:
            pair = utils.decode_dss_signature(self.private.sign(text, ec.ECDSA(digest)))
            signature = b"".join(number(half, self.size) for half in pair)
        else:
            pss = padding.PSS(padding.MGF1(digest), digest.digest_size)
            scheme = pss if header["alg"].startswith("PS") else padding.PKCS1v15()
            signature = self.private.sign(text, scheme, digest)
        return f"{text.decode()}.{encode(signature)}"


class Provider(ThreadingHTTPServer):
    """Publishes `keys`, and answers only while `answering` is set."""

    def __init__(self, *keys, tls=None):
        super().__init__(("127.0.0.1", 0), self.Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.issuer = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/realm"
        self.flag = f"issuer={self.issuer},audience=tarn"
        self.discovery = {"issuer": self.issuer, "jwks_uri": f"{self.issuer}/keys"}
        self.keys, self.asked = list(keys) or [Key("first")], []
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def claims(self, **changes):
        claims = {"iss": self.issuer, "aud": "tarn", "sub": "u-1", "exp": time.time() + 600}
        return {name: value for name, value in (claims | changes).items() if value is not None}

    def token(self, **changes):
        return self.keys[0].sign(self.claims(**changes))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            provider = self.server
            provider.asked.append(self.path)
            provider.answering.wait()
            documents = {
                "/realm/.well-known/openid-configuration": provider.discovery,
                "/realm/keys": {"keys": [key.jwk() for key in provider.keys]},
            }
            self.send_response(200 if self.path in documents else 404)
            body = json.dumps(documents.get(self.path)).encode()
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass
