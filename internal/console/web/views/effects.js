import { get } from "../api.js";
import { resolveEffect } from "../decisions/resolve.js";
import {
  badge,
  listQuery,
  name,
  note,
  pager,
  scopeLink,
  searchTools,
  table,
  time,
} from "../parts.js";

export const effects = {
  title: "Effects",
  tab: "effects",
  tools: (query) => searchTools(query, "Key, scope or executor", ["unknown", "open"]),
  async load(query) {
    const page = await get("effects", listQuery(query));
    return [
      note(
        "Calls to services that cannot enforce a fence. They are tracked, and no hold stops them.",
      ),
      table(
        page.effects,
        (effect) => effect.id,
        {
          Key: (effect) => name(effect.key),
          State: (effect) => badge(effect.state),
          Scope: (effect) => scopeLink(effect.scope),
          Executor: (effect) => [name(effect.executor), ` under epoch ${effect.epoch}`],
          Began: (effect) => time(effect.began_at),
          Call: (effect) => [
            effect.description,
            effect.carried && note("An earlier attempt's outcome is unknown."),
            effect.late_report &&
              note(`Reported late as ${effect.late_report}, which decides nothing.`),
          ],
          "": resolveEffect,
        },
        "No open or unknown effect matches.",
      ),
      pager("effects", query, page.next),
    ];
  },
};
