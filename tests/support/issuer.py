"""An identity provider on loopback: it publishes keys and signs JWTs."""

import json
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

AUDIENCE = "https://cron.example.com/mcp"


def new_key(algorithm):
    if algorithm == "ES256":
        return ec.generate_private_key(ec.SECP256R1())
    if algorithm == "EdDSA":
        return ed25519.Ed25519PrivateKey.generate()
    return rsa.generate_private_key(65537, 2048)


class Issuer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/team"
        self.metadata_path = "/team/.well-known/openid-configuration"
        self.keys = {}
        self.down = False
        self.key_fetches = 0
        self.add_key("first")

    @property
    def flags(self):
        return "--jwt-issuer", self.url, "--jwt-audience", AUDIENCE

    def add_key(self, key_id, algorithm="RS256"):
        self.keys = self.keys | {key_id: (new_key(algorithm), algorithm)}

    def claims(self, **changes):
        claims = {"iss": self.url, "aud": AUDIENCE, "sub": "ada", "exp": int(time.time()) + 3600}
        return {name: value for name, value in (claims | changes).items() if value is not None}

    def sign(self, key_id="first", **changes):
        return jwt.encode(self.claims(**changes), *self.keys[key_id], headers={"kid": key_id})

    def document(self, path):
        if path == self.metadata_path:
            return {"issuer": self.url, "jwks_uri": f"{self.origin}/keys"}
        if path == "/keys":
            self.key_fetches += 1
            return {"keys": [_public(key_id, *entry) for key_id, entry in self.keys.items()]}
        return None


def _public(key_id, key, algorithm):
    written = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
    return written | {"kid": key_id, "use": "sig"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.server.down:
            self.send_error(503)
        elif (document := self.server.document(self.path)) is None:
            self.send_error(404)
        else:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass


@contextmanager
def issuing():
    with Issuer() as issuer:
        Thread(target=issuer.serve_forever, args=[0.05], daemon=True).start()
        yield issuer
        issuer.shutdown()
