// The past and the coming week, a row a job.

import { h } from "./dom.js";
import { badge, mark } from "./parts.js";
import { capitalised, counted, dayAndTime, fromNow, titleOf, weekday, zone } from "./words.js";

const DAYS_EACH_WAY = 7;
const DAYS = 2 * DAYS_EACH_WAY + 1;
const LEGEND = ["done", "delivered", "failed", "blocked", "dead", "skipped", "waiting", "running", "coming"];
const ROW_STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

// Describing a row costs more than finding that it has not changed.
const rowCache = new WeakMap();

export function timelineView(state, actions) {
  const all = [...state.jobs.values()];
  const jobs = all.filter(matcher(state.filter));
  const scale = scaleAround(state.now);
  const tabStop = jobs.find((job) => job.id === state.cursor) ?? jobs[0];
  return h("section", { key: "timeline", "aria-labelledby": "jobs-title" },
    h("div", { class: "heading" },
      h("h2", { id: "jobs-title" }, "Jobs"),
      h("span", { class: "muted", role: "status" },
        jobs.length < all.length && `${jobs.length.toLocaleString()} of `, all.length.toLocaleString()),
      h("input", {
        id: "filter",
        type: "search",
        value: state.filter,
        placeholder: "Filter by text or status",
        "aria-label": "Filter jobs",
        "aria-keyshortcuts": "/",
        oninput: (event) => actions.filter(event.target.value),
      }),
    ),
    h("div", { class: "card timeline" },
      axis(scale),
      h("ul", { class: "rows", onkeydown: moveAmongRows },
        jobs.map((job) => cachedRow(job, scale, job === tabStop, state, actions))),
      h("div", { class: "columns now-line", "aria-hidden": true },
        h("div", { class: "track" }, h("i", { left: scale.left(state.now) }))),
      !jobs.length && h("p", { class: "nothing" }, "No job matches the filter."),
    ),
    h("p", { class: "legend" }, LEGEND.map(badge), h("span", { class: "zone" }, `Times in ${zone}`)),
  );
}

function matcher(filter) {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return () => true;
  return (job) => {
    const statuses = job.runs.map(([, status]) => status);
    const text = [job.name, job.prompt, job.description, job.state, ...statuses].join(" ").toLowerCase();
    return words.every((word) => text.includes(word)) || job.id === words[0];
  };
}

/** Every local day gets the same width, also one that a clock change makes longer or shorter. */
function scaleAround(now) {
  const today = new Date(now);
  const midnights = Array.from({ length: DAYS + 1 }, (_, day) =>
    new Date(today.getFullYear(), today.getMonth(), today.getDate() - DAYS_EACH_WAY + day).getTime());
  const [start, end] = [midnights[0], midnights[DAYS]];
  const percent = (time) => {
    const day = midnights.findLastIndex((midnight) => midnight <= time);
    if (day < 0 || day === DAYS) return day < 0 ? 0 : 100;
    const part = (time - midnights[day]) / (midnights[day + 1] - midnights[day]);
    return (((day + part) / DAYS) * 100).toFixed(2);
  };
  return { days: midnights.slice(0, DAYS), start, end, percent, left: (time) => `${percent(time)}%` };
}

function axis(scale) {
  return h("div", { class: "columns axis", "aria-hidden": true },
    h("span", { class: "label" }, "Job"),
    h("div", { class: "track" }, scale.days.map((day, index) =>
      h("span", { class: index === DAYS_EACH_WAY ? "today" : null },
        h("small", {}, weekday(day)), `${new Date(day).getDate()}`))),
    h("span", { class: "next" }, "Next"),
  );
}

function cachedRow(job, scale, isTabStop, state, actions) {
  const next = nextInWords(job, state.now);
  const isSelected = job.id === state.selected;
  const inputs = [scale.start, next, isTabStop, isSelected].join();
  if (rowCache.get(job)?.inputs !== inputs) {
    const row = h("li", { key: job.id },
      h("button", {
        type: "button",
        class: `columns row is-${job.state}`,
        tabindex: isTabStop ? 0 : -1,
        "aria-expanded": isSelected,
        onclick: () => actions.select(job.id),
        onfocus: () => actions.moveCursor(job.id),
      },
        h("span", { class: "label", title: `${titleOf(job)}\n${job.description}` },
          h("strong", { dir: "auto" }, titleOf(job)), h("small", {}, job.description.replace(` (${zone})`, ""))),
        track(job, scale, state.now),
        h("span", { class: "next" }, next),
      ),
    );
    rowCache.set(job, { inputs, row });
  }
  return rowCache.get(job).row;
}

function nextInWords(job, now) {
  if (job.state !== "active") return capitalised(job.state);
  if (!job.next_run_at_utc) return "On trigger";
  const time = Date.parse(job.next_run_at_utc);
  return time <= now ? "Due" : fromNow(time, now);
}

function track(job, scale, now) {
  const runs = job.runs.filter(([seconds]) => seconds * 1000 >= scale.start);
  const bars = job.coming
    .filter(([first]) => first * 1000 < scale.end)
    .map(([first, last]) => `M${scale.percent(first * 1000)} 0v1H${scale.percent(last * 1000)}V0z`);
  return h("span", { class: "track", role: "img", "aria-label": trackInWords(runs) },
    h("svg", { viewBox: "0 0 100 1", preserveAspectRatio: "none" }, h("path", { d: bars.join("") })),
    runs.map(([seconds, status]) => mark(status, {
      left: scale.left(seconds * 1000),
      title: `${capitalised(status)}, ${dayAndTime(seconds * 1000, now)}`,
    })),
  );
}

function trackInWords(runs) {
  if (!runs.length) return "No runs in the past week.";
  const tally = {};
  for (const [, status] of runs) tally[status] = (tally[status] ?? 0) + 1;
  const parts = Object.entries(tally).map(([status, count]) => `${count} ${status}`);
  return `${counted(runs.length, "run")}: ${parts.join(", ")}. Latest: ${runs.at(-1)[1]}.`;
}

function moveAmongRows(event) {
  if (!(event.key in ROW_STEPS)) return;
  event.preventDefault();
  const rows = [...event.currentTarget.querySelectorAll(".row")];
  const wanted = rows.indexOf(event.target) + ROW_STEPS[event.key];
  rows[Math.max(0, Math.min(rows.length - 1, wanted))].focus();
}
