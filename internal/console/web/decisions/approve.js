// Approving a proposal, and taking an action back.

import { getOne, may, post, segments, session } from "../api.js";
import { compareAgain, ofRows, scopesOfAction } from "../comparisons.js";
import { announce, ask, changed, complain, warn } from "../dialog.js";
import { h } from "../dom.js";
import { button, buttons, facts, field, input, name, note, select } from "../parts.js";

export const TERMS = {
  300000: "5 minutes",
  900000: "15 minutes",
  3600000: "1 hour",
  86400000: "1 day",
};

const NO_REASON = "Approved as proposed";

const mayOn = (role, action) => scopesOfAction(action).every((scope) => may(role, scope));

/** Whether this person's approval of a comparison can let its worker in as well. */
export const activates = (action, shown) =>
  !ofRows(action) && !shown.blocked && mayOn("operator", action);

/** The controls under a proposal. One click approves what c shows, and without c there is only Decline. */
export function decideProposal(action, c) {
  if (!mayOn("approver", action)) return note("Deciding takes the role approver.");
  if (!c) return buttons(decline(action));
  const { shown } = c;
  const approval = (label, activate, kind) => {
    // The second half of a double click may land on another proposal.
    const onclick = (event) =>
      event.detail < 2 && approve(action, c, shown, activate, event.target.closest("form"));
    return button(label, onclick, { about: action.action, kind });
  };
  const activate = activates(action, shown);
  const displaces = activate && shown.displaces;
  return h(
    "form",
    { class: "decide", onsubmit: (event) => event.preventDefault() },
    field("Note", input("reason", { maxlength: 2000, placeholder: NO_REASON })),
    !ofRows(action) && field("Valid for", select("ttl", TERMS, "3600000")),
    buttons(
      approval(
        activate ? "Approve and activate" : "Approve",
        activate,
        displaces ? "danger" : "primary",
      ),
      displaces && approval("Approve only", false),
      decline(action),
    ),
  );
}

async function approve(action, c, shown, activate, form) {
  if (c.approving) return;
  c.approving = true;
  const { reason, ttl = "3600000" } = Object.fromEntries(new FormData(form));
  const subject = name(action.action);
  announce("Approving ", subject, "…");
  try {
    const { state } = await post(`approvals/${segments(action.action)}/approve`, {
      digest: (shown.approval ?? action).digest,
      reason: reason.trim() || NO_REASON,
      ttl_ms: Number(ttl),
      activate,
      // Without an epoch an activation lifts no hold and ends no grant.
      expect_epoch: activate && shown.displaces ? shown.epoch : undefined,
      expect_revision: shown.revision,
    });
    announce(state === "applied" ? "Approved and applied " : "Approved ", subject, ".");
  } catch (error) {
    if (error.code === "no_answer") await findOut(action, error);
    else complain(error);
    compareAgain(c);
  }
  c.approving = false;
  changed();
}

async function findOut({ action }, error) {
  complain(error);
  const now = await getOne("approvals", action).catch(() => null);
  if (now?.approved_by === session.identity.name) {
    warn(
      "A reply was lost, but it was done: you approved ",
      name(action),
      `, which is now ${now.state}.`,
    );
  }
}

function takeBack(action, { verb, done, title, text }) {
  const open = () =>
    ask({
      title,
      verb,
      content: [
        note(text),
        h(
          "div",
          { class: "seen" },
          facts({
            Action: name(action.action),
            Scope: name(action.scope),
            "Asked by": action.proposed_by && name(action.proposed_by),
            Why: action.reason,
          }),
        ),
      ],
      async submit({ reason }) {
        await post(`approvals/${segments(action.action)}/${verb.toLowerCase()}`, { reason });
        announce(`${done} `, name(action.action), ".");
      },
    });
  return button(verb, open, { about: action.action });
}

const decline = (action) =>
  takeBack(action, {
    verb: "Decline",
    done: "Declined",
    title: "Decline this proposal",
    text: "Nothing is changed, and the worker is given your reason.",
  });

export const withdraw = (action) =>
  ["approved", "claimed"].includes(action.state) &&
  (mayOn("approver", action) || mayOn("operator", action)) &&
  takeBack(action, {
    verb: "Withdraw",
    done: "Withdrew",
    title: "Withdraw this approval",
    text: "It can then never be applied. Once a worker has its grant, only a hold stops it.",
  });
