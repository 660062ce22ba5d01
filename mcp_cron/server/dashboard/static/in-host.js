// The dashboard as an MCP App. The host passes its reads and tool calls on to the server.

import { Dashboard } from "./dashboard.js";
import { detailFromTools, overviewOfListing } from "./from-tools.js";
import { ask, listen, tell } from "./host-link.js";

const READ_TIMEOUT_MS = 15_000;
const TALLEST_PX = 640; // it sits in a conversation, so a long list scrolls within it
const TOOL_CALLS = {
  pause: (job_id) => ["update_cron", { job_id, paused: true }],
  resume: (job_id) => ["update_cron", { job_id, paused: false }],
  run: (job_id) => ["fire_cron", { job_id }],
  replay: (event_id) => ["fire_cron", { event_id }],
  cancel: (job_id) => ["cancel_cron", { job_id }],
};
const hostContext = {};
let askedForOneJob = false;
let listing; // the latest result of list_cron
let listings = 0;
let readsWork = false;
let inView = true;

async function readThroughHost(view, query) {
  const uri = `cron://dashboard/${view}?${new URLSearchParams(query)}`;
  const { contents, refusal } = await ask("resources/read", { uri }, READ_TIMEOUT_MS).catch((refusal) => ({ refusal }));
  if (refusal) return readWithoutResources(view, query, refusal);
  readsWork = true;
  const body = JSON.parse(contents[0].text);
  if (body.error) throw body.error;
  return body;
}

function readWithoutResources(view, { since, id }, refusal) {
  if (readsWork || !listing) {
    throw new Error(`The host could not read from mcp-cron (${refusal.message}). \`mcp-cron ui\` shows this page in a browser.`);
  }
  return view === "job" ? detailFromTools(callTool, listing, id) : overviewOfListing(listing, `${listings}`, since);
}

async function actThroughHost(action, id) {
  await callTool(...TOOL_CALLS[action](id));
  if (!readsWork) keepListing(await callTool("list_cron", {}));
}

// No timeout: the host may be asking the user for permission.
async function callTool(name, args) {
  const { isError, content, structuredContent } = await ask("tools/call", { name, arguments: args });
  // What follows the cause is advice for a model.
  if (isError) throw new Error(content[0].text.replace(/^\w+: | A call that works: .*/gs, ""));
  return structuredContent;
}

function keepListing(result) {
  listing = result;
  listings += 1;
}

function showResult({ structuredContent }) {
  if (!structuredContent?.jobs) return;
  keepListing(structuredContent);
  if (askedForOneJob && listing.jobs.length) dashboard.actions.select(listing.jobs[0].id);
  else dashboard.refresh();
}

function followHost(changes) {
  const { theme, styles } = Object.assign(hostContext, changes);
  const { style } = document.documentElement;
  style.colorScheme = theme ?? "";
  for (const [name, value] of Object.entries(styles?.variables ?? {})) style.setProperty(name, value ?? "");
  reportHeight();
}

function reportHeight() {
  const { height, maxHeight = TALLEST_PX } = hostContext.containerDimensions ?? {};
  const wanted = Math.min(Math.ceil(document.body.getBoundingClientRect().height), maxHeight, TALLEST_PX);
  if (!height) tell("ui/notifications/size-changed", { height: wanted });
}

listen({
  "ui/notifications/host-context-changed": followHost,
  "ui/notifications/tool-input": (input) => (askedForOneJob = Boolean(input.arguments?.job_id)),
  "ui/notifications/tool-result": showResult,
  "ui/resource-teardown": () => {
    watcher.disconnect();
    inView = false;
  },
  ping: () => {},
});

const greeting = await ask("ui/initialize", {
  protocolVersion: "2026-01-26",
  appInfo: { name: "mcp-cron", version: "1" },
  appCapabilities: { availableDisplayModes: ["inline"] },
});
tell("ui/notifications/initialized");
document.documentElement.classList.add("in-host");

const dashboard = new Dashboard({
  read: readThroughHost,
  act: actThroughHost,
  pollMs: 2000,
  isWatched: () => readsWork && inView && !document.hidden,
});

// A long conversation may hold many of these, and only those on the screen need to stay fresh.
const watcher = new IntersectionObserver((entries) => (inView = entries.at(-1).isIntersecting));
watcher.observe(document.body);
followHost(greeting.hostContext);
new ResizeObserver(reportHeight).observe(document.body);
