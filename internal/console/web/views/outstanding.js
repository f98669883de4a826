// What a hold does not settle.

import { resolveAction, resolveEffect, resolvePermit } from "../decisions/resolve.js";
import { h } from "../dom.js";
import { badge, link, name, note, scopeLink, table } from "../parts.js";
import { effectLink } from "./effects.js";

const SHOWN_WORK = 5;

export const isWork = (item) => ["effect", "permit", "action"].includes(item.kind);

/** A permit's key is the name of its gate. */
function title(item) {
  if (item.kind === "effect") return effectLink(item);
  if (item.kind === "permit") return link("permit", { id: item.id }, "at ", name(item.key));
  if (item.kind === "action") return link("action", { name: item.id }, name(item.id));
  return name(item.id);
}

function resolve(item) {
  if (item.kind === "effect") return resolveEffect(item);
  if (item.kind === "permit") return resolvePermit(item);
  if (item.kind === "action") return resolveAction({ ...item, action: item.id });
  if (item.kind === "undo") return link("undo", { id: item.id }, "See its progress");
  return item.kind === "target" && link("targets", {}, "See the target");
}

const key = (item) => `${item.kind} ${item.id}`;

export const workList = (work) => [
  h(
    "ul",
    null,
    work
      .slice(0, SHOWN_WORK)
      .map((item) =>
        h(
          "li",
          { key: key(item) },
          `${item.kind} `,
          title(item),
          " ",
          badge(item.state),
          note("in ", scopeLink(item.scope), item.detail && [": ", item.detail]),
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

export const outstandingTable = (items) =>
  table(items, key, {
    What: (item) => [`${item.kind} `, title(item)],
    State: (item) => badge(item.state),
    Scope: (item) => scopeLink(item.scope),
    Detail: (item) => item.detail,
    "": resolve,
  });
