// Settling work whose outcome Picket cannot know.

import { getOne, may, Problem, post, segments } from "../api.js";
import { announce, ask } from "../dialog.js";
import { h } from "../dom.js";
import { badge, button, choice, facts, field, input, name, note, time } from "../parts.js";
import { after } from "./seen.js";

const UNFINISHED = ["open", "unknown"];

const outcomes = (choices) =>
  h(
    "fieldset",
    null,
    h("legend", null, "What did you find?"),
    Object.entries(choices).map(([value, label]) => choice("radio", "outcome", value, label)),
  );

// The result goes as typed: parsing it here would round large numbers.
function withResult(request, result) {
  if (!result.trim()) return request;
  try {
    JSON.parse(result);
  } catch (error) {
    throw new Problem("invalid", `The result is not JSON: ${error.message}`);
  }
  return `${JSON.stringify(request).slice(0, -1)},"result":${result}}`;
}

/** The dialog shows the effect as it is when it opens, and settles only that attempt. */
export function resolveEffect({ id, key, scope, state }) {
  const open = ({ description, executor, began_at: began, late_report: late }) =>
    ask({
      title: "Resolve this effect",
      verb: "Resolve",
      content: [
        note(
          "Picket cannot tell whether this call happened. Ask the service that it went to, by its key.",
        ),
        h(
          "div",
          { class: "seen" },
          facts({
            Key: name(key),
            Scope: name(scope),
            Call: description,
            Began: [time(began), " by ", name(executor)],
            "Late report": late && `The worker said ${late} after its grant had ended.`,
          }),
        ),
        outcomes({
          done: "Done: it happened, and a successor must not repeat it",
          failed: "Failed: it did not happen, and a successor may make the call",
        }),
        field("Result", input("result"), "Optional JSON, which a successor is given."),
      ],
      async submit({ outcome, reason, result }) {
        const request = { outcome, reason, expect_began_at: began };
        await post(`effects/${segments(id)}/resolve`, withResult(request, result));
        announce("Resolved ", name(key), ` as ${outcome}.`);
      },
    });
  const onclick = after(() => getOne("effects", id), open);
  return (
    state === "unknown" && may("operator", scope) && button("Resolve", onclick, { about: key })
  );
}

/** An open permit can be resolved too, since a gate that has crashed finishes nothing. */
export function resolvePermit({ id, scope, state }) {
  function open(p) {
    if (!UNFINISHED.includes(p.state))
      return announce("That call has ended meanwhile, as ", badge(p.state), ".");
    ask({
      title: "Resolve this permit",
      verb: "Resolve",
      content: [
        note(
          p.state === "open"
            ? "The gate has not reported the end of this call, so it may still be under way. "
            : "The gate could not tell how this call ended. ",
          "Resolve it only once the service shows that the call can do nothing more: holds then stop waiting for it, and a successor may enter.",
        ),
        h(
          "div",
          { class: "seen" },
          facts({
            Call: p.description,
            Gate: [name(p.target), ", instance ", name(p.instance)],
            Scope: name(p.scope),
            Began: [time(p.began_at), " by ", name(p.executor)],
            "Its grant": p.blocking ? "has ended" : "is still open",
            "The gate said": p.detail,
          }),
        ),
        outcomes({
          done: "Done: it took effect, and is over",
          failed: "Failed: it took no effect, and is over",
        }),
      ],
      async submit({ outcome, reason }) {
        await post(`permits/${segments(id)}/resolve`, { outcome, reason });
        announce("Resolved the permit ", name(id), ` as ${outcome}.`);
      },
    });
  }
  const onclick = after(() => getOne("permits", id), open);
  return (
    UNFINISHED.includes(state) &&
    may("operator", scope) &&
    button("Resolve", onclick, { about: id })
  );
}

export function resolveAction({ action, scope, state }) {
  const open = () =>
    ask({
      title: "Resolve this action",
      verb: "Resolve",
      content: [
        note("No receipt shows whether the approved request was applied. Look at the receiver."),
        h("div", { class: "seen" }, facts({ Action: name(action), Scope: name(scope) })),
        outcomes({
          applied: "Applied: the change is there",
          not_applied: "Not applied: it is not",
        }),
      ],
      async submit({ outcome, reason }) {
        await post(`approvals/${segments(action)}/resolve`, { outcome, reason });
        announce("Resolved ", name(action), ` as ${outcome}.`);
      },
    });
  return (
    state === "unknown" && may("operator", scope) && button("Resolve", open, { about: action })
  );
}
