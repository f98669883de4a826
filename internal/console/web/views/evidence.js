import { get, session } from "../api.js";
import { BLOCKS } from "../decisions/activate.js";
import { announce, complain } from "../dialog.js";
import { h } from "../dom.js";
import {
  address,
  badge,
  button,
  count,
  facts,
  field,
  input,
  link,
  name,
  note,
  pager,
  scopeLink,
  section,
  table,
  time,
  timeField,
  utc,
} from "../parts.js";

const PAGE = 50;

const filterOf = ({ scope, actor, kind, since, until }) => ({
  scope,
  actor,
  kind,
  since: utc(since),
  until: utc(until),
});

export const evidence = {
  title: "Evidence",
  tab: "evidence",
  tools: (query) => [
    field("Overlapping scope", input("scope", { value: query.scope, placeholder: "/" })),
    field("Actor", input("actor", { value: query.actor })),
    field("Kind", input("kind", { value: query.kind, placeholder: "rejected" })),
    timeField("Since", "since", query.since),
    timeField("Until", "until", query.until),
  ],
  async load(query, status) {
    const filter = filterOf(query);
    const { events } = await get("events", {
      ...filter,
      before: query.before,
      newest: true,
      limit: PAGE,
    });
    return [
      handOver(filter, status),
      section(
        "Events",
        eventsTable(events.toReversed()),
        pager("evidence", query, events.length === PAGE && events[0].seq, "before"),
      ),
    ];
  },
};

function handOver(filter, status) {
  const filtered = Object.values(filter).some(Boolean) || !session.identity.scopes.includes("/");
  return section(
    "For an auditor",
    note(
      filtered
        ? "The export has the events that match the filter above, and that you may see."
        : "The export has every event that is kept.",
      " The console verifies nothing: the auditor does, with a key that was saved earlier and the witness's file or URL.",
      " The server is asked only for a proof that the log has since grown and not changed, which the command checks.",
    ),
    facts({
      "Public key": name(status.public_key),
      Verify: name(
        `picket evidence verify evidence.jsonl --public-key picket.pub --witness WITNESS --ask-server${filtered ? " --filtered" : ""}`,
      ),
    }),
    button("Download evidence", download, { kind: "primary" }),
  );
}

async function download() {
  announce("Preparing the export…");
  try {
    const filter = filterOf(address().query);
    // Saved only once it is whole, so a cut-off export never reaches an auditor.
    const blob = await get("evidence", filter, { timeout: 0, read: (response) => response.blob() });
    const url = URL.createObjectURL(blob);
    h("a", { href: url, download: "evidence.jsonl" }).click();
    setTimeout(() => URL.revokeObjectURL(url), 60_000);
    announce(`Exported evidence.jsonl, ${count(blob.size, "byte")}.`);
  } catch (error) {
    complain(error);
  }
}

const CHANGED = ["recorded", "undone"];
const ACTIONS = ["proposed", "approved", "claimed", "action_changed"];
const PERMITS = ["permit_began", "permit_changed"];

function counted({ kind, count: n }) {
  if (CHANGED.includes(kind)) return count(n ?? 0, "change");
  return n > 1 && (kind === "held" ? `ended ${n} grants` : `${n} times`);
}

const WAITS_FOR = { ...BLOCKS, review: "an operator's activation", hold: "a hold to be lifted" };

function stateOf({ kind, state }) {
  if (kind === "waiting") return `waits for ${WAITS_FOR[state] ?? state}`;
  if (kind === "partial") return "the hold is still partial";
  return kind === "contained" ? "the hold is now full" : state;
}

function parts(e) {
  return [
    e.code,
    e.code && e.operation,
    e.executor !== e.actor && e.executor,
    stateOf(e),
    e.subject && !e.key ? e.subject : e.key && `key ${e.key}`,
    e.target && `at ${e.target}`,
    e.grant_epoch && `about epoch ${e.grant_epoch}`,
    e.parent && `child of epoch ${e.parent}`,
    e.retry_of && `retry of epoch ${e.retry_of}`,
    e.submitted_epoch && `submitted epoch ${e.submitted_epoch}`,
    counted(e),
    e.reported && "reported by the client",
    e.detail,
    e.outstanding && `outstanding: ${e.outstanding.join(", ")}`,
    e.reason && `“${e.reason.trim()}”`,
  ].filter(Boolean);
}

export const describe = (e) =>
  [e.actor, e.revision && `revision ${e.revision}`, ...parts(e)].filter(Boolean).join(" · ");

export const eventsTable = (events) =>
  table(
    events,
    (e) => e.seq,
    {
      Seq: (e) => e.seq,
      Time: (e) => time(e.time),
      Event: (e) =>
        h(
          "span",
          { class: "whole" },
          ["rejected", "held", "partial", "sealed"].includes(e.kind) ? badge(e.kind) : e.kind,
        ),
      Scope: (e) => scopeLink(e.scope),
      Actor: (e) => name(e.actor),
      Epoch: (e) => (e.previous_epoch && e.epoch ? `${e.previous_epoch} → ${e.epoch}` : e.epoch),
      Detail: (e) =>
        [
          e.revision &&
            link("document", { path: e.scope, revision: e.revision }, `revision ${e.revision}`),
          CHANGED.includes(e.kind) &&
            link("changes", { epoch: e.grant_epoch ?? e.epoch }, "this grant's changes"),
          PERMITS.includes(e.kind) && link("permit", { id: e.subject }, "the permit"),
          ACTIONS.includes(e.kind) && link("action", { name: e.subject }, "the action"),
          ...parts(e),
        ]
          .filter(Boolean)
          .map((part, i) => [i > 0 && " · ", h("bdi", null, part)]),
    },
    "No event matches.",
  );
