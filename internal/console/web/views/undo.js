// An undo: its plan, and with an id in the query its progress and result.

import { get, may, Problem, post, requestID, segments } from "../api.js";
import { holdScope } from "../decisions/hold.js";
import { ask, changed } from "../dialog.js";
import { countsTable, total } from "../diff.js";
import { h } from "../dom.js";
import {
  button,
  buttons,
  callout,
  count,
  facts,
  go,
  heading,
  link,
  name,
  note,
  number,
  problem,
  quiet,
  scopeLink,
  some,
  time,
} from "../parts.js";
import { again, snapshot } from "../snapshot.js";
import { readKinds, wordsOf } from "../words.js";
import { chosen, saysWhose, selection } from "./changes.js";
import { callsOf, details } from "./undo-details.js";

const WAIT_MS = 1000;
const SHOWN_SCOPES = 8;
const WHOLE = "Each receiver ends wholly undone or untouched, and nothing is taken back twice.";

const countsOf = (parts) => parts.flatMap((part) => part.counts);
const sum = (u, field) => u.parts.reduce((n, part) => n + (part[field] ?? 0), 0);
const conflicting = (u) =>
  wordsOf(...u.parts.filter((part) => part.conflict_count > 0).map((part) => part.target));

export const undo = {
  title: "Undo",
  tab: "changes",
  snapshot: true,
  async load(query) {
    await readKinds(query);
    const content = await (query.id ? result(query) : plan(query));
    const back = saysWhose(query) && link("changes", chosen(query), "See these changes");
    return [
      heading(query.id ? "Undo" : "Plan of an undo", buttons(back)),
      selected(query),
      content,
    ];
  },
};

const selected = ({ scope, epoch, executor, since, target }) =>
  facts({
    "At or beneath": scope && name(scope),
    Epoch: epoch && [
      epoch,
      quiet(" (a grant with its descendants, or the grants that a hold ended)"),
    ],
    Executor: executor && name(executor),
    Since: since ? `${since} UTC` : !epoch && (scope || executor) && "The start of the record",
    Receiver: target && name(target),
  });

/** Brings a running undo up to date. The server's wait sets the pace of the looks. */
async function follow(taken) {
  if (taken.value?.state !== "running") return taken;
  try {
    taken.value = await get(`undo/${segments(taken.value.id)}`, { wait_ms: WAIT_MS });
    changed();
  } catch (error) {
    if (error.code !== "not_found") throw error;
    Object.assign(taken, { value: null, error });
  }
  return taken;
}

function progress(title, { progress: p }, ...more) {
  const known = p?.total > 0;
  return callout(
    "busy",
    title,
    h("progress", { "aria-label": title, max: known && p.total, value: known && p.done }),
    p && h("p", null, name(p.target), `: ${p.stage}`, known && [", ", ...ofTotal(p)]),
    more,
  );
}

const ofTotal = (p) => [number(p.done), " of ", number(p.total)];

async function plan(query) {
  if (!may("operator")) throw new Problem("forbidden", "An undo takes the role operator.");
  const request = { ...selection(query), skip_conflicts: Boolean(query.skip) };
  const taken = snapshot(query, (options) =>
    post("undo", { ...request, wait_ms: WAIT_MS }, options),
  );
  const { value: u, error, at } = await follow(taken);
  const lost =
    query.lost &&
    callout(
      "warn",
      "The reply was lost: the undo may have been done, or may still be running",
      `${WHOLE} The plan below is new, and shows what is left.`,
    );
  if (error) {
    const why = error.code === "no_answer" ? "The server did not answer." : error.message;
    return [lost, callout("bad", "No plan was made", why, buttons(again("Plan again")))];
  }
  if (!u || u.state === "running") return [lost, progress("Planning", u ?? {})];
  return [lost, verdict(query, request, u), note("Planned at ", time(at), "."), details(u, false)];
}

/** Says whether a plan can be applied, and offers the next step. */
function verdict(query, request, u) {
  const [conflicts, changes] = [sum(u, "conflict_count"), total(countsOf(u.parts))];
  const replan = (skip, label) => button(label, () => go("undo", { ...query, skip }));
  const say = (tone, title, text, ...next) =>
    callout(
      tone,
      title,
      text,
      buttons(next, query.skip && replan("", "Plan without skipping"), again("Plan again")),
    );
  if (u.state !== "planned" && conflicts > 0 && !query.skip) {
    return say(
      "warn",
      `${count(conflicts, "conflict")}: this undo would be refused`,
      `Repair what the conflicts name and plan again, or leave each conflicting ${conflicting(u).step} as it is, whole.`,
      replan("yes", "Plan with conflicts skipped"),
    );
  }
  if (u.state !== "planned") return say("bad", "This undo would be refused", u.detail);
  if (u.blocked) {
    const scopes = note("It needs ", some(u.scopes, scopeLink, SHOWN_SCOPES), ".");
    return say("warn", "A grant is in the way", [h("p", null, u.blocked), scopes]);
  }
  if (changes === 0) return say("idle", "There is nothing to take back", leftOver(u));
  return say(
    "busy",
    `It would take back ${count(changes, "change")}`,
    ["Other people's later changes stay, and so does every hold. ", leftOver(u)],
    button(`Undo ${count(changes, "change")}`, () => confirm(query, request, u), {
      kind: "danger",
    }),
  );
}

/** Names what an undo does not take back. */
function leftOver(u) {
  const [already, skipped] = [sum(u, "already_undone"), sum(u, "skipped_count")];
  const { step, steps } = conflicting(u);
  return [
    already > 0 && `An earlier undo took back ${count(already, "change")}. `,
    skipped > 0 && `${count(skipped, `conflicting ${step} stays`, `conflicting ${steps} stay`)}. `,
    callsOf(u).length > 0 && "Calls to other services cannot be taken back. ",
    u.unrecorded.length > 0 && "What is not recorded stays as it is.",
  ];
}

function confirm(query, request, u) {
  const counts = countsOf(u.parts);
  ask({
    title: `Take back ${count(total(counts), "change")}`,
    verb: "Undo",
    kind: "danger",
    content: [
      h("div", { class: "seen" }, selected(query)),
      note("The changes, as the workers made them:"),
      countsTable(counts),
      note("It lifts no hold, and can itself be undone. ", leftOver(u)),
    ],
    async submit({ reason }) {
      const apply = { apply: true, plan: u.plan, reason, request_id: requestID(), wait_ms: 0 };
      const same = { ...chosen(query), skip: query.skip };
      try {
        go("undo", { ...same, id: (await post("undo", { ...request, ...apply })).id });
      } catch (error) {
        if (error.code !== "no_answer") throw error;
        // The address differs for each loss, so that each gets a new plan.
        go("undo", { ...same, lost: apply.request_id });
      }
    },
  });
}

async function result(query) {
  const taken = snapshot(query, async () => ({ id: query.id, state: "running" }));
  const { value: u, error } = await follow(taken);
  const replan = (label) =>
    saysWhose(query) &&
    may("operator") &&
    buttons(button(label, () => go("undo", { ...chosen(query), skip: query.skip })));
  if (error) {
    return callout(
      "warn",
      "It is not known how this undo ended",
      `The server has restarted, or no longer remembers it. ${WHOLE}`,
      replan("See what is left"),
    );
  }
  if (!u) return note("Loading…");
  if (u.state === "running") {
    const [scope] = u.scopes ?? [];
    const stop = [
      note("It goes on if you leave this page."),
      scope && buttons(quiet("A new hold on ", name(scope), " stops it."), holdScope(scope)),
    ];
    return [progress("Taking the changes back", u, stop), u.parts && details(u, true)];
  }
  const outcomes = {
    done: () => done(u),
    refused: () => callout("bad", "This undo was refused", problem(why(u)), replan("Plan again")),
    failed: () =>
      callout(
        "warn",
        "This undo broke off, and some of it may be done",
        problem(why(u)),
        replan("See what is left"),
      ),
    planned: () => note("That was only a plan."),
  };
  return [outcomes[u.state](), details(u, u.state !== "planned")];
}

const why = (u) => new Problem(u.code, u.detail);

const done = (u) =>
  callout(
    "good",
    `Took back ${count(total(countsOf(u.parts)), "change")}`,
    ["No hold was lifted: resume when the cause is mended. ", leftOver(u)],
    buttons(
      link("holds", {}, "Go to the holds"),
      u.epoch && link("changes", { epoch: u.epoch }, "See what the undo wrote"),
    ),
  );
