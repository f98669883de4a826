// Draws a scope's events in their order: a lane for each hold and each owner.

import { h, svg } from "../dom.js";
import { clockTime, count } from "../parts.js";
import { describe } from "./evidence.js";
import { arrange, ENDINGS } from "./lanes.js";

// On a phone a lane's name stands above it, and the whole width is left for its events.
const WIDE = { width: 1160, left: 190, lane: 34, nameAbove: 0, letters: 24, scale: 1 };
const NARROW = { width: 340, left: 0, lane: 46, nameAbove: 20, letters: 44, scale: 0.7 };
const phone = matchMedia("(max-width: 48rem)");

const TOP = 30;
const MAX_LANES = 14;
const CHAR = 7.3;

const MARKS = {
  written: { style: "write", path: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0", label: "write" },
  rejected: { style: "reject", path: "M-5-5L5 5M5-5L-5 5", label: "rejected write or call" },
  refused: {
    style: "observe",
    path: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0M-4 4L4-4",
    label: "other refusal",
  },
  would_reject: { style: "observe", path: "M-5-5L5 5M5-5L-5 5", label: "would reject" },
  effect_began: { style: "effect", path: "M0-6L6 0L0 6L-6 0z", label: "effect or permit" },
  acknowledged: { style: "ack", path: "M-5 0L-1 4L5-5", label: "acknowledged" },
};
const ALIKE = { recorded: "written", permit_began: "effect_began" };
const WRITES = ["write", "PUT", "PATCH", "DELETE", "permit"];
const CHANGES = ["granted", "held", "resumed", ...ENDINGS];

function markOf({ kind, operation }) {
  if (kind === "rejected" && !WRITES.includes(operation)) return MARKS.refused;
  return MARKS[ALIKE[kind] ?? kind];
}

/** Earlier is what leadUp has read. */
export function timeline(events, earlier, view) {
  const all = arrange(events, earlier.events, view, markOf);
  const lanes = all.slice(0, MAX_LANES);
  const size = phone.matches ? NARROW : WIDE;
  const { width, left } = size;
  const step = (width - left - 20) / Math.max(events.length, 8);
  const x = (at) => (at < 0 ? left : Math.round(left + (at + 0.5) * step));
  const bottom = TOP + lanes.length * size.lane;
  const label = `${count(events.length, "event")} in order. The table below lists the same events.`;
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${bottom + 24}`, role: "img", "aria-label": label },
    left > 0 && [
      svg("text", { x: 0, y: 16, class: "axis" }, "Epoch"),
      svg("text", { x: 0, y: bottom + 18, class: "axis" }, "UTC"),
    ],
    epochs(events, x, bottom, size),
    labels(
      events.map((e, at) => [x(at), clockTime(e.time)]),
      bottom + 18,
      "axis",
      size,
    ),
    lanes.map((lane, row) => drawLane(lane, TOP + row * size.lane, x, view.scope, size)),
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
        "In order, not to scale. Writes to targets are drawn only if they are recorded, at their time by the target's clock.",
      ),
      !earlier.whole && h("span", null, "A grant or hold that began long before may be left out."),
      all.length > lanes.length &&
        h(
          "span",
          null,
          `${count(all.length - lanes.length, "more lane is", "more lanes are")} left out: open a narrower scope.`,
        ),
    ),
  );
}

function epochs(events, x, bottom, size) {
  const firsts = new Map();
  for (const [at, e] of events.entries()) {
    if (CHANGES.includes(e.kind) && !firsts.has(e.epoch)) firsts.set(e.epoch, x(at));
  }
  const places = [...firsts].map(([epoch, at]) => [at, String(epoch)]);
  return [
    places.map(([at]) => svg("line", { x1: at, x2: at, y1: 22, y2: bottom, class: "rule" })),
    labels(places, 16, "epoch", size),
  ];
}

/** Leaves out a label that would repeat or touch the one before. */
function labels(places, y, style, { width }) {
  let [end, last] = [-Infinity, ""];
  return places.map(([at, text]) => {
    const half = (text.length * CHAR) / 2;
    const x = Math.max(half, Math.min(at, width - half));
    if (x - half < end + 6 || text === last) return null;
    [end, last] = [x + half, text];
    return svg("text", { x, y, class: `${style} centred` }, text);
  });
}

const shape = (mark, properties, ...children) =>
  svg("path", { d: mark.path, class: `mark ${mark.style}`, ...properties }, children);

/** The scopes of siblings differ only at the end, so the middle is left out. */
function shorten(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  return [...letters.slice(0, most / 2), "…", ...letters.slice(1 - most / 2)].join("");
}

function drawLane(lane, top, x, shownScope, size) {
  const { width, left, nameAbove } = size;
  const y = top + (size.lane + nameAbove) / 2;
  const title =
    lane.kind === "hold"
      ? `Hold on ${lane.scope ?? lane.who}`
      : `${lane.who}${lane.scope && lane.scope !== shownScope ? ` · ${lane.scope}` : ""}`;
  const bars = lane.spans.map(({ epoch, from = -1, to }) => {
    const length = Math.max(2, (to === undefined ? width : x(to)) - x(from));
    return svg(
      "rect",
      { x: x(from), y: y - 10, width: length, height: 20, rx: 3, class: lane.kind },
      svg("title", null, `${title}, epoch ${epoch}`),
    );
  });
  return svg(
    "g",
    { key: lane.key },
    svg("line", { x1: left, x2: width, y1: y, y2: y, class: "track" }),
    // A viewport of its own clips the name, however wide its characters are.
    svg(
      "svg",
      { y: top, width: (left || width) - 8, height: size.lane },
      svg(
        "text",
        { y: y - top - nameAbove + 4 },
        shorten(title, size.letters),
        svg("title", null, title),
      ),
    ),
    bars,
    lane.marks.map(({ at, event }) =>
      shape(
        markOf(event),
        { transform: `translate(${x(at)} ${y}) scale(${size.scale})` },
        svg("title", null, `${event.kind}: ${describe(event)}`),
      ),
    ),
  );
}
