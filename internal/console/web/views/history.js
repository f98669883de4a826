// A document's revisions as diffs, with the rejected writes between them.

import { get, segments } from "../api.js";
import { DOCUMENTS, places } from "../diff.js";
import { h } from "../dom.js";
import { badge, href, link, name, note, pager, quiet, time } from "../parts.js";

export const REVISIONS = 10;
const REJECTIONS = 100;
const WRITES = ["PUT", "PATCH", "DELETE"];

// A revision never changes, and may be 1 MiB, so what is made from it is kept from look to look.
const KEPT = 4 * REVISIONS;
const kept = new Map();

async function keep(what, r, make) {
  const id = `${what} ${r.seq} ${r.time} ${r.path}`;
  const value = kept.has(id) ? kept.get(id) : await make();
  kept.delete(id); // the most lately used go last
  kept.set(id, value);
  if (kept.size > KEPT) kept.delete(kept.keys().next().value);
  return value;
}

/** Returns a revision's text, or undefined if it is a deletion. */
export const bodyOf = (r) =>
  keep("body", r, () => {
    const read = (response) => response.text();
    const query = { revision: r.revision };
    return r.deleted ? undefined : get(`documents/${segments(r.path)}`, query, { read });
  });

const changeOf = (r, older) =>
  keep("change", r, async () => {
    const pruned = r.revision > 1 && older?.revision !== r.revision - 1;
    if (pruned) return { target: DOCUMENTS, omitted: ["body"] };
    const old = older && { body: await bodyOf(older) };
    return { target: DOCUMENTS, old, new: { body: await bodyOf(r) } };
  });

/** Revisions are newest first. The one beyond a page is there for the last to be compared with. */
export async function history(query, revisions, chosen) {
  const { path } = query;
  const page = revisions.slice(0, REVISIONS);
  const beyond = revisions[REVISIONS];
  const { events } = await get("events", {
    scope: path,
    kind: "rejected",
    after: beyond?.seq,
    before: query.before && page[0]?.seq,
    newest: true,
    limit: REJECTIONS,
  });
  const entries = events
    .filter((e) => e.scope === path && WRITES.includes(e.operation))
    .map((e) => [e.seq, rejected(e)]);
  for (const [i, r] of page.entries()) {
    entries.push([r.seq, written(query, r, await changeOf(r, revisions[i + 1]), r === chosen)]);
  }
  return [
    page.length === 0 && note("There is no such document."),
    h(
      "ol",
      { class: "history" },
      entries.sort(([a], [b]) => b - a).map(([, entry]) => entry),
    ),
    events.length === REJECTIONS &&
      note(
        "Earlier rejected writes may be left out. ",
        link("evidence", { scope: path, kind: "rejected" }, "See all rejections"),
      ),
    pager("document", { path, before: query.before }, beyond && page.at(-1).revision, "before"),
  ];
}

const written = (query, r, change, current) =>
  h(
    "li",
    { key: r.seq },
    h(
      "p",
      null,
      h(
        "a",
        {
          href: href("document", { ...query, revision: r.revision }),
          "aria-current": current && "true",
        },
        `Revision ${r.revision}`,
      ),
      " ",
      r.deleted && [badge("deleted"), " "],
      name(r.executor),
      quiet(r.epoch ? ` epoch ${r.epoch}, ` : ` token ${r.fencing_token}, `, time(r.time)),
    ),
    places(change),
  );

const rejected = (e) =>
  h(
    "li",
    { key: e.seq, class: "refusal" },
    badge("rejected"),
    ` ${e.operation} by `,
    name(e.actor),
    ": ",
    name(e.code),
    e.count > 1 && `, ${e.count} times`,
    quiet(e.submitted_epoch ? ` epoch ${e.submitted_epoch}, ` : " ", time(e.time)),
  );
