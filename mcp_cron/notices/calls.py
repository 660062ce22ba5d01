"""A sender's calls, applied to a store. Each is one atomic step."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from mcp_cron.agenda.agenda import Agenda
from mcp_cron.agenda.caller import DEFAULT_CHANNEL
from mcp_cron.agenda.limits import Limits
from mcp_cron.agenda.records import Event, Run
from mcp_cron.agenda.window import recall, trim
from mcp_cron.errors import CronError
from mcp_cron.notices import outbox
from mcp_cron.notices.answers import answer_notice
from mcp_cron.notices.problems import note_problems
from mcp_cron.notices.requests import (
    AdoptEarlier,
    AnswerNotice,
    Claim,
    ClaimAnswer,
    ClaimNotice,
    RecordDelivery,
    ReportProblems,
    Request,
)
from mcp_cron.notices.upgrade import adopt_earlier
from mcp_cron.service.history import History
from mcp_cron.service.replies import RunView
from mcp_cron.service.views import run_view
from mcp_cron.stores.base import Store
from mcp_cron.stores.tables import Kind, Table
from mcp_cron.text import cut, hashed_key

SENT_RESULT_BYTES = 32 * 1024
DAY_SECONDS = 24 * 3600


@dataclass(frozen=True)
class ResultsWanted:
    """A sender's `--notify-on all`. Without one, a result that no job asks for gets no record."""

    until: float


RESULTS_WANTED = Kind("results-wanted", ResultsWanted, has_expired=lambda it, now: it.until < now)


class NoticeCalls:
    """The outbox of every identity in a store."""

    def __init__(self, store: Store, limits: Limits) -> None:
        self._store = store
        self._limits = limits
        self._wanted = Table(store.key_values, RESULTS_WANTED, lambda: store.now().timestamp())

    def answer(self, identity: str, request: Request) -> dict[str, Any]:
        """Make one call. Its answer can be sent as JSON."""
        match request:
            case ClaimNotice():
                return dict(self._claim(identity, request))
            case RecordDelivery():
                return {"is_held": self._record(identity, request)}
            case AnswerNotice():
                return {"refusal": self._answer_notice(identity, request)}
            case ReportProblems():
                self._store.update(
                    identity, lambda agenda, now: note_problems(agenda, identity, request, now)
                )
            case AdoptEarlier():
                adopt_earlier(self._store, History(self._store, identity), request)
        return {}

    def are_results_wanted(self, identity: str) -> bool:
        """Whether a runner has sent every result of this identity in the last month."""
        try:
            return bool(self._wanted.items(hashed_key(identity)))
        except CronError:
            return False

    def _note_wish(self, identity: str, request: ClaimNotice) -> None:
        defaults = sorted(it.address for it in request.offers if it.channel == DEFAULT_CHANNEL)
        key, now = f"{hashed_key(identity)}-{hashed_key(*defaults)}", self._store.now().timestamp()
        with suppress(CronError):  # it is tried again at the next claim
            known = self._wanted.get(key)
            if known and not request.sends_results:
                self._wanted.delete(key)
            elif request.sends_results and (not known or known.until < now + 29 * DAY_SECONDS):
                self._wanted.put(key, ResultsWanted(now + 30 * DAY_SECONDS))

    def _claim(self, identity: str, request: ClaimNotice) -> ClaimAnswer:
        def claim(agenda: Agenda, now: datetime) -> tuple[outbox.Claimed | float | None, set[str]]:
            running = {it.turn.channel or DEFAULT_CHANNEL for it in agenda.events if it.leased}
            return outbox.claim_notice(agenda, request, now, self._limits), running

        if not (request.is_one_off or request.is_stand_in):
            self._note_wish(identity, request)
        found, running = self._store.update(identity, claim)
        answer = ClaimAnswer(identity=identity, claim=None, wait_seconds=None, expected=[*running])
        if isinstance(found, outbox.Claimed):
            answer["claim"] = self._view(identity, found)
        else:
            answer["wait_seconds"] = found
        return answer

    def _view(self, identity: str, claimed: outbox.Claimed) -> Claim:
        notice, delivery = claimed
        return Claim(
            notice_id=notice.id,
            address=delivery.address,
            attempt=delivery.attempt,
            progress=delivery.progress,
            kind=notice.kind,
            title=notice.title,
            text=notice.text,
            remedy=notice.remedy,
            is_list=notice.is_list,
            job_id=notice.job_id,
            has_job=notice.job_id in self._store.read(identity).jobs,
            run=self._run(identity, notice.run_id) if notice.run_id else None,
        )

    def _run(self, identity: str, event_id: str) -> RunView | None:
        """The run that a notice is about, with as much of its result as is sent.

        While a run log is only busy, this fails, so that no notice goes out shortened.
        """
        history = History(self._store, identity)
        entry = history.find(event_id)
        for fault in history.faults:
            if fault.code == "store_unavailable":
                raise fault
        if entry is None:
            return None
        view = run_view(entry)
        result = entry.whole_result if isinstance(entry, Run) else entry.prompt
        view["result"] = result and cut(result, SENT_RESULT_BYTES)
        return view

    def _answer_notice(self, identity: str, request: AnswerNotice) -> str | None:
        history = History(self._store, identity)
        made_before = history.only_in_log(request.event_id_for(request.key))

        def answer(run: Event | Run, agenda: Agenda, now: datetime) -> None:
            recall(agenda, run)
            recall(agenda, made_before)
            answer_notice(agenda, request, now, self._limits)
            trim(agenda)

        try:
            self._store.update(identity, partial(answer, history.get(request.run_id)))
        except CronError as error:
            if error.may_pass:
                raise
            return error.message
        return None

    def _record(self, identity: str, report: RecordDelivery) -> bool:
        history, run = History(self._store, identity), None
        notice = history.agenda.notices.get(report.notice_id)
        if notice and notice.run_id and report.outcome != "sending":
            run = history.only_in_log(notice.run_id)

        def record(agenda: Agenda, now: datetime) -> bool:
            recall(agenda, run)
            is_held = outbox.record_delivery(agenda, report, now, self._limits)
            if run:
                trim(agenda)
            return is_held

        return self._store.update(identity, record)
