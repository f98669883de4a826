// One hold, and how far it has got.

import { resume } from "../decisions/hold.js";
import { h } from "../dom.js";
import {
  badge,
  buttons,
  count,
  href,
  link,
  list,
  name,
  note,
  quiet,
  scopeLink,
  time,
} from "../parts.js";
import { hourBefore } from "./changes.js";
import { isWork, workList } from "./outstanding.js";

/** Keeps the four facts apart: asked for, acknowledged, last rejection, open effects. */
export function holdCard(hold, shown) {
  const subject = hold.scope ?? hold.executor;
  const work = hold.outstanding.filter(isWork);
  const gated = hold.targets.some((r) => r.kind === "gate");
  const gaps = hold.coverage?.gaps ?? 0;
  const fact = (title, ...content) =>
    h("div", { "data-fact": title }, h("h4", null, title), content);
  return h(
    "article",
    {
      key: `${hold.scope} ${hold.executor}`,
      class: `hold ${hold.containment}`,
      "data-hold": subject,
    },
    h(
      "header",
      null,
      h("h3", null, holdTitle(hold)),
      badge(
        hold.containment,
        hold.containment === "full" ? "Full containment" : "PARTIAL containment",
      ),
      gaps > 0 && badge("unknown", `${count(gaps, "gap")} in the fence`),
      work.length > 0 && badge("unknown", `${count(work.length, "outcome")} not known`),
      hold.coverage?.unknown && badge("unknown", "May have stopped nothing"),
      resume(hold, shown),
    ),
    whatChanged(hold),
    h(
      "div",
      { class: "four" },
      fact(
        "Asked for",
        h(
          "p",
          null,
          link("hold", { scope: hold.scope, executor: hold.executor }, time(hold.requested_at)),
          " by ",
          name(hold.by),
        ),
        h("p", null, h("q", null, hold.reason)),
        note(`Epoch ${hold.epoch}; ended ${count(hold.ended_grants, "grant")}`),
        hold.also &&
          note(
            "Also ended grants in ",
            list(hold.also.map(scopeLink)),
            ", which it does not hold.",
          ),
        hold.earlier?.map((e) =>
          h(
            "p",
            null,
            "Before: ",
            time(e.requested_at),
            " by ",
            name(e.by),
            " ",
            h("q", null, e.reason),
          ),
        ),
      ),
      fact(
        gated ? "Acknowledged or drained" : "Acknowledged",
        h("ul", null, hold.targets.map(receiver), witness(hold)),
      ),
      fact(
        "Last stale rejection",
        rejection(hold.last_rejection) ?? note("None seen. That alone proves nothing."),
      ),
      fact(
        gated ? "Open effects and permits" : "Open effects",
        work.length ? workList(work) : note("None recorded."),
      ),
    ),
    hold.coverage && coverage(hold.coverage),
  );
}

/** Leads to the changes of the grants that a hold ended. Those that ended before it are found by time. */
function whatChanged(hold) {
  const { scope, executor } = hold;
  const all = [...(hold.earlier ?? []), hold];
  const to = (query, ...label) => h("a", { class: "button", href: href("changes", query) }, label);
  const ended = (each) =>
    to(
      { epoch: each.epoch },
      each.ended_grants === 1 ? "under the grant" : `under the ${each.ended_grants} grants`,
      each === hold ? " that it ended" : [" ended at ", time(each.requested_at)],
    );
  const undoing = (item) => link("undo", { id: item.id }, "An undo is running");
  return h(
    "div",
    { class: "next" },
    buttons(
      h("strong", null, "See what changed"),
      all.filter((each) => each.ended_grants > 0).map(ended),
      to({ scope, executor, since: hourBefore(all[0].requested_at) }, "since an hour before it"),
      hold.outstanding.filter((item) => item.kind === "undo").map(undoing),
    ),
  );
}

/** The hold's own words, which are the server's. */
const coverage = ({ summary, findings = [] }) =>
  h(
    "div",
    { class: "coverage" },
    h("h4", null, "What it covers"),
    summary.map((sentence) => h("p", null, sentence)),
    findings.map((f) =>
      h(
        "p",
        null,
        badge("gap"),
        " ",
        name(f.target),
        f.resource && [" ", name(f.resource)],
        ": ",
        f.detail,
      ),
    ),
    findings.length > 0 &&
      h("p", null, link("targets", {}, "Audit the targets"), " for all gaps and their fixes."),
  );

function holdTitle({ scope, executor }) {
  if (executor) return ["Executor ", name(executor), " is held"];
  return scope === "/"
    ? [link("scope", { scope }, "Everything"), " is held"]
    : [scopeLink(scope), " is held"];
}

const standing = (subject, state, ...more) =>
  h("li", { key: subject, "data-name": subject }, name(subject), " ", badge(state), " ", more);

const receiver = (r) =>
  standing(
    r.name,
    r.state,
    quiet(time(r.acknowledged_at)),
    r.detail && note(r.detail),
    r.last_rejection &&
      note(
        `Last rejected a ${r.kind === "gate" ? "call" : "write"} at `,
        time(r.last_rejection.time),
      ),
    r.resources &&
      h(
        "ul",
        null,
        r.resources.map((x) => standing(x.name, x.state, x.detail && note(x.detail))),
      ),
  );

function witness(hold) {
  const lacking = hold.outstanding.find((item) => item.kind === "witness");
  return h(
    "li",
    { key: " witness" },
    "The witness ",
    badge(hold.witnessed ? "acknowledged" : "pending"),
    lacking?.detail && note(lacking.detail),
  );
}

const rejection = (r) =>
  r && [
    h("p", null, time(r.time), " at ", name(r.receiver)),
    h("p", null, name(r.code)),
    note(r.actor && name(r.actor), r.epoch ? ` under epoch ${r.epoch}` : null),
  ];
