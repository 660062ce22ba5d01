"""The words of each notice: the news first, then one line on what to do next."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from mcp_cron.agenda.lookup import SHORT_ID
from mcp_cron.agenda.notice_records import NoticeKind
from mcp_cron.install.launch import NAME, shell_line
from mcp_cron.notices.channels.base import Message, Tone
from mcp_cron.notices.masking import made_safe
from mcp_cron.notices.requests import Claim
from mcp_cron.service.replies import RunView
from mcp_cron.text import first_few
from mcp_cron.timing.times import format_machine_time

TONES: dict[NoticeKind, Tone] = {
    "question": "failure",
    "reminder": "info",
    "failure": "failure",
    "pause": "warning",
    "problem": "warning",
    "recovery": "success",
    "result": "success",
}
LATE = timedelta(minutes=5)  # a reminder then says when it was due


@dataclass(frozen=True)
class Pointers:
    """The commands and the dashboard that a notice points its reader to."""

    flags: Sequence[str] = ()  # that lead a command to the store and identity
    url: str | None = None  # of the server that the runner works for
    dashboard: str | None = None
    has_terminal: bool = True  # if not, they have only a chat app

    def command(self, verb: str, *arguments: str) -> str:
        """The command as the reader would type it."""
        words = " ".join([NAME, verb, *arguments])
        if self.url and verb == "reply":
            return f"{words} {shell_line(['--url', self.url])}"
        if self.url and verb != "allow":  # that goes by this machine's records
            words = f"on the server, {words}"
        return f"{words} {shell_line([*self.flags])}".rstrip()


def message_for(claim: Claim, to: Pointers, secrets: Collection[str], now: datetime) -> Message:
    """Word a notice, and make it safe to send."""
    run, kind = claim["run"], claim["kind"]
    news = _news_of(run, kind, now) if run else claim["text"]
    link = f"{to.dashboard}#/runs/{run['event_id']}" if run and to.dashboard else ""
    return Message(
        title=made_safe(f"{NAME}: {claim['title']}", secrets),
        news=made_safe(news, secrets),
        link="" if kind == "reminder" else link,
        action=made_safe(_action(claim, to), secrets),
        tone=TONES[kind],
        kind=kind,
        run=run,
        has_job=claim["has_job"],
        secrets=secrets,
    )


def _news_of(run: RunView, kind: NoticeKind, now: datetime) -> str:
    paragraphs = [run["result"], run["reason"]]
    paragraphs += [f"Caution: {caution}" for caution in run["cautions"]]
    slot = datetime.fromisoformat(run["slot_at_utc"])
    if run["status"] == "skipped" or (kind == "reminder" and now - slot > LATE):
        paragraphs.append(f"It was due {format_machine_time(slot.timestamp())}.")
    if run["changed"]:
        paragraphs.append(f"It changed {first_few(run['changed'])}.")
    if run["branch"]:
        paragraphs.append(f"Its branch is {run['branch']}.")
    return "\n\n".join(filter(None, paragraphs))


def _action(claim: Claim, to: Pointers) -> str:
    if not to.has_terminal:
        return _action_in_chat(claim)
    if claim["is_list"]:
        return f"To see them all: {to.command('runs')}"
    if claim["kind"] == "pause" and claim["job_id"]:
        return f"To resume it: {to.command('resume', claim['job_id'][:SHORT_ID])}"
    if claim["run"] is None or claim["kind"] == "reminder":
        return claim["remedy"]
    return _action_for_run(claim["run"], to)


def _action_in_chat(claim: Claim) -> str:
    if claim["is_list"]:
        return 'Ask the chat to "show my scheduled runs".'
    if claim["kind"] == "pause" and claim["job_id"]:
        return f'Ask the chat to "resume scheduled job {claim["job_id"][:SHORT_ID]}".'
    if claim["run"] is None or claim["kind"] == "reminder":
        return claim["remedy"]
    return f'Ask the chat to "show scheduled run {claim["run"]["event_id"][:SHORT_ID]}".'


def _action_for_run(run: RunView, to: Pointers) -> str:
    short_id = run["event_id"][:SHORT_ID]
    if run["status"] == "blocked" and run["denied"]:
        return f"To allow what was denied: {to.command('allow', short_id)}"
    if run["status"] == "blocked":
        # Only the machine that ran a server's turn could complete its short id.
        return "To answer: " + to.command(
            "reply", run["event_id"] if to.url else short_id, '"TEXT"'
        )
    if run["reason_code"] == "too_late":
        return (
            "Unless an outage or a ceiling held it, give the job a longer max_delay, or the runner "
            "more --parallel."
        )
    if run["status"] in ("failed", "dead"):
        return f"To run it again: {to.command('fire', short_id)}"
    if run["branch"] and run["changed"]:
        return _how_to_merge(run["branch"], run["base_branch"])
    return f"To see the run: {to.command('runs', short_id)}"


def _how_to_merge(branch: str, base_branch: str | None) -> str:
    line = shell_line(["git", "merge", branch])
    if branch.startswith(f"{NAME}/"):  # otherwise the turn chose it, so it may be the user's
        line += f" && {shell_line(['git', 'branch', '-d', branch])}"
    if base_branch is None:
        return f"To merge it into the branch that you have checked out: {line}"
    return f"To merge it: {shell_line(['git', 'switch', base_branch])} && {line}"
