// Draws a scope's events in their order: a lane for each hold and each owner.

import { covers } from "../api.js";
import { h, svg } from "../dom.js";
import { clockTime, grantsIn } from "../parts.js";
import { describe } from "./evidence.js";

const WIDTH = 1160;
const LEFT = 190;
const TOP = 30;
const LANE = 34;
const MAX_LANES = 14;
const CHAR = 7.3;

const MARKS = {
  written: { style: "write", path: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0", label: "write" },
  rejected: { style: "reject", path: "M-5-5L5 5M5-5L-5 5", label: "rejected write" },
  refused: {
    style: "observe",
    path: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0M-4 4L4-4",
    label: "other refusal",
  },
  would_reject: { style: "observe", path: "M-5-5L5 5M5-5L-5 5", label: "would reject" },
  effect_began: { style: "effect", path: "M0-6L6 0L0 6L-6 0z", label: "effect" },
  acknowledged: { style: "ack", path: "M-5 0L-1 4L5-5", label: "acknowledged" },
};
const ENDINGS = ["released", "expired", "ended"];
const WRITES = ["write", "PUT", "PATCH", "DELETE"];
const CHANGES = ["granted", "held", "resumed", ...ENDINGS];

function markOf({ kind, operation }) {
  if (kind === "rejected" && !WRITES.includes(operation)) return MARKS.refused;
  return MARKS[kind === "recorded" ? "written" : kind];
}

/**
 * Sorts events into lanes. A span is a grant or a hold, known by its epoch; it lacks from or
 * to where that lies outside the events shown.
 */
function arrange(events, view) {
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

  for (const [at, e] of events.entries()) {
    if (e.kind === "granted") span(lane("grant", e.executor, e.scope), e.epoch).from = at;
    if (ENDINGS.includes(e.kind)) {
      // A hold ends its grants at once, though their own events come after it.
      const held = events.findIndex((other) => other.kind === "held" && other.epoch === e.epoch);
      span(lane("grant", e.executor, e.scope), e.grant_epoch).to = held < 0 ? at : held;
    }
    if (e.kind === "resumed") span(lane("hold", e.executor, e.scope), e.grant_epoch).to = at;
    if (e.kind === "held") {
      const holds = lane("hold", e.executor, e.scope);
      for (const replaced of holds.spans.values()) replaced.to ??= at;
      span(holds, e.epoch).from = at;
    }
  }
  // What began before these events and still stands has no event among them.
  const standsThroughout = (of, epoch, since) =>
    Date.parse(since) < Date.parse(events[0].time) && span(of(), epoch);
  for (const o of grantsIn(view)) {
    standsThroughout(() => lane("grant", o.executor, o.scope), o.epoch, o.granted_at);
  }
  for (const o of view.holds ?? []) {
    standsThroughout(() => lane("hold", o.executor, o.scope), o.epoch, o.requested_at);
  }

  // So has a grant that wrote here and has ended since.
  for (const e of events) {
    if (e.kind === "written" && e.epoch && !owning.has(e.epoch)) {
      span(lane("grant", e.actor, e.scope), e.epoch);
    }
  }
  // A hold ends its grants at once, even if their own events are on the next page.
  for (const [at, e] of events.entries()) {
    if (e.kind !== "held" || !e.scope) continue;
    for (const of of lanes.values()) {
      if (of.kind !== "grant" || !(covers(e.scope, of.scope) || covers(of.scope, e.scope)))
        continue;
      for (const open of of.spans.values()) if (open.epoch < e.epoch) open.to ??= at;
    }
  }

  for (const [at, e] of events.entries()) {
    if (!markOf(e)) continue;
    const owners = [...(owning.get(e.grant_epoch ?? e.submitted_epoch ?? e.epoch) ?? [])];
    const owner = owners.find((other) => covers(other.scope, e.scope ?? "")) ?? owners[0];
    let of;
    if (e.kind === "acknowledged") of = lane("hold", e.executor, e.scope);
    else if (owner && [e.actor, e.executor].includes(owner.who)) of = owner;
    else of = lane("grant", e.executor ?? e.actor, e.scope);
    of.marks.push({ at, event: e });
  }
  return [...lanes.values()].sort((a, b) => (b.kind === "hold") - (a.kind === "hold"));
}

export function timeline(events, view) {
  const all = arrange(events, view);
  const lanes = all.slice(0, MAX_LANES);
  const step = (WIDTH - LEFT - 20) / Math.max(events.length, 8);
  const x = (at) => Math.round(LEFT + (at + 0.5) * step);
  const bottom = TOP + lanes.length * LANE;
  const label = `${events.length} events in order. The table below lists the same events.`;
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${bottom + 24}`, role: "img", "aria-label": label },
    svg("text", { x: 0, y: 16, class: "axis" }, "Epoch"),
    svg("text", { x: 0, y: bottom + 18, class: "axis" }, "UTC"),
    epochs(events, x, bottom),
    labels(
      events.map((e, at) => [x(at), clockTime(e.time)]),
      bottom + 18,
      "axis",
    ),
    lanes.map((lane, row) => drawLane(lane, TOP + (row + 0.5) * LANE, x, view.scope)),
  );
  return h(
    "figure",
    { class: "timeline" },
    h("div", { class: "scrolls", tabindex: 0 }, drawing),
    h(
      "figcaption",
      null,
      Object.values(MARKS).map((m) =>
        h(
          "span",
          null,
          svg("svg", { viewBox: "-8 -8 16 16", "aria-hidden": "true" }, shape(m)),
          m.label,
        ),
      ),
      h(
        "span",
        null,
        "In order, not to scale. Writes to targets are drawn only if they are recorded, and a little late.",
      ),
      all.length > lanes.length &&
        h(
          "span",
          null,
          `${all.length - lanes.length} more lanes are left out: open a narrower scope.`,
        ),
    ),
  );
}

function epochs(events, x, bottom) {
  const firsts = new Map();
  for (const [at, e] of events.entries()) {
    if (CHANGES.includes(e.kind) && !firsts.has(e.epoch)) firsts.set(e.epoch, x(at));
  }
  const places = [...firsts].map(([epoch, at]) => [at, String(epoch)]);
  return [
    places.map(([at]) => svg("line", { x1: at, x2: at, y1: 22, y2: bottom, class: "rule" })),
    labels(places, 16, "epoch"),
  ];
}

/** Leaves out a label that would repeat or touch the one before. */
function labels(places, y, style) {
  let [end, last] = [0, ""];
  return places.map(([at, text]) => {
    const half = (text.length * CHAR) / 2;
    const x = Math.min(at, WIDTH - half);
    if (x - half < end + 6 || text === last) return null;
    [end, last] = [x + half, text];
    return svg("text", { x, y, class: `${style} centred` }, text);
  });
}

const shape = (mark, properties, ...children) =>
  svg("path", { d: mark.path, class: `mark ${mark.style}`, ...properties }, children);

function drawLane(lane, y, x, shownScope) {
  const title =
    lane.kind === "hold"
      ? `Hold on ${lane.scope ?? lane.who}`
      : `${lane.who}${lane.scope && lane.scope !== shownScope ? ` · ${lane.scope}` : ""}`;
  const letters = [...title];
  const bars = [...lane.spans.values()].map(({ epoch, from, to }) => {
    const [left, right] = [from === undefined ? LEFT : x(from), to === undefined ? WIDTH : x(to)];
    return svg(
      "rect",
      { x: left, y: y - 10, width: Math.max(2, right - left), height: 20, rx: 3, class: lane.kind },
      svg("title", null, `${title}, epoch ${epoch}`),
    );
  });
  return svg(
    "g",
    { key: lane.key },
    svg("line", { x1: LEFT, x2: WIDTH, y1: y, y2: y, class: "track" }),
    // A viewport of its own clips the name, however wide its characters are.
    svg(
      "svg",
      { y: y - LANE / 2, width: LEFT - 8, height: LANE },
      svg(
        "text",
        { y: LANE / 2 + 4 },
        // The scopes of siblings differ only at the end.
        letters.length > 24
          ? [...letters.slice(0, 12), "…", ...letters.slice(-11)].join("")
          : title,
        svg("title", null, title),
      ),
    ),
    bars,
    lane.marks.map(({ at, event }) =>
      shape(
        markOf(event),
        { transform: `translate(${x(at)} ${y})` },
        svg("title", null, `${event.kind}: ${describe(event)}`),
      ),
    ),
  );
}
