// Finds a call's scope in its path. Go's and Python's gates follow the same rules.

import { RefusedError } from "../errors.js";
import { canonical } from "../scope.js";

// A decoded segment that some servers drop, trim, split or decode again. The service might then act
// on another resource than the one that the gate has checked.
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are among what is refused
const ambiguous = /^[. ]*$|^ | $|[/\\;%?#\x00-\x1f\x7f]/;

const isName = (part: string) => part.startsWith("{");

function parts(name: string, text: string): string[] {
  const all = canonical(text).split("/");
  if (!all.every((part) => /^(\{[^{}]+\}|(?!\.\.?$)[^{}]+)$/.test(part))) {
    throw new TypeError(`${name} "${text}" is not of the form refunds or refunds/{id}`);
  }
  return all;
}

function plain(raw: string): string {
  try {
    const segment = decodeURIComponent(raw);
    if (!ambiguous.test(segment.normalize("NFKC"))) return segment;
  } catch {
    // It is not UTF-8, and is refused like the others.
  }
  throw new RefusedError(
    "invalid",
    `The path has the segment ${JSON.stringify(raw.slice(0, 100))}, which a service could read in ` +
      "more than one way, so the call was not made. A segment must not be empty or only dots, " +
      "begin or end with a space, or hold any of / \\ ; % ? #.",
  );
}

/** Returns the values of the pattern's names, as far as the path follows the pattern. */
function valuesIn(rawPath: string, pattern: string[]): Map<string, string> {
  const raws = rawPath.replace(/\/$/, "").split("/");
  const segments = (raws[0] ? raws : raws.slice(1)).map(plain);
  const values = new Map<string, string>();
  for (const [i, part] of pattern.entries()) {
    const segment = segments[i];
    if (segment === undefined || (!isName(part) && part !== segment)) break;
    if (isName(part)) values.set(part, segment);
  }
  return values;
}

export function scopeFromPath(scope: string, path?: string): (rawPath: string) => string {
  const template = scope === "/" ? [] : parts("scope", scope);
  const pattern = path === undefined ? template : parts("path", path);
  const names = template.filter(isName);
  if (path !== undefined && !names.length) {
    throw new TypeError(`the scope ${scope} takes no value from the path; leave path out`);
  }
  for (const name of names) {
    if (pattern.filter((part) => part === name).length !== 1) {
      throw new TypeError(`the scope has ${name}, so the path must have it exactly once`);
    }
  }
  if (!names.length) return () => canonical(scope);
  return (rawPath) => {
    const values = valuesIn(rawPath, pattern);
    // It stops at the first name without a value, so that less in the path needs a wider grant.
    const missing = template.findIndex((part) => isName(part) && !values.has(part));
    const known = missing < 0 ? template : template.slice(0, missing);
    return known.map((part) => values.get(part) ?? part).join("/") || "/";
  };
}
