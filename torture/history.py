"""The record of a trial: one file of JSON lines, to which every process appends.

Each record has `kind`, `who`, and `at`, by the machine's monotonic clock, which no fault moves.
"""

import json
import os
import re
import time
from contextlib import suppress


def labels_in(message):
    """The deliveries, files and wordings of a prompt that an event's message has."""
    return re.findall(r"\b(?:delivery|file|wording)-\d+\b", message)


class Recorder:
    def __init__(self, path, who):
        self.who = who
        self._file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def write(self, kind, **details):
        record = {"kind": kind, "who": self.who, "at": time.monotonic(), **details}
        # A kill can cut a line short. The first line end keeps that from spoiling the next.
        os.write(self._file, f"\n{json.dumps(record)}\n".encode())

    def close(self):
        os.close(self._file)


class Reader:
    """Follows the file as it grows."""

    def __init__(self, path):
        self.path = path
        self._position = 0

    def news(self):
        with self.path.open("rb") as file:
            file.seek(self._position)
            *lines, unfinished = file.read().split(b"\n")
            self._position = file.tell() - len(unfinished)
        records = []
        for line in filter(None, lines):
            with suppress(ValueError):
                records.append(json.loads(line))
        return records
