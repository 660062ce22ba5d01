"""Telling those who listen what has changed in their agenda."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from threading import Lock

from mcp_cron.agenda.agenda import Agenda, Change, change_between
from mcp_cron.errors import CronError
from mcp_cron.stores.base import Store

Listener = Callable[[Change], None]
NOTIFIED_AT_ONCE = 200  # agendas


@dataclass(eq=False)
class _Subscriber:
    listener: Listener
    seen: Agenda


class Listeners:
    """The listeners, by identity. Any thread may add one, and a single thread notifies them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._mutex = Lock()
        self._by_identity: dict[str, list[_Subscriber]] = {}
        self._to_notify: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._by_identity)

    def add(self, identity: str, listener: Listener, since: Agenda) -> Callable[[], None]:
        """Add a listener, and give the function that removes it."""
        subscriber = _Subscriber(listener, since)
        with self._mutex:
            self._by_identity[identity] = [*self._by_identity.get(identity, ()), subscriber]
            self._to_notify.add(identity)

        def remove() -> None:
            with self._mutex:
                others = [it for it in self._by_identity.pop(identity, ()) if it is not subscriber]
                if others:
                    self._by_identity[identity] = others

        return remove

    def mark_changed(self, identities: frozenset[str]) -> None:
        with self._mutex:
            self._to_notify |= identities

    def notify_some(self) -> bool:
        """Notify one batch of listeners, and say whether there are more."""
        with self._mutex:
            self._to_notify &= self._by_identity.keys()
            names = islice(self._to_notify, NOTIFIED_AT_ONCE)
            batch = {name: self._by_identity[name] for name in names}
            self._to_notify -= batch.keys()
        if not batch:
            return False
        try:
            agendas = self._store.read_many(batch)
        except CronError:
            self.mark_changed(frozenset(batch))
            raise
        for identity, agenda in agendas.items():
            _notify(batch[identity], agenda)
        return bool(self._to_notify)


def _notify(subscribers: list[_Subscriber], agenda: Agenda) -> None:
    """Tell each subscriber what has changed since it last heard.

    All but newcomers last saw the same agenda, so the change is worked out once.
    """
    earlier = {id(subscriber.seen): subscriber.seen for subscriber in subscribers}
    changes = {key: change_between(seen, agenda) for key, seen in earlier.items()}
    for subscriber in subscribers:
        change, subscriber.seen = changes[id(subscriber.seen)], agenda
        subscriber.listener(change)
