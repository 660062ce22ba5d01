// What needs a person, and the one action that is most likely to fix each thing.

import { h } from "./dom.js";
import { badge, button, command, relativeTime } from "./parts.js";
import { counted, titleOf } from "./words.js";

const CONCERNS_AT_FIRST = 5;
const REMEDIES = {
  runner: [" for a runner. Start one: ", command("mcp-cron run --agent claude-code")],
  conversation: [" for an open conversation. To have one woken: ", command("mcp-cron install AGENT --wake")],
  client: [" in this server’s memory, which no runner can reach. Ask your agent to run what is due."],
};

export function attentionView(state, actions) {
  const { unattended, concerns } = state.summary;
  const open = concerns.filter((concern) => !state.dismissed.includes(concern.event_id));
  const total = unattended.length + open.length;
  if (!total) return h("p", { key: "calm", class: "calm" }, "Nothing needs your attention.");

  const shown = state.allConcerns ? open : open.slice(0, CONCERNS_AT_FIRST);
  return h("section", { key: "attention", "aria-labelledby": "attention-title" },
    h("div", { class: "heading" },
      h("h2", { id: "attention-title" }, "Needs attention"),
      h("span", { class: "muted" }, total.toLocaleString()),
      open.length > CONCERNS_AT_FIRST &&
        button(state.allConcerns ? "Show fewer" : "Show all", actions.toggleConcerns, { key: "all", class: "quiet" }),
    ),
    h("ul", { class: "card concerns" },
      unattended.map((group) => unattendedItem(group, state, actions)),
      shown.map((concern) => concernItem(concern, state, actions)),
    ),
  );
}

const subjectLink = (label, onclick) => button(label, onclick, { key: "open", class: "subject link", dir: "auto" });

function unattendedItem({ needs, events, job_ids, since_utc }, state, actions) {
  return h("li", { key: needs },
    badge("waiting"),
    job_ids.length === 1
      ? subjectLink(titleOf(state.jobs.get(job_ids[0])), () => actions.select(job_ids[0]))
      : subjectLink(counted(job_ids.length, "job"), () => actions.filter("waiting")),
    h("p", {}, counted(events, "event"), events === 1 ? " waits" : " wait", REMEDIES[needs]),
    relativeTime(since_utc, state.now),
  );
}

function concernItem(concern, state, actions) {
  const title = titleOf(state.jobs.get(concern.job_id));
  const action = (label, onclick, props) => button(label, onclick, { "aria-label": `${label} ${title}`, ...props });
  return h("li", { key: concern.job_id },
    badge(concern.kind),
    subjectLink(title, () => actions.select(concern.job_id)),
    h("p", { class: "cause" }, concern.text ?? "It will not run until you resume it."),
    concern.at_utc && relativeTime(concern.at_utc, state.now),
    h("div", { key: "buttons", class: "buttons" },
      concern.event_id && action("Dismiss", () => actions.dismiss(concern.event_id), { class: "quiet" }),
      concern.replayable && action("Replay", () => actions.replay(concern.event_id)),
      concern.kind === "paused" && action("Resume", () => actions.resume(concern.job_id)),
    ),
  );
}
