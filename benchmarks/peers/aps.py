"""APScheduler on SQLite. It is a library, so each measure runs in a new process of its own."""

import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from multiprocessing import get_context
from statistics import median
from time import sleep, time

from benchmarks.gauges import SLOTS, idle_cpu_ms, median_ms, memory_mb, new_folder

FAR_OFF = {"month": 7, "day": 1, "hour": 9}
starts = []


def measured(measure):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure).result()


def work():
    starts.append(time())


@contextmanager
def _running(jobs=0):
    from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
    from apscheduler.schedulers.background import BackgroundScheduler

    scheduler = BackgroundScheduler(
        jobstores={"default": SQLAlchemyJobStore(f"sqlite:///{new_folder()}/db")},
        job_defaults={"misfire_grace_time": None},  # or it drops much of a burst
        timezone="Europe/Berlin",
    )
    scheduler.start()
    for _ in range(jobs):
        scheduler.add_job(work, "cron", **FAR_OFF)
    yield scheduler
    scheduler.shutdown()


def slot_to_work():
    with _running() as scheduler:
        scheduler.add_job(work, "cron", second="*")
        sleep(SLOTS + 1)
    return median(moment % 1 * 1000 for moment in starts)


def burst(jobs=1000):
    """Until the last job has started."""
    slot = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=15)
    with _running() as scheduler:
        for _ in range(jobs):
            scheduler.add_job(work, "cron", start_date=slot, second=slot.second)
        assert time() < slot.timestamp(), "the scheduler was not ready in time"
        while len(starts) < jobs:
            sleep(0.5)
    return (starts[jobs - 1] - slot.timestamp()) * 1000


def create(beside=500):
    with _running(beside) as scheduler:
        return median_ms(
            lambda: scheduler.add_job(work, "cron", **FAR_OFF), 100, lambda job: job.remove()
        )


def idle_cpu(jobs=1000):
    with _running(jobs):
        return idle_cpu_ms(os.getpid())


def memory(jobs=1000):
    with _running(jobs):
        return memory_mb(os.getpid())
