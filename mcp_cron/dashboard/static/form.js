// Making a job and changing one, with what would come of it shown meanwhile.
// Only what was typed is kept, over the job as it is now. So a draft undoes no change made elsewhere.

import { daysOffList } from "./days-off.js";
import { h } from "./dom.js";
import { DAY_OFF, DELIVERY, FIELDS, SCHEDULES, WEEKDAYS, callOf, cronOf, daysOffOf, fieldOf, inFormWords, moreFields, neededFields, valuesOf } from "./form-fields.js";
import { button, comingRuns, labelled, link, pending, secretView, select, withCommands } from "./parts.js";
import { shortened, titleOf, zone } from "./words.js";

const PREVIEW_MS = 150;
const GRANT_WARNING = "This change ends the job's grant"; // saving asks about that
let previewTimer;

const draftName = ({ route }) => `job ${route.id ?? "new"}`;
const typedIn = (app) => app.kept.get(draftName(app.state));
const valuesIn = (app) => ({ ...valuesOf(app.state.page.data.job), ...typedIn(app) });

export const formPage = {
  title: ({ route }) => (route.id ? "Edit job" : "New job"),
  read: ({ id = "" }) => ["form", { id }],
  onLoad: (_, app) => preview(app),
  view(state, app) {
    const { data } = state.page;
    const { secret } = state.local;
    const heading = h("h1", { dir: "auto" }, data?.job ? `Edit ${titleOf(data.job)}` : formPage.title(state));
    if (!data) return [heading, pending(state)];
    if (state.route.id && !data.job) return [heading, h("p", {}, "This job has ended or was cancelled.")];
    if (!secret) return [heading, jobForm(valuesIn(app), data.job, state, app)];
    return [heading, h("div", { class: "card welcome" }, secretView(secret, app), h("p", {}, link(app.besideOverview(secret.job.id), "Go to the job")))];
  },
};

/** In a host only the tools can save, and they cannot change a job's kind or end its repeating. */
function scheduleChoices(job, { page }, { transport }) {
  const isOffered = ([name, { kind }]) => {
    if (transport.inHost && job) return kind === job.kind && !(job.recurring && ["at", "after"].includes(name));
    return kind !== "file" || page.data.can_watch || job?.kind === "file";
  };
  return Object.fromEntries(Object.entries(SCHEDULES).filter(isOffered).map(([name, { label }]) => [name, label]));
}

function jobForm(values, job, state, app) {
  const schedule = SCHEDULES[values.schedule];
  const hasOptions = job || !app.transport.inHost || schedule.tool !== "schedule_trigger"; // that tool takes few
  const more = hasOptions ? moreFields(schedule) : [];
  const basic = ["prompt", "name", ...(state.summary.at_own_machine ? ["workspace"] : [])];
  const { refusal } = state.local;
  const faulty = refusal && fieldOf(refusal, [...basic, ...schedule.fields, "skip", ...DELIVERY, ...more], values);
  const fields = (names) => names.map((name) => fieldView(name, values, name === faulty && refusal, app));
  // Not a submit button: a host's sandbox submits no form.
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing || !event.target.matches("input")) return;
    event.preventDefault();
    if (DAY_OFF.includes(event.target.id)) addDayOff(app);
    else save(app);
  };
  const onKind = ({ target }) => change({ schedule: target.value, ...(target.value === "cron" && { cron: cronOf(values) }) }, app);
  const isUnfolded = more.some((name) => name === faulty || name in (typedIn(app) ?? {}));
  return h("form", { key: "form", class: "job-form", "aria-label": formPage.title(state), onkeydown },
    h("div", { class: "card fields" },
      fields(basic),
      h("fieldset", { key: "when" }, h("legend", {}, "Schedule"),
        labelled("kind", "When", select(scheduleChoices(job, state, app), { id: "kind", value: values.schedule, onchange: onKind })),
        fields(schedule.fields)),
    ),
    previewView(refusal && !faulty && refusal, state),
    h("div", { class: "card fields" },
      hasOptions && daysOffView(values, faulty === "skip" && refusal, fields, app),
      h("fieldset", { key: "who" }, h("legend", {}, "Who runs it, and who is told"), fields(DELIVERY)),
      more.length > 0 && h("details", { key: "more", open: isUnfolded || state.local.showsMore ? "" : null, ontoggle: ({ target }) => app.edit({ showsMore: target.open }) },
        h("summary", {}, "More options"), h("div", { class: "more" }, fields(more))),
    ),
    h("div", { class: "buttons" },
      button(job ? "Save changes" : "Create job", () => save(app), { class: "primary", "aria-disabled": state.busy.has("save") || null }),
      button("Discard", () => discard(app), { class: "quiet" }),
    ),
  );
}

function fieldView(name, values, refusal, app) {
  const { page, summary, jobs } = app.state;
  const { label, hint, type, known, choices, usual = "Default" } = FIELDS[name];
  const value = values[name];
  const items = known && page.data.available[known];
  const isStart = name === "at" && values.schedule !== "at";
  const note = refusal ? withCommands(inFormWords(refusal.message), summary)
    : items?.find((item) => item.name === value)?.description ?? (isStart ? "The time from which it repeats." : hint);
  const noteView = note && h("p", { id: `${name}-note`, class: refusal ? "refusal" : "hint", role: refusal ? "alert" : null }, note);
  const props = {
    id: name,
    value,
    "aria-invalid": refusal ? true : null,
    "aria-describedby": note ? `${name}-note` : null,
    oninput: ({ target }) => change({ [name]: target.value }, app),
  };
  if (name === "days") return h("div", { key: name, class: "field wide" }, weekdayPicker(value, props, app), noteView);

  const options = choices ?? (items && { "": usual, ...Object.fromEntries(items.map((item) => [item.name, item.name])) });
  const suggestions = (name === "timezone" && Intl.supportedValuesOf("timeZone"))
    || (name === "follows" && [...jobs.values()].filter((job) => job.name && job.state !== "ended").map((job) => job.name));
  return h("div", { key: name, class: name === "prompt" ? "field wide" : "field" },
    h("label", { for: name }, label),
    name === "prompt" ? h("textarea", { ...props, rows: 5, dir: "auto" })
      : options ? select(value in options ? options : { ...options, [value]: value }, props)
      : h("input", { type, ...props, autocomplete: "off", autocapitalize: "off", spellcheck: false, list: suggestions ? `${name}-list` : null }),
    noteView,
    suggestions && h("datalist", { key: "list", id: `${name}-list` }, suggestions.map((it) => h("option", { value: it }))),
  );
}

function weekdayPicker(value, props, app) {
  const chosen = value.split(",").filter(Boolean);
  const toggle = (day) => change({ days: (chosen.includes(day) ? chosen.filter((it) => it !== day) : [...chosen, day]).sort().join(",") }, app);
  return h("div", { class: "weekdays", role: "group", "aria-label": "Days", "aria-describedby": props["aria-describedby"] },
    [..."1234560"].map((day) => h("label", { key: day },
      h("input", { id: `day-${day}`, type: "checkbox", checked: chosen.includes(day), "aria-label": WEEKDAYS[day], "aria-invalid": props["aria-invalid"], onchange: () => toggle(day) }),
      WEEKDAYS[day].slice(0, 3))));
}

function daysOffView(values, refusal, fields, app) {
  const listed = values.skip.split(",").filter(Boolean);
  const remove = (term, _, props) => button("Remove", () => change({ skip: listed.filter((it) => it !== term).join(",") }, app), props);
  return h("fieldset", { key: "off", class: "days-off" }, h("legend", {}, "Days off"),
    h("div", { class: "wide" }, listed.length ? daysOffList(listed, remove) : h("p", { class: "muted" }, "None.")),
    fields(DAY_OFF),
    h("div", { key: "add", class: "wide" }, button("Add to days off", () => addDayOff(app))),
    refusal && h("p", { key: "refusal", class: "refusal wide", role: "alert", tabindex: -1 }, inFormWords(refusal.message)),
  );
}

function addDayOff(app) {
  change({ skip: daysOffOf(valuesIn(app)).join(","), off_from: "", off_to: "", holidays: "" }, app);
}

function previewView(refusal, { local: { previewed }, summary, now }) {
  const warnings = previewed?.warnings.filter((warning) => !warning.startsWith(GRANT_WARNING));
  return h("section", { class: "card preview", "aria-labelledby": "preview-title", "aria-live": "polite" },
    h("h2", { id: "preview-title" }, "Next runs"),
    refusal && h("p", { key: "refusal", class: "refusal", role: "alert", tabindex: -1 }, withCommands(inFormWords(refusal.message), summary)),
    previewed ? [
      h("p", { key: "words" }, previewed.job.description),
      comingRuns(previewed.next_runs_utc, now),
      previewed.next_runs_utc.length > 0 && h("p", { key: "zone", class: "hint" }, `Times in ${zone}`),
      warnings.map((warning) => h("p", { key: warning, class: "warning" }, withCommands(inFormWords(warning), summary))),
    ] : !refusal && h("p", { key: "none", class: "muted" }, "They appear once the schedule is complete."),
  );
}

function change(changes, app) {
  app.keep(draftName(app.state), { ...typedIn(app), ...changes });
  clearTimeout(previewTimer);
  previewTimer = setTimeout(() => preview(app), PREVIEW_MS);
}

const firstMissing = (values, names) => names.find((name) => FIELDS[name].missing && !values[name].trim());

async function preview(app) {
  const { route, page: { data } } = app.state;
  if (!data?.available || (route.id && !data.job)) return;
  const [typed, values] = [typedIn(app), valuesIn(app)];
  if (firstMissing(values, neededFields(values).slice(1))) return app.edit({ previewed: null, refusal: null });
  const [tool, args] = callOf(values, data.job);
  const query = { tool, arguments: JSON.stringify({ ...args, prompt: "…" }) }; // a prompt may be too long for an address
  const answer = await app.transport.read("preview", query).catch((refusal) => ({ refusal }));
  if (app.state.route !== route || typedIn(app) !== typed) return;
  if (app.state.local.saved?.typed === typed && app.state.local.refusal) return; // saving has said more
  app.edit({ refusal: answer.refusal, previewed: answer.refusal ? null : answer });
}

function leave(jobId, app) {
  app.keep(draftName(app.state));
  app.go(app.besideOverview(jobId), { replace: true });
}

async function discard(app) {
  const question = { text: "Discard what you typed here?", no: "Keep editing", choices: ["Discard it"], isDangerous: true };
  if (!typedIn(app) || await app.ask(question)) leave(app.state.route.id, app);
}

function refuse(refusal, app) {
  app.edit({ refusal });
  document.querySelector("[aria-invalid], .refusal[tabindex]")?.focus();
}

async function save(app) {
  const { route, page: { data: { job, ending_a_grant } } } = app.state;
  const [draft, values] = [draftName(app.state), valuesIn(app)];
  app.edit({ saved: { typed: typedIn(app) } });
  const field = firstMissing(values, neededFields(values));
  if (field) return refuse({ field, message: FIELDS[field].missing }, app);
  const [tool, args] = callOf(values, job);
  if (job && Object.keys(args).length === 1) return leave(job.id, app); // nothing has changed
  if (job?.granted.length && ending_a_grant.some((name) => name in args)) {
    const text = `This job is always allowed: ${job.granted.join("; ")}. Keep that for the changed job?`;
    const answer = await app.ask({ text, no: "Keep editing", choices: ["Save, and revoke it", "Save, and keep it"] });
    if (!answer) return;
    args.keep_grant = answer === "Save, and keep it";
  }
  const name = shortened(values.name || values.prompt);
  const done = (reply) => (job ? `Saved ${name}.` : reply.created ? `Created ${name}.` : `${name} was scheduled already.`);
  const { reply, error } = await app.perform({ key: "save", tool, args, doing: `Saving ${name}`, done, showsOwnRefusal: true });
  if (reply) app.keep(draft);
  if (app.state.route !== route) return; // the form was left
  if (error) refuse(error, app);
  else if (reply?.webhook_secret) app.edit({ secret: reply });
  else if (reply) leave(reply.job.id, app);
}
