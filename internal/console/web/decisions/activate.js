// Letting one waiting request in.

import { get, may, post } from "../api.js";
import { announce, ask, warn } from "../dialog.js";
import { button, facts, list, name, note, scopesOf } from "../parts.js";
import { withView } from "./seen.js";

export function activate(waiter, shown) {
  const { executor } = waiter;
  const scopes = scopesOf(waiter);
  const several = scopes.length > 1;
  // Any of its scopes can be named, and the one on the page has the epoch that the operator saw.
  const scope = scopes.includes(shown?.scope) ? shown.scope : waiter.scope;
  const open = ({ node, decide }) =>
    ask({
      title: ["Let ", name(executor), " in"],
      verb: "Activate",
      content: [
        note(
          several
            ? "Gives this one request all of its scopes. It ends any grant that overlaps one of them, and lifts no hold: resume those first. The state below is that of one of them only."
            : "Gives the scope to this one request. It ends any grant that overlaps, and lifts a hold on exactly this scope.",
          waiter.parent && " The grants that the request descends from stay.",
        ),
        node,
        facts({
          Request: name(waiter.id),
          "It gets": several && list(scopes.map(name)),
          "It may": waiter.supervise && "delegate, but not write",
          Job: job(waiter),
          Action: waiter.action && name(waiter.action),
        }),
      ],
      async submit({ reason }) {
        const why = await decide(async (epoch) => {
          const request = { scope, waiter: waiter.id, reason, expect_epoch: epoch };
          return whyNotOpen(waiter, await post("activate", request), epoch);
        });
        const activated = ["Activated ", name(executor), " on ", list(scopes.map(name))];
        if (why) warn(activated, ", but its grant is not open. ", why);
        else announce(activated, ".");
      },
    });
  const about = `${executor} on ${scope}`;
  const allowed = scopes.every((each) => may("operator", each));
  return allowed && button("Activate", withView(scope, shown, open), { about });
}

/** What a waiter's blocked_by stands for. */
export const BLOCKS = {
  effect: "an unknown effect",
  permit: "a call through a gate",
  action: "an unknown action",
  witness: "the witness",
  target: "a target",
};

/** An activation can succeed and its grant still not open. The view is from after it, and the epoch from before. */
async function whyNotOpen({ id, executor }, view, epoch) {
  const trouble = view.outstanding
    .filter((item) => item.kind === "target")
    .map((item) => [" ", name(item.id), ` is ${item.state}.`]);
  const waiting = view.waiters.find((other) => other.id === id);
  if (waiting) return [`It still waits for ${BLOCKS[waiting.blocked_by] ?? "a target"}.`, trouble];
  if (view.holder?.executor === executor) {
    return view.holder.opening && ["A target or the witness has yet to acknowledge it.", trouble];
  }
  // The grant has ended: its worker was quick, or never got it.
  const { events } = await get("events", { scope: view.scope, kind: "ended", newest: true });
  const closed = (e) => e.state === "not_opened" && e.executor === executor && e.epoch > epoch;
  return (
    events.some(closed) && [
      "A target or the witness did not acknowledge it, so it was closed, and any hold that it lifted is back.",
      trouble,
    ]
  );
}

export const job = (of) => of.job && [name(of.job), of.attempt ? `, attempt ${of.attempt}` : null];
