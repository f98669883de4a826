// The form in which an approver writes a request, where no worker has proposed one.

import { Problem, post, serverNow } from "../api.js";
import { TERMS } from "../decisions/approve.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { clockTime, facts, field, go, input, name, note, select } from "../parts.js";
import { exactRequest } from "./request.js";

const approval = (v) => ({
  action: v.action.trim(),
  scope: v.scope.trim(),
  follows: v.follows.trim(),
  ttl_ms: Number(v.ttl),
  reason: v.reason,
  request: {
    target: v.target.trim(),
    method: v.method.trim(),
    path: v.path.trim() || v.scope.trim(),
    content_type: v.body ? v.content_type.trim() : "",
    if_match: v.if_match.trim(),
    body: v.body,
  },
});

export function approveRequest() {
  const opened = serverNow();
  const row = (...fields) => h("div", { class: "row" }, fields);
  ask({
    title: "Approve one exact request",
    verb: "Approve",
    content: [
      row(
        field("Name", input("action", { required: true }), "Used once."),
        field("Scope", input("scope", { required: true })),
      ),
      row(
        field("Target", input("target", { placeholder: "documents" })),
        field("Method", input("method", { required: true, value: "PUT" })),
        field("Path", input("path", { placeholder: "the scope" })),
      ),
      row(
        field("Content type", input("content_type", { value: "application/json" })),
        field("If-Match", input("if_match", { placeholder: '"3"' })),
      ),
      field("Body", h("textarea", { name: "body", rows: 5, spellcheck: "false" })),
      row(
        field("Expires in", select("ttl", TERMS, "900000")),
        field("Follows", input("follows"), "An earlier action, if any."),
      ),
    ],
    review(values) {
      const a = approval(values);
      return [
        note(
          "One worker may claim this, and an operator must activate it. Its grant allows these bytes and nothing else.",
        ),
        facts({
          Action: name(a.action),
          Scope: name(a.scope),
          "Expires in": TERMS[a.ttl_ms],
          Follows: a.follows && name(a.follows),
          Reason: a.reason,
        }),
        exactRequest(a.request),
      ];
    },
    async submit(values) {
      // The server answers a repeat of an earlier approval with that approval, however it has ended.
      const { action, state, approved_at: at } = await post("approvals", approval(values));
      if (Date.parse(at) < opened) {
        throw new Problem(
          "key_reused",
          `Nothing was approved: that name was used at ${clockTime(at)} UTC, and its action is ${state}. Choose a new name.`,
        );
      }
      go("action", { name: action });
    },
  });
}
