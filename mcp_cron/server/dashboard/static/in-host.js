// The dashboard as an MCP App: JSON-RPC with the host, which passes reads and calls to the server.

import { Dashboard } from "./dashboard.js";

const READ_TIMEOUT_MS = 15_000;
const TALLEST_PX = 640; // it sits in a conversation, so a long list scrolls within it
const TOOL_CALLS = {
  pause: (job_id) => ["update_cron", { job_id, paused: true }],
  resume: (job_id) => ["update_cron", { job_id, paused: false }],
  run: (job_id) => ["fire_cron", { job_id }],
  replay: (event_id) => ["fire_cron", { event_id }],
  cancel: (job_id) => ["cancel_cron", { job_id }],
};
const awaited = new Map();
const hostContext = {};
let lastRequestId = 0;
let askedForOneJob = false;
let inView = true;

const post = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

function ask(method, params, timeoutMs) {
  const id = ++lastRequestId;
  post({ id, method, params });
  return new Promise((resolve, reject) => {
    awaited.set(id, ({ result, error }) => (error ? reject(new Error(error.message)) : resolve(result)));
    if (timeoutMs) setTimeout(() => reject(new Error("no answer")), timeoutMs);
  }).finally(() => awaited.delete(id));
}

async function readThroughHost(view, query) {
  const uri = `cron://dashboard/${view}?${new URLSearchParams(query)}`;
  const { contents } = await ask("resources/read", { uri }, READ_TIMEOUT_MS).catch((error) => {
    throw new Error(`The host could not read from mcp-cron (${error.message}). \`mcp-cron ui\` shows this page in a browser.`);
  });
  const body = JSON.parse(contents[0].text);
  if (body.error) throw body.error;
  return body;
}

// No timeout: the host may be asking the user for permission.
async function actThroughHost(action, id) {
  const [name, args] = TOOL_CALLS[action](id);
  const { isError, content } = await ask("tools/call", { name, arguments: args });
  // What follows the cause is advice for a model.
  if (isError) throw new Error(content[0].text.replace(/^\w+: | A call that works: .*/gs, ""));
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
  const wanted = Math.min(document.body.offsetHeight, maxHeight, TALLEST_PX);
  if (!height) post({ method: "ui/notifications/size-changed", params: { height: wanted } });
}

const fromHost = {
  "ui/notifications/host-context-changed": followHost,
  "ui/notifications/tool-input": (input) => (askedForOneJob = Boolean(input.arguments?.job_id)),
  "ui/notifications/tool-result": ({ structuredContent }) => {
    if (askedForOneJob && structuredContent?.jobs) dashboard.actions.select(structuredContent.jobs[0].id);
  },
  "ui/resource-teardown": () => {
    watcher.disconnect();
    inView = false;
  },
  ping: () => {},
};

addEventListener("message", ({ source, data }) => {
  if (source !== parent || data?.jsonrpc !== "2.0") return;
  if (!data.method) return awaited.get(data.id)?.(data);
  const handler = fromHost[data.method];
  handler?.(data.params);
  if (data.id === undefined) return;
  post({ id: data.id, ...(handler ? { result: {} } : { error: { code: -32601, message: "Method not found" } }) });
});

const greeting = await ask("ui/initialize", {
  protocolVersion: "2026-01-26",
  appInfo: { name: "mcp-cron", version: "1" },
  appCapabilities: { availableDisplayModes: ["inline"] },
});
post({ method: "ui/notifications/initialized" });
document.documentElement.classList.add("in-host");

const dashboard = new Dashboard({
  read: readThroughHost,
  act: actThroughHost,
  pollMs: 2000,
  isWatched: () => inView && !document.hidden,
});

// A long conversation may hold many of these, and only those on the screen need to stay fresh.
const watcher = new IntersectionObserver((entries) => (inView = entries.at(-1).isIntersecting));
watcher.observe(document.body);
followHost(greeting.hostContext);
new ResizeObserver(reportHeight).observe(document.body);
