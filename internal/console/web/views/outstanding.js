// What a hold does not settle.

import { resolveAction, resolveEffect } from "../decisions/resolve.js";
import { h } from "../dom.js";
import { badge, link, name, note, scopeLink, table } from "../parts.js";

export const isWork = (item) => item.kind === "effect" || item.kind === "action";

const SHOWN_WORK = 5;

export const workList = (work) => [
  h(
    "ul",
    null,
    work
      .slice(0, SHOWN_WORK)
      .map((item) =>
        h(
          "li",
          { key: `${item.kind} ${item.id}` },
          name(item.key ?? item.id),
          " ",
          badge(item.state),
          note(item.kind, " in ", scopeLink(item.scope), item.detail && [": ", item.detail]),
          resolve(item),
        ),
      ),
  ),
  work.length > SHOWN_WORK &&
    note(
      "More under ",
      link("effects", {}, "Effects"),
      " and ",
      link("actions", {}, "Actions"),
      ".",
    ),
];

function resolve(item) {
  if (item.kind === "effect") return resolveEffect(item);
  if (item.kind === "action") return resolveAction({ ...item, action: item.id });
  if (item.kind === "undo") return link("undo", { id: item.id }, "See its progress");
  return item.kind === "target" && link("targets", {}, "See the target");
}

export const outstandingTable = (items) =>
  table(items, (item) => `${item.kind} ${item.id}`, {
    What: (item) => [item.kind, " ", name(item.key ?? item.id)],
    State: (item) => badge(item.state),
    Scope: (item) => scopeLink(item.scope),
    Detail: (item) => item.detail,
    "": resolve,
  });
