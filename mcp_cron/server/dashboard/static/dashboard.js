// The page's state, and how it changes. All that differs between a browser and an MCP host is
// the transport:
//   read(view, query)  resolves to a view of data.py
//   act(action, id)    pauses, resumes, runs or cancels a job, or replays a run
//   pollMs, isWatched()  how often to look for changes, and whether anyone would see them
//   signOut            optional
// `read` and `act` reject with an error whose `message` is fit to show. A refusal has a `code`.

import { render } from "./dom.js";
import { pageView } from "./page.js";
import { titleOf } from "./words.js";

const NOTICE_MS = { success: 4000, trouble: 12_000 };
const DISMISSALS_KEPT = 200;
const byTitle = new Intl.Collator(undefined, { numeric: true }).compare;

export class Dashboard {
  #root = document.getElementById("dashboard");
  #transport;
  #state = { revision: "", shards: {}, jobs: new Map(), filter: "", dismissed: dismissals() };
  #refreshed = Promise.resolve();
  #opener;
  #acting = false;
  #noticeTimer;

  constructor(transport) {
    this.#transport = transport;
    this.actions.signOut = transport.signOut;
    document.addEventListener("keydown", (event) => this.#onKey(event));
    this.#update({});
    this.#poll();
  }

  actions = {
    select: async (id) => {
      this.#opener = document.activeElement;
      this.#update({ selected: id, confirming: false });
      await this.refresh();
      if (document.hasFocus()) focusOn("#detail");
    },
    close: () => {
      this.#update({ selected: null, detail: null, confirming: false });
      if (this.#opener.isConnected) this.#opener.focus({ preventScroll: true });
      else focusOn("#filter");
    },
    confirm: (confirming) => {
      this.#update({ confirming });
      focusOn(confirming ? "#keep" : "#cancel");
    },
    filter: (filter) => this.#update({ filter }),
    // Not at once: focus also moves in the middle of an update.
    moveCursor: (cursor) => queueMicrotask(() => this.#update({ cursor })),
    toggleConcerns: () => this.#update({ allConcerns: !this.#state.allConcerns }),
    dismiss: (eventId) => this.#update({ dismissed: dismissals([...this.#state.dismissed, eventId]) }),
    pause: (id) => this.#act("pause", id, "Paused."),
    resume: (id) => this.#act("resume", id, "Resumed."),
    runNow: (id) => this.#act("run", id, "Queued to run now."),
    replay: (eventId) => this.#act("replay", eventId, "Queued to run again."),
    cancel: (id) => this.#act("cancel", id, "Cancelled."),
  };

  #update(changes) {
    Object.assign(this.#state, changes);
    const focused = document.activeElement;
    const region = focused.closest("aside, section");
    render(this.#root, pageView(this.#state, this.actions));
    if (document.activeElement === focused) return;
    // It was moved or removed. Someone at a keyboard should not have to start from the top.
    const heir = focused.isConnected ? focused : region?.isConnected && region.querySelector("button");
    if (heir) heir.focus({ preventScroll: true });
  }

  async #poll() {
    if (!this.#state.summary || this.#transport.isWatched()) await this.refresh();
    setTimeout(() => this.#poll(), this.#transport.pollMs);
  }

  /** One at a time, so that an older answer never overwrites a newer one. */
  refresh() {
    this.#refreshed = this.#refreshed.then(() => this.#fetchChanges()).then(
      (changes) => this.#update({ ...changes, trouble: null }),
      (trouble) => this.#update({ trouble, selected: this.#state.detail?.id }), // it gives up opening a job
    );
    return this.#refreshed;
  }

  async #fetchChanges() {
    const { revision: since, selected, detail } = this.#state;
    const { now_utc, revision, summary, shards } = await this.#transport.read("overview", { since });
    const changes = { now: Date.parse(now_utc), revision };
    if (summary) {
      changes.summary = summary;
      changes.shards = { ...this.#state.shards, ...shards };
      changes.jobs = inOrder(Object.values(changes.shards).flat());
    }
    if (selected && (summary || detail?.id !== selected)) {
      const fresh = await this.#transport.read("job", { id: selected });
      if (this.#state.selected === selected) changes.detail = fresh;
    }
    return changes;
  }

  async #act(action, id, success) {
    if (this.#acting) return; // a double click must not queue two runs
    this.#acting = true;
    const notice = await this.#transport.act(action, id).then(
      () => ({ kind: "success", text: success }),
      (error) => ({ kind: "trouble", text: error.message }),
    );
    await this.refresh();
    this.#acting = false;
    this.#update({ notice, confirming: false });
    clearTimeout(this.#noticeTimer);
    this.#noticeTimer = setTimeout(() => this.#update({ notice: null }), NOTICE_MS[notice.kind]);
  }

  #onKey(event) {
    if (event.target.matches("input") || event.ctrlKey || event.metaKey) return;
    if (event.key === "/") {
      event.preventDefault();
      focusOn("#filter");
    } else if (event.key === "Escape" && this.#state.confirming) {
      this.actions.confirm(false);
    } else if (event.key === "Escape" && this.#state.selected) {
      this.actions.close();
    }
  }
}

const focusOn = (selector) => document.querySelector(selector)?.focus();

/** By title, so that rows stay put as jobs fire. */
function inOrder(jobs) {
  const ended = (job) => job.state === "ended";
  jobs.sort((a, b) => ended(a) - ended(b) || byTitle(titleOf(a), titleOf(b)) || byTitle(a.id, b.id));
  return new Map(jobs.map((job) => [job.id, job]));
}

/** The failures dismissed in this browser, after saving them if they are given. */
function dismissals(eventIds) {
  try {
    if (eventIds) localStorage.setItem("dismissed", eventIds.slice(-DISMISSALS_KEPT).join(" "));
    return localStorage.getItem("dismissed")?.split(" ") ?? [];
  } catch {
    return eventIds ?? []; // a host's sandbox may have no storage
  }
}
