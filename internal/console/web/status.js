// The installation's status, as it concerns whoever is signed in.

import { get, getScope, session } from "./api.js";
import { grantsIn } from "./parts.js";

const UP = ["ready", "pending", "retired"];

/** The server counts everything. For someone with narrower prefixes, the counts are made from what they can see. */
export async function getStatus() {
  const status = await get("status");
  if (session.identity.scopes.includes("/")) return status;
  const [root, { targets }] = await Promise.all([getScope("/"), get("targets")]);
  const holds = root.holds ?? [];
  const own = {
    grants: new Set(grantsIn(root).map((grant) => grant.epoch)).size,
    waiters: root.waiters.length,
    holds: holds.length,
    partial_holds: holds.filter((hold) => hold.containment === "partial").length,
    unknown: root.outstanding.filter((item) => item.state === "unknown").length,
  };
  return {
    ...status,
    // Lists that are cut short could hide a partial hold, so the server's counts then stay.
    ...(!root.truncated && own),
    targets: targets.length,
    targets_down: targets.filter((target) => !UP.includes(target.state)).length,
    targets_sealed: targets.filter((target) => target.state === "sealed").length,
  };
}
