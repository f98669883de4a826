// The inbox of proposals.

import { get, getOne } from "../api.js";
import { comparison } from "../comparisons.js";
import { changed } from "../dialog.js";
import { button, buttons, link, listQuery, note, pager, searchTools } from "../parts.js";
import { actionCard, isFinished } from "./action-card.js";

const PAGE = 10;
const MOST_CARDS = 30;
const ROWS = 10;

// One click approves, so no card may slide under the pointer. During a visit each keeps its place,
// also once it is decided, and new ones come last.
const visits = new WeakMap();

export const proposals = {
  title: "Proposals",
  tab: "proposals",
  tools: (query) => searchTools(query, "Name or worker"),
  async load(query) {
    if (!visits.has(query)) visits.set(query, new Map());
    const cards = visits.get(query);
    const page = await get("approvals", listQuery({ ...query, state: "proposed" }, PAGE));
    await update(cards, page.approvals);
    const all = [...cards.values()];
    const allRows = (a) => (next) =>
      next && note(link("action", { name: a.action }, "See all its rows"));
    function clear() {
      visits.delete(query);
      changed();
    }
    return [
      all.length === 0 && note("No proposal waits for a decision."),
      all.map((a) => actionCard(a, comparison(query, a, { limit: ROWS }), allRows(a))),
      all.length === MOST_CARDS && note("More may be waiting than fit here."),
      pager("proposals", query, page.next),
      buttons(
        (all.length === MOST_CARDS || all.some((a) => a.state !== "proposed")) &&
          button("Show only those that wait", clear),
        link("actions", { state: "finished" }, "Finished actions"),
      ),
    ];
  },
};

async function update(cards, waiting) {
  for (const a of cards.values()) {
    if (isFinished(a) || waiting.some((other) => other.action === a.action)) continue;
    try {
      cards.set(a.action, await getOne("approvals", a.action));
    } catch (error) {
      if (error.code !== "not_found") throw error;
      cards.delete(a.action); // a restore has lost it
    }
  }
  for (const a of waiting) {
    if (cards.has(a.action) || cards.size < MOST_CARDS) cards.set(a.action, a);
  }
}
