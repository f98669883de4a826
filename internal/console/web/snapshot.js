// Reads that may take minutes, such as a count of changes. They are made once for each visit to a
// page and beside its looks, so that the banners stay live and the server is not asked over and over.

import { serverNow } from "./api.js";
import { changed } from "./dialog.js";
import { button } from "./parts.js";

let latest = null;

/**
 * Starts read, unless this visit has. A visit is known by its query object. The result has value
 * or error once the read has ended, and the time at which it began.
 */
export function snapshot(query, read) {
  if (latest?.query === query) return latest;
  // A browser has six connections to a server, and a hold needs one.
  latest?.stop.abort();
  const taken = { query, stop: new AbortController(), at: new Date(serverNow()).toISOString() };
  read({ signal: taken.stop.signal })
    .then(
      (value) => Object.assign(taken, { value }),
      (error) => Object.assign(taken, { error }),
    )
    .then(changed);
  latest = taken;
  return taken;
}

/** A button that makes the page's read once more. */
export const again = (label) =>
  button(label, () => {
    latest.query = null;
    changed();
  });
