// What the changes of each kind of receiver are called.

import { get } from "./api.js";

const ROWS = {
  thing: "row",
  step: "transaction",
  steps: "transactions",
  made: { insert: "inserted", update: "updated", delete: "deleted" },
};

const BY_KIND = {
  documents: { ...ROWS, thing: "document" },
  git: {
    thing: "branch",
    step: "push",
    steps: "pushes",
    made: { insert: "created", update: "moved", delete: "deleted" },
  },
};

let known = { query: null, kinds: new Map() };

/** A change names its receiver and not its kind, so a page reads the kinds once for each visit. */
export async function readKinds(query) {
  if (known.query === query) return;
  const { targets } = await get("targets");
  known = { query, kinds: new Map(targets.map((t) => [t.name, t.kind])) };
}

/** Returns the words that some receivers share, or else those of rows. */
export function wordsOf(...targets) {
  const kindOf = (target) => (target === "documents" ? target : known.kinds.get(target));
  const all = new Set(targets.map((target) => BY_KIND[kindOf(target)] ?? ROWS));
  return all.size === 1 ? [...all][0] : ROWS;
}

export const capital = (word) => word[0].toUpperCase() + word.slice(1);
