// Dialogs. They stand outside the live page, so no update changes what is being typed.

import { get, serverNow, session } from "./api.js";
import { h, render } from "./dom.js";
import { button, buttons, field, input, name, note, problem, time } from "./parts.js";

/** Asks the page to look at the server now. */
export const changed = () => dispatchEvent(new Event("picket-changed"));

const NOTICE_MS = 8000;
let fading;

function notify(...content) {
  clearTimeout(fading);
  render(document.getElementById("notice"), content);
}

export function announce(...text) {
  notify(text);
  fading = setTimeout(notify, NOTICE_MS);
}

/** Unlike an announcement, these stay until they are dismissed. */
const insist = (content) =>
  notify(
    content,
    button("Dismiss", () => notify()),
  );
export const complain = (error) => insist(problem(error));
export const warn = (...text) => insist(h("p", { class: "problem", role: "alert" }, text));

// A decision may have been made in spite of these. The browser itself repeats a request whose
// connection breaks, and the repeat is then refused because the first has changed things.
const DOUBTFUL = ["no_answer", "epoch_moved", "not_found"];

/** Looks in the evidence for a decision of the signed-in person's with one of some reasons. */
async function findDecision(reasons, since) {
  const { events } = await get("events", { actor: session.identity.name, since, newest: true });
  return events.find((e) => e.kind !== "rejected" && reasons.includes(e.reason));
}

const warnDone = (event) =>
  warn(
    "A reply was lost, but it was done. The evidence has ",
    name(event.kind),
    " for ",
    name(event.scope ?? event.executor ?? event.target ?? "/"),
    " at ",
    time(event.time),
    ".",
  );

let opened = 0;

function open(title, content) {
  const id = `dialog-${++opened}`;
  const dialog = h(
    "dialog",
    { "aria-labelledby": id, onclose: () => dialog.remove() },
    h(
      "p",
      { class: "stale-note" },
      "▲ No contact with the server. What you see may be out of date.",
    ),
    h("h2", { id }, title),
    content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function show(title, ...content) {
  const dialog = open(title, [content, buttons(button("Close", () => dialog.close()))]);
}

/**
 * Asks for a decision and its reason, and passes the form's values to submit.
 * A failure leaves the form as it was. With review, the values are shown back first.
 */
export function ask({ title, verb, kind = "primary", content, review, submit }) {
  const reason = input("reason", { required: true, maxlength: 2000, autofocus: !review });
  const fields = h(
    "div",
    null,
    content,
    field("Reason", reason, "Kept in the evidence, with your name."),
  );
  const [preview, errors] = [h("div"), h("div")];
  const confirm = h("button", { type: "submit", class: kind });
  const back = button("Edit", () => setReviewing(null));
  const cancel = button("Cancel", () => dialog.close());
  let busy = false;

  function setReviewing(shown) {
    fields.hidden = Boolean(shown);
    back.hidden = !shown;
    render(preview, shown);
    render(confirm, review && !shown ? "Review" : verb);
    // Away from the button, so that a second Enter does not confirm what nobody has read.
    if (shown) back.focus();
  }

  const tried = []; // the reason of each try
  let since;

  // The form can be sent again meanwhile, since a hold must not wait for this.
  async function check(error) {
    const tries = tried.length;
    const say = (text) => render(errors, problem(error), note(text));
    say("It may have been done all the same. Looking in the evidence…");
    const event = await findDecision(tried, since).catch(() => null);
    if (tried.length > tries) return;
    if (event) {
      dialog.close();
      warnDone(event);
    } else if (event === null) {
      say("It may have been done all the same: the evidence could not be read.");
    } else {
      say(
        `The evidence shows no such decision of yours${error.code === "no_answer" ? " yet" : ""}.`,
      );
    }
  }

  async function send(values) {
    since ??= new Date(serverNow()).toISOString();
    tried.push(values.reason);
    busy = true;
    confirm.setAttribute("aria-disabled", "true");
    try {
      await submit(values);
      dialog.close();
    } catch (error) {
      if (!dialog.open) complain(error);
      else if (DOUBTFUL.includes(error.code)) check(error);
      else render(errors, problem(error));
    }
    busy = false;
    confirm.removeAttribute("aria-disabled");
    changed();
  }

  function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    render(errors);
    const values = Object.fromEntries(new FormData(form));
    if (review && !fields.hidden) setReviewing(review(values));
    else send(values);
  }

  // The second half of a double click would skip the review, or answer a refusal unread.
  confirm.onclick = (event) => event.detail < 2;
  const form = h("form", { onsubmit }, fields, preview, errors, buttons(confirm, back, cancel));
  setReviewing(null);
  const dialog = open(title, form);
  (fields.querySelector("input[required]:not([type=radio])") ?? reason).focus();
}
