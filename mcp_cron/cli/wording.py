"""The rules word their messages for a model that calls tools. This rewords them for a shell."""

import re

from mcp_cron.errors import Call, CronError

FLAGS = {
    name: "--" + name.replace("_", "-")
    for name in (
        *("cron", "at", "after", "every", "timezone", "repeated_time", "name", "max_runs"),
        *("expires_at", "misfire", "max_delay", "overlap", "jitter", "priority", "deliver"),
    )
} | {"prompt": "the prompt", "path": "--watch", "job_id": "the job"}
PHRASES = {
    " with update_cron": "",
    "use a timer with every=": "use --every ",
    "use schedule_cron": "use --cron",
    "Set repeated_time='first'": "Give --repeated-time first",
    "max_runs or expires_at": "--max-runs or --expires-at",
    "with a timezone": "with --timezone",
    "goes in timezone": "goes in --timezone",
    "Tell the user to start": "Start",
    "the user's own zone": "a zone",
    "; ask if it is unknown": "",
    "mcp-cron was started with neither": "there is neither",
    "Ask the user to add one, or check on a timer": "Give one, such as --workspace PROJECT",
    "This server's ": "",
    "this server's ": "",
    "the server's ": "",
}
COMMANDS = {"list_cron": "list", "list_runs": "runs", "cancel_cron": "cancel", "fire_cron": "fire"}

_NAMES = "|".join(FLAGS)
_TERMS = re.compile(
    # First what the user typed, which is quoted and stays as it is.
    r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
    rf"""|`(?P<argument>{_NAMES})`|^(?P<subject>{_NAMES})(?= ['"])"""
    rf"|(?P<phrase>{'|'.join(map(re.escape, PHRASES))})"
)


def for_terminal(message: str) -> str:
    def reworded(term: re.Match[str]) -> str:
        if term["phrase"]:
            return PHRASES[term["phrase"]]
        return FLAGS.get(term["argument"] or term["subject"], term[0])

    return _TERMS.sub(reworded, message)


def explained(error: CronError) -> str:
    """The error's message, and the command that does what it suggests."""
    command = error.instead and _command_for(error.instead)
    return for_terminal(error.message) + (f" Try `{command}`." if command else "")


def _command_for(call: Call) -> str | None:
    import shlex

    if call.tool not in COMMANDS:
        return None
    return shlex.join(["mcp-cron", COMMANDS[call.tool], *map(str, call.arguments.values())])
