// Calls to services that cannot enforce a fence: effects, which a worker reports, and permits, which a gate takes.

import { get, getOne } from "../api.js";
import { resolveEffect, resolvePermit } from "../decisions/resolve.js";
import {
  badge,
  buttons,
  facts,
  heading,
  link,
  listQuery,
  name,
  note,
  pager,
  scopeLink,
  searchTools,
  section,
  table,
  time,
} from "../parts.js";

const caller = (call) => call.executor && [name(call.executor), ` under epoch ${call.epoch}`];

export const effectLink = ({ id, key }) => link("effect", { id }, name(key));

export const permitLink = ({ id, description }) => link("permit", { id }, description || name(id));

export const effects = {
  title: "Effects and permits",
  tab: "effects",
  tools: (query) => searchTools(query, "Key, call or worker", ["unknown", "open"]),
  async load(query) {
    const [reported, gated] = await Promise.all([
      get("effects", listQuery(query)),
      get("permits", listQuery({ ...query, after: query.permits_after })),
    ]);
    return [
      section(
        "Effects",
        note("Calls that a worker reports itself. They are tracked, and no hold stops them."),
        effectsTable(reported.effects),
        pager("effects", query, reported.next),
      ),
      section(
        "Permits",
        note(
          "Calls through a gate. After a hold no new one begins, and the hold is partial until these have ended.",
        ),
        permitsTable(gated.permits),
        pager("effects", query, gated.next, "permits_after"),
      ),
    ];
  },
};

const effectsTable = (all) =>
  table(
    all,
    (e) => e.id,
    {
      Key: effectLink,
      State: (e) => badge(e.state),
      Scope: (e) => scopeLink(e.scope),
      Executor: caller,
      Began: (e) => time(e.began_at),
      Call: (e) => [
        e.description,
        e.carried && note("An earlier attempt's outcome is unknown."),
        e.late_report && note(`Reported late as ${e.late_report}, which decides nothing.`),
      ],
      "": resolveEffect,
    },
    "No open or unknown effect matches.",
  );

const standing = (p) => [
  badge(p.state),
  p.blocking && [" ", badge("pending", "keeps its scope closed")],
];

const permitsTable = (all) =>
  table(
    all,
    (p) => p.id,
    {
      Call: (p) => [permitLink(p), p.detail && note(p.detail)],
      State: standing,
      Gate: (p) => name(p.target),
      Scope: (p) => scopeLink(p.scope),
      Executor: caller,
      Began: (p) => time(p.began_at),
      "": resolvePermit,
    },
    "No open or unknown permit matches.",
  );

export const effect = {
  title: "Effect",
  tab: "effects",
  async load({ id }) {
    const e = await getOne("effects", id);
    return [
      heading(["Effect ", name(e.key)], badge(e.state), buttons(resolveEffect(e))),
      facts({
        Call: e.description,
        Scope: scopeLink(e.scope),
        Executor: caller(e),
        Began: time(e.began_at),
        Carried: e.carried && "An earlier attempt's outcome is unknown.",
        "Late report":
          e.late_report && `The worker said ${e.late_report} after its grant had ended.`,
        "Resolved by": e.resolved_by && name(e.resolved_by),
      }),
    ];
  },
};

export const permit = {
  title: "Permit",
  tab: "effects",
  async load({ id }) {
    const p = await getOne("permits", id);
    return [
      heading("Permit", standing(p), buttons(resolvePermit(p))),
      facts({
        Call: p.target ? p.description : "None: the gate gave it up before it had begun.",
        Gate: p.target && [name(p.target), ", instance ", name(p.instance)],
        Scope: scopeLink(p.scope),
        Executor: caller(p),
        Began: time(p.began_at),
        "Last changed": time(p.finished_at),
        "The gate said": p.detail,
        "Resolved by": p.resolved_by && name(p.resolved_by),
        "Late report":
          p.late_report &&
          `The gate said ${p.late_report} after it was resolved, so the call may then have been under way.`,
        Id: name(p.id),
      }),
    ];
  },
};
