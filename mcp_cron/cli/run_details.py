"""Printing one run: its thread, its steps or its log."""

from collections.abc import Sequence
from textwrap import indent

from mcp_cron.agenda.arguments import ListRuns
from mcp_cron.agenda.lookup import SHORT_ID
from mcp_cron.agenda.turn_records import Step, describe_call
from mcp_cron.cli.context import Context
from mcp_cron.cli.output import hint, on_terminal, print_details, say, show, warn, when
from mcp_cron.cli.run_list import listed_runs
from mcp_cron.service.replies import RunPage, RunView, UsageView
from mcp_cron.service.threads import thread_of
from mcp_cron.service.turn_logs import own_log
from mcp_cron.text import counted

STEP_LABELS = {
    "message": "Message",
    "call": "Call of",
    "result": "Result of",
    "error": "Error from",
    "omitted": "Left out",
}
LOG_LINES_ON_TERMINAL = 1000


def show_thread(context: Context, page: RunPage) -> None:
    """Show the page's one run, with the replies around it."""
    thread = _thread(context, page["runs"][0])
    show({**page, "thread": thread}, lambda: _print_thread(page, thread))


def _thread(context: Context, run: RunView) -> list[RunView]:
    """The run, with those that it answers and those that answer it, each in full."""
    history = context.service.history(context.caller)
    ids = [entry.event_id for entry in thread_of(history, history.get(run["event_id"]))]
    requests = (ListRuns(event_id=event_id) for event_id in ids)
    return [
        run if it.event_id == run["event_id"] else listed_runs(context, it, None)["runs"][0]
        for it in requests
    ]


def _print_thread(page: RunPage, thread: list[RunView]) -> None:
    for warning in page["warnings"]:
        warn(warning)
    first, *later = thread
    _print_run(first, page["now_utc"])
    for run in later:
        say("")
        _print_run(run, page["now_utc"], is_first=False)


def _print_run(run: RunView, now: str, *, is_first: bool = True) -> None:
    """Print one run of a thread. Only the first has what they all share."""
    print_details(
        {
            "Reply": None if run["approved"] else run["reply"],
            "Status": ": ".join(filter(None, (run["status"], run["reason"]))),
            "Result": run["result"],
            "Run": run["event_id"],
            "Job": is_first and " ".join(filter(None, (run["job_id"], run["name"]))),
            "Prompt": is_first and run["prompt"],
            "Due": is_first and when(run["slot_at_utc"], now, in_full=True),
            "Started": when(run["claimed_at_utc"], now, in_full=True),
            "Ended": when(run["ended_at_utc"], now, in_full=True),
            "Attempts": run["attempts"],
            "Stands for": run["missed"] and counted(run["missed"], "more slot"),
            "Replay of": run["replay_of"],
            "Reply to": run["reply_to"],
            "Payload": is_first and run["payload"],
            **turn_details(run),
            "Notice": run["notice_error"],
            "Log": run["log"],
        }
    )
    if run["log"]:
        hint(f"`mcp-cron runs {run['event_id'][:SHORT_ID]} --log` shows the log.")


def print_log(name: str | None, store: str) -> None:
    """Print the log of this name, or say why it is not here."""
    if not name:
        hint("That run has no log. Only a runner keeps one.")
        return
    log = own_log(name, store)
    if log is None:
        hint("The log is on another machine, or has made room for newer ones.")
        return
    with log.open(encoding="utf-8", errors="replace") as file:
        lines = file.readlines()
    if on_terminal() and (cut := len(lines) - LOG_LINES_ON_TERMINAL) > 0:
        say(f"[{counted(cut, 'earlier line')} left out. In a pipe, all are shown.]")
        lines = lines[cut:]
    say("".join(lines).removesuffix("\n"))


def turn_details(run: RunView) -> dict[str, object]:
    """What a run's turn used and left behind, by label."""
    conversation = run["conversation"]
    return {
        "Profile": run["profile"],
        "Usage": run["usage"] and _usage(run["usage"]),
        "Conversation": conversation and f"{conversation['agent']} {conversation['id']}",
        "Cautions": "\n".join(run["cautions"]),
        "Denied": "\n".join(map(describe_call, run["denied"] or ())),
        "Approved": "\n".join(map(describe_call, run["approved"] or ())),
        "Branch": run["branch"],
        "Base": run["base"],
        "Changed": "\n".join(run["changed"] or ()),
        "Worktree": run["worktree"],
    }


def _usage(usage: UsageView) -> str:
    parts = {
        "{}": usage["model"],
        "{:,} tokens in": usage["input_tokens"],
        "{:,} tokens out": usage["output_tokens"],
        "${:.4f}": usage["cost_usd"],
    }
    return ", ".join(words.format(value) for words, value in parts.items() if value is not None)


def show_steps(context: Context, page: RunPage) -> None:
    """Show the steps of the page's one run."""
    [run] = page["runs"]
    steps = context.service.history(context.caller).steps(run["event_id"])
    show({**page, "runs": [{**run, "steps": steps}]}, lambda: _print_each_step(steps))


def _print_each_step(steps: Sequence[Step]) -> None:
    if not steps:
        say("No steps are on record. They come from an agent, once a runner's turn has ended.")
    for step in steps:
        say(" ".join(filter(None, (STEP_LABELS[step["kind"]], step["tool"]))) + ":")
        say(indent(step["text"].rstrip(), "  "))
