// The operator's decisions. Each export is a button, or nothing if the role does not allow it.

import { get, getScope, may, Problem, post, requestID, segments, session, storage } from "./api.js";
import { announce, ask, complain, show, warn } from "./dialog.js";
import { h, render } from "./dom.js";
import {
  badge,
  button,
  count,
  facts,
  field,
  go,
  grantsIn,
  input,
  list,
  name,
  note,
  scopesOf,
  some,
  time,
} from "./parts.js";

const HOLD_WAIT_MS = 1500;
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
const after = (read, open) => async () => {
  try {
    const value = await read();
    if (!document.querySelector("dialog[open]")) open(value);
  } catch (error) {
    complain(error);
  }
};

/** Opens a dialog on the view that the page shows, or else on a fresh one. */
const withView = (scope, shown, open) =>
  after(async () => seen(shown?.scope === scope ? shown : await getScope(scope)), open);

function askHold({ title, content, subject, decide = (send) => send() }) {
  // The same for each try, so that a lost answer cannot place a second hold.
  const id = requestID();
  ask({
    title,
    verb: title,
    kind: "danger",
    content,
    async submit(values) {
      const hold = await decide((epoch) =>
        post("hold", {
          ...subject(values),
          reason: values.reason,
          request_id: id,
          expect_epoch: values.anyway ? undefined : epoch,
          wait_ms: HOLD_WAIT_MS,
        }),
      );
      if (hold.scope && hold.scope !== "/") go("scope", { scope: hold.scope });
      else go("");
    },
  });
}

export function holdScope(scope, shown) {
  const open = ({ node, decide }) =>
    askHold({
      title: "Hold this scope",
      subject: () => ({ scope }),
      decide,
      content: [
        note(
          "Ends every grant that overlaps the scope, and admits no new one until it is resumed. ",
          "A grant ends in all its scopes, and with its whole family.",
        ),
        node,
        choice("checkbox", "anyway", "yes", "Hold it even if the epoch has moved"),
      ],
    });
  return may("operator", scope) && button("Hold", withView(scope, shown, open), { about: scope });
}

// It sends no epoch: in a busy installation that is always moving, and this must not lose the race.
export function holdEverything() {
  const open = () =>
    askHold({
      title: "Hold everything",
      subject: () => ({ scope: "/" }),
      content: note(
        "Ends every grant in every scope, whoever owns it by now, and admits no new one until / is resumed. What has committed stays.",
      ),
    });
  return may("operator", "/") && button("Hold everything", open, { kind: "danger" });
}

/** Without a name, the dialog asks for one. */
export function holdExecutor(executor) {
  const open = () =>
    askHold({
      title: "Hold this executor",
      subject: (values) => ({ executor: executor ?? values.executor.trim() }),
      content: [
        note(
          "Ends all of its grants and their descendants, in any scope, and gives it no new one. Others may take its scopes over.",
        ),
        executor
          ? h("div", { class: "seen" }, facts({ Executor: name(executor) }))
          : field("Executor", input("executor", { required: true })),
      ],
    });
  return (
    may("operator") &&
    button(executor ? "Hold executor" : "Hold an executor", open, { about: executor })
  );
}

export function resume({ scope, executor, epoch: heldAt }, shown) {
  const open = ({ node, decide }) =>
    ask({
      title: "Lift this hold",
      verb: "Resume",
      content: [
        note("Lifts exactly this hold. Other holds stay, and ended grants stay ended."),
        node,
      ],
      async submit({ reason }) {
        await decide((epoch) => post("resume", { scope, executor, reason, expect_epoch: epoch }));
        announce("Resumed ", name(scope ?? executor), ".");
      },
    });
  const openExecutor = () =>
    open({
      node: h("div", { class: "seen" }, facts({ Executor: name(executor) })),
      decide: (send) => send(heldAt),
    });
  const onclick = scope ? withView(scope, shown, open) : openExecutor;
  return may("operator", scope) && button("Resume", onclick, { about: scope ?? executor });
}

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

const choice = (type, group, value, label) =>
  h(
    "label",
    { class: "choice" },
    h("input", { type, name: group, value, required: type === "radio" }),
    label,
  );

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

/** Admits a target, or without one the ledger. */
export function admit(detail, target) {
  const open = () =>
    ask({
      title: target ? ["Admit the target ", name(target)] : "Admit the ledger",
      verb: "Admit",
      kind: "danger",
      content: [
        h("p", { class: "seen" }, detail),
        note(
          target
            ? "Accepts this copy as the present one, and brings its fence up to date. What it lost stays lost."
            : "Accepts this copy as the present one. Every grant ends, / is held, and unfinished actions become unknown. Make sure first that no other server has the real ledger.",
        ),
      ],
      async submit({ reason }) {
        const report = await post("admit", { target, reason });
        storage((s) => s.setItem(admissionKey(), JSON.stringify(report)));
        showAdmission(report);
      },
    });
  return may("recovery", "/") && button("Admit", open, { about: target ?? "the ledger" });
}

// The server gives the report of an admit only once, so the browser keeps each person's latest.
const admissionKey = () => `picket-admission ${session.identity.name}`;

export function lastAdmission() {
  const report = storage((s) => JSON.parse(s.getItem(admissionKey())));
  return report && button("Report of your last admit", () => showAdmission(report));
}

function showAdmission(report) {
  const names = (items) => items?.length > 0 && list(items.map(name));
  const lost = report.lost.map((item) => h("li", null, item));
  show(
    report.target ? ["Admitted ", name(report.target)] : "Admitted the ledger",
    facts({
      "Was sealed": [name(report.seal.cause), " since ", time(report.seal.at)],
      Epochs: `The copy had reached ${report.previous_epoch}, and ${report.known_epoch} was known elsewhere. It goes on from ${report.epoch}.`,
      Lost: lost.length ? h("ul", null, lost) : "Nothing that Picket can tell",
      "Grants ended": report.ended_grants,
      "Actions to resolve": names(report.unknown_actions),
      "Effects to resolve": names(report.unknown_effects),
      "Missing targets": names(report.missing_targets),
      "Tokens to review": report.review_tokens?.length > 0 && [
        names(report.review_tokens),
        note("Any of these may have been revoked in the lost history."),
      ],
      Next: report.hold && "Everything is held. Review the above, then resume /.",
    }),
  );
}

export function retire(target) {
  const open = () =>
    ask({
      title: ["Retire the target ", name(target)],
      verb: "Retire",
      kind: "danger",
      content: note(
        "Records your word that it is gone for good. Holds stop waiting for it. This closes nothing there: if it still runs, its old grants still work.",
      ),
      async submit({ reason }) {
        await post(`targets/${segments(target)}/retire`, { reason });
        announce("Retired ", name(target), ".");
      },
    });
  return (
    (may("operator", "/") || may("recovery", "/")) && button("Retire", open, { about: target })
  );
}
