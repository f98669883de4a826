import { get, segments, session, sleep } from "../api.js";
import { admit, retire } from "../decisions/recover.js";
import { announce, complain, show } from "../dialog.js";
import { h } from "../dom.js";
import {
  badge,
  button,
  buttons,
  facts,
  heading,
  link,
  list,
  name,
  note,
  quiet,
  table,
  time,
} from "../parts.js";

const AUDIT_TIMEOUT_MS = 120_000;

export const targets = {
  title: "Targets",
  tab: "targets",
  async load() {
    const page = await get("targets");
    return [
      heading("Targets"),
      page.targets?.length
        ? page.targets.map(card)
        : note(
            "No target is in view. An admin adds one with ",
            name("picket target add NAME URL"),
            ".",
          ),
    ];
  },
};

const card = (t) =>
  h(
    "article",
    { key: t.name, "data-target": t.name },
    h(
      "header",
      null,
      h("h3", null, name(t.name)),
      quiet(t.kind),
      badge(t.state),
      buttons(
        t.needs_admission && admit(t),
        ["unreachable", "missing", "sealed"].includes(t.state) && retire(t),
        t.state !== "retired" &&
          session.identity.scopes.includes("/") &&
          button("Audit", () => audit(t.name), { about: t.name }),
      ),
    ),
    facts({
      Trouble: t.detail,
      Upgrade: t.upgrade && [
        "It takes no grant with several scopes until its fence is upgraded: ",
        h("bdi", null, t.upgrade),
      ],
    }),
    t.kind === "gate" ? gate(t) : fence(t),
  );

const protections = (t, columns) =>
  table(
    t.protections ?? [],
    (p) => p.resource,
    { Resource: (p) => name(p.resource), Scope: (p) => name(p.scope), ...columns },
    "It protects nothing yet.",
  );

const fence = (t) => [
  facts({
    Address: t.address && name(t.address),
    Acknowledged: `epoch ${t.epoch}`,
    "Last seen": time(t.seen_at) ?? "not since the server started",
  }),
  protections(t, {
    Mode: (p) => (p.mode === "observe" ? badge("observing", "observe: stops no write") : "enforce"),
    Changes: (p) => (p.record ? "recorded" : "not recorded"),
    Exempt: ({ exempt = [], exempt_marked: marked = [] }) =>
      list([...exempt.map(name), ...marked.map((login) => [name(login), " when marked"])]),
  }),
];

const gate = (t) => [
  note(
    "A gate asks for a permit before each call, so a hold drains it and does not fence it. ",
    "Picket never calls a gate, and cannot tell whether it is running. ",
    link("effects", { search: t.name }, "See its unfinished calls"),
  ),
  protections(t),
];

async function audit(target) {
  announce("Auditing ", name(target), "…");
  try {
    const { findings } = await get(
      `targets/${segments(target)}/audit`,
      {},
      { timeout: AUDIT_TIMEOUT_MS },
    );
    const items = findings.map((f) =>
      h(
        "li",
        null,
        badge(f.severity),
        " ",
        f.resource && [name(f.resource), " "],
        f.detail,
        f.fix && h("pre", null, f.fix),
      ),
    );
    announce();
    // It may take a while, and must not land on a form that was opened since.
    while (document.querySelector("dialog[open]")) await sleep(250);
    show(
      ["Ways around the fence at ", name(target)],
      items.length ? h("ul", null, items) : note("The audit found none."),
    );
  } catch (error) {
    complain(error);
  }
}
