// What grants have changed.

import { get, may, Problem, serverNow } from "../api.js";
import { countsTable, diff, total } from "../diff.js";
import { h } from "../dom.js";
import {
  address,
  button,
  buttons,
  callout,
  count,
  field,
  go,
  input,
  link,
  name,
  note,
  pager,
  problem,
  quiet,
  section,
  table,
  time,
  timeField,
  utc,
} from "../parts.js";
import { again, snapshot } from "../snapshot.js";
import { readKinds } from "../words.js";

const PAGE = 50;
const HOUR_MS = 3_600_000;

/** The part of a page's query that says which changes it is about. */
export const chosen = ({ scope, epoch, executor, since, target }) => ({
  scope,
  epoch,
  executor,
  since,
  target,
});

/** The same for the server. What cannot be read is an error, since leaving it out would select more. */
export function selection(query) {
  const { epoch, since } = query;
  if (epoch && !(/^[1-9]\d*$/.test(epoch) && Number.isSafeInteger(Number(epoch)))) {
    throw new Problem("invalid", "An epoch is a whole number, such as 41.");
  }
  return { ...chosen(query), epoch: epoch ? Number(epoch) : undefined, since: utc(since) };
}

/** An undo needs one of these. */
export const saysWhose = (query) => Boolean(query.scope || query.epoch || query.executor);

export const hourBefore = (at) =>
  new Date(new Date(at) - HOUR_MS).toISOString().slice(0, 16).replace("T", " ");

export const changes = {
  title: "Changes",
  tab: "changes",
  snapshot: true,
  tools: (query) => [
    field("At or beneath", input("scope", { value: query.scope })),
    field("Grant's or hold's epoch", input("epoch", { value: query.epoch, inputmode: "numeric" })),
    field("Executor", input("executor", { value: query.executor })),
    timeField("Since", "since", query.since),
    field("Receiver", input("target", { value: query.target })),
  ],
  async load(query) {
    const selected = selection(query);
    if (!Object.values(selected).some(Boolean)) {
      return note(
        "Say whose changes to show, or see ",
        link("changes", { since: hourBefore(serverNow()) }, "all of the last hour"),
        ".",
      );
    }
    await readKinds(query);
    const { value, error, at } = snapshot(query, (options) =>
      get("changes", { ...selected, after: query.after, limit: PAGE }, options),
    );
    if (error) return [problem(error), buttons(again("Read again"))];
    return value ? content(query, value, at) : note("Reading the changes…");
  },
};

function content(query, page, at) {
  const counts = page.counts ?? [];
  const found = page.changes.length > 0;
  const whole = page.unreadable.length === 0;
  const narrower = ({ epoch, executor }) =>
    buttons(
      epoch > 0 &&
        String(epoch) !== query.epoch &&
        link("changes", { ...chosen(query), epoch }, "Only this grant"),
      !query.executor &&
        link("changes", { ...chosen(query), epoch: "", executor }, "All grants of this executor"),
    );
  const size = `${whole ? "" : "At least "}${count(total(counts), "recorded change")}`;
  return [
    h(
      "div",
      { class: "heading" },
      h("h2", null, query.after ? "Further changes" : size),
      quiet("as read at ", time(at)),
      buttons(again("Read again"), found && undoButton(query)),
    ),
    page.unreadable.map((u) =>
      callout("bad", ["The changes at ", name(u.target), " are missing here"], u.detail),
    ),
    counts.length > 0 && countsTable(counts),
    unrecordedSection("Not recorded, so not shown", page.unrecorded),
    found && section("One by one", diff(page.changes, narrower)),
    pager("changes", query, page.more && page.next),
  ];
}

function undoButton(query) {
  if (!may("operator")) return null;
  if (!saysWhose(query)) return quiet("To undo, give a scope, an epoch or an executor.");
  return button("Plan an undo", () => go("undo", chosen(address().query)), { kind: "primary" });
}

export const unrecordedSection = (title, unrecorded) =>
  unrecorded.length > 0 &&
  section(
    title,
    table(unrecorded, (u) => `${u.target} ${u.resource}`, {
      Resource: (u) => u.resource && name(u.resource),
      Receiver: (u) => name(u.target),
      Scope: (u) => u.scope && name(u.scope),
      Why: (u) => u.detail,
    }),
  );
