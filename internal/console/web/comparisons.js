// What a proposal would change, compared with what is there now.
//
// A comparison may ask a cluster or a database, so it is made beside the page's looks, one at a time,
// and again only now and then. A later one never takes the place of what is on the screen if that
// would change what Approve does: the person must ask to see it first.

import { get, segments } from "./api.js";
import { changed } from "./dialog.js";

const AGAIN_AFTER_MS = 5000;
const AGAIN_AT_LATEST_MS = 30_000;
const TIMEOUT_MS = 60_000;

export const ofRows = (action) => action.request.method === "ROWS";

/** All that an action of rows may change lies in these. */
export const scopesOfAction = (action) =>
  ofRows(action) && action.request.body ? JSON.parse(action.request.body).scopes : [action.scope];

const whatIsApproved = (c) =>
  JSON.stringify([
    c.approval?.digest,
    c.revision,
    c.current,
    c.proposed,
    !c.blocked,
    c.displaces && c.epoch,
  ]);

let visit = { query: null };

/**
 * Returns the comparison of an action on this visit to a page, which is known by its query object.
 * It has `shown` or `error` once it has been read, and `newer` if a later reading differs.
 */
export function comparison(query, action, rows) {
  if (visit.query !== query) {
    visit.stop?.abort();
    visit = { query, stop: new AbortController(), all: new Map(), turn: Promise.resolve() };
  }
  if (!visit.all.has(action.action)) visit.all.set(action.action, { due: 0 });
  const c = visit.all.get(action.action);
  // Rows can be shown after a decision too, with the conflicts that refused them.
  const wanted =
    action.state === "proposed" ? Date.now() >= c.due : ofRows(action) && c.state !== action.state;
  if (wanted && !c.reading) {
    const { signal } = visit.stop;
    Object.assign(c, { reading: true, due: Infinity });
    visit.turn = visit.turn.then(() => read(c, action, rows, signal));
  }
  return c;
}

async function read(c, action, rows, stop) {
  const began = Date.now();
  const route = `approvals/${segments(action.action)}/${ofRows(action) ? "rows" : "preview"}`;
  try {
    const signal = AbortSignal.any([stop, AbortSignal.timeout(TIMEOUT_MS)]);
    take(c, await get(route, ofRows(action) ? rows : {}, { signal }));
  } catch (error) {
    c.error = error;
  }
  // What is slow to compare is compared less often. A refusal is recorded as evidence, so it is not repeated.
  const pause = Math.min(AGAIN_AFTER_MS + 20 * (Date.now() - began), AGAIN_AT_LATEST_MS);
  if (c.due === Infinity && c.error?.code !== "forbidden") c.due = Date.now() + pause;
  Object.assign(c, { reading: false, state: action.state });
  changed();
}

function take(c, next) {
  if (next.approval && next.approval.state !== "proposed") return;
  const differs =
    c.shown?.applicable && next.applicable && whatIsApproved(c.shown) !== whatIsApproved(next);
  Object.assign(c, { error: null }, differs ? { newer: next } : { shown: next, newer: null });
}

export function showNewer(c) {
  Object.assign(c, { shown: c.newer ?? c.shown, newer: null });
  changed();
}

/** After a refused approval, the comparison is probably out of date. */
export function compareAgain(c) {
  c.due = 0;
  changed();
}
