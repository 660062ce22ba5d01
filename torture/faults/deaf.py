"""Clients that ask for much, and read nothing."""

import json
import select
import socket
from contextlib import contextmanager

from torture.cluster import PORT
from torture.wire import TIMEOUT_SECONDS, Pipes, headers_for, subscription, tool_request

LISTINGS = 40  # their answers are more than the buffers on the way hold


def stop_reading(trial, times):
    """Others must get on with the work, and a stdio server must still end when it is told to."""
    for _ in range(times):
        with _deaf_on_stdio(trial) as hung_up_on, _deaf_on_stdio(trial) as told, _deaf_on_http():
            trial.work(20)
            hung_up_on.stdin.close()
            told.terminate()
            for server in (hung_up_on, told):
                if status := server.wait(TIMEOUT_SECONDS):
                    trial.complain("crash", f"a deaf client's server exited with status {status}")
        trial.note("rounds of deaf clients")


def _demands():
    yield tool_request("claim_events", wait_seconds=5, lease_seconds=1)
    for _ in range(LISTINGS):
        yield tool_request("list_runs", limit=100)


@contextmanager
def _deaf_on_stdio(trial):
    with trial.product.serve() as server:
        try:
            pipes = Pipes(server.stdout.fileno(), server.stdin.fileno())
            for message in (subscription(), *_demands()):
                pipes.send(message)
            trial.until(lambda: _is_full(server.stdout), "the deaf client's pipe to fill")
            yield server
        finally:
            server.kill()


def _is_full(pipe):
    with open(f"/proc/self/fd/{pipe.fileno()}", "wb") as writing_end:  # noqa: PTH123
        return not select.select([], [writing_end], [], 0)[1]


@contextmanager
def _deaf_on_http():
    with _connection() as stream, _connection() as calls:
        stream.sendall(_post(subscription()))
        calls.sendall(b"".join(map(_post, _demands())))
        for connection in (stream, calls):
            if not connection.recv(20, socket.MSG_PEEK).startswith(b"HTTP/1.1 200"):
                raise RuntimeError("The deaf client's request was refused.")
        yield


def _connection():
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)  # the least that there is
    connection.settimeout(TIMEOUT_SECONDS)
    connection.connect(("127.0.0.1", PORT))
    return connection


def _post(message):
    body = json.dumps(message)
    headers = {"Host": f"127.0.0.1:{PORT}", "Content-Length": len(body), **headers_for(message)}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST /mcp HTTP/1.1\r\n{head}\r\n{body}".encode()
