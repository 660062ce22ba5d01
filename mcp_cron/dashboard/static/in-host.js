// The dashboard as an MCP App. The host passes its reads and tool calls on to the server.

import { jobAddress } from "./address.js";
import { Dashboard } from "./dashboard.js";
import { detailFromTools, overviewOfListing } from "./from-tools.js";
import { ask, listen, tell } from "./host-link.js";

const READ_TIMEOUT_MS = 30_000;
const TALLEST_PX = 640; // it sits in a conversation, so a long list scrolls within it
const DISMISSALS_KEPT = 10_000;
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

/** No tool dismisses a run, so the App remembers them itself, where its sandbox has storage. */
function storedDismissals(added = []) {
  try {
    const stored = localStorage.getItem("dismissed")?.split(" ") ?? [];
    const all = [...new Set([...stored, ...added])].slice(-DISMISSALS_KEPT);
    localStorage.setItem("dismissed", all.join(" "));
    return all;
  } catch {
    return [];
  }
}

async function actThroughHost(tool, args) {
  if (tool === "dismiss") return storedDismissals(dashboard.state.dismissed);
  if (tool === "run_here") return askChatToRun(args.event_id);
  const reply = await callTool(tool, args);
  if (!readsWork) keepListing(await callTool("list_cron", {}));
  return reply;
}

/** The message goes out in the user's name, so it holds nothing that a job's author could have written. */
async function askChatToRun(eventId) {
  const text = `Run my scheduled work: call claim_events with event_id ${eventId}, do what the event's message says, and report with ack_event.`;
  const { isError } = await ask("ui/message", { role: "user", content: [{ type: "text", text }] }).catch(() => ({ isError: true }));
  if (isError) throw { code: "not_allowed", message: 'The host did not take the message. Ask the chat to "run what is due".' };
  return {};
}

// No timeout: the host may be asking the user for permission.
async function callTool(name, args) {
  const { isError, content, structuredContent } = await ask("tools/call", { name, arguments: args });
  if (!isError) return structuredContent;
  // What follows the cause is advice for a model.
  const [, code = "not_allowed", message] = /^(?:(\w+): )?(.*)$/s.exec(content[0].text.split("\n\n")[0]);
  throw { code, message };
}

function keepListing(result) {
  listing = result;
  listings += 1;
}

function showResult({ structuredContent }) {
  if (!structuredContent?.jobs) return;
  keepListing(structuredContent);
  if (askedForOneJob && listing.jobs.length) dashboard.go(jobAddress(listing.jobs[0].id));
  dashboard.refresh();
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
  call: actThroughHost,
  address: "#/",
  record: () => {}, // the address bar is the host's
  openLink: (url) => ask("ui/open-link", { url }).catch(() => dashboard.notify("link", "trouble", `The host did not open ${url}`)),
  dismissed: storedDismissals(),
  inHost: true,
  pollMs: 1500,
  isWatched: () => readsWork && inView && !document.hidden,
});

// A long conversation may hold many of these, and only those on the screen need to stay fresh.
const watcher = new IntersectionObserver((entries) => (inView = entries.at(-1).isIntersecting));
watcher.observe(document.body);
followHost(greeting.hostContext);
new ResizeObserver(reportHeight).observe(document.body);
