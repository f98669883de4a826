// Draws changes to rows and documents, as GET /v1/changes gives them. It asks the server nothing,
// so any page that has such changes can use it.

import { show } from "./dialog.js";
import { h } from "./dom.js";
import { differences } from "./json.js";
import { badge, button, count, list, name, note, number, quiet, table, time } from "./parts.js";
import { capital, wordsOf } from "./words.js";

export const DOCUMENTS = "documents";

const SHOWN_CHARS = 160;
const OPENED_CHARS = 1_000_000;
const SHOWN_MEMBERS = 100;

export const total = (counts) => counts.reduce((n, c) => n + c.inserts + c.updates + c.deletes, 0);

/** With proposed, the changes have not been made. */
export function countsTable(counts, { proposed } = {}) {
  const { made } = wordsOf(...counts.map((c) => c.target));
  const title = (op) => (proposed ? `To ${op}` : capital(made[op]));
  return table(counts, (c) => `${c.target} ${c.resource}`, {
    Resource: (c) => name(c.resource),
    Receiver: (c) => name(c.target),
    [title("insert")]: (c) => c.inserts > 0 && number(c.inserts),
    [title("update")]: (c) => c.updates > 0 && number(c.updates),
    [title("delete")]: (c) => c.deletes > 0 && number(c.deletes),
  });
}

/**
 * Shows a column's value. It quotes any text that could be taken for NULL or for nothing. Long text
 * is cut around its first difference from the other value, so that the two never look the same.
 */
export function value(text, { other, json } = {}) {
  if (text === null) return h("em", { class: "quiet" }, "NULL");
  if (text.length <= SHOWN_CHARS) {
    return name(!json && /^$|^NULL$|^[ "]| $/.test(text) ? `"${text}"` : text);
  }
  let same = 0;
  while (other && same < text.length && text[same] === other[same]) same++;
  const from = same > SHOWN_CHARS / 2 ? same - SHOWN_CHARS / 4 : 0;
  const to = from + SHOWN_CHARS;
  const whole = () =>
    show(
      count(text.length, "character"),
      h("pre", { tabindex: 0 }, text.slice(0, OPENED_CHARS)),
      text.length > OPENED_CHARS && note("For the rest: ", name("picket changes --full")),
    );
  return [
    from > 0 && quiet("…"),
    name(text.slice(from, to)),
    to < text.length && quiet("…"),
    " ",
    button("Show all", whole),
  ];
}

export const rowKey = (key) =>
  list(Object.entries(key ?? {}).map(([column, text]) => [name(`${column}=`), value(text)]));

function columnPlaces({ op, key, columns, old, new: now }) {
  const own = (row, column) => (row && Object.hasOwn(row, column) ? row[column] : undefined);
  return (columns ?? [])
    .filter((column) => op === "update" || own(key, column) === undefined)
    .map((column) => ({ place: column, before: own(old, column), after: own(now, column) }))
    .filter(({ before, after }) => before !== after);
}

// A document may be 1 MiB, and a page is drawn again on each look.
const compared = new WeakMap();

function memberPlaces(change) {
  if (!compared.has(change)) compared.set(change, differences(change.old?.body, change.new?.body));
  return compared.get(change);
}

// Words and an arrow, since a minus before a value would read as its sign.
const place =
  (json) =>
  ({ place: where, before, after }) => {
    const old = before !== undefined && h("del", null, value(before, { other: after, json }));
    const now = after !== undefined && h("ins", null, value(after, { other: before, json }));
    return h(
      "div",
      { class: "place" },
      where && name(where),
      old && now ? [old, quiet("→"), now] : [quiet(old ? "removed" : "added"), old, now],
    );
  };

/** Shows what one change did to each column of its row, or to each member of its document. */
export function places(change) {
  if (change.target !== DOCUMENTS) {
    return [
      columnPlaces(change).map(place(false)),
      change.omitted && note("Never recorded: ", list(change.omitted.map(name))),
    ];
  }
  if (change.omitted) return note("A revision that this needs has been pruned.");
  const all = memberPlaces(change);
  return [
    all.length ? all.slice(0, SHOWN_MEMBERS).map(place(true)) : note("The content is the same."),
    all.length > SHOWN_MEMBERS && note(`And ${count(all.length - SHOWN_MEMBERS, "more member")}.`),
  ];
}

const item = (proposed) => (change) =>
  h(
    "li",
    { class: change.op },
    h(
      "div",
      null,
      h("span", { class: "op" }, proposed ? change.op : wordsOf(change.target).made[change.op]),
      " ",
      name(change.resource),
      " ",
      change.target === DOCUMENTS ? quiet(`revision ${change.revision}`) : rowKey(change.key),
      change.undone_by && [" ", badge("done", `undone by epoch ${change.undone_by}`)],
      change.conflict && [" ", badge("rejected", "conflict")],
    ),
    h("div", null, places(change)),
  );

/** Shows changes in their order, with no headings. */
export const changeList = (changes, { proposed } = {}) =>
  h("ul", { class: "changes" }, changes.map(item(proposed)));

/** Shows the columns of a conflict: what was expected, in the words of `then`, and what is there now. */
export function clashes({ left = {}, now = {} }, then, json) {
  // In a document, null stands for a member that is absent.
  const shown = (text, other) =>
    h(
      "span",
      { class: "value" },
      json && text === null ? h("em", null, "nothing") : value(text, { other, json }),
    );
  return Object.keys(left)
    .filter((column) => Object.hasOwn(now, column))
    .map((column) =>
      h(
        "p",
        null,
        name(column),
        `: ${then} `,
        shown(left[column], now[column]),
        ", and now it is ",
        shown(now[column], left[column]),
      ),
    );
}

/** Splits items wherever the key changes. */
function runs(items, key) {
  const all = [];
  for (const [i, each] of items.entries()) {
    if (i > 0 && key(each) === key(items[i - 1])) all.at(-1).push(each);
    else all.push([each]);
  }
  return all;
}

const transaction = (changes) => [
  h(
    "h4",
    null,
    `${capital(wordsOf(changes[0].target).step)} ${changes[0].transaction}, `,
    time(changes[0].time),
  ),
  changeList(changes),
];

/** Shows changes by grant and transaction. Beside is given a grant's first change, and adds to its heading. */
export const diff = (changes, beside = () => null) =>
  runs(changes, (c) => `${c.target} ${c.epoch} ${c.executor}`).map((ofGrant) => {
    const [{ epoch, executor, target }] = ofGrant;
    const grant = epoch ? `Epoch ${epoch}` : "An outside token";
    return h(
      "article",
      { class: "diff" },
      h(
        "header",
        null,
        h("h3", null, grant, " of ", name(executor), ", at ", name(target)),
        beside(ofGrant[0]),
      ),
      runs(ofGrant, (c) => c.transaction).map(transaction),
    );
  });
