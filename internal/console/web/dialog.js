// Dialogs. They stand outside the live page, so no update changes what is being typed.

import { h, render } from "./dom.js";
import { button, buttons, field, input, problem } from "./parts.js";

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

/** Unlike an announcement, it stays until it is dismissed. */
export const complain = (error) =>
  notify(
    problem(error),
    button("Dismiss", () => notify()),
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

  async function send(values) {
    busy = true;
    confirm.setAttribute("aria-disabled", "true");
    try {
      await submit(values);
      dialog.close();
    } catch (error) {
      if (dialog.open) render(errors, problem(error));
      else complain(error);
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
