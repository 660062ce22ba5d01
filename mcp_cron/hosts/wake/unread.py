"""Telling a conversation, as it starts, of results that have reached nobody."""

import json
import os

from mcp_cron.core.rules.unread import recent_unread
from mcp_cron.hosts.wake.hook import Hook
from mcp_cron.service import notes

EVENT_NAME = "SessionStart"
FLAG = "--unread"


def mention_unread(hook: Hook) -> None:
    """Every host with hooks shows `systemMessage` to the user, and the context to the model."""
    headless = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-")
    if headless or hook.text("source") == "compact":
        return
    if count := len(recent_unread(hook.service.agenda(hook.caller), hook.service.now())):
        context = {
            "hookEventName": EVENT_NAME,
            "additionalContext": f"mcp-cron: {notes.unread(count)}",
        }
        shown = f"mcp-cron has {notes.unread_count(count)}: mcp-cron runs --unread"
        print(json.dumps({"systemMessage": shown, "hookSpecificOutput": context}))
