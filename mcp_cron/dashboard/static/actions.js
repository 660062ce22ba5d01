// What the buttons do, and what is said meanwhile and afterwards. Each names its job.
// One that is wide or final has a `question`, which `perform` asks first.

import { counted, shortened } from "./words.js";

const described = (key, tool, args, doing, done) => ({ key, tool, args, doing, done });
const asking = (action, text, yes, no = "Keep it") => ({ ...action, question: { text, no, choices: [yes], isDangerous: true } });

export function jobActions(job_id, title) {
  const name = shortened(title);
  const change = (key, args, doing, done) => described(`${key} ${job_id}`, "update_cron", { job_id, ...args }, doing, done);
  const cancelled = ({ warnings = [] }) => [`Cancelled ${name}.`, ...warnings].join(" ");
  return {
    pause: change("pause", { paused: true }, `Pausing ${name}`, `Paused ${name}.`),
    resume: change("resume", { paused: false }, `Resuming ${name}`, `Resumed ${name}.`),
    skipNext: change("skip", { skip: "next" }, `Skipping the next run of ${name}`, `The next run of ${name} will be skipped.`),
    unskip: (unskip, words) => change(`unskip ${unskip}`, { unskip }, `Changing ${name}`, unskip.startsWith("except:") ? `That holiday is a day off again for ${name}.` : `No longer a day off for ${name}: ${words}.`),
    run: described(`run ${job_id}`, "fire_cron", { job_id }, `Queueing ${name}`, `Queued ${name} to run now.`),
    clearMemory: asking(change("forget", { clear: "memory" }, `Clearing the memory of ${name}`, `Cleared the memory of ${name}.`),
      "Clear what this job remembers? Its next run starts without it.", "Clear memory"),
    newSecret: asking(change("secret", { rotate_secret: true }, `Changing the secret of ${name}`, `${name} has a new secret.`),
      "Give this webhook a new secret? Callers with the old one are refused from now on.", "New secret"),
    revoke: asking(described(`revoke ${job_id}`, "revoke", { job_id }, `Revoking the grant of ${name}`, `Revoked what ${name} was always allowed.`),
      "Take back all that this job is always allowed? Its next run will have to ask again.", "Revoke"),
    cancel: asking(described(`cancel ${job_id}`, "cancel_cron", { job_id }, `Cancelling ${name}`, cancelled),
      "Cancel this job for good? Its waiting runs are dropped. Its past runs stay on record.", "Cancel job"),
  };
}

export function runActions(event_id, title) {
  const name = shortened(title);
  const allow = (always) => described(`allow ${event_id}`, "allow", { event_id, always }, `Allowing ${name}`, (reply) =>
    (always && !reply.always ? "Allowed only once, since the job has changed or ended after this run." : `Allowed ${name} to go on.`));
  return {
    replay: described(`replay ${event_id}`, "fire_cron", { event_id }, `Replaying ${name}`, `Queued ${name} to run again, as the job is now.`),
    markRead: described(`read ${event_id}`, "list_runs", { event_id }, `Marking ${name} read`, `Marked ${name} read.`),
    reply: (reply) => described(`reply ${event_id}`, "fire_cron", { event_id, reply }, `Replying to ${name}`, `Queued your reply to ${name}.`),
    // Only a host can do this: it hands a waiting run to the chat that shows the page.
    runHere: described(`here ${event_id}`, "run_here", { event_id }, `Handing ${name} to the chat`, `Handed ${name} to the chat. If the message waits in its box, send it.`),
    allowOnce: allow(false),
    allowAlways: (rules) => asking(allow(true), `Allow this in every run of ${name}, until the job is changed? ${rules.join("; ")}`, "Always allow", "Don’t allow"),
  };
}

export function dismissal(eventIds, title) {
  return described(`dismiss ${eventIds[0]}`, "dismiss", { event_ids: eventIds.join(" ") }, `Dismissing ${shortened(title)}`, `Dismissed ${shortened(title)}.`);
}

export const markAllRead = (until, count) =>
  asking(described("read all", "read_all", { until }, "Marking all results read", "Marked all results read."),
    `Mark all ${counted(count, "result")} as read?`, "Mark all read", "Keep them");

const forAll = (paused, doing, verb) =>
  described(`all ${paused}`, "update_cron", { job_id: "*", paused }, doing, (reply) => `${verb} ${counted(reply.job_ids?.length ?? 1, "job")}.`);

/** `hidden` is how many of them the filter hides. */
export const pauseAll = (count, hidden) => asking(forAll(true, "Pausing all jobs", "Paused"),
  `Pause every job${hidden ? `, also the ${hidden.toLocaleString()} that the filter hides` : ""}? None will run until you resume.`,
  `Pause ${counted(count, "job")}`, "Keep them running");

export const resumeAll = (count) => asking(forAll(false, "Resuming all jobs", "Resumed"),
  "Resume every job that was paused with the others?", `Resume ${counted(count, "job")}`, "Keep them paused");
