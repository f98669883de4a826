// Small pieces that the views share.

import { Problem, queryString, serverNow } from "./api.js";
import { h } from "./dom.js";

export const href = (page, query) => `#/${page}${queryString(query)}`;

/**
 * The page and the query in the address bar. A filter is there as soon as it is left, before the
 * page has been drawn for it, so a button that acts on the filter reads it from here.
 */
export function address() {
  const [, page = "", search = ""] = location.hash.match(/^#\/([^?]*)\??(.*)/) ?? [];
  return { name: page, query: Object.fromEntries(new URLSearchParams(search)) };
}

export function go(page, query) {
  location.hash = href(page, query);
}

export const link = (page, query, ...label) => h("a", { href: href(page, query) }, label);

export const name = (text) => h("code", null, text);

export const scopeLink = (scope) => scope && link("scope", { scope }, name(scope));

/** All the scopes of a holder or a waiter. */
export const scopesOf = (of) => [of.scope, ...(of.also ?? [])];

/** The grants in a scope's view, each parent before its children. */
export const grantsIn = (view) =>
  [...(view.supervisors ?? []), view.holder, ...(view.beneath ?? [])].filter(Boolean);

export const quiet = (...text) => h("span", { class: "quiet" }, text);

export const note = (...text) => h("p", { class: "quiet" }, text);

export const number = (n) => n.toLocaleString("en");

export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

export const list = (items) => items.map((item, i) => [i > 0 && ", ", item]);

/** Shows the first few of some items, and counts the rest. */
export const some = (items, show, limit) => [
  list(items.slice(0, limit).map(show)),
  items.length > limit && ` and ${items.length - limit} more`,
];

/** A button's key is its meaning, so a render never turns it into another under the operator's hand. */
export const button = (label, onclick, { about, kind } = {}) =>
  h(
    "button",
    {
      type: "button",
      key: `${label} ${about}`,
      class: kind,
      "aria-label": about && `${label} ${about}`,
      onclick,
    },
    label,
  );

const TONES = {
  good: ["full", "acknowledged", "drained", "ready", "done", "applied"],
  busy: ["open", "proposed", "active", "approved", "claimed", "planned", "running"],
  stop: ["held", "declined"],
  warn: [
    "partial",
    "pending",
    "draining",
    "unknown",
    "observing",
    "unreachable",
    "obstructed",
    "gap",
  ],
  bad: ["sealed", "missing", "rejected", "refused"],
};
const SIGNS = { good: "✓", busy: "●", stop: "■", warn: "▲", bad: "✕", idle: "○" };

/** A state in three ways: word, shape and colour. */
export function badge(state, label = state) {
  const tone = Object.keys(TONES).find((t) => TONES[t].includes(state)) ?? "idle";
  return h(
    "span",
    { class: `badge ${tone}` },
    h("span", { "aria-hidden": "true" }, `${SIGNS[tone]} `),
    label,
  );
}

/** The one thing to know on a page, with what to do about it. */
export const callout = (tone, title, ...content) =>
  h(
    "div",
    { class: `callout ${tone}` },
    h("h2", { role: "status" }, h("span", { "aria-hidden": "true" }, `${SIGNS[tone]} `), title),
    content,
  );

/** Times are in UTC, as in the evidence and the logs. The date is left out today. */
export function clockTime(at) {
  const [day, time] = new Date(at).toISOString().slice(0, 19).split("T");
  return new Date(serverNow()).toISOString().startsWith(day) ? time : `${day} ${time}`;
}

export const time = (at) => at && h("time", { datetime: at, title: at }, `${clockTime(at)} UTC`);

function duration(ms) {
  const s = Math.ceil(ms / 1000);
  if (s < 120) return `${s} s`;
  if (s < 7200) return `${Math.floor(s / 60)} min ${s % 60} s`;
  return s < 172_800 ? `${Math.floor(s / 3600)} h` : `${Math.floor(s / 86_400)} days`;
}

function remaining(until) {
  if (document.body.classList.contains("stale")) return "not known";
  const ms = Date.parse(until) - serverNow();
  // A renewal may have come since the last look, and only the server ends a lease.
  return ms > 0 ? `${duration(ms)} left` : "due";
}

export const countdown = (until) =>
  h("time", { "data-until": until, title: until }, remaining(until));

export function tickCountdowns() {
  for (const element of document.querySelectorAll("[data-until]")) {
    const text = remaining(element.dataset.until);
    if (element.textContent !== text) element.firstChild.data = text;
  }
}

export const section = (title, ...content) =>
  h("section", { key: title }, h("h2", null, title), content);

export const heading = (title, ...beside) =>
  h("div", { class: "heading" }, h("h1", null, title), beside);

export const buttons = (...content) => h("div", { class: "buttons" }, content);

/** Shows rows. Each column is a title and the function that makes its cell. */
export function table(rows, key, columns, empty) {
  if (!rows.length) return note(empty);
  const cells = (row) =>
    Object.entries(columns).map(([title, cell]) =>
      h("td", { "data-title": title, class: !title && "end" }, cell(row)),
    );
  const titles = Object.keys(columns).map((title) => h("th", { scope: "col" }, title));
  return h(
    "table",
    null,
    h("thead", null, h("tr", null, titles)),
    h(
      "tbody",
      null,
      rows.map((row) => h("tr", { key: key(row) }, cells(row))),
    ),
  );
}

/** Shows terms with their values, leaving out those that have none. */
export const facts = (values) =>
  h(
    "dl",
    null,
    Object.entries(values).map(([term, value]) =>
      value || value === 0
        ? h("div", { key: term }, h("dt", null, term), h("dd", null, value))
        : null,
    ),
  );

/** Links to the first and next pages. The browser's Back leads to the one before. */
export function pager(page, query, next, cursor = "after") {
  if (!query[cursor] && !next) return null;
  const to = (at, label) =>
    h("a", { key: label, href: href(page, { ...query, [cursor]: at }) }, label);
  const newestFirst = cursor === "before";
  return h(
    "nav",
    { class: "buttons", "aria-label": "Pages" },
    query[cursor] ? to("", newestFirst ? "Newest" : "First page") : null,
    next ? to(next, newestFirst ? "Older" : "Next page") : null,
  );
}

export const field = (label, control, hint) =>
  h("label", null, h("span", null, label), control, hint && h("small", null, hint));

export const input = (name, properties) =>
  h("input", { name, autocomplete: "off", spellcheck: "false", ...properties });

export const choice = (type, group, value, label) =>
  h(
    "label",
    { class: "choice" },
    h("input", { type, name: group, value, required: type === "radio" }),
    label,
  );

// A browser's own control for a time has no value until all of it is filled in.
export const timeField = (label, name, value) =>
  field(`${label} (UTC)`, input(name, { value, placeholder: "YYYY-MM-DD hh:mm" }));

/** Turns the text of a time field into a time for the server. A date alone is the start of that day. */
export function utc(text) {
  if (!text) return undefined;
  const [, day, minute = "00:00", second = ":00"] =
    text.match(/^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d)(:\d\d)?)?$/) ?? [];
  if (day) return `${day}T${minute}${second}Z`;
  throw new Problem(
    "invalid",
    `${text} is not a time. Write one as 2031-05-04 or 2031-05-04 03:00.`,
  );
}

/** Options map each value to its label. */
export const select = (name, options, chosen) =>
  h(
    "select",
    { name },
    Object.entries(options).map(([value, label]) =>
      h("option", { value, selected: value === chosen }, label),
    ),
  );

export const problem = (error) =>
  h(
    "p",
    { class: "problem", role: "alert" },
    h("strong", null, error.code ?? "error"),
    " ",
    error.message,
  );

/** The controls above a list. They are made once, and no render touches them. */
export function searchTools(query, hint, states = [], unchosen = "Any") {
  const options = { "": unchosen, ...Object.fromEntries(states.map((state) => [state, state])) };
  return [
    field("Search", input("search", { type: "search", value: query.search, placeholder: hint })),
    field("At or beneath", input("scope", { value: query.scope, placeholder: "/" })),
    states.length > 0 && field("State", select("state", options, query.state)),
  ];
}

export const listQuery = ({ scope, search, state, after }, limit = 50) => ({
  scope,
  search,
  state,
  after,
  limit,
});
