// Approved actions, each with the exact request that its grant allows.

import { get, may, Problem, post, segments, serverNow } from "../api.js";
import { resolveAction } from "../decisions/resolve.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import {
  badge,
  button,
  clockTime,
  count,
  countdown,
  facts,
  field,
  go,
  input,
  listQuery,
  name,
  note,
  pager,
  scopeLink,
  searchTools,
  select,
  time,
} from "../parts.js";

const PAGE = 10; // each may have a body of 1 MiB

export const actions = {
  title: "Actions",
  tab: "actions",
  tools: (query) => [
    searchTools(query, "Scope or claimant", ["unknown", "approved", "claimed", "active"]),
    may("approver") && button("Approve an action", approve, { kind: "primary" }),
  ],
  async load(query) {
    if (query.action) return card(await get(`approvals/${segments(query.action)}`));
    const page = await get("approvals", listQuery(query, PAGE));
    return [
      page.approvals.length ? page.approvals.map(card) : note("No unfinished action matches."),
      pager("actions", query, page.next),
    ];
  },
};

const card = (a) =>
  h(
    "article",
    { key: a.action, "data-action": a.action },
    h("header", null, h("h3", null, name(a.action)), badge(a.state), resolveAction(a)),
    h(
      "div",
      { class: "beside" },
      facts({
        Scope: scopeLink(a.scope),
        Approved: [time(a.approved_at), " by ", name(a.approved_by)],
        Reason: a.reason,
        Expires: ["approved", "claimed", "active"].includes(a.state) && countdown(a.expires_at),
        Follows: a.follows && name(a.follows),
        "Claimed by": a.claimed_by && name(a.claimed_by),
        Epoch: a.epoch,
        "Resolved by": a.resolved_by && name(a.resolved_by),
      }),
      exactRequest(a.request),
    ),
  );

const exactRequest = (r) =>
  h(
    "div",
    { class: "request" },
    facts({
      Receiver: name(r.target || "documents"),
      Request: [name(r.method), " ", name(r.path)],
      "Content type": r.content_type && name(r.content_type),
      "If-Match": r.if_match && name(r.if_match),
      Body: count(new TextEncoder().encode(r.body ?? "").length, "byte"),
    }),
    r.body && h("pre", { tabindex: 0 }, r.body),
  );

const TERMS = { 300000: "5 minutes", 900000: "15 minutes", 3600000: "1 hour", 86400000: "1 day" };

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

function approve() {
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
      go("actions", { action });
    },
  });
}
