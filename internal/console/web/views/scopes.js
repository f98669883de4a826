import { get } from "../api.js";
import { holdScope } from "../decisions/hold.js";
import {
  badge,
  countdown,
  listQuery,
  name,
  note,
  pager,
  quiet,
  scopeLink,
  searchTools,
  table,
} from "../parts.js";
import { budgetColumn, kinship, otherScopes } from "./owners.js";

export const scopes = {
  title: "Scopes",
  tab: "scopes",
  tools: (query) => searchTools(query, "Scope or holder", ["open", "held", "vacant"]),
  async load(query) {
    const page = await get("scope-list", listQuery(query));
    const typed = query.scope || query.search;
    return [
      table(
        page.scopes,
        (row) => row.scope,
        {
          Scope: (row) => scopeLink(row.scope),
          State: (row) => [badge(row.state), " ", row.containment && badge(row.containment)],
          Epoch: (row) => row.epoch,
          Holder: ({ holder, scope }) =>
            holder && [
              name(holder.executor),
              holder.scope !== scope && quiet(" through ", scopeLink(holder.scope)),
              kinship(holder),
              otherScopes(holder),
            ],
          Lease: (row) => row.holder && countdown(row.holder.expires_at),
          ...budgetColumn(page.scopes, (row) => row.holder),
          Waiters: (row) => row.waiters || null,
          "": (row) => row.state !== "held" && holdScope(row.scope),
        },
        "No scope matches. A scope is listed once it has been owned, held or waited for.",
      ),
      pager("scopes", query, page.next),
      typed && note("Any scope can be opened and held, listed or not: ", scopeLink(typed)),
    ];
  },
};
