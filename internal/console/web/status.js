// The installation's status, as it concerns whoever is signed in.

import { get, getScope, session } from "./api.js";
import { grantsIn } from "./parts.js";

const UP = ["ready", "pending", "retired"];
const MAX_LISTED = 200; // of each list in a scope's view
const COUNTED_PROPOSALS = 20;

/**
 * The server counts everything. For someone with narrower prefixes, the counts are made from what
 * they can see, and `atLeast` marks those whose list was cut short.
 */
export async function getStatus() {
  const status = await get("status");
  if (session.identity.scopes.includes("/")) {
    return { ...status, unknown: status.unknown + (status.unknown_permits ?? 0), atLeast: {} };
  }
  const [root, { targets }] = await Promise.all([getScope("/"), get("targets")]);
  const holds = root.holds ?? [];
  const cut = (list = []) => list.length >= MAX_LISTED;
  const partial = cut(holds)
    ? (await get("holds", { state: "partial", limit: MAX_LISTED })).holds
    : holds.filter((hold) => hold.containment === "partial");
  const { approvals = [], next } = status.proposals
    ? await get("approvals", { state: "proposed", limit: COUNTED_PROPOSALS })
    : {};
  return {
    ...status,
    proposals: approvals.length,
    grants: new Set(grantsIn(root).map((grant) => grant.epoch)).size,
    waiters: root.waiters.length,
    holds: holds.length,
    partial_holds: partial.length,
    unknown: root.outstanding.filter((item) => item.state === "unknown").length,
    targets: targets.length,
    targets_down: targets.filter((target) => !UP.includes(target.state)).length,
    targets_sealed: targets.filter((target) => target.state === "sealed").length,
    atLeast: {
      proposals: Boolean(next),
      grants: cut(root.beneath),
      waiters: cut(root.waiters),
      holds: cut(holds),
      partial_holds: cut(partial),
      unknown: cut(root.outstanding),
    },
  };
}
