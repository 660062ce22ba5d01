// A job's days off, as a list. Each is a term of `skip`: a day, a range, a calendar, an
// exception from it, or `next`.

import { h } from "./dom.js";
import { dayRange } from "./words.js";

function dayOffInWords(term) {
  if (term === "next") return "The next run";
  if (term.startsWith("holidays:")) return `Holidays of ${term.slice("holidays:".length)}`;
  if (term.startsWith("except:")) return `Except ${dayOffInWords(term.slice("except:".length))}`;
  const [first, last = first] = term.split("..").map((day) => new Date(`${day}T00:00`));
  return last >= first ? dayRange(first, last) : term;
}

/** `removeButton(term, words, props)` gives the button that takes one back. */
export function daysOffList(terms, removeButton) {
  const skippedRuns = terms.filter((term) => term === "next").length;
  return h("ul", { key: "days-off", class: "removable" }, [...new Set(terms)].map((term) => {
    const words = term === "next" && skippedRuns > 1 ? `The next ${skippedRuns} runs` : dayOffInWords(term);
    return h("li", { key: term }, h("span", {}, words), removeButton(term, words, { class: "quiet", "aria-label": `Remove ${words}` }));
  }));
}
