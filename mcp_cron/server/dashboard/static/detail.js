// One job: its prompt, its settings, its runs with their results, and what can be done to it.

import { h } from "./dom.js";
import { badge, button, command } from "./parts.js";
import { counted, dayAndTime, duration, fromNow, titleOf } from "./words.js";

const OPTIONS = ["priority", "deliver", "misfire", "overlap", "max_delay", "jitter", "max_runs"];
const OPEN_STATUSES = ["waiting", "running"];

export function detailView(state, actions) {
  const { id, job, runs, next_runs_utc } = state.detail;
  const subject = job ?? runs[0];
  return h("aside", { key: id, id: "detail", tabindex: -1, "aria-label": "Job details" },
    h("div", { class: "heading" },
      h("h2", { dir: "auto" }, subject ? titleOf(subject) : "Cancelled"),
      button("Close", actions.close, { class: "quiet", "aria-keyshortcuts": "Escape" }),
    ),
    h("p", { class: "muted" }, job?.description ?? "This job has ended or was cancelled."),
    job && (job.state !== "active" || job.state_reason) &&
      h("p", { key: "state", class: "state" }, badge(job.state === "active" ? "stalled" : job.state), job.state_reason),
    state.confirming ? confirmation(id, actions) : controls(state.detail, actions),
    subject && h("section", { key: "prompt" }, h("h3", {}, "Prompt"), longText(subject.prompt)),
    job && settings(job, next_runs_utc, state.now),
    h("section", { key: "runs" },
      h("h3", {}, "Runs"),
      runs.length
        ? h("ol", { class: "runs" }, runs.map((run) => runItem(run, state.now, actions)))
        : h("p", { class: "muted" }, "None on record."),
    ),
  );
}

const longText = (text) => h("pre", { key: "text", dir: "auto" }, text);

function controls({ id, job, runs }, actions) {
  const isOpen = job || runs.some((run) => OPEN_STATUSES.includes(run.status));
  return h("div", { key: "controls", class: "buttons" },
    job && button("Run now", () => actions.runNow(id)),
    job && (job.state === "paused"
      ? button("Resume", () => actions.resume(id), { key: "pause" })
      : button("Pause", () => actions.pause(id), { key: "pause" })),
    isOpen && button("Cancel job…", () => actions.confirm(true), { id: "cancel", class: "quiet danger" }),
  );
}

// Not `window.confirm`, which a host's sandbox forbids.
function confirmation(id, actions) {
  return h("div", { key: "confirmation", class: "confirmation", role: "alertdialog", "aria-labelledby": "question" },
    h("p", { id: "question" }, "Cancel this job for good? Its waiting events are dropped. Its runs stay on record."),
    h("div", { class: "buttons" },
      button("Keep it", () => actions.confirm(false), { id: "keep" }),
      button("Cancel job", () => actions.cancel(id), { class: "primary danger" }),
    ),
  );
}

function settings(job, nextRuns, now) {
  const when = (utc) => utc && dayAndTime(Date.parse(utc), now);
  const options = OPTIONS.filter((name) => job[name]).map((name) => `${name}=${job[name]}`);
  const facts = {
    Next: nextRuns.length > 0 && nextRuns.map((utc) =>
      h("div", {}, when(utc), h("span", { class: "muted" }, ` · ${fromNow(Date.parse(utc), now)}`))),
    Cron: job.cron && [command(job.cron), ` ${job.timezone}`],
    Ends: when(job.expires_at_utc),
    Workspace: job.workspace,
    Kept: !job.durable && "In memory, until its server stops",
    Options: [...options, job.remember && "remember"].filter(Boolean).join(", "),
    Created: [when(job.created_at_utc), job.created_by].filter(Boolean).join(" by "),
    Id: job.id,
  };
  return h("dl", { key: "settings" }, Object.entries(facts).map(([name, value]) =>
    value && [h("dt", { key: name }, name), h("dd", { key: name }, value)]));
}

function runItem(run, now, actions) {
  const due = dayAndTime(Date.parse(run.slot_at_utc), now);
  const took = run.claimed_at_utc && run.ended_at_utc && Date.parse(run.ended_at_utc) - Date.parse(run.claimed_at_utc);
  const notes = [
    took && duration(took),
    run.attempts > 1 && counted(run.attempts, "attempt"),
    run.missed && `${counted(run.missed, "more slot")}`,
  ];
  return h("li", { key: run.event_id },
    h("div", { class: "summary" },
      badge(run.status),
      h("span", {}, h("time", { datetime: run.slot_at_utc }, due),
        h("span", { class: "muted" }, notes.filter(Boolean).map((note) => ` · ${note}`))),
      run.replayable && button("Replay", () => actions.replay(run.event_id), { "aria-label": `Replay the run of ${due}` }),
    ),
    run.reason && h("p", { key: "reason", class: "muted" }, run.reason),
    run.result && longText(run.result),
    run.log && h("p", { key: "log", class: "muted" }, "Log: ", command(run.log)),
  );
}
