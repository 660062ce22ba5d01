"""A reverse proxy on loopback, which can be told to refuse."""

import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class Proxy(ThreadingHTTPServer):
    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target = target.removeprefix("http://")
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.refusals = 0  # so many requests get a 403
        self.claims = []  # when each came
        Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Mcp-Name"] == "claim_events":
            self.server.claims.append(time.monotonic())
        if self.server.refusals:
            self.server.refusals -= 1
            self.send_error(403)
            return
        with suppress(OSError, HTTPException), closing(HTTPConnection(self.server.target)) as to:
            to.request("POST", self.path, body, {**self.headers, "Host": self.server.target})
            answer = to.getresponse()
            self.send_response(answer.status)
            self.send_header("Content-Type", answer.headers["Content-Type"])
            self.end_headers()
            while chunk := answer.read1():
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass
