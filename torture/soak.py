"""`python -m torture.soak`: one server works through many events, and must not grow."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import psutil

from tests.support.own_home import move_to_own_home
from torture.cluster import Product
from torture.session import read_reply
from torture.stores import STORES
from torture.wire import TIMEOUT_SECONDS, Pipes, subscription, tool_request

JOBS = 200  # each is due every second
BATCH = 200
SAMPLES = 10


class Sample(NamedTuple):
    memory: float
    descriptors: float
    store: float


# How many times its peak in the first half of the run a measure may reach in the second.
TOLERANCE = Sample(memory=1.03, descriptors=1.2, store=1.15)


def grown(samples):
    """The names of the measures that are not flat."""
    half = len(samples) // 2
    return [
        name
        for name, tolerance, *values in zip(Sample._fields, TOLERANCE, *samples, strict=True)
        if max(values[half:]) > tolerance * max(values[:half])
    ]


class Consumer:
    """Makes jobs and works on their events. Nothing sends their notices, if they have any."""

    def __init__(self, pipes, notices):
        self._pipes = pipes
        self._notify_on = "all" if notices else "never"
        self.done = 0
        pipes.send(subscription())
        for number in range(JOBS):
            self._schedule(f"job {number}", every="1s", notify_on=None if notices else "never")

    def _schedule(self, prompt, **options):
        self._call("schedule_timer", prompt=prompt, durable=True, **options)

    def _call(self, tool, **arguments):
        result, refusal = read_reply(self._pipes.ask(tool_request(tool, **arguments)))
        if refusal:
            raise RuntimeError(refusal)
        return result

    def work_until(self, goal):
        """Jobs come and go too, and some runs fail, so that every kind of record turns over."""
        while (most := min(BATCH, goal - self.done)) > 0:
            for _ in range(most // 20):
                self._schedule("once", after="1s", notify_on=self._notify_on)
            claimed = self._call("claim_events", max_events=most, wait_seconds=TIMEOUT_SECONDS)
            if not claimed["events"]:
                raise RuntimeError("Nothing fires any more.")
            for event in claimed["events"]:
                self.done += 1
                outcome = "done" if self.done % 47 else "failed"
                self._call("ack_event", event_id=event["event_id"], outcome=outcome, result="ok")


def soak(work, store_name, events, notices=False):
    """Yields a sample after each tenth of the events."""
    with (
        STORES[store_name](work) as store,
        Product(work, store.location).serve() as server,
    ):
        try:
            consumer = Consumer(Pipes(server.stdout.fileno(), server.stdin.fileno()), notices)
            process = psutil.Process(server.pid)
            for part in range(1, SAMPLES + 1):
                consumer.work_until(events * part // SAMPLES)
                memory = process.memory_info().rss
                yield consumer.done, Sample(memory, _at_rest(process.num_fds), _at_rest(store.size))
        finally:
            server.kill()


def _at_rest(measure):
    """The least of a few looks, since a write in progress has a file of its own."""
    looks = []
    for _ in range(5):
        looks.append(measure())
        time.sleep(0.03)
    return min(looks)


@click.command()
@click.option("--store", "stores", multiple=True, default=STORES, type=click.Choice(list(STORES)))
@click.option("--events", type=click.IntRange(min=SAMPLES), default=100_000)
@click.option("--notices", is_flag=True, help="Let unsent notices pile up to their limit.")
def main(stores, events, notices):
    """Show a server's memory and descriptors, and its store's size, as events go by."""
    move_to_own_home()
    failed = False
    for store in stores:
        click.echo(f"{store:>8}  memory MiB  descriptors  store KiB  seconds")
        samples, began = [], time.monotonic()
        with TemporaryDirectory(prefix="soak-") as work:
            for done, sample in soak(Path(work), store, events, notices):
                samples.append(sample)
                click.echo(
                    f"{done:>8,}  {sample.memory / 2**20:>10.1f}  {sample.descriptors:>11}  "
                    f"{sample.store / 2**10:>9,.0f}  {time.monotonic() - began:>7.0f}"
                )
        growing = grown(samples)
        click.echo(f"FAILED {' and '.join(growing)} grew" if growing else "ok     all flat")
        failed |= bool(growing)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
