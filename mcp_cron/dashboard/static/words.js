// Times and counts for people, in the browser's zone and locale.

const inLocale = (options) => new Intl.DateTimeFormat(undefined, options);
const DAY_AND_TIME = { weekday: "short", month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
const thisYear = inLocale(DAY_AND_TIME);
const otherYear = inLocale({ ...DAY_AND_TIME, year: "numeric" });

export const weekday = inLocale({ weekday: "short" }).format;
export const hour = inLocale({ hour: "numeric" }).format;
export const shortDay = inLocale({ month: "short", day: "numeric" }).format;
export const dayRange = (first, last) => inLocale({ dateStyle: "medium" }).formatRange(first, last);
export const zone = thisYear.resolvedOptions().timeZone;

export function dayAndTime(time, now) {
  const sameYear = new Date(time).getFullYear() === new Date(now).getFullYear();
  return (sameYear ? thisYear : otherYear).format(time);
}

function duration(milliseconds) {
  const seconds = Math.round(Math.abs(milliseconds) / 1000);
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

export function fromNow(time, now) {
  if (time > now) return `in ${duration(time - now)}`;
  return now - time < 10_000 ? "just now" : `${duration(now - time)} ago`;
}

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
export const capitalised = (word) => word[0].toUpperCase() + word.slice(1);
export const shortened = (text) => (text.length > 60 ? `${text.slice(0, 59)}…` : text);
export const titleOf = (job) => shortened(job.name ?? job.prompt);

export function dollars(amount) {
  const digits = amount > 0 && amount < 0.1 ? 4 : 2;
  return amount.toLocaleString("en-US", { style: "currency", currency: "USD", maximumFractionDigits: digits });
}

/** The cost of some runs' totals, which leave out the runs that reported none. */
export function costInWords({ cost_usd, runs_without_cost }) {
  if (cost_usd === null) return "an unknown cost";
  return runs_without_cost ? `${dollars(cost_usd)}, and ${counted(runs_without_cost, "run")} of unknown cost` : dollars(cost_usd);
}

/** When a run began, or when it was due if it never did. */
export const startOf = (run) => run.claimed_at_utc ?? run.slot_at_utc;

/** How long after it was due a run began, if that is worth saying. */
export function lateness({ slot_at_utc, claimed_at_utc }) {
  const late = Date.parse(claimed_at_utc) - Date.parse(slot_at_utc);
  return late >= 60_000 && `${duration(late)} late`;
}

export const timeTaken = ({ claimed_at_utc, ended_at_utc }) =>
  claimed_at_utc && ended_at_utc && duration(Date.parse(ended_at_utc) - Date.parse(claimed_at_utc));
