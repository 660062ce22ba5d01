// A thread: a run, each reply or approval, what followed it, and how to answer the latest.

import { runActions } from "./actions.js";
import { jobAddress, runAddress } from "./address.js";
import { h } from "./dom.js";
import { actionButton, badge, code, copyable, exactTime, facts, link, longText, ownCommand, pending, section, withCommands } from "./parts.js";
import { costInWords, counted, lateness, startOf, timeTaken } from "./words.js";

const CAUSES = { webhook: "A webhook call", file: "A change to its files", job: "The job that it follows" };
const STEP_NAMES = { message: "Said", call: "Called", result: "Got", error: "Error", omitted: "Left out" };
const FILES_UNFOLDED = 12;
const contentCache = new WeakMap(); // a result may have 1 MiB

export const runPage = {
  title: ({ page }) => page.data?.title ?? "Run",
  read: ({ id }, data) => ["run", { id, version: data?.version ?? "" }],
  live: true,
  view: (state, app) => (state.page.data ? threadView(state.page.data, state, app) : [h("h1", {}, "Run"), pending(state)]),
  /** A link to a later run of a thread leads to that turn. */
  start: ({ route, page }) => page.data?.turns[0].event_id !== route.id && document.getElementById(`turn-${route.id}`),
  onLoad({ page, local }, app) {
    local.markedRead ??= new Set();
    for (const { event_id } of page.data.turns.filter((turn) => turn.unread && !local.markedRead.has(turn.event_id))) {
      local.markedRead.add(event_id);
      app.transport.call("list_runs", { event_id }).catch(() => {}); // then it stays unread, which loses nothing
    }
  },
};

function threadView(thread, state, app) {
  const { turns, contents } = thread;
  const latest = turns.at(-1);
  const answerable = turns.findLast((turn) => turn.can_reply);
  const continued = turns.findLast((turn) => turn.conversation);
  return h("div", { class: "run" },
    h("div", { class: "run-head" },
      h("h1", { dir: "auto" }, thread.title),
      h("div", { class: "buttons" }, badge(latest.status), h("span", { class: "muted" }, exactTime(startOf(latest), state.now)))),
    h("div", { class: "run-body" },
      folded("Prompt", !contents[0].result.length, longText(contents[0].prompt)),
      contents[0].payload && folded("Payload", false, longText(contents[0].payload)),
      turns.map((turn, index) => turnView(turn, contents[index], turns, app)),
      answerable && replyForm(answerable, `reply ${turns[0].event_id}`, app),
      continued && section("open", "Open it in its host",
        state.summary.url && h("p", { class: "muted" }, "On the machine of the runner that ran it:"),
        copyable(ownCommand(`mcp-cron open ${continued.event_id}`, state.summary), "Copy the command", app)),
    ),
    h("aside", { "aria-label": "About this run" }, threadFacts(thread, state.now)),
  );
}

const folded = (title, open, ...children) => h("details", { key: title, open: open ? "" : null }, h("summary", {}, title), children);

function turnView(turn, content, turns, app) {
  if (!contentCache.has(content)) contentCache.set(content, contentViews(content));
  const { result, steps, log } = contentCache.get(content);
  const actions = runActions(turn.event_id, turn.title);
  const changed = turn.changed ?? [];
  const buttons = [
    turn === turns.at(-1) && turn.replayable && !turn.denied && actionButton(turn.replayed_by ? "Replay again" : "Replay", actions.replay, app, { key: "replay" }),
    app.transport.inHost && turn.can_run_here && actionButton("Run here", actions.runHere, app),
  ].filter(Boolean);
  return h("div", { key: turn.event_id, id: `turn-${turn.event_id}`, class: "turn" },
    turn.approved.length ? yours("You allowed", callsView(turn.approved)) : content.reply && yours("You replied", longText(content.reply)),
    turns.length > 1 && h("p", { key: "head", class: "buttons" }, badge(turn.status), h("span", { class: "muted" }, exactTime(startOf(turn), app.state.now))),
    remarks(turn, content).map((remark) => h("p", { class: "card remark" }, typeof remark === "string" ? withCommands(remark, app.state.summary) : remark)),
    result,
    turn.cautions?.length > 0 && h("ul", { key: "cautions", class: "cautions", "aria-label": "Cautions" }, turn.cautions.map((caution) => h("li", {}, caution))),
    turn.denied && deniedView(turn.denied, actions, app),
    changed.length > 0 && folded(`Changed ${counted(changed.length, "file")}`, changed.length <= FILES_UNFOLDED, longText(changed.join("\n"), { class: "output" })),
    log,
    steps,
    buttons.length > 0 && h("div", { key: "buttons", class: "buttons" }, buttons),
  );
}

const yours = (title, said) => h("div", { key: "yours", class: "yours", role: "group", "aria-label": title }, h("strong", {}, title), said);

function remarks(turn, content) {
  return [
    turn.held_up ?? turn.reason,
    turn.status === "running" && "It is running. Its result will appear here.",
    turn.status === "waiting" && !turn.held_up && !turn.reason && "It waits its turn.",
    turn.quiet && "It had nothing to say, so nobody was told of it.",
    turn.replayed_by && !turn.reply_to && ["This run was replayed. ", link(runAddress(turn.replayed_by), "See the replay")],
    turn.notice_error && `A notice of this run did not arrive: ${turn.notice_error}`,
    !content.result.length && !turn.reason && !turn.quiet && turn.ended_at_utc && "It left no result.",
  ].filter(Boolean);
}

function contentViews({ result, steps, log }) {
  return {
    result: result.length > 0 && h("article", { key: "result", class: "card prose", dir: "auto", "aria-label": "Result" }, result.map(fromMarkdown)),
    steps: steps.length > 0 && folded(counted(steps.length, "step"), false, h("ol", { class: "steps" }, steps.map(stepItem))),
    log: log && folded("Log", !steps.length, longText(log, { class: "output log" })),
  };
}

/** A node of markdown.py. */
function fromMarkdown(node) {
  if (typeof node === "string") return node;
  const [tag, attributes, children] = node;
  const extras = { a: { target: "_blank", rel: "noopener noreferrer" }, pre: { tabindex: 0 } };
  const element = h(tag, { ...attributes, ...extras[tag] }, children.map(fromMarkdown));
  return tag === "table" ? h("div", { class: "scrolls", tabindex: 0 }, element) : element;
}

function stepItem({ kind, tool, text }) {
  return h("li", { class: `step-${kind}` },
    h("span", { class: "muted" }, STEP_NAMES[kind]),
    h("div", {}, kind === "call" && h("strong", {}, tool), text && longText(text)),
  );
}

// Whole, and never in a box that scrolls: what is allowed must not have a part out of sight.
function callsView(calls) {
  return h("ul", { key: "calls", class: "calls" }, calls.map(({ tool, arguments: given, note }) => h("li", {},
    h("strong", {}, tool),
    given.map(([name, text]) => h("div", {}, h("small", { class: "muted" }, name), h("pre", {}, text))),
    note && h("p", { class: "muted" }, note),
  )));
}

function deniedView({ calls, offer, note }, actions, app) {
  return h("div", { key: "denied", class: "denied", role: "group", "aria-label": "It was not allowed to" },
    h("h2", {}, "It was not allowed to"),
    callsView(calls),
    note && h("p", { key: "note", class: "muted" }, withCommands(note, app.state.summary)),
    offer && [
      h("p", { key: "folder", class: "muted" }, "In ", code(offer.folder)),
      offer.rules.length > 0 && h("div", { key: "rules" }, "Proposed for this job’s later runs:", h("ul", { class: "rules" }, offer.rules.map((rule) => h("li", {}, code(rule))))),
      offer.warning && h("p", { key: "warning", class: "warning" }, offer.warning),
      h("div", { key: "buttons", class: "buttons" },
        actionButton("Allow once", actions.allowOnce, app, { class: "primary" }),
        offer.rules.length > 0 && actionButton("Always allow…", actions.allowAlways(offer.rules), app)),
    ],
  );
}

function replyForm(turn, draft, app) {
  const reply = app.kept.get(draft) ?? "";
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && document.getElementById("send").click();
  const sent = () => app.kept.get(draft) === reply && app.keep(draft);
  return h("section", { key: "reply", class: "reply" },
    h("h2", {}, h("label", { for: "reply" }, "Reply")),
    h("textarea", { id: "reply", rows: 3, dir: "auto", value: reply, placeholder: "Your agent goes on from here, with what you write.", onkeydown,
      oninput: (event) => app.keep(draft, event.target.value) }),
    h("div", {}, actionButton("Send reply", runActions(turn.event_id, turn.title).reply(reply), app, { id: "send", class: "primary", disabled: reply.trim() ? null : "", then: sent })),
  );
}

function causeOf({ turns: [first], manual, kind, payload_type }) {
  if (first.reply_to) return "A reply to a run that is no longer kept";
  if (first.replay_of) return ["A replay of ", link(runAddress(first.replay_of), "an earlier run")];
  if (manual) return "Run now, by hand";
  return kind && [CAUSES[kind] ?? "Its schedule", payload_type && ` (${payload_type})`];
}

function threadFacts(thread, now) {
  const { turns, totals } = thread;
  const [first] = turns;
  const latest = (partOf) => turns.map(partOf).findLast(Boolean);
  const asCode = (text) => text && code(text);
  const tokens = (count, way) => h("div", {}, `${count.toLocaleString()} ${way}`);
  return facts({
    Job: [link(jobAddress(thread.job_id), thread.title, { class: "clipped" }), thread.job_is_gone && h("div", { class: "muted" }, "No further runs")],
    "Set off by": causeOf(thread),
    Due: [exactTime(first.slot_at_utc, now), first.missed > 0 && h("div", { class: "muted" }, `and ${counted(first.missed, "more slot")}`)],
    Started: first.claimed_at_utc && [exactTime(first.claimed_at_utc, now), lateness(first) && h("div", { class: "late" }, lateness(first))],
    Took: turns.map(timeTaken).filter(Boolean).join(" + "),
    Attempts: first.attempts > 1 && `${first.attempts}`,
    Profile: first.profile,
    Model: latest((turn) => turn.usage?.model),
    Tokens: totals.input_tokens + totals.output_tokens > 0 && [tokens(totals.input_tokens, "in"), tokens(totals.output_tokens, "out")],
    Cost: totals.cost_usd > 0 && costInWords(totals),
    Branch: asCode(latest((turn) => turn.branch)),
    Base: asCode(latest((turn) => turn.base)?.slice(0, 12)),
    Worktree: asCode(turns.findLast((turn) => turn.ended_at_utc)?.worktree),
    Log: asCode(latest((turn) => turn.log)),
    Id: code(first.event_id),
  });
}
