// Reads documents as text. JSON.parse would round their numbers and reorder their keys.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;

// Writers differ in what they escape, so each string is given one spelling.
const unescaped = (token) => (token.includes("\\") ? JSON.stringify(JSON.parse(token)) : token);

const tokens = (json) => (json.match(TOKEN) ?? []).map(unescaped);
const opens = (token) => token === "{" || token === "[";
const closes = (token) => token === "}" || token === "]";

export function indent(json) {
  let depth = 0;
  const line = () => `\n${"  ".repeat(depth)}`;
  const lay = (token) => {
    depth += opens(token) - closes(token);
    if (opens(token) || token === ",") return token + line();
    if (closes(token)) return line() + token;
    return token === ":" ? ": " : token;
  };
  return tokens(json).map(lay).join("");
}

/** Returns the tokens of each member of an object by its name, or null for any other value. */
function members(value) {
  if (!value?.[0].startsWith("{")) return null;
  const found = new Map();
  let [depth, start] = [0, 1];
  for (const [at, token] of value.entries()) {
    if (depth === 1 && (token === "," || token === "}")) {
      found.set(JSON.parse(value[start]), value.slice(start + 2, at));
      start = at + 1;
    }
    depth += opens(token) - closes(token);
  }
  return found;
}

function compare(pointer, before, after) {
  const [old, now] = [members(before), members(after)];
  if (!old || !now) {
    const place = { place: pointer, before: before?.join(""), after: after?.join("") };
    return place.before === place.after ? [] : [place];
  }
  const step = (name) => `${pointer}/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`;
  return [...new Set([...old.keys(), ...now.keys()])].flatMap((name) =>
    compare(step(name), old.get(name), now.get(name)),
  );
}

/**
 * Lists where two documents differ, each place by its JSON Pointer. As in an undo, an array is
 * one value. A document or a member that is absent is undefined.
 */
export const differences = (before, after) =>
  compare("", before && tokens(before), after && tokens(after));
