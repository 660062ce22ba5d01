"""Telling Codex what one turn may do.

Any command may run in its sandbox. What asks for more goes to a hook of this turn's own, unless
one of the user's rules has forbidden it.
"""

import json
import os
import subprocess
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from mcp_cron.agenda.turn_records import Denied
from mcp_cron.agents.codex.conversations import codex_folder
from mcp_cron.agents.codex.hiding import hidden_paths
from mcp_cron.agents.codex.protected import OTHER_AGENTS_SETTINGS, ProtectedPaths
from mcp_cron.agents.codex.reader import TITLE
from mcp_cron.agents.codex.refusals import SHELL
from mcp_cron.agents.headless import Launch, TurnOptions, approvals
from mcp_cron.agents.host import shell_hook
from mcp_cron.install.files import folder_in, read_file, write_file
from mcp_cron.permissions.calls import FileEdit, ServerTool, editable_name, read_call
from mcp_cron.permissions.rules import Rules, plain_name
from mcp_cron.stores.files import delete_old_files, make_private_folder

INSTRUCTIONS = (
    "If a command needs the network, or the sandbox stops it, ask to run it outside the sandbox "
    '(sandbox_permissions: "require_escalated"), as one plain command with no pipe. The '
    'user\'s rules answer at once, and "approval request failed" means that they do not allow it.'
)
# With any of these, the user's own flags choose the sandbox.
SANDBOX_FLAGS = ("--sandbox", "-s", "--approve-for-me", "--full-auto", "--yolo")
SANDBOX_WORDS = ("bypass-approvals-and-sandbox", "sandbox_mode=", "default_permissions=")
WORKTREE_POINTERS = ("commondir", "gitdir", "config.worktree")
HOOK_SECONDS = 60
SCRATCH_SECONDS = 7 * 24 * 3600


def allow(options: TurnOptions) -> Launch:
    """Give the flags and variables that enforce a turn's rules and allow its approved calls."""
    if options.rules is None and not options.allowed:
        return Launch([], {})
    settings = _user_settings(options.env)
    sandbox = Launch([], {}) if _user_chose_a_sandbox(options, settings) else _sandbox(options)
    flags = [*sandbox.words, *_trusted_hook()]
    if settings.get("approval_policy") == "never" and "approval_policy" not in str(options.args):
        flags += _override("approval_policy", "on-request")  # or the hook is never asked
    env = sandbox.env | approvals.environment_with_rules(TITLE, _as_hooks_see_it(options))
    return Launch(flags, env, sandbox.clean_up)


def _user_settings(env: Mapping[str, str]) -> dict[str, Any]:
    try:
        return tomllib.loads((read_file(codex_folder(env) / "config.toml") or b"").decode())
    except ValueError:
        return {}  # Codex itself will say what is wrong


def _user_chose_a_sandbox(options: TurnOptions, settings: dict[str, Any]) -> bool:
    """Whether the user's flags or settings choose the sandbox.

    A permission profile of the user's own is never replaced, since it may deny reading.
    """
    return (
        settings.get("default_permissions") in list(settings.get("permissions", ()))
        or any(word.partition("=")[0] in SANDBOX_FLAGS for word in options.args)
        or any(words in "".join(options.args).replace(" ", "") for words in SANDBOX_WORDS)
    )


def _sandbox(options: TurnOptions) -> Launch:
    if options.rules and options.rules.edits:
        return _sandbox_for_edits(options)
    if not options.has_allow_table:
        return Launch([], {})
    return Launch(_permission_profile(dict.fromkeys(map(str, hidden_paths(options)), "deny")), {})


def _permission_profile(access: Mapping[str, object]) -> list[str]:
    """The flags for a sandbox that has this access, and can read all else."""
    return [
        *_override("default_permissions", "mcp-cron"),
        *_override("permissions.mcp-cron.filesystem", {":root": "read", **access}),
    ]


def _sandbox_for_edits(options: TurnOptions) -> Launch:
    """A sandbox that lets the turn write in its folder, except for what is protected.

    Its own `workspace-write` would open all of /tmp, and the other agents' settings. Nothing is
    hidden: Codex would then start several sandboxes at once, which remove each other's stand-ins
    for absent paths, and the turn would fail now and then.
    """
    name = sha256(os.fsencode(options.folder)).hexdigest()[:16]
    cache = user_cache_path("mcp-cron", appauthor=False) / "codex"
    scratch = cache / "scratch"
    make_private_folder(scratch)
    for folder in (cache, scratch):
        delete_old_files(folder, SCRATCH_SECONDS)

    protected = ProtectedPaths(options.folder)
    present = protected.read_only
    absent = [each for each in OTHER_AGENTS_SETTINGS if each not in present]
    access = {":workspace_roots": {".": "write"}, str(scratch): "write"}
    access |= {os.path.realpath(options.folder / each): "read" for each in [*present, *absent]}
    # Through these, a turn could choose the settings of a git command that leaves the sandbox.
    pointers = [folder / name for folder in options.writable for name in WORKTREE_POINTERS]
    access |= {str(path): "read" for path in pointers if path.is_file()}
    flags = _permission_profile(access)
    flags += _override("shell_environment_policy.set.TMPDIR", str(scratch))
    env = _hide_from_git(absent, cache / f"{name}.gitignore", options)
    return Launch(flags, env, protected.set_aside_written)


def _hide_from_git(names: list[str], file: Path, options: TurnOptions) -> dict[str, str]:
    """Give the variables that have git ignore these names.

    The sandbox shows an empty file for each absent one, which `git add -A` would commit.
    """
    try:
        asked = ["git", "-C", str(options.folder), "config", "--path", "core.excludesFile"]
        named = subprocess.run(asked, env=options.env, capture_output=True, check=False).stdout
    except OSError:
        return {}
    settings = folder_in("XDG_CONFIG_HOME", options.env) or Path.home() / ".config"
    own = options.folder / (os.fsdecode(named.strip()) or settings / "git" / "ignore")
    write_file(file, b"\n".join([read_file(own) or b"", *map(str.encode, names)]))
    setting = f"core.excludesFile={file}".replace("'", "'\\''")
    earlier = options.env.get("GIT_CONFIG_PARAMETERS", "")
    return {"GIT_CONFIG_PARAMETERS": f"{earlier} '{setting}'".lstrip()}


def _trusted_hook() -> list[str]:
    """The flags that add the turn's hook, and have Codex trust it.

    Codex runs a hook only if its hash is on record, and flags can record one for one run.
    """
    command = shell_hook(approvals.hook_words("codex"))
    hook = {"type": "command", **command, "timeout": HOOK_SECONDS, "async": False}
    identity = {"event_name": "permission_request", "hooks": [hook]}
    spelled = json.dumps(identity, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    source = Path("C:/" if os.name == "nt" else "/", "<session-flags>", "config.toml")
    trust = {"trusted_hash": f"sha256:{sha256(spelled.encode()).hexdigest()}"}
    return [
        *_override("hooks.PermissionRequest", [{"hooks": [hook]}]),
        *_override("hooks.state", {f"{source}:permission_request:0:0": trust}),
    ]


def _as_hooks_see_it(options: TurnOptions) -> TurnOptions:
    """The options with the approved calls under the names that Codex's hooks use.

    An approved patch is known only by its files.
    """
    calls, files = [], []
    for call in options.allowed:
        match read_call(call, "codex"):
            case ServerTool(server, tool):
                name = f"mcp__{plain_name(server)}__{plain_name(tool)}"
                calls.append(Denied(tool=name, input=call["input"]))
            case FileEdit(paths):
                for path in paths:
                    file = editable_name(Path(path), options.folder)
                    if file is None:
                        raise approvals.cannot_allow(TITLE, call, f"no turn may edit {path}")
                    files.append(file)
            case _ if call["tool"] == SHELL:
                calls.append(Denied(tool="Bash", input=call["input"]))
            case _:
                raise approvals.cannot_allow(TITLE, call, "its input is not on record")
    rules = (options.rules or Rules()) | Rules(files=tuple(files))
    return replace(options, allowed=calls, rules=rules)


def _override(key: str, value: object) -> list[str]:
    import tomlkit

    line = tomlkit.array()  # what is put in an array is spelled on one line
    line.append(value)
    return ["-c", f"{key}={line.as_string()[1:-1]}"]
