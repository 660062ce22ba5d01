"""Telling Claude Code what one turn may do.

Commands and tools become its own allow rules. Whatever it would still ask about goes to a hook of
this turn's own, which knows the edits and the approved calls. It applies deny rules before both.
"""

import json
import re
import sys
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

from mcp_cron.agents.claude_code.reader import TITLE
from mcp_cron.agents.headless import Launch, TurnOptions, approvals
from mcp_cron.agents.host import Settings, shell_hook
from mcp_cron.agents.wake.call import json_object
from mcp_cron.install.files import folder_in, read_file, write_file
from mcp_cron.install.launch import flag_value
from mcp_cron.permissions.rules import Rules

MODE_FLAGS = ("--permission-mode", "--dangerously-skip-permissions")
PLAIN_WORDS = re.compile(r"[\w ./=@+-]+")  # nothing that its rules would take for syntax


def allow(options: TurnOptions) -> Launch:
    """Give the flags and variables that enforce a turn's rules and allow its approved calls."""
    # Its own default has differed between versions, and may be one that approves calls by itself.
    flags = [] if _user_chose_a_mode(options) else ["--permission-mode", "default"]
    rules = options.rules or Rules()
    if rules == Rules() and not options.allowed:
        return Launch(flags, {})
    for rule in _own_rules(rules, options):
        flags += ["--allowedTools", rule]
    flags += ["--plugin-dir", str(_write_plugin())]
    return Launch(flags, approvals.environment_with_rules(TITLE, options))


def _own_rules(rules: Rules, options: TurnOptions) -> list[str]:
    """The turn's commands and tools as Claude Code's own allow rules.

    With these, it can also join an allowed command to one that its settings allow.
    """
    own = [f"Bash({words} *)" for words in rules.commands if PLAIN_WORDS.fullmatch(words)]
    own += ["mcp__" + tool.replace(".", "_").replace("/", "__") for tool in rules.tools]
    for call in options.allowed:
        command = approvals.simple_command(call)
        if call["tool"] == "Bash" and command:
            own.append(f"Bash({command})")
    return own


def _write_plugin() -> Path:
    """Write the plugin that holds the turn's hook, and give its folder.

    A plugin carries the hook, because `--settings` can be given only once and is the user's.
    """
    hook = {"type": "command", **hook_command(approvals.hook_words("claude-code"))}
    hooks = json.dumps({"hooks": {"PermissionRequest": [{"hooks": [hook]}]}}).encode()
    folder = user_cache_path("mcp-cron", appauthor=False) / "plugins" / sha256(hooks).hexdigest()
    write_file(folder / ".claude-plugin" / "plugin.json", b'{"name": "mcp-cron-rules"}')
    write_file(folder / "hooks" / "hooks.json", hooks)
    return folder


def _user_chose_a_mode(options: TurnOptions) -> bool:
    if any(word.partition("=")[0] in MODE_FLAGS for word in options.args):
        return True
    project = options.folder / ".claude"
    files = [claude_folder(options.env) / "settings.json"]
    files += [project / "settings.json", project / "settings.local.json"]
    given = (flag_value(list(options.args), "--settings") or "").strip()
    if given and not given.startswith("{"):
        files.append(options.folder / given)
    for content in [given.encode(), *(read_file(file) for file in files if file.is_file())]:
        match json_object(content or b""):
            case {"permissions": {"defaultMode": str()}}:
                return True
    return False


def hook_command(words: list[str]) -> Settings:
    """A hook's command, as Claude Code's settings take it.

    On Windows its default shell is Git Bash only where that is installed, so name one.
    """
    hook = shell_hook(words)
    if sys.platform == "win32":
        # PowerShell would turn the status that wakes the host into 1.
        return {"command": f"{hook['command']}; exit $LASTEXITCODE", "shell": "powershell"}
    return hook


def claude_folder(env: Mapping[str, str] = {}) -> Path:
    """Give the folder of the user's own settings. `env` is a profile's."""
    return folder_in("CLAUDE_CONFIG_DIR", env) or Path.home() / ".claude"
