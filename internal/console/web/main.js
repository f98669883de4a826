// Routes to a view, and keeps it live.
//
// A view has a title, a tab, load(query, status), which returns the page's content, and
// optionally tools(query), which returns the controls that set the query. One that shows
// a snapshot says so, and each of its addresses is then a page of its own.

import { adoptSession, get, serverNow, session, sleep } from "./api.js";
import { announce } from "./dialog.js";
import { h, render } from "./dom.js";
import { drawFrame } from "./frame.js";
import { address, heading, href, problem, tickCountdowns } from "./parts.js";
import { askToSignIn } from "./signin.js";
import { getStatus } from "./status.js";
import { action, actions } from "./views/actions.js";
import { changes } from "./views/changes.js";
import { documents, documentView } from "./views/documents.js";
import { effect, effects, permit } from "./views/effects.js";
import { evidence } from "./views/evidence.js";
import { hold, holds } from "./views/holds.js";
import { overview } from "./views/overview.js";
import { proposals } from "./views/proposals.js";
import { scope } from "./views/scope.js";
import { scopes } from "./views/scopes.js";
import { targets } from "./views/targets.js";
import { undo } from "./views/undo.js";

const VIEWS = new Map(
  Object.entries({
    scopes,
    scope,
    holds,
    hold,
    changes,
    undo,
    effects,
    effect,
    permit,
    proposals,
    actions,
    action,
    targets,
    documents,
    document: documentView,
    evidence,
  }),
);

// Waiters and renewals leave no event, so the wait for one is also the period of a poll.
// It is short because a browser has six connections to a server, and a hold needs one.
const EVENT_WAIT_MS = 2000;
const MIN_PAUSE_MS = 300;
const RETRY_MS = 1000;
const HIDDEN_POLL_MS = 15_000;
const STALE_AFTER_MS = 8000;
const TYPING_PAUSE_MS = 150;
// Asking again would not help, and each forbidden request is recorded as evidence.
const FINAL = ["forbidden", "invalid", "too_large"];

// The parts of a query that say what a page is about.
const SUBJECTS = ["scope", "path", "executor", "name", "id"];

const main = document.querySelector("main");
const [tools, page] = ["tools", "page"].map((id) => document.getElementById(id));

const state = { route: null, view: null, status: null, lost: null, seenAt: 0 };
let heardAt = Date.now();
let woken = Promise.withResolvers();
const wake = () => woken.resolve();

function readRoute() {
  state.route = { ...address(), refused: false };
  state.view = VIEWS.get(state.route.name) ?? overview;
  wake();
}

function navigate() {
  const before = state.route;
  readRoute();
  const { view, route } = state;
  const subject = (r) => JSON.stringify([r?.name, ...SUBJECTS.map((key) => r?.query[key])]);
  for (const form of tools.querySelectorAll("form")) form.inert = true;
  tools.replaceChildren(...(view.tools ? [heading(view.title), toolbar(view, route)] : []));
  announce();
  drawFrame(state);
  if (subject(before) === subject(route) && !view.snapshot) return;
  // Another scope's buttons must not stay under this address while it loads.
  page.replaceChildren(h("p", { class: "quiet" }, "Loading…"));
  scrollTo(0, 0);
  if (before && !document.querySelector("dialog[open]")) main.focus({ preventScroll: true });
}

function toolbar(view, route) {
  let timer;
  function apply() {
    clearTimeout(timer);
    // A field that is taken off the page reports its change, when the address is another page's already.
    if (form.inert) return;
    const typed = [...new FormData(form)].map(([name, value]) => [name, value.trim()]);
    history.replaceState(null, "", href(route.name, Object.fromEntries(typed)));
    readRoute();
  }
  function oninput(event) {
    clearTimeout(timer);
    // Half of a scope is another scope, and perhaps a forbidden one.
    if (event.target.type === "search") timer = setTimeout(apply, TYPING_PAUSE_MS);
  }
  function onsubmit(event) {
    event.preventDefault();
    apply();
  }
  const form = h(
    "form",
    { role: "search", oninput, onchange: apply, onsubmit },
    view.tools(route.query),
  );
  return form;
}

async function loadPage({ view, route, status }) {
  if (route.refused) return;
  let content;
  try {
    content = await view.load(route.query, status);
  } catch (error) {
    route.refused = FINAL.includes(error.code);
    if (!route.refused && error.code !== "not_found") throw error;
    content = problem(error);
  }
  if (route === state.route) render(page, content);
}

async function look() {
  try {
    state.status = await getStatus();
    drawFrame(state); // a seal shows even if the page cannot be loaded
    await loadPage(state);
    Object.assign(state, { lost: null, seenAt: serverNow() });
    heardAt = Date.now();
  } catch (error) {
    if (!error.code) reportError(error);
    state.lost = error;
  }
  drawFrame(state);
}

async function nextChange(took) {
  if (state.lost) return sleep(RETRY_MS);
  if (document.hidden) return sleep(HIDDEN_POLL_MS);
  const after = state.status.events;
  // A page that is slow to load is loaded less often, so that watching does not burden the server.
  const pause = sleep(Math.min(EVENT_WAIT_MS, Math.max(MIN_PAUSE_MS, 4 * took)));
  await Promise.allSettled([pause, waitForEvent(after)]);
}

// One wait at a time, however often the loop is woken.
let waiting = null;
function waitForEvent(after) {
  waiting ??= get("events", { after, limit: 1, wait_ms: EVENT_WAIT_MS }).finally(() => {
    waiting = null;
  });
  return waiting;
}

async function signInAgain() {
  const was = JSON.stringify(session.identity);
  if (!(await adoptSession())) await askToSignIn(state.lost.message);
  if (JSON.stringify(session.identity) !== was) location.reload();
}

// A paused server refuses nothing, and a laptop that slept has asked nothing.
function watch() {
  const allowed = STALE_AFTER_MS + (document.hidden ? HIDDEN_POLL_MS : 0);
  if (!state.lost && Date.now() - heardAt > allowed) {
    state.lost = new Error("The server has not answered lately.");
    drawFrame(state);
  }
  tickCountdowns();
}

if (!(await adoptSession())) await askToSignIn();
heardAt = Date.now();
document.getElementById("app").hidden = false;
document.getElementById("skip").onclick = () => main.focus();
addEventListener("hashchange", navigate);
addEventListener("picket-changed", wake);
document.addEventListener("visibilitychange", wake);
setInterval(watch, 250);
navigate();
for (;;) {
  woken = Promise.withResolvers();
  const began = performance.now();
  await look();
  if (state.lost?.code === "unauthenticated") {
    await signInAgain();
    wake();
  }
  await Promise.race([woken.promise, nextChange(performance.now() - began)]);
}
