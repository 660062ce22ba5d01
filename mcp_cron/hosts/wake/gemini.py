"""Gemini CLI cannot be woken, but takes a prompt when a turn ends."""

from mcp_cron.hosts.wake.hook import Hook
from mcp_cron.hosts.wake.turn_end import add_turn

# Its hook also runs after a model error, when the next turn would only fail too.
NO_RESPONSE = "[no response text]"


def answer(hook: Hook) -> int:
    if hook.occasion in ("AfterAgent", "Stop") and hook.text("prompt_response") != NO_RESPONSE:
        add_turn(hook)
    return 0
