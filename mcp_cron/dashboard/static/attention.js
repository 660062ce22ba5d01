// What needs a person, and the one action that is most likely to fix each thing.

import { dismissal, jobActions, resumeAll, runActions } from "./actions.js";
import { addressOf, jobAddress, runAddress } from "./address.js";
import { h } from "./dom.js";
import { actionButton, badge, button, link, relativeTime, withCommands } from "./parts.js";
import { counted, titleOf } from "./words.js";

const CONCERNS_AT_FIRST = 5;
const BADGES = {
  waiting: "waiting", no_consumer: "waiting", overdue: "overdue", undelivered: "unsent", heartbeat: "unsent",
  run_log: "broken", damaged_record: "broken", config: "broken",
};

// With its time, since a missed run takes in the misses that follow it.
const dismissalKey = ({ event_id, at_utc }) => `${event_id}@${at_utc}`;

export function attentionView(state, app) {
  const { summary, dismissed } = state.held ?? state;
  const open = summary.concerns.filter((concern) => !dismissed.has(dismissalKey(concern)));
  const general = [
    ...summary.problems.map((problem) => problemItem(problem, state, app)),
    ...(summary.paused_with_all ? [allPausedItem(summary.paused_with_all, app)] : []),
  ];
  const total = general.length + open.length;
  if (!total) return state.jobs.size > 0 && !state.trouble && h("p", { key: "calm", class: "calm" }, "Nothing needs your attention.");

  const showsAll = app.kept.get("all concerns");
  const shown = showsAll ? open : open.slice(0, CONCERNS_AT_FIRST);
  const runs = open.filter((concern) => concern.event_id);
  return h("section", { key: "attention", "aria-labelledby": "attention-title", onpointerdown: () => app.holdLists() },
    h("div", { class: "heading" },
      h("h2", { id: "attention-title" }, "Needs attention"),
      h("span", { class: "muted" }, total.toLocaleString()),
      open.length > CONCERNS_AT_FIRST && h("div", { class: "buttons" },
        showsAll && runs.length > 1 && button("Dismiss all…", () => dismissAll(runs, app), { class: "quiet" }),
        button(showsAll ? "Show fewer" : "Show all", () => app.keep("all concerns", !showsAll), { key: "all", class: "quiet" }),
      ),
    ),
    h("ul", { class: "card concerns" }, general, shown.map((concern) => concernItem(concern, state, app))),
  );
}

const subjectLink = (href, label) => link(href, label, { class: "subject", dir: "auto" });

function problemItem({ code, subject, text, remedy, job_ids, here }, { jobs, summary }, app) {
  const [only] = job_ids.length === 1 ? job_ids : [];
  const about = code === "waiting" && (jobs.has(only)
    ? subjectLink(jobAddress(only), titleOf(jobs.get(only)))
    : subjectLink(addressOf("/", { filter: "waiting" }), counted(job_ids.length, "job")));
  return h("li", { key: `${code} ${subject}`, class: about ? null : "general" },
    badge(BADGES[code] ?? "held"), about, h("p", {}, text, " ", withCommands(remedy ?? "", { url: summary.url })),
    app.transport.inHost && here && h("div", { key: "buttons", class: "buttons" }, actionButton("Run here", runActions(here.event_id, here.title).runHere, app)));
}

function allPausedItem(jobs, app) {
  return h("li", { key: "all", class: "general" },
    badge("paused"),
    h("p", {}, `Everything was paused. ${counted(jobs, "job")} will not run until you resume.`),
    h("div", { class: "buttons" }, actionButton("Resume all…", resumeAll(jobs), app)),
  );
}

function concernItem(concern, state, app) {
  const { job_id, event_id, title, kind, text, remedy, excerpt, at_utc, job_is_gone } = concern;
  const replayable = concern.replayable && kind !== "blocked"; // it would only be blocked again
  const action = (label, what) => actionButton(label, what, app, { "aria-label": `${label} ${title}` });
  return h("li", { key: event_id ?? job_id, class: state.dismissed.has(dismissalKey(concern)) ? "dismissed" : null },
    badge(kind),
    subjectLink(event_id ? runAddress(event_id) : jobAddress(job_id), title),
    h("p", {},
      // For a run, the buttons are the remedy.
      h("span", { class: "cause" }, excerpt || (text ?? "It will not run until you resume it.")),
      event_id ? excerpt && h("small", {}, text) : remedy && h("small", {}, withCommands(remedy))),
    at_utc && relativeTime(at_utc, state.now),
    h("div", { key: "buttons", class: "buttons" },
      event_id && button("Dismiss", () => dismiss([concern], title, app), { class: "quiet", "aria-label": `Dismiss ${title}` }),
      replayable && action("Replay", runActions(event_id, title).replay),
      kind === "blocked" && link(runAddress(event_id), "Answer", { class: "button", "aria-label": `Answer ${title}` }),
      kind === "missed" && !job_is_gone && action("Run now", jobActions(job_id, title).run),
      kind === "paused" && action("Resume", jobActions(job_id, title).resume),
    ),
  );
}

async function dismissAll(concerns, app) {
  const runs = counted(concerns.length, "run");
  const text = `Dismiss all ${runs}, questions included? They stay in the history.`;
  if (await app.ask({ text, no: "Keep them", choices: ["Dismiss all"], isDangerous: true })) dismiss(concerns, runs, app);
}

/** The entries go at once, and come back if that could not be saved. */
async function dismiss(concerns, title, app) {
  const keys = concerns.map(dismissalKey);
  app.update({ dismissed: new Set([...app.state.dismissed, ...keys]) });
  const { error } = await app.perform(dismissal(concerns.map((concern) => concern.event_id), title));
  if (error) app.update({ dismissed: new Set([...app.state.dismissed].filter((key) => !keys.includes(key))) });
}
