// The dashboard in a browser: the JSON API, with a bearer token that lasts as long as the tab.

import { Dashboard } from "./dashboard.js";

const TIMEOUT_MS = 15_000;
const signInForm = document.getElementById("sign-in");

function takeTokenFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    sessionStorage.setItem("token", token);
    history.replaceState(null, "", location.pathname);
  }
  return token;
}

function startAgainWith(token) {
  sessionStorage.setItem("token", token);
  location.reload();
}

function askForToken(wasRefused) {
  sessionStorage.removeItem("token");
  document.getElementById("dashboard").remove();
  document.getElementById("refused").hidden = !wasRefused;
  signInForm.hidden = false;
  signInForm.elements.token.focus();
  return new Promise(() => {}); // nothing goes on until the page is loaded again
}

async function request(method, name, query) {
  const token = sessionStorage.getItem("token");
  // Encoded, so that a stray character gets a refusal rather than an invalid header.
  const headers = token ? { Authorization: `Bearer ${encodeURI(token)}` } : {};
  let response, body;
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    response = await fetch(`api/${name}?${new URLSearchParams(query)}`, { method, headers, signal });
    if (response.status === 401) return askForToken(Boolean(token));
    body = await response.json();
  } catch {
    throw new Error("The server does not answer.");
  }
  if (!response.ok) throw body.error ?? new Error(`The server answered ${response.status}.`);
  return body;
}

signInForm.addEventListener("submit", (event) => {
  event.preventDefault();
  startAgainWith(signInForm.elements.token.value.trim().replace(/^bearer\s+/i, ""));
});
addEventListener("hashchange", () => takeTokenFromAddress() && location.reload());
takeTokenFromAddress();

new Dashboard({
  read: (view, query) => request("GET", view, query),
  act: (action, id) => request("POST", action, { id }),
  pollMs: 1000,
  isWatched: () => !document.hidden,
  signOut: sessionStorage.getItem("token") && (() => startAgainWith("")),
});
