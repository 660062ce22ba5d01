"""Bringing a due event into an open conversation, from inside the host's own hooks.

A host that is ending a turn takes one more (`turn_end`). An idle one is woken by a hook that it
left running in the background (`waiting`).
"""

from importlib import import_module

from mcp_cron.hosts.wake.hook import Hook

MODULES = {"claude-code": "claude_code", "codex": "codex", "gemini": "gemini"}


def answer(agent: str, hook: Hook) -> int:
    """Do this host's hook, and give its exit status. It runs on every turn, so load no other."""
    status: int = import_module(f"{__name__}.{MODULES[agent]}").answer(hook)
    return status
