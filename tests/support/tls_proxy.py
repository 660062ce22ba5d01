"""A proxy on loopback that ends TLS, with a certificate of its own making."""

import select
import socket
import ssl
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def _self_signed():
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
    return certificate + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


@contextmanager
def tls_proxy(port, folder, new_socket=socket.socket):
    """The address of a proxy for the server at this port."""
    (folder / "proxy.pem").write_bytes(_self_signed())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "proxy.pem")

    class Relay(BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                tls.wrap_socket(self.request, server_side=True) as client,
                new_socket() as server,
            ):
                server.connect(("127.0.0.1", port))
                while True:
                    source = select.select([client, server], [], [])[0][0]
                    if not (chunk := source.recv(65536)):
                        return
                    (server if source is client else client).sendall(chunk)

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"https://127.0.0.1:{proxy.server_address[1]}"
        finally:
            proxy.shutdown()
