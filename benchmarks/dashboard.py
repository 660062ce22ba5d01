"""How long a person waits for the dashboard, with 1,000 jobs and 100,000 runs.

Times are in milliseconds, by the clock of a page in Chromium that `mcp-cron ui` serves.
"""

from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from functools import partial
from statistics import median

from benchmarks.gauges import cpu_ms, new_folder
from benchmarks.history import RESULT
from benchmarks.ours import PROMPT
from mcp_cron.agenda.arguments import ScheduleCron
from mcp_cron.agenda.caller import Caller
from mcp_cron.agenda.identity import DEFAULT_IDENTITY
from mcp_cron.agenda.limits import Limits
from mcp_cron.agenda.turn_records import Usage
from mcp_cron.jobs.creating import create
from mcp_cron.jobs.spec import JobSpec
from mcp_cron.runs.endings import end_event
from mcp_cron.runs.outbox import new_event
from mcp_cron.stores.opening import open_store
from mcp_cron.timing.times import floor_second
from tests.support.browser import chromium, local_dashboard, new_page

JOBS, RUNS_EACH = 1000, 100
APART = timedelta(hours=6)
UNREAD_EACH = 2
ONE_FAILURE_IN = 49
USAGE = Usage(input_tokens=9000, output_tokens=600, cost_usd=0.04)
REPEATS = 5
VIEW_GOAL, ACTION_GOAL = 1000, 300

# Each gives the time at which the page has drawn an element that matches.
SCRIPT = """
const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
window.shown = async (selector) => {
  do await frame(); while (!document.querySelector(selector));
  await frame();
  return performance.now();
};
window.clicked = async (target, outcome) => {
  const isAddress = target.startsWith("#/");
  if (!isAddress) await shown(`${target}:not([aria-disabled])`);
  const start = performance.now();
  if (isAddress) location.hash = target;
  else document.querySelector(target).click();
  return (await shown(outcome)) - start;
};
window.firstView = shown("main:has(.concerns):has(.feed) .row");
"""
PAUSE = "#detail .buttons button:nth-child(2)"
# A title, what is clicked or gone to, what then shows, and the goal. They end where they began.
STEPS = (
    ("Open a job", ".row", "#detail .runs", ACTION_GOAL),
    ("Pause it", PAUSE, "#detail .state", ACTION_GOAL),
    ("Resume it", PAUSE, "#detail:not(:has(.state))", ACTION_GOAL),
    ("Open a run", "#detail .runs a", "article", ACTION_GOAL),
    ("Open the history", "#/history", ".found", VIEW_GOAL),
    ("Search all runs in vain", "#/history?search=zebra", ".nothing", VIEW_GOAL),
    ("Open the costs", "#/costs", ".chart", VIEW_GOAL),
    ("Return to the overview", "#/", ".row", VIEW_GOAL),
)


def filled():
    """Jobs that run four times a day, and have for 25 days."""

    def add_jobs(agenda, now):
        for number in range(JOBS):
            cron = f"{number % 60} {number // 60 % 6}-23/6 * * *"
            given = {"name": f"job {number}", "timezone": "UTC", "recurring": True, "durable": True}
            spec = JobSpec.requested(ScheduleCron(cron=cron, prompt=PROMPT, **given), None, now)
            create(agenda, Caller(), spec, now, Limits())

    def add_runs(age, agenda, now):
        for number, job in enumerate([*agenda.jobs.values()]):
            then = floor_second(now - APART * (age + number / JOBS))
            event = replace(new_event(agenda, job, "manual", then, then), attempt=1)
            event = event.with_work(usage=USAGE).with_claims(
                claimed_at_utc=then, by_runner=age < UNREAD_EACH
            )
            status = "done" if (number + age) % ONE_FAILURE_IN else "failed"
            end_event(agenda, event, status, then, result=RESULT)

    folder = new_folder()
    with closing(open_store(str(folder))) as store:
        store.update(DEFAULT_IDENTITY, add_jobs)
        for age in reversed(range(RUNS_EACH)):
            store.update(DEFAULT_IDENTITY, partial(add_runs, age))
    return folder


def _visit(page, address, server):
    """For the first view and each step: its time, and the server's CPU time meanwhile."""
    page.add_init_script(SCRIPT)
    before = cpu_ms(server.pid)
    page.goto(address, wait_until="commit")
    yield page.evaluate("firstView"), cpu_ms(server.pid) - before
    for _, target, outcome, _ in STEPS:
        page.wait_for_timeout(500)  # a person looks before the next click
        before = cpu_ms(server.pid)
        taken = page.evaluate("step => clicked(...step)", [target, outcome])
        yield taken, cpu_ms(server.pid) - before


def measure(store):
    """Rows of a title, the median time, the server's median CPU time, and the goal."""
    visits = []
    with chromium() as browser:
        for _ in range(REPEATS):  # a new server each time, so that it has nothing cached
            with local_dashboard(store) as (server, address), new_page(browser) as page:
                visits.append([*_visit(page, address, server)])
    titles = [("First view", VIEW_GOAL), *((title, goal) for title, *_, goal in STEPS)]
    return [
        (title, *map(median, zip(*figures, strict=True)), goal)
        for (title, goal), *figures in zip(titles, *visits, strict=True)
    ]
