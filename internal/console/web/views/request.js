// The exact request that an action's grant allows.

import { h } from "../dom.js";
import { count, facts, name } from "../parts.js";

export const exactRequest = (r, omitted) =>
  h(
    "div",
    { class: "request" },
    facts({
      Receiver: name(r.target || "documents"),
      Request: [name(r.method), " ", name(r.path)],
      "Content type": r.content_type && name(r.content_type),
      "If-Match": r.if_match && name(r.if_match),
      Body: !omitted && count(new TextEncoder().encode(r.body ?? "").length, "byte"),
    }),
    r.body && h("pre", { tabindex: 0 }, r.body),
  );
