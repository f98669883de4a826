// The list of actions, and one action's page.

import { get, getOne, may } from "../api.js";
import { comparison } from "../comparisons.js";
import { button, buttons, heading, link, listQuery, note, pager, searchTools } from "../parts.js";
import { actionCard } from "./action-card.js";
import { approveRequest } from "./approve-request.js";

const PAGE = 10; // each may have a body of 1 MiB
const ROWS = 50;
const STATES = [
  "unknown",
  "approved",
  "claimed",
  "active",
  "finished",
  "applied",
  "declined",
  "not_applied",
  "expired",
];

export const actions = {
  title: "Actions",
  tab: "actions",
  tools: (query) => [
    searchTools(query, "Name or worker", STATES, "Under way"),
    may("approver") && button("Approve an action", approveRequest, { kind: "primary" }),
  ],
  async load(query) {
    const page = await get("approvals", listQuery(query, PAGE));
    return [
      page.approvals.length ? page.approvals.map((a) => actionCard(a)) : none(query, page),
      pager("actions", query, page.next),
    ];
  },
};

function none(query, page) {
  if (page.next)
    return note(
      "None of the actions searched so far matches. The next page searches further back.",
    );
  if (query.state) return note("No action matches.");
  return note(
    "No approved action is under way. See the ",
    link("actions", { ...query, state: "finished" }, "finished ones"),
    ", or the ",
    link("proposals", {}, "proposals that wait"),
    ".",
  );
}

export const action = {
  title: "Action",
  tab: "actions",
  snapshot: true,
  async load(query) {
    const a = await getOne("approvals", query.name);
    const c = comparison(query, a, { after: query.after, limit: ROWS });
    return [
      heading(
        a.proposed_by ? "Proposal" : "Action",
        buttons(link("proposals", {}, "All proposals")),
      ),
      actionCard(a, c, (next) => pager("action", query, next)),
    ];
  },
};
