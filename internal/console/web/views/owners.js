// Who owns and who waits, for the overview and for a scope.

import { activate, holdExecutor, holdScope, job } from "../decisions.js";
import {
  badge,
  buttons,
  countdown,
  link,
  name,
  note,
  quiet,
  scopeLink,
  table,
  time,
} from "../parts.js";

const work = (of) => [
  job(of),
  of.action && [" action ", link("actions", { action: of.action }, name(of.action))],
];

export const ownersTable = (view, limit) => {
  const owners = [view.holder, ...(view.beneath ?? [])].filter(Boolean);
  return [
    table(
      owners.slice(0, limit),
      (owner) => owner.epoch,
      {
        Scope: (owner) => scopeLink(owner.scope),
        Holder: (owner) => [name(owner.executor), " ", quiet(work(owner))],
        Epoch: (owner) => owner.epoch,
        Since: (owner) => time(owner.granted_at),
        Lease: (owner) => [
          countdown(owner.expires_at),
          owner.not_after && quiet(", at most until ", time(owner.not_after)),
        ],
        "": (owner) =>
          buttons(
            owner.scope !== view.scope && holdScope(owner.scope),
            holdExecutor(owner.executor),
          ),
      },
      "Nobody has a grant here.",
    ),
    owners.length > limit &&
      note(link("scopes", { scope: view.scope, state: "open" }, "See all open scopes")),
  ];
};

export const waitersTable = (view) =>
  table(
    view.waiters,
    (waiter) => waiter.id,
    {
      Scope: (waiter) => scopeLink(waiter.scope),
      Executor: (waiter) => [name(waiter.executor), " ", quiet(work(waiter))],
      Since: (waiter) => time(waiter.since),
      "Waits for": (waiter) =>
        waiter.needs_activation ? badge("pending", "an operator") : "its turn",
      "": (waiter) => activate(waiter, view),
    },
    "Nobody is waiting.",
  );

export const cutShort = (view) =>
  view.truncated &&
  note("Some lists on this page are cut short. Open a narrower scope to see the rest.");
