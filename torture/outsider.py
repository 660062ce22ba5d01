"""Work from outside the consumers: `python -m torture.outsider HISTORY PORT FOLDER`.

It calls a webhook, writes files in a watched folder and edits jobs. Each delivery, file and prompt
has a label of its own, by which the checker knows it in an event.
"""

import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from torture.history import Recorder
from torture.session import Session
from torture.wire import Http

NAME = "outsider"
HOOK = "hook"
PAUSE_SECONDS = 0.6


class Outsider:
    def __init__(self, history, port, folder):
        self._recorder = Recorder(history, NAME)
        self._wire = Http(port)
        self._session = Session(self._wire, self._recorder)
        self._folder = folder
        self._numbers = count(1)
        self._call("schedule_trigger", name=HOOK, prompt=HOOK, source="webhook", durable=True)
        # The secret is given only once, and that answer may have been lost.
        self._hook = self._call("update_cron", job_id=HOOK, rotate_secret=True)

    def _call(self, tool, **arguments):
        """Repeat it until it is known to have taken effect."""
        while True:
            with suppress(ConnectionError):
                result = self._session.call(tool, **arguments)
                if self._session.refusal != "store_unavailable":
                    return result
            time.sleep(PAUSE_SECONDS)

    def _label(self, kind):
        return f"{kind}-{next(self._numbers)}"

    def edit_a_job(self):
        """Take a job through each kind of edit, with deliveries and files in between."""
        name = self._label("edited")
        made = self._call("schedule_timer", name=name, prompt="wording-0", every="1s", durable=True)
        job_id = made["job"]["id"]
        for edit in [{"prompt": self._label("wording")}, {"paused": True}, {"paused": False}]:
            self._trigger()
            self._call("update_cron", job_id=job_id, **edit)
        self._trigger()
        self._call("cancel_cron", job_id=job_id)

    def _trigger(self):
        label = self._label("delivery")
        self._deliver(label)
        self._write_file(self._label("file"))
        time.sleep(PAUSE_SECONDS)
        self._deliver(label)  # as a sender does that missed the answer

    def _deliver(self, label):
        headers = {"Authorization": f"Bearer {self._hook['webhook_secret']}"}
        headers["Idempotency-Key"] = label
        while True:
            with suppress(ConnectionError):
                status, body = self._wire.post(self._hook["webhook_path"], label, headers)
                self._recorder.write("delivery", label=label, status=status, body=body)
                if status not in (429, 503):
                    return
            time.sleep(PAUSE_SECONDS)

    def _write_file(self, label):
        (self._folder / label).touch()
        self._recorder.write("file", label=label)


def main(history, port, folder):
    outsider = Outsider(history, int(port), Path(folder))
    while True:
        outsider.edit_a_job()


if __name__ == "__main__":
    main(*sys.argv[1:])
