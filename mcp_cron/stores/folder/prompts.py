"""In `state.json`, an event whose long prompt is its job's has `"prompt": ""`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from mcp_cron.core.records import Event, Job
from mcp_cron.text import SHORT_CHARACTERS, quoted


class SharedPrompts:
    """Gives the same objects again, so that an event that has not changed is not encoded anew."""

    def __init__(self) -> None:
        # An event with its prompt and without, under the address of each.
        self._pairs: dict[int, tuple[Event, Event]] = {}

    def left_out(self, events: Iterable[Event], jobs: Mapping[str, Job]) -> list[Event]:
        known, self._pairs = self._pairs, {}
        stored = []
        for event in events:
            prompt = event.turn.prompt
            if len(prompt) > SHORT_CHARACTERS and prompt == _prompt_of_job(event, jobs):
                pair = known.get(id(event)) or (event, _with_prompt(event, ""))
                event = self._remember(pair)[1]
            stored.append(event)
        return stored

    def filled_in(self, stored: Iterable[Event], jobs: Mapping[str, Job]) -> list[Event]:
        known, self._pairs = self._pairs, {}
        events = []
        for event in stored:
            if not event.turn.prompt:
                if (prompt := _prompt_of_job(event, jobs)) is None:
                    raise LookupError(
                        f"the event {quoted(event.event_id)} has no prompt and no job"
                    )
                pair = known.get(id(event))
                if not (pair and pair[0].prompt == prompt):
                    pair = _with_prompt(event, prompt), event
                event = self._remember(pair)[0]
            events.append(event)
        return events

    def _remember(self, pair: tuple[Event, Event]) -> tuple[Event, Event]:
        self._pairs[id(pair[0])] = self._pairs[id(pair[1])] = pair
        return pair


def _prompt_of_job(event: Event, jobs: Mapping[str, Job]) -> str | None:
    return job.prompt if (job := jobs.get(event.job_id)) else None


def _with_prompt(event: Event, prompt: str) -> Event:
    return replace(event, turn=event.turn.model_copy(update={"prompt": prompt}))
