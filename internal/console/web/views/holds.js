// The list of holds, and one hold's page.

import { covers, get, getScope } from "../api.js";
import { holdExecutor } from "../decisions/hold.js";
import {
  buttons,
  callout,
  heading,
  link,
  listQuery,
  name,
  note,
  pager,
  searchTools,
  section,
} from "../parts.js";
import { eventsTable } from "./evidence.js";
import { holdCard } from "./hold-card.js";

export const holds = {
  title: "Holds",
  tab: "holds",
  tools: (query) => [searchTools(query, "Scope or executor", ["partial", "full"]), holdExecutor()],
  async load(query) {
    const page = await get("holds", listQuery(query, 20));
    const all = [...(await above(query)), ...page.holds];
    return [
      all.length
        ? all.map((hold) => holdCard(hold))
        : note("No hold matches, within your prefixes."),
      pager("holds", query, page.next),
    ];
  },
};

/** The wider holds that cover the scope of a filter. They come before its first page. */
async function above({ scope, state, search = "", after }) {
  if (!scope || after) return [];
  const view = await getScope(scope);
  return (view.holds ?? []).filter(
    (hold) =>
      hold.scope &&
      !covers(view.scope, hold.scope) &&
      hold.scope.includes(search) &&
      (!state || state === hold.containment),
  );
}

export const partialFirst = (all) =>
  all.toSorted(
    (a, b) => (b.containment === "partial") - (a.containment === "partial") || b.epoch - a.epoch,
  );

/** Returns the hold on exactly this scope or executor, if there is one. */
export async function findHold({ scope = "/", executor }) {
  // The view of / has all holds, and may be cut short before its own.
  if (!executor && scope !== "/") {
    const view = await getScope(scope);
    return view.holds?.find((hold) => hold.scope === view.scope);
  }
  for (let after; ; ) {
    const page = await get("holds", { search: executor ?? scope, after });
    const found = page.holds.find((hold) =>
      executor ? hold.executor === executor : hold.scope === scope,
    );
    if (found || !page.next) return found;
    after = page.next;
  }
}

export const hold = {
  title: "Hold",
  tab: "holds",
  async load({ scope = "/", executor }) {
    const found = await findHold({ scope, executor });
    const around = executor
      ? link("holds", {}, "All holds")
      : link("scope", { scope }, "Scope and timeline");
    return [
      heading("Hold", buttons(around)),
      found ? holdCard(found) : await lifted(scope, executor),
    ];
  },
};

async function lifted(scope, executor) {
  const { events } = await get("events", {
    scope: !executor && scope,
    kind: "resumed",
    newest: true,
  });
  const last = events.findLast((e) => (executor ? e.executor === executor : e.scope === scope));
  return [
    callout(
      "idle",
      ["There is no hold on ", name(executor ?? scope), " now"],
      executor ? "None is in force within your prefixes." : "A wider hold may still cover it.",
    ),
    last && section("The last one was lifted", eventsTable([last])),
  ];
}
