// Who owns and who waits, for the overview and for a scope.

import { covers } from "../api.js";
import { activate, BLOCKS, job } from "../decisions/activate.js";
import { holdExecutor, holdScope } from "../decisions/hold.js";
import { h } from "../dom.js";
import {
  badge,
  buttons,
  count,
  countdown,
  grantsIn,
  link,
  list,
  name,
  note,
  number,
  quiet,
  scopeLink,
  scopesOf,
  some,
  table,
  time,
} from "../parts.js";

const SHOWN_CHILDREN = 10;
const SHOWN_ALSO = 3;

const work = (of) => [
  job(of),
  of.action && [" action ", link("action", { name: of.action }, name(of.action))],
];

/** Says where a holder or a waiter stands in its family. */
export const kinship = (of) => [
  of.supervise && [" ", badge("supervises")],
  of.opening && [" ", badge("pending", "not open yet")],
  of.undo && [" ", badge("undoes changes")],
  of.rehearsal && [" ", badge("rehearses")],
  of.parent && quiet(` child of epoch ${of.parent}`),
];

/** A column for a table of grants, or none if no grant has a budget. Holder returns a row's. */
export const budgetColumn = (rows, holder) =>
  rows.some((row) => holder(row)?.budget) && { Budget: (row) => spent(holder(row)?.budget) };

const spent = (budget) =>
  budget && [
    h("progress", { "aria-hidden": "true", max: budget.max_rows, value: budget.spent }),
    ` ${number(budget.spent)} of ${count(budget.max_rows, "row")} `,
    budget.spent >= budget.max_rows && badge("held", "spent"),
    budget.uncounted &&
      h("p", null, badge("gap", "not counted"), " at ", list(budget.uncounted.map(name))),
  ];

export const otherScopes = (holder) =>
  holder.also && note("also ", some(holder.also, scopeLink, SHOWN_ALSO));

/**
 * Orders grants so that each child follows its parent, and gives each its depth. A child whose
 * parent is not listed stands by itself. A row with `more` stands for children that are left out.
 */
function families(grants) {
  const parentOf = (child) =>
    grants.find((other) => other.epoch === child.parent && covers(other.scope, child.scope));
  const childrenOf = Map.groupBy(grants, parentOf);
  function rows(owner, depth) {
    const children = childrenOf.get(owner) ?? [];
    const more = children.length - SHOWN_CHILDREN;
    return [
      { owner, depth },
      ...children.slice(0, SHOWN_CHILDREN).flatMap((child) => rows(child, depth + 1)),
      ...(more > 0 ? [{ owner, depth: depth + 1, more }] : []),
    ];
  }
  return (childrenOf.get(undefined) ?? []).flatMap((eldest) => rows(eldest, 0));
}

export function ownersTable(view, limit) {
  const rows = families(grantsIn(view));
  const openScopes = (scope, label) => link("scopes", { scope, state: "open" }, label);
  const ofGrant = (cell) => (row) => !row.more && cell(row.owner);
  return [
    table(
      rows.slice(0, limit),
      ({ owner, more }) => `${owner.epoch} ${Boolean(more)} ${owner.scope}`,
      {
        Scope: ({ owner, depth, more }) =>
          h(
            "div",
            { class: depth > 0 && "child", "data-depth": depth },
            more
              ? openScopes(owner.scope, `${view.truncated ? "at least " : ""}${more} more`)
              : [scopeLink(owner.scope), otherScopes(owner)],
          ),
        Holder: ofGrant((owner) => [name(owner.executor), kinship(owner), " ", quiet(work(owner))]),
        Epoch: ofGrant((owner) => owner.epoch),
        Since: ofGrant((owner) => time(owner.granted_at)),
        Lease: ofGrant((owner) => [
          countdown(owner.expires_at),
          owner.not_after && quiet(", at most until ", time(owner.not_after)),
        ]),
        ...budgetColumn(rows, (row) => !row.more && row.owner),
        "": ofGrant((owner) =>
          buttons(
            link("changes", { epoch: owner.epoch }, "Its changes"),
            owner.scope !== view.scope && holdScope(owner.scope),
            holdExecutor(owner.executor),
          ),
        ),
      },
      "Nobody has a grant here.",
    ),
    rows.length > limit && note(openScopes(view.scope, "See all open scopes")),
  ];
}

function waitsFor({ needs_activation: needsActivation, blocked_by: blockedBy }) {
  const reasons = [needsActivation && "an operator", BLOCKS[blockedBy]].filter(Boolean);
  return reasons.length ? reasons.map((reason) => [badge("pending", reason), " "]) : "its turn";
}

export const waitersTable = (view) =>
  table(
    view.waiters,
    (waiter) => waiter.id,
    {
      Scope: (waiter) => list(scopesOf(waiter).map(scopeLink)),
      Executor: (waiter) => [name(waiter.executor), kinship(waiter), " ", quiet(work(waiter))],
      Since: (waiter) => time(waiter.since),
      "Waits for": waitsFor,
      "": (waiter) => activate(waiter, view),
    },
    "Nobody is waiting.",
  );

export const cutShort = (view) =>
  view.truncated &&
  note("Some lists on this page are cut short. Open a narrower scope to see the rest.");
