// The rows of a proposal: a count for each table, then a page of them.

import { changeList, clashes, countsTable, rowKey, total } from "../diff.js";
import { h } from "../dom.js";
import { count, list, name, note, number } from "../parts.js";

const SHOWN_CONFLICTS = 5;

/** The counts are in the action itself, so they outlast the rows. */
export function proposedRows(a, c, more) {
  const summary = c?.shown ?? (a.request.body && JSON.parse(a.request.body));
  if (!summary) return null;
  const as = { proposed: a.state !== "applied" };
  const { changes = [], next, checked, detail } = summary;
  return [
    h("h4", null, count(total(summary.counts), "row"), ", rehearsed as ", name(summary.login)),
    countsTable(summary.counts, as),
    summary.unshown?.length > 0 &&
      note(
        "Its SQL may also have written ",
        list(summary.unshown.map(name)),
        ". That was rolled back, and is not proposed. ",
        "A trigger may write there when the rows are applied, and no undo takes that back.",
      ),
    summary.sequences?.length > 0 &&
      note(
        "It drew numbers from ",
        list(summary.sequences.map(name)),
        ", which stay drawn whatever is decided.",
      ),
    checked && detail && note(detail),
    changes.length > 0 && [changeList(changes, as), more(next)],
    c?.error && a.state !== "proposed" && note("Its rows cannot be shown. ", c.error.message),
  ];
}

export const conflicts = ({ conflicts: all, conflict_count: n }) => [
  h(
    "ul",
    null,
    all
      .slice(0, SHOWN_CONFLICTS)
      .map((c) =>
        h(
          "li",
          null,
          name(c.resource),
          " ",
          rowKey(c.key),
          ": ",
          c.detail,
          clashes(c, "the rehearsal found"),
        ),
      ),
  ),
  n > SHOWN_CONFLICTS && note(`And ${number(n - SHOWN_CONFLICTS)} more.`),
];
