// What the operator saw, which a decision is bound to.
//
// The other files in this folder export the decisions: each is a button, or nothing if the role
// does not allow it.

import { getScope, Problem } from "../api.js";
import { complain } from "../dialog.js";
import { h, render } from "../dom.js";
import { badge, count, facts, grantsIn, name, some } from "../parts.js";

const SHOWN_NAMES = 8;

/** Shows a scope as the operator saw it, and sends that epoch with the decision. */
function seen(view) {
  const node = h("div", { class: "seen" });
  function draw() {
    const owners = grantsIn(view);
    // A grant ends as a whole, so a decision on this scope reaches into its other ones.
    const elsewhere = [...new Set(owners.flatMap((owner) => owner.also ?? []))];
    const eldest = view.supervisors?.[0];
    const names = [...new Set(owners.map((owner) => owner.executor))];
    const hold = view.holds?.find((other) => other.scope === view.scope);
    render(
      node,
      facts({
        Scope: name(view.scope),
        State: badge(view.state),
        Epoch: view.epoch,
        "Owned by": names.length ? some(names, name, SHOWN_NAMES) : "nobody",
        "In the family of": eldest && [name(eldest.executor), " on ", name(eldest.scope)],
        "Owners also have": elsewhere.length > 0 && some(elsewhere, name, SHOWN_NAMES),
        "Held by": hold && [name(hold.by), ": ", h("bdi", null, hold.reason)],
        Containment: hold && badge(hold.containment),
        Outstanding: view.outstanding.length > 0 && count(view.outstanding.length, "item"),
      }),
    );
  }
  async function decide(send) {
    try {
      return await send(view.epoch);
    } catch (error) {
      if (error.code !== "epoch_moved") throw error;
      const was = view.epoch;
      view = await getScope(view.scope);
      if (view.epoch === was) throw error;
      draw();
      throw new Problem(
        error.code,
        `The scope moved from epoch ${was} to ${view.epoch} after you looked. Its present state is above. Confirm again if your decision stands.`,
      );
    }
  }
  draw();
  return { node, decide };
}

/** Opens a dialog on what has been read. */
export const after = (read, open) => async () => {
  try {
    const value = await read();
    if (!document.querySelector("dialog[open]")) open(value);
  } catch (error) {
    complain(error);
  }
};

/** Opens a dialog on the view that the page shows, or else on a fresh one. */
export const withView = (scope, shown, open) =>
  after(async () => seen(shown?.scope === scope ? shown : await getScope(scope)), open);
