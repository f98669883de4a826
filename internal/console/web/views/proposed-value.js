// A document, or a field of a Kubernetes object, beside what a proposal would make of it.

import { show } from "../dialog.js";
import { value } from "../diff.js";
import { h } from "../dom.js";
import { differences, indent } from "../json.js";
import { badge, button, buttons, count, name, note, quiet, table } from "../parts.js";
import { exactRequest } from "./request.js";

const SHOWN_MEMBERS = 100;

// A document may be 1 MiB, and a page is drawn again on each look.
const compared = new WeakMap();

/** A document that is made or deleted is listed member by member, like any other. */
function placesOf(preview) {
  const { current, proposed, field = "" } = preview;
  const empty = /^\s*\{\s*"/.test(current ?? proposed ?? "") ? "{}" : undefined;
  if (!compared.has(preview)) {
    const all = differences(current ?? empty, proposed ?? empty);
    compared.set(
      preview,
      all.map((each) => ({ ...each, place: field + each.place })),
    );
  }
  return compared.get(preview);
}

const side = (tag, text, other) =>
  text === undefined
    ? h("em", { class: "quiet" }, "nothing")
    : h(tag, null, value(text, { other, json: true }));

/** Once a proposal no longer waits, its preview is of the past. */
export function proposedValue(preview, waits) {
  const { current, proposed, revision, applicable, approval } = preview;
  const { request } = approval;
  const now = waits ? "Now" : "Before";
  const known = applicable || proposed !== undefined || request.method === "DELETE";
  const all = known ? placesOf(preview) : [];
  const whole = (title, text) =>
    h(
      "div",
      null,
      h("h3", null, title),
      text === undefined ? note("Nothing") : h("pre", { tabindex: 0 }, indent(text)),
    );
  const both = () =>
    show(
      name(request.path),
      h("div", { class: "halves" }, whole(now, current), known && whole("Proposed", proposed)),
    );
  return [
    h(
      "h4",
      null,
      name(request.path),
      request.target && [" at ", name(request.target)],
      " ",
      quiet(revision > 0 && `revision ${revision} `),
      known && fate(preview),
    ),
    known &&
      table(
        all.slice(0, SHOWN_MEMBERS),
        (each) => each.place,
        {
          Where: (each) => (each.place ? name(each.place) : "All of it"),
          [now]: (each) => side("del", each.before, each.after),
          Proposed: (each) => side("ins", each.after, each.before),
        },
        "The content would stay the same.",
      ),
    all.length > SHOWN_MEMBERS &&
      h(
        "p",
        { class: "problem" },
        `It changes ${count(all.length - SHOWN_MEMBERS, "more member")}. See them under Show in full.`,
      ),
    buttons(
      button("Show in full", both, { about: approval.action }),
      button("Show the exact request", () => show(name(approval.action), exactRequest(request)), {
        about: approval.action,
      }),
    ),
  ];
}

function fate({ current, proposed, field }) {
  if (field) return null;
  if (current === undefined) return badge("planned", "to be created");
  return proposed === undefined && badge("gap", "to be deleted");
}
