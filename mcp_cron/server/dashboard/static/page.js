// The whole page, as a function of its state.

import { attentionView } from "./attention.js";
import { detailView } from "./detail.js";
import { h } from "./dom.js";
import { button, command, mark, withCommands } from "./parts.js";
import { timelineView } from "./timeline.js";
import { dayAndTime } from "./words.js";

const TROUBLES = {
  store_unreadable: "The store is damaged",
  store_too_new: "The store is from a newer mcp-cron",
  store_unavailable: "The store cannot be reached",
};

export function pageView(state, actions) {
  return [
    h("main", { class: state.detail ? "beside-detail" : null },
      topBar(state, actions),
      state.trouble && troubleView(state),
      state.summary?.disabled &&
        h("p", { key: "disabled", class: "card banner" }, "This server is disabled: it neither fires jobs nor hands out events."),
      state.summary && (state.jobs.size ? overview(state, actions) : welcome()),
    ),
    h("div", { class: "notice", role: "status" }, state.notice && h("p", { class: state.notice.kind }, state.notice.text)),
    state.detail && detailView(state, actions),
  ].filter(Boolean);
}

function overview(state, actions) {
  const partial = h("p", { key: "partial", class: "card banner" },
    "This host shows only the jobs that were listed, as they were then. ", command("mcp-cron ui"), " shows everything, live.");
  return [state.summary.partial ? partial : attentionView(state, actions), timelineView(state, actions)];
}

function topBar({ summary, trouble }, actions) {
  return h("header", {},
    h("h1", {}, "mcp-cron"),
    summary && summary.identity !== "default" && h("span", { class: "muted" }, summary.identity),
    !summary?.partial && h("span", { key: "presence", class: "presence" }, presence(summary, trouble)),
    actions.signOut && button("Sign out", actions.signOut, { class: "quiet" }),
  );
}

function presence(summary, trouble) {
  if (trouble) return [mark("failed"), "Not updating"];
  if (!summary) return "Loading…";
  if (summary.runner) return [mark("done"), "Runner connected"];
  return summary.host ? [mark("done"), "Host waiting for work"] : [mark("skipped"), "No runner"];
}

function troubleView({ trouble, now }) {
  return h("div", { key: "trouble", class: "card trouble", role: "alert" },
    h("strong", {}, TROUBLES[trouble.code] ?? (trouble.code ? "The server refuses" : "The connection is lost")),
    h("p", {}, withCommands(trouble.message)),
    h("p", { class: "muted" }, "This page keeps trying.", now && ` It shows how things stood on ${dayAndTime(now, now)}.`),
  );
}

function welcome() {
  return h("section", { key: "welcome", class: "card welcome" },
    h("h2", {}, "Nothing is scheduled yet"),
    h("p", {}, "Ask your agent, in your own words:"),
    h("blockquote", {}, "Every weekday at 9, review the open pull requests."),
    h("p", {}, "Or add a job in a terminal:"),
    command('mcp-cron add "Review the open pull requests" --cron "0 9 * * 1-5"'),
    h("p", {}, "To have jobs run while you are away, start a runner:"),
    command("mcp-cron run --agent claude-code"),
  );
}
