// Admitting what was sealed, and retiring a target that is gone.

import { may, post, segments, session, storage } from "../api.js";
import { announce, ask, show } from "../dialog.js";
import { h } from "../dom.js";
import { button, facts, list, name, note, time } from "../parts.js";

const ADMITTING = {
  ledger:
    "Accepts this copy as the present one. Every grant ends, / is held, every gate is sealed, and unfinished actions become unknown. Make sure first that no other server has the real ledger.",
  gate: "Records your word that no call from before the ledger's admit is still under way, apart from those that have a permit. Restart the gate or check its service first.",
  target:
    "Accepts this copy as the present one, and brings its fence up to date. What it lost stays lost.",
};

/** Admits a target, or given a seal the ledger. */
export function admit({ detail, name: target, kind }) {
  const open = () =>
    ask({
      title: target ? ["Admit the target ", name(target)] : "Admit the ledger",
      verb: "Admit",
      kind: "danger",
      content: [
        h("p", { class: "seen" }, detail),
        note(target ? (ADMITTING[kind] ?? ADMITTING.target) : ADMITTING.ledger),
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
      Epochs:
        report.seal.cause !== "ledger_admitted" &&
        `The copy had reached ${report.previous_epoch}, and ${report.known_epoch} was known elsewhere. It goes on from ${report.epoch}.`,
      Lost: lost.length ? h("ul", null, lost) : "Nothing that Picket can tell",
      "Grants ended": report.ended_grants,
      "Actions to resolve": names(report.unknown_actions),
      "Effects to resolve": names(report.unknown_effects),
      "Unfinished permits": report.unfinished_permits,
      "Gates to admit": names(report.sealed_gates),
      "Missing targets": names(report.missing_targets),
      "Tokens to review": report.review_tokens?.length > 0 && [
        names(report.review_tokens),
        note("Any of these may have been revoked in the lost history."),
      ],
      Next: report.hold && "Everything is held. Review the above, then resume /.",
    }),
  );
}

export function retire({ name: target, kind }) {
  const open = () =>
    ask({
      title: ["Retire the target ", name(target)],
      verb: "Retire",
      kind: "danger",
      content: note(
        "Records your word that it is gone for good. ",
        kind === "gate"
          ? "It gets no new permit, and those that it has must still be resolved."
          : "Holds stop waiting for it. This closes nothing there: if it still runs, its old grants still work.",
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
