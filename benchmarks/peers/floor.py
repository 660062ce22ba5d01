"""The empty server's figures."""

import sys
from pathlib import Path

from benchmarks.gauges import median_ms, memory_mb
from benchmarks.stdio import Server


def serve():
    return Server(sys.executable, Path(__file__).with_name("empty_server.py"))


def call():
    with serve() as server:
        return median_ms(lambda: server.tool("idle"), 300)


def start():
    with serve() as server:
        return server.start_ms


def memory():
    with serve() as server:
        server.tool("idle")
        return memory_mb(server.pid)
