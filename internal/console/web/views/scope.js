import { get, getScope, serverNow } from "../api.js";
import { holdScope } from "../decisions/hold.js";
import { h } from "../dom.js";
import {
  badge,
  buttons,
  count,
  heading,
  link,
  name,
  note,
  pager,
  quiet,
  section,
} from "../parts.js";
import { hourBefore } from "./changes.js";
import { eventsTable } from "./evidence.js";
import { holdCard } from "./hold-card.js";
import { findHold, partialFirst } from "./holds.js";
import { leadUp } from "./lanes.js";
import { outstandingTable } from "./outstanding.js";
import { cutShort, ownersTable, waitersTable } from "./owners.js";
import { timeline } from "./timeline.js";

const EVENTS = 40;
const SHOWN_HOLDS = 10;
const SHOWN_EXECUTORS = 4;
const SHOWN_OWNERS = 25;

export const scope = {
  title: "Scope",
  tab: "scopes",
  async load(query, status) {
    const view = await getScope(query.scope ?? "/");
    const { events } = await get("events", {
      scope: view.scope,
      before: query.before,
      newest: true,
      limit: EVENTS,
    });
    const holds = partialFirst([
      ...(view.holds ?? []),
      ...(await heldExecutors(view, events, status)),
    ]);
    const within = { scope: view.scope };
    return [
      heading(
        lineage(view.scope),
        badge(view.state),
        quiet(`Epoch ${view.epoch}`),
        buttons(
          link("scopes", within, "Scopes beneath"),
          link("changes", { ...within, since: hourBefore(serverNow()) }, "Recent changes"),
          link("documents", within, "Documents"),
          !holds.some((hold) => hold.scope === view.scope) && holdScope(view.scope, view),
        ),
      ),
      policy(view.policy),
      holds.slice(0, SHOWN_HOLDS).map((hold) => holdCard(hold, view)),
      holds.length > SHOWN_HOLDS && note(link("holds", within, "See all holds")),
      view.state !== "held" && section("Owners", ownersTable(view, SHOWN_OWNERS)),
      view.waiters.length > 0 && section("Waiting", waitersTable(view)),
      view.outstanding.length > 0 && section("Outstanding", outstandingTable(view.outstanding)),
      cutShort(view),
      section(
        "Timeline",
        events.length > 0 && timeline(events, await earlier(query, view, events), view),
        pager("scope", query, events.length === EVENTS && events[0].seq, "before"),
        eventsTable(events.toReversed()),
      ),
    ];
  },
};

// The past does not change, so it is read once for each visit to a page.
const pasts = new WeakMap();

/** On the newest page, all that was in force at its start has ended there or is in the view. */
async function earlier(query, view, events) {
  if (!query.before) return { events: [], whole: true };
  if (!pasts.has(query)) pasts.set(query, await leadUp(view.scope, events[0].seq));
  return pasts.get(query);
}

/** The holds on executors that lost a grant here to a hold, or that wait here. */
async function heldExecutors(view, events, status) {
  if (view.scope === "/" || status.holds === (view.holds?.length ?? 0)) return [];
  const stopped = events.filter((e) => e.kind === "ended" && e.state === "held").toReversed();
  const names = [...new Set([...stopped, ...view.waiters].map((each) => each.executor))];
  const holds = names.slice(0, SHOWN_EXECUTORS).map((executor) => findHold({ executor }));
  return (await Promise.all(holds)).filter(Boolean);
}

function lineage(path) {
  const parts = path === "/" ? [] : path.split("/");
  const above = parts
    .slice(0, -1)
    .map((part, i) => [
      link("scope", { scope: parts.slice(0, i + 1).join("/") }, h("bdi", null, part)),
      "/",
    ]);
  return h("code", null, above, h("bdi", null, parts.at(-1) ?? "/"));
}

const policy = (p) =>
  note(
    "Policy of ",
    name(p.prefix),
    `: takeover ${p.takeover}, effects ${p.effects}, rule ${p.rule}`,
    p.require_approval && ", approval required",
    p.max_rows && `, at most ${count(p.max_rows, "row")} a grant`,
    p.max_rows_hourly && `, a hold after ${count(p.max_rows_hourly, "row")} an hour`,
  );
