"""Real git repositories, and the configuration that the guides give."""

import re
import subprocess

from tests.support.programs import PROJECT, program

AUTHOR = "[user]\nname = a\nemail = a@example.com\n"


class Repository:
    """It has one commit, with `src/notes.txt`."""

    def __init__(self, folder, home):
        self.folder, self._env = folder, {"HOME": str(home)}
        (home / ".gitconfig").write_text(AUTHOR)
        (folder / "src").mkdir(parents=True)
        (folder / "src/notes.txt").write_text("The gate is broken\n")
        self.git("init", "-q", "-b", "main")
        self.commit("Start")

    def git(self, *words):
        command = [program("git"), *map(str, words)]
        return subprocess.check_output(command, cwd=self.folder, env=self._env, text=True).strip()

    def commit(self, subject):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)

    def make_dirty(self):
        (self.folder / "src/notes.txt").write_text("Unsaved work\n")
        (self.folder / "staged.txt").write_text("Staged work\n")
        self.git("add", "staged.txt")

    def checkout(self):
        """All that the user would see of it."""
        files = (path for path in self.folder.rglob("*") if ".git" not in path.parts)
        contents = {path: path.read_bytes() for path in files if path.is_file()}
        return contents, self.git("status", "--porcelain=2", "--branch")

    def branches(self):
        return self.git("branch", "--format=%(refname:short)").split()

    def worktrees(self):
        return re.findall("^worktree (.*)", self.git("worktree", "list", "--porcelain"), re.M)[1:]


def recipe(words):
    """The block of TOML in the guides that has these words."""
    page = "".join(guide.read_text("utf-8") for guide in (PROJECT / "docs/guides").glob("*.md"))
    [block] = [it for it in re.findall(r"```toml\n(.*?)```", page, re.DOTALL) if words in it]
    return block
