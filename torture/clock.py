"""A wall clock that can jump, for the processes that are given its environment and no others."""

from pathlib import Path


def find_library():
    return next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)


class FakeClock:
    def __init__(self, file):
        if not (library := find_library()):
            raise FileNotFoundError("libfaketime is not installed: run .ci/tools")
        self._file = file
        self.offset = 0
        self.jump(0)
        self.environment = {
            "LD_PRELOAD": str(library),
            "FAKETIME_TIMESTAMP_FILE": str(file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",  # with it, timed waits return at once and spin
            "NO_FAKE_STAT": "1",
            "PYTHONPATH": str(Path(__file__).with_name("shim")),
        }

    def jump(self, seconds):
        self.offset += seconds
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{self.offset:+d}\n")
        draft.chmod(0o644)  # the database may run as another user
        draft.replace(self._file)
