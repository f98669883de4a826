// What every page has: the bar, and the banners that say what is wrong.

import { session, signOut } from "./api.js";
import { holdEverything } from "./decisions/hold.js";
import { admit } from "./decisions/recover.js";
import { h, render } from "./dom.js";
import { button, clockTime, count, href, link, name, number, quiet } from "./parts.js";

const TABS = {
  "": "Overview",
  scopes: "Scopes",
  holds: "Holds",
  changes: "Changes",
  effects: "Effects",
  proposals: "Proposals",
  actions: "Actions",
  targets: "Targets",
  documents: "Documents",
  evidence: "Evidence",
};

/** Draws the frame. Lost is the error of the latest look, and seenAt the time of the last good one. */
export function drawFrame({ view, status, lost, seenAt }) {
  document.body.classList.toggle("stale", Boolean(lost));
  const banners = [
    lost && staleBanner(lost, seenAt),
    ...(status ? statusBanners(status) : []),
  ].filter(Boolean);
  render(document.getElementById("bar"), bar(view.tab, status, lost, seenAt));
  render(document.getElementById("banners"), banners.map(banner));
  document.title = [...new Set(banners.map((b) => b.word)), view.title, "Picket"].join(" · ");
}

function bar(current, status, lost, seenAt) {
  const { identity } = session;
  const waiting =
    status?.proposals > 0 &&
    h("small", null, number(status.proposals), status.atLeast.proposals && "+");
  const tabs = Object.entries(TABS).map(([page, label]) =>
    h(
      "a",
      { href: href(page), "aria-current": page === current && "page" },
      h("span", null, label),
      page === "proposals" && waiting,
    ),
  );
  async function leave() {
    await signOut();
    location.reload();
  }
  return [
    h("span", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "Picket"),
    h("nav", { "aria-label": "Sections" }, tabs),
    h(
      "div",
      { class: "buttons" },
      quiet(lost ? "✕ Not live" : seenAt ? "● Live" : "○ Loading"),
      h(
        "span",
        { title: `${identity.roles.join(", ")} on ${identity.scopes.join(", ")}` },
        name(identity.name),
      ),
      button("Sign out", leave),
      holdEverything(),
    ),
  ];
}

const banner = ({ key, tone, word, text, action }) =>
  h(
    "div",
    { key, class: `banner ${tone}`, "data-banner": key },
    h("strong", null, h("span", { "aria-hidden": "true" }, tone === "warn" ? "▲ " : "✕ "), word),
    h("span", null, text),
    action,
  );

const staleBanner = (lost, seenAt) => ({
  key: "stale",
  tone: "lost",
  word: "NO CONTACT",
  text: [
    lost.message,
    seenAt && ` All that you see is stale: it dates from ${clockTime(seenAt)} UTC.`,
    " Trying again.",
  ],
});

function statusBanners(status) {
  const { seal, partial_holds: partial, targets_sealed: sealed } = status;
  const down = status.targets_down - sealed;
  return [
    seal && {
      key: "sealed",
      tone: "bad",
      word: "SEALED",
      text: [
        "The ledger grants nothing and accepts no write until it is admitted (",
        name(seal.cause),
        ").",
      ],
      action: admit(seal) || h("span", null, "That takes the role recovery."),
    },
    sealed > 0 && {
      key: "target-sealed",
      tone: "bad",
      word: "SEALED",
      text: `${count(sealed, "target")} cannot be shown to be current.`,
      action: link("targets", {}, "See the targets"),
    },
    partial > 0 && {
      key: "partial",
      tone: "warn",
      word: "PARTIAL",
      text: `${count(partial, "hold is", "holds are")} not confirmed everywhere. Old grants may still write, or have calls under way.`,
      action: link("holds", { state: "partial" }, "See where"),
    },
    !seal &&
      !status.ready && { key: "not-ready", tone: "warn", word: "NOT READY", text: status.detail },
    down > 0 &&
      partial === 0 && {
        key: "target-down",
        tone: "warn",
        word: "TARGET DOWN",
        text: `${count(down, "target is", "targets are")} out of step. A hold there would be partial.`,
        action: link("targets", {}, "See the targets"),
      },
  ];
}
