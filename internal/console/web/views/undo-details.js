// What an undo does at each receiver, and what it leaves.

import { clashes, countsTable, DOCUMENTS, rowKey, total } from "../diff.js";
import { h } from "../dom.js";
import { badge, count, name, note, number, quiet, scopeLink, section, table } from "../parts.js";
import { capital, wordsOf } from "../words.js";
import { unrecordedSection } from "./changes.js";
import { effectLink, permitLink } from "./effects.js";

export const callsOf = (u) => [...u.effects, ...(u.permits ?? [])];

/** Applied is false for a plan. */
export const details = (u, applied) => [
  u.parts.map((part) => receiver(part, applied)),
  callsOf(u).length > 0 &&
    section(
      "Calls that cannot be taken back",
      table(callsOf(u), (call) => call.id, {
        What: (call) =>
          call.gate ? ["permit at ", name(call.target)] : ["effect ", effectLink(call)],
        State: (call) => badge(call.state),
        Scope: (call) => scopeLink(call.scope),
        Call: (call) => (call.gate ? permitLink(call) : call.description),
      }),
    ),
  unrecordedSection("Not recorded, so not taken back", u.unrecorded),
];

function standing({ state }, applied) {
  if (state === "failed") return badge("unknown", "not known whether done");
  return state === "planned" && applied ? badge("pending", "not done") : badge(state);
}

function receiver(part, applied) {
  const { thing, step, steps } = wordsOf(part.target);
  return h(
    "article",
    { key: part.target, "data-part": part.target },
    h(
      "header",
      null,
      h("h3", null, name(part.target)),
      standing(part, applied),
      part.state !== "refused" &&
        part.transactions > 0 &&
        quiet(`${count(total(part.counts), "change")} in ${count(part.transactions, step, steps)}`),
    ),
    part.detail && note(part.detail),
    part.state !== "refused" &&
      part.counts.length > 0 && [
        h("h4", null, "The changes, as the workers made them"),
        countsTable(part.counts),
      ],
    listed("Conflicts", part.conflicts, part.conflict_count, {
      [capital(thing)]: (c) => [name(c.resource), " ", part.target !== DOCUMENTS && rowKey(c.key)],
      [capital(step)]: (c) => c.transaction,
      Why: (c) => c.detail,
      Values: (c) => clashes(c, "the worker left", part.target === DOCUMENTS),
    }),
    listed(
      part.state === "refused" ? "Skipping would leave these" : "Left as they are",
      part.skipped,
      part.skipped_count,
      {
        [capital(step)]: (s) => s.transaction,
        Epoch: (s) => s.epoch,
        Changes: (s) => number(s.changes),
        Why: (s) => s.detail,
      },
    ),
  );
}

const listed = (title, rows, all, columns) =>
  all > 0 && [
    h("h4", null, title),
    table(rows ?? [], () => title, columns),
    all > rows?.length && note(`And ${number(all - rows.length)} more.`),
  ];
