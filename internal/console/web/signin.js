import { adoptSession, signIn } from "./api.js";
import { h, render } from "./dom.js";
import { button, buttons, field, input, name, note, problem } from "./parts.js";

/** Returns once there is a session. The page and any open form wait behind it, hidden. */
export function askToSignIn(why) {
  const { promise, resolve } = Promise.withResolvers();
  const token = input("token", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
  });
  const errors = h("div");

  async function attempt(text) {
    render(errors);
    try {
      await signIn(text);
      resolve();
    } catch (error) {
      if (error.code === "unauthenticated" && !text) {
        error.message = "The browser showed no certificate that this server accepts.";
      }
      render(errors, problem(error));
    }
  }

  function onsubmit(event) {
    event.preventDefault();
    attempt(token.value.trim());
  }

  const form = h(
    "form",
    { onsubmit },
    why && note(`${why} Sign in again.`),
    field("Token", token, [
      "A Picket token, or an ID token from your OIDC provider. ",
      name("picket init"),
      " printed the first token, and an admin makes more with ",
      name("picket token create NAME --role operator"),
      ".",
    ]),
    errors,
    buttons(
      h("button", { type: "submit", class: "primary" }, "Sign in"),
      location.protocol === "https:" && button("Use my client certificate", () => attempt("")),
    ),
  );
  const dialog = h(
    "dialog",
    // Escape must not leave an empty window.
    {
      id: "sign-in",
      "aria-label": "Sign in",
      onclose: () => dialog.isConnected && dialog.showModal(),
    },
    h("h1", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "Sign in to Picket"),
    form,
  );
  const fromAnotherTab = async () => (await adoptSession()) && resolve();
  const focused = document.activeElement;
  addEventListener("storage", fromAnotherTab);
  document.body.append(dialog);
  dialog.showModal();
  return promise.then(() => {
    removeEventListener("storage", fromAnotherTab);
    dialog.remove();
    focused?.focus();
  });
}
