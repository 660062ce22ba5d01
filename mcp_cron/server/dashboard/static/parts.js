// The small pieces that several views share.

import { h } from "./dom.js";
import { capitalised, dayAndTime, fromNow } from "./words.js";

export const mark = (status, props) => h("i", { class: `mark ${status}`, "aria-hidden": true, ...props });

export const badge = (status) => h("span", { class: `badge ${status}` }, mark(status), capitalised(status));

export const command = (text) => h("code", {}, text);

/** A message of the server's, whose commands stand in backticks. */
export const withCommands = (text) => text.split("`").map((part, index) => (index % 2 ? command(part) : part));

export function relativeTime(utc, now) {
  const time = Date.parse(utc);
  return h("time", { datetime: utc, title: dayAndTime(time, now) }, fromNow(time, now));
}

export const button = (label, onclick, props) => h("button", { key: label, type: "button", onclick, ...props }, label);
