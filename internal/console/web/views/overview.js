import { get, getScope, session } from "../api.js";
import { holdExecutor } from "../decisions/hold.js";
import { lastAdmission } from "../decisions/recover.js";
import { h } from "../dom.js";
import {
  buttons,
  callout,
  count,
  heading,
  href,
  link,
  name,
  note,
  number,
  quiet,
  section,
  table,
  time,
} from "../parts.js";
import { holdCard } from "./hold-card.js";
import { partialFirst } from "./holds.js";
import { outstandingTable } from "./outstanding.js";
import { cutShort, ownersTable, waitersTable } from "./owners.js";

const SHOWN_HOLDS = 5;
const SHOWN_OWNERS = 25;

export const overview = {
  title: "Overview",
  tab: "",
  async load(_, status) {
    const root = await getScope("/");
    let holds = root.holds ?? [];
    if (root.truncated && status.partial_holds > 0) {
      // The partial ones may be among those that were cut off.
      const partial = (await get("holds", { state: "partial", limit: SHOWN_HOLDS })).holds;
      holds = [...partial, ...holds.filter((hold) => !partial.some((p) => p.epoch === hold.epoch))];
    }
    const cards = partialFirst(holds).slice(0, SHOWN_HOLDS);
    const blocking = await blockingPermits(status);
    const attention = root.outstanding.filter(
      (item) => (item.state !== "open" && item.state !== "active") || blocking.has(item.id),
    );
    return [
      heading("Overview", quiet(`Epoch ${status.epoch}`), buttons(lastAdmission(), holdExecutor())),
      totals(status),
      await failingNotifications(status),
      cards.length > 0 &&
        section(
          "Holds",
          cards.map((hold) => holdCard(hold, root)),
          holds.length > SHOWN_HOLDS && note(link("holds", {}, "See all holds")),
        ),
      attention.length > 0 && section("Outstanding", outstandingTable(attention)),
      root.waiters.length > 0 && section("Waiting", waitersTable(root)),
      section("Owners", ownersTable(root, SHOWN_OWNERS)),
      cutShort(root),
    ];
  },
};

/** An open permit is ordinary while its grant lasts. After that its gate may have crashed. */
async function blockingPermits(status) {
  const { permits = [] } = status.blocking_permits
    ? await get("permits", { state: "open", limit: 200 })
    : {};
  return new Set(permits.filter((p) => p.blocking).map((p) => p.id));
}

/** Only someone whose prefix is / may list the notifications. */
async function failingNotifications(status) {
  if (!status.notifications_failing || !session.identity.scopes.includes("/")) return null;
  const failing = (await get("notifications")).notifications.filter((n) => n.state === "failing");
  return (
    failing.length > 0 &&
    callout(
      "warn",
      `${count(failing.length, "notification is", "notifications are")} not arriving`,
      table(failing, (n) => n.name, {
        Name: (n) => name(n.name),
        To: (n) => name(n.address),
        Since: (n) => time(n.failing_since),
        Waiting: (n) => count(n.pending, "event"),
        Why: (n) => n.detail,
      }),
    )
  );
}

function totals(status) {
  const total = (field, label, to, worry) =>
    h(
      "a",
      { href: to, class: worry && status[field] > 0 && "warn" },
      h("strong", null, number(status[field]), status.atLeast[field] && "+"),
      " ",
      label,
    );
  const root = href("scope", { scope: "/" });
  return h(
    "div",
    { class: "totals" },
    total(
      "grants",
      status.grants === 1 ? "open grant" : "open grants",
      href("scopes", { state: "open" }),
    ),
    total("waiters", "waiting", root),
    total("holds", status.holds === 1 ? "hold" : "holds", href("holds")),
    total("partial_holds", "partial", href("holds", { state: "partial" }), true),
    total("unknown", "to resolve", root, true),
    total("targets_down", `of ${count(status.targets, "target")} down`, href("targets"), true),
  );
}
