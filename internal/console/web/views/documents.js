// Documents, and each revision beside its evidence.

import { get } from "../api.js";
import { h } from "../dom.js";
import { indent } from "../json.js";
import {
  badge,
  facts,
  heading,
  link,
  listQuery,
  name,
  note,
  pager,
  searchTools,
  section,
  table,
  time,
} from "../parts.js";
import { eventsTable } from "./evidence.js";
import { bodyOf, history, REVISIONS } from "./history.js";

const EVENTS = 20;
const SHOWN_CHARS = 100_000;

const authority = (r) => (r.fencing_token && !r.epoch ? `token ${r.fencing_token}` : r.epoch);

export const documents = {
  title: "Documents",
  tab: "documents",
  tools: (query) => searchTools(query, "Path"),
  async load(query) {
    const page = await get("documents", listQuery(query));
    return [
      table(
        page.documents ?? [],
        (r) => r.path,
        {
          Path: (r) => link("document", { path: r.path }, name(r.path)),
          Revision: (r) => [r.revision, " ", r.deleted && badge("deleted")],
          Written: (r) => time(r.time),
          Executor: (r) => name(r.executor),
          Epoch: authority,
        },
        "No document matches.",
      ),
      pager("documents", query, page.next),
    ];
  },
};

export const documentView = {
  title: "Document",
  tab: "documents",
  async load(query) {
    const { path } = query;
    const page = await get("revisions", { path, before: query.before, limit: REVISIONS + 1 });
    const revisions = page.revisions ?? [];
    const chosen = await choose(path, revisions, Number(query.revision));
    return [
      heading(
        name(path),
        h("div", { class: "buttons" }, link("scope", { scope: path }, "Scope and timeline")),
      ),
      h(
        "div",
        { class: "beside" },
        section("History", await history(query, revisions, chosen)),
        chosen
          ? await revision(chosen)
          : revisions.length > 0 && note("That revision is not kept."),
      ),
    ];
  },
};

async function choose(path, revisions, number) {
  if (!number) return revisions[0];
  const is = (r) => r.revision === number;
  return (
    revisions.find(is) ??
    (await get("revisions", { path, before: number + 1, limit: 1 })).revisions?.find(is)
  );
}

async function revision(r) {
  const [text, { events: from }, { events: grants }] = await Promise.all([
    bodyOf(r),
    get("events", { scope: r.path, after: r.seq - 1, limit: EVENTS }),
    get("events", { scope: r.path, kind: "granted", before: r.seq, newest: true, limit: EVENTS }),
  ]);
  const written = from.find((e) => e.seq === r.seq);
  const next = from.findIndex((e) => e.kind === "written" && e.scope === r.path && e.seq > r.seq);
  const story = [
    ...grants.filter((e) => e.epoch === r.epoch),
    ...(next < 0 ? from : from.slice(0, next)),
  ];
  return h(
    "div",
    { key: r.revision, "data-revision": r.revision },
    section(
      `Revision ${r.revision}`,
      r.deleted
        ? note("This revision deleted the document.")
        : h(
            "pre",
            { tabindex: 0 },
            text.length > SHOWN_CHARS ? text.slice(0, SHOWN_CHARS) : indent(text),
          ),
      text?.length > SHOWN_CHARS &&
        note("Only the start is shown. For all of it: ", name("picket doc get")),
    ),
    section(
      "Its evidence",
      written
        ? facts({
            Event: written.seq,
            Key: written.key && name(written.key),
            Action: written.subject && name(written.subject),
            "Request digest": written.digest && name(written.digest),
          })
        : note(`Event ${r.seq} has been pruned. It is in the export that was archived then.`),
      written && [
        note("The grant, the write, and what followed before the next revision:"),
        eventsTable(story),
      ],
      written &&
        next < 0 &&
        from.length === EVENTS &&
        note(link("evidence", { scope: r.path }, "See later events")),
    ),
  );
}
