// Settling work whose outcome Picket cannot know.

import { get, may, Problem, post, segments } from "../api.js";
import { announce, ask } from "../dialog.js";
import { h } from "../dom.js";
import { button, choice, facts, field, input, name, note, time } from "../parts.js";
import { after } from "./seen.js";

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
  const onclick = after(() => get(`effects/${segments(id)}`), open);
  return (
    state === "unknown" && may("operator", scope) && button("Resolve", onclick, { about: key })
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
