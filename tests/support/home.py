"""A fresh home folder, and the real command run inside it."""

import json
import os
import subprocess
from pathlib import Path

from tests.support.programs import MCP_CRON


class Home:
    def __init__(self, folder):
        self.folder = Path(folder).resolve() / "home"
        self.project = self.folder / "project"
        self.project.mkdir(parents=True)
        self.store = self.folder / ".local/share/mcp-cron"
        self.env = {"HOME": str(self.folder), "PATH": os.defpath}

    def __truediv__(self, name):
        return self.folder / name

    def write(self, name, content):
        path = self / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def run(self, *args, status=0, **env):
        done = subprocess.run(
            [MCP_CRON, *map(str, args)],
            cwd=self.project,
            env=self.env | {name: str(value) for name, value in env.items()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)
