// Works out who owned and who held a scope during a page of its events.

import { covers, get } from "../api.js";
import { grantsIn } from "../parts.js";

export const ENDINGS = ["released", "expired", "ended"];

const STARTS = 50;
const ENDS = 1000;

/**
 * Reads the last starts of grants and holds before an event, and what ended since the first of
 * them. `whole` is false if an earlier one may have been left out.
 */
export async function leadUp(scope, before) {
  const read = (kinds, query) =>
    Promise.all(
      kinds.map(async (kind) => (await get("events", { scope, kind, before, ...query })).events),
    );
  const starts = await read(["granted", "held"], { newest: true, limit: STARTS });
  if (starts.flat().length === 0) return { events: [], whole: true };
  const after = Math.min(...starts.flat().map((e) => e.seq));
  const ends = await read([...ENDINGS, "resumed"], { after, limit: ENDS });
  // A start whose end was not read would be drawn as still open.
  if (ends.some((list) => list.length === ENDS)) return { events: [], whole: false };
  return {
    events: [...starts, ...ends].flat().sort((a, b) => a.seq - b.seq),
    whole: starts.every((list) => list.length < STARTS),
  };
}

/**
 * Sorts events into lanes, with a mark for each that isMarked. A span is a grant or a hold, known by
 * its epoch. Its from and to are places among the events: negative before them, or absent if not known.
 */
export function arrange(events, earlier, view, isMarked) {
  const placed = [...earlier, ...events].map((e, i) => [i - earlier.length, e]);
  const lanes = new Map();
  function lane(kind, who, scope) {
    const key = JSON.stringify([kind, who, scope]);
    if (!lanes.has(key)) lanes.set(key, { key, kind, who, scope, spans: new Map(), marks: [] });
    return lanes.get(key);
  }
  const owning = new Map(); // by a grant's epoch, its lanes: one for each of its scopes
  function span(of, epoch) {
    if (!of.spans.has(epoch)) of.spans.set(epoch, { epoch });
    if (of.kind === "grant") owning.set(epoch, (owning.get(epoch) ?? new Set()).add(of));
    return of.spans.get(epoch);
  }

  const heldAt = new Map(
    placed.filter(([, e]) => e.kind === "held").map(([at, e]) => [e.epoch, at]),
  );
  for (const [at, e] of placed) {
    if (e.kind === "granted") span(lane("grant", e.executor, e.scope), e.epoch).from = at;
    if (ENDINGS.includes(e.kind)) {
      // A hold ends its grants at once, though their own events come after it.
      span(lane("grant", e.executor, e.scope), e.grant_epoch).to = heldAt.get(e.epoch) ?? at;
    }
    if (e.kind === "resumed") span(lane("hold", e.executor, e.scope), e.grant_epoch).to = at;
    if (e.kind === "held") {
      const holds = lane("hold", e.executor, e.scope);
      for (const replaced of holds.spans.values()) replaced.to ??= at;
      span(holds, e.epoch).from = at;
    }
  }
  // What began before these events and still stands has no event among them.
  const isEarlier = (since) => Date.parse(since) < Date.parse(events[0].time);
  for (const o of grantsIn(view)) {
    if (isEarlier(o.granted_at)) span(lane("grant", o.executor, o.scope), o.epoch);
  }
  for (const o of view.holds ?? []) {
    const joined = [...(o.earlier ?? []), o];
    const at = joined.findLastIndex((each) => isEarlier(each.requested_at));
    if (at < 0) continue;
    span(lane("hold", o.executor, o.scope), joined[at].epoch).to ??= heldAt.get(
      joined[at + 1]?.epoch,
    );
  }

  // So has a grant that wrote here and has ended since.
  for (const e of events) {
    if (e.kind === "written" && e.epoch && !owning.has(e.epoch)) {
      span(lane("grant", e.actor, e.scope), e.epoch);
    }
  }
  // A hold ends its grants at once, even if their own events are on the next page.
  for (const [at, e] of placed) {
    if (e.kind !== "held" || !e.scope) continue;
    for (const of of lanes.values()) {
      if (of.kind !== "grant" || !(covers(e.scope, of.scope) || covers(of.scope, e.scope)))
        continue;
      for (const open of of.spans.values()) if (open.epoch < e.epoch) open.to ??= at;
    }
  }

  for (const [at, e] of events.entries()) {
    if (!isMarked(e)) continue;
    const owners = [...(owning.get(e.grant_epoch ?? e.submitted_epoch ?? e.epoch) ?? [])];
    const owner = owners.find((other) => covers(other.scope, e.scope ?? "")) ?? owners[0];
    let of;
    if (e.kind === "acknowledged") of = lane("hold", e.executor, e.scope);
    else if (owner && [e.actor, e.executor].includes(owner.who)) of = owner;
    else of = lane("grant", e.executor ?? e.actor, e.scope);
    of.marks.push({ at: e.written_at ? placeOfWrite(e, at, events) : at, event: e });
  }
  return [...lanes.values()]
    .map((of) => ({ ...of, spans: [...of.spans.values()].filter(({ to = 0 }) => to >= 0) }))
    .filter((of) => of.spans.length + of.marks.length > 0)
    .sort((a, b) => (b.kind === "hold") - (a.kind === "hold"));
}

/** A target's write enters the evidence late. It is drawn where it happened, or it would seem to outlast its grant. */
function placeOfWrite(write, at, events) {
  const later = events.findIndex((e) => Date.parse(e.time) > Date.parse(write.written_at));
  return later < 0 || later >= at ? at : later - 0.5;
}
