// Times and counts for people, in the browser's zone and locale.

const inLocale = (options) => new Intl.DateTimeFormat(undefined, options);
const DAY_AND_TIME = { weekday: "short", month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
const thisYear = inLocale(DAY_AND_TIME);
const otherYear = inLocale({ ...DAY_AND_TIME, year: "numeric" });

export const weekday = inLocale({ weekday: "short" }).format;
export const zone = thisYear.resolvedOptions().timeZone;

export function dayAndTime(time, now) {
  const sameYear = new Date(time).getFullYear() === new Date(now).getFullYear();
  return (sameYear ? thisYear : otherYear).format(time);
}

export function duration(milliseconds) {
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
export const titleOf = (job) => job.name ?? job.prompt;
