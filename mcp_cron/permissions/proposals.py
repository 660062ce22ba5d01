"""The rule that a person is offered for a denied call."""

import re
import shlex
from pathlib import Path

from mcp_cron.agenda.turn_records import Denied
from mcp_cron.permissions.calls import FileEdit, ServerTool, ShellLine, editable_name, read_call
from mcp_cron.permissions.grants import Allowance
from mcp_cron.permissions.rules import Rules, command_rule, tool_rule
from mcp_cron.permissions.shell import commands_in

# Subcommands that only read, whatever follows them. Those of one group are proposed together.
# Many others seem to belong here, and have a flag that writes a file or starts a program:
# `git log`, `diff`, `show` and `blame` (--output), `git grep` (-O), `gh api` (-X), `kubectl get`
# (--kubeconfig, --profile-output), `npm view` (--git), `pip list` (--python) and `find` (-exec).
READING_SUBCOMMANDS = (
    ("gh pr view", "gh pr list", "gh pr diff", "gh pr checks", "gh pr status", "gh search prs"),
    ("gh issue view", "gh issue list", "gh issue status", "gh search issues"),
    ("gh run view", "gh run list", "gh run watch", "gh workflow view", "gh workflow list"),
    ("gh repo view", "gh repo list", "gh search repos", "gh search code", "gh search commits"),
    ("gh release view", "gh release list"),
    ("gh label list",),
    ("gh status",),
    ("glab mr view", "glab mr list", "glab mr diff"),
    ("glab issue view", "glab issue list"),
    ("git status", "git rev-parse", "git ls-files", "git ls-tree", "git merge-base"),
    ("git describe", "git show-ref", "git for-each-ref"),
    ("docker ps", "docker images", "docker logs", "docker stats", "docker top"),
    ("docker compose ps", "docker compose logs", "docker compose ls"),
)
# These can read any file, so a pipe that has one is proposed only as it is. The subcommands before
# it still get their rules. `sort`, `uniq`, `sed`, `awk` and `tee` can write.
FILTERS = ("cat", "cut", "grep", "head", "jq", "tail", "wc")
# These open no file, whatever follows them.
HARMLESS = ("echo", "tr")

# As a program, a module or a package, by any path and behind any wrapper.
OWN_NAME = re.compile(r"mcp[-_.]?cron(?![\w/-])", re.IGNORECASE)


def propose(call: Denied, folder: Path, agent: str) -> Allowance:
    """Give what to grant for a call that was denied in that folder. It is empty if nothing is."""
    exactly = Allowance(calls=(call,)) if call["input"] is not None else Allowance()
    match read_call(call, agent):
        case ShellLine(line):
            rules = Rules(commands=_reading_prefixes(line))
            if rules.admits_line(line):
                return Allowance(rules)
            return Allowance() if names_mcp_cron(line) else Allowance(rules) | exactly
        case FileEdit(paths):
            names = [editable_name(Path(path), folder) for path in paths]
            if None in names:
                return Allowance()
            return Allowance(Rules(files=tuple(dict.fromkeys(filter(None, names)))))
        case ServerTool(server, tool):
            if names_mcp_cron(server):
                return Allowance()
            return _for_tool(server, tool) or exactly
    return Allowance() if names_mcp_cron(f"{call['tool']} {call['input']}") else exactly


def typed_rule(text: str, call: Denied, agent: str) -> Rules:
    """Read the rule that a person typed for a call, or raise a `ValueError` that says why not."""
    text = text.strip().removesuffix(" ...")
    match read_call(call, agent):
        case ShellLine():
            rules = Rules(commands=tuple(command_rule(part) for part in text.split(", ")))
        case ServerTool():
            rules = Rules(tools=(tool_rule(text),))
        case FileEdit() if text.lower() == "edits":
            return Rules(edits=True)
        case FileEdit():
            raise ValueError('must be "edits", for every file in the job\'s folder')
        case _:
            raise ValueError("can only be for a command, an edit or an MCP tool")
    if any(map(names_mcp_cron, [*rules.commands, *(tool.split("/")[0] for tool in rules.tools)])):
        raise ValueError("names mcp-cron, with which a turn could change jobs and grants")
    return rules


def names_mcp_cron(text: str) -> bool:
    """Tell whether a shell line names this program, even with quotes inside the name."""
    unquoted = re.sub(r"""['"]""", "", text)
    # A backslash escapes a letter, or on Windows separates folders.
    return any(OWN_NAME.search(unquoted.replace("\\", meaning)) for meaning in ("", "/"))


def _reading_prefixes(line: str) -> tuple[str, ...]:
    """Give the rules for a line that only reads, its filters aside, and none for any other line."""
    subcommands: list[str] = []
    others: list[str] = []
    for words, writes in commands_in(line) or ():
        relatives = _relatives(words)
        if writes:
            return ()
        if relatives:
            subcommands += relatives
        elif words[0] in HARMLESS:
            others.append(words[0])
        elif words[0] == "cd" and len(words) == 2 and re.fullmatch(r"[\w./][\w./-]*", words[1]):
            others.append(shlex.join(words))
        elif words[0] not in FILTERS:
            return ()
    return tuple(dict.fromkeys([*subcommands, *others])) if subcommands else ()


def _relatives(words: list[str]) -> tuple[str, ...]:
    for group in READING_SUBCOMMANDS:
        if any(words[: len(prefix)] == prefix for prefix in map(str.split, group)):
            return group
    return ()


def _for_tool(server: str, tool: str) -> Allowance | None:
    if tool == "*":
        return None
    try:
        return Allowance(Rules(tools=(tool_rule(f"{server}/{tool}"),)))
    except ValueError:
        return None
