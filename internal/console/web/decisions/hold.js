// Placing a hold, and lifting one.

import { may, post, requestID } from "../api.js";
import { announce, ask } from "../dialog.js";
import { h } from "../dom.js";
import { button, choice, facts, field, go, input, name, note } from "../parts.js";
import { withView } from "./seen.js";

const HOLD_WAIT_MS = 1500;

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
