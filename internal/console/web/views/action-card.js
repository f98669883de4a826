// One action: who asked for it and why, what it changes, and what became of it.

import { ofRows, scopesOfAction, showNewer } from "../comparisons.js";
import { activates, decideProposal, withdraw } from "../decisions/approve.js";
import { resolveAction } from "../decisions/resolve.js";
import { h } from "../dom.js";
import {
  badge,
  button,
  buttons,
  callout,
  count,
  countdown,
  facts,
  link,
  list,
  name,
  note,
  scopeLink,
  time,
} from "../parts.js";
import { conflicts, proposedRows } from "./proposed-rows.js";
import { proposedValue } from "./proposed-value.js";
import { exactRequest } from "./request.js";

export const isFinished = (a) =>
  ["applied", "not_applied", "declined", "expired"].includes(a.state);

/** Without its comparison c, a proposal cannot be approved. More is given the cursor of its further rows. */
export function actionCard(a, c, more) {
  const waits = a.state === "proposed" && c;
  const verdict = waits ? judge(a, c) : {};
  return h(
    "article",
    { key: a.action, class: "action", "data-action": a.action },
    h(
      "header",
      null,
      h("h3", null, link("action", { name: a.action }, name(a.action))),
      badge(a.state),
      buttons(withdraw(a), resolveAction(a)),
    ),
    verdict.says,
    a.state === "not_applied" &&
      c?.shown?.conflict_count > 0 &&
      callout("bad", "Its rows have changed", conflicts(c.shown)),
    story(a),
    whatChanges(a, c, more),
    waits && decideProposal(a, verdict.approvable && c),
  );
}

function whatChanges(a, c, more) {
  if (ofRows(a)) return proposedRows(a, c, more);
  if (c?.shown?.compared) return proposedValue(c.shown, a.state === "proposed");
  const { request, body_omitted: omitted } = c?.shown?.approval ?? a;
  return [
    exactRequest(request, omitted),
    omitted && note("Its body is on ", link("action", { name: a.action }, "its own page"), "."),
  ];
}

/** Says what an approver must know first, and whether the proposal can be approved as it is shown. */
function judge(a, c) {
  const { shown, newer, error } = c;
  const no = (...says) => ({ says: callout(...says) });
  if (error) return no("warn", "It could not be compared with what is there now", error.message);
  if (!shown) return { says: note("Comparing it with what is there now…") };
  if (newer) {
    const again = button("Show it as it is now", () => showNewer(c), { about: a.action });
    return no("warn", "Things have changed since this was shown", buttons(again));
  }
  if (ofRows(a)) {
    if (shown.conflict_count > 0) {
      return no(
        "bad",
        `It can no longer apply: ${count(shown.conflict_count, "conflict")}`,
        conflicts(shown),
      );
    }
    if (!shown.checked)
      return no("warn", "It could not be compared with what is there now", shown.detail);
    return shown.blocked
      ? no("warn", "It cannot be applied yet", shown.blocked)
      : { approvable: true };
  }
  if (!shown.applicable) {
    return no(
      "bad",
      shown.compared ? "It can no longer apply" : "It cannot be approved now",
      shown.obstacle,
    );
  }
  return { approvable: true, says: caveat(a, shown) };
}

function caveat(a, shown) {
  if (shown.blocked)
    return callout("warn", "It can be approved, but not activated yet", shown.blocked);
  if (shown.displaces) {
    const title = activates(a, shown)
      ? "Something is in its way"
      : "An operator must clear its way";
    return callout("warn", title, shown.displaces);
  }
  return (
    !shown.compared &&
    note("This receiver cannot show its current value. Judge it by the exact request.")
  );
}

const by = (at, who) => who && [time(at), " by ", name(who)];

function story(a) {
  const unused = ["approved", "claimed"].includes(a.state);
  const scopes = scopesOfAction(a);
  return facts({
    Proposed: by(a.proposed_at, a.proposed_by),
    [a.proposed_by ? "Why" : "Reason"]: h("q", null, a.reason),
    [scopes.length > 1 ? "Scopes" : "Scope"]: list(scopes.map(scopeLink)),
    Follows: a.follows && link("action", { name: a.follows }, name(a.follows)),
    Approved: by(a.approved_at, a.approved_by),
    Activated: unused && !ofRows(a) && activation(a),
    Expires: !isFinished(a) && a.state !== "unknown" && countdown(a.expires_at),
    "Claimed by": a.claimed_by && name(a.claimed_by),
    Epoch: a.epoch,
    Finished: (a.finished_at || a.resolved_by) && [
      time(a.finished_at),
      a.resolved_by && [" by ", name(a.resolved_by)],
    ],
    Decision: a.decision && h("q", null, a.decision),
    Outcome: a.detail,
  });
}

const activation = (a) =>
  a.activated_by
    ? ["In advance, by ", name(a.activated_by)]
    : ["Not yet: an operator does so at ", scopeLink(a.scope), " while its worker waits"];
