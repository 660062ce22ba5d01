"""An interactive program in a sandbox, typed at and read through tmux."""

import time
from itertools import count

from tests.support.programs import program
from tests.support.waiting import until

_numbers = count()


class Terminal:
    def __init__(self, sandbox, *command):
        self._sandbox = sandbox
        self._name = f"terminal{next(_numbers)}"
        self._tmux("new-session", "-d", "-s", self._name, "-x", 160, "-y", 60, *command)

    def _tmux(self, *words):
        return self._sandbox.run(program("tmux"), *words)

    def screen(self):
        return self._tmux("capture-pane", "-p", "-t", self._name).stdout

    def wait_for(self, *texts):
        """The screen, once it shows any of these."""

        def showing():
            time.sleep(0.1)  # each look starts two processes
            screen = self.screen()
            return any(text in screen for text in texts) and screen

        return until(showing, seconds=120)

    def press(self, *keys):
        self._tmux("send-keys", "-t", self._name, *keys)

    def submit(self, text):
        self.press("-l", text)
        self.wait_for(text)
        time.sleep(0.3)  # An Enter that follows at once is taken for part of a paste.
        self.press("Enter")

    def close(self):
        """Close the window, and wait for the program to end."""
        process = self._tmux("display-message", "-p", "-t", self._name, "#{pane_pid}").stdout
        self._tmux("kill-session", "-t", self._name)
        until(lambda: self._sandbox.run("ps", "-p", int(process)).returncode)
