import { RefusedError } from "./errors.js";

/** Turns any value into exactly one scope segment, as a target does with a column's value. */
export function segment(value: string | number | bigint): string {
  if (typeof value !== "string" && typeof value !== "bigint" && !Number.isSafeInteger(value)) {
    throw new TypeError(`segment takes text, a bigint or a safe integer, not ${String(value)}`);
  }
  const text = String(value);
  if (text === "." || text === "..") return "%2E".repeat(text.length);
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is escaped
  return text.replace(/[%/\x00-\x1f\x7f]/g, encodeURIComponent) || "%";
}

/** Returns a scope as the end of a route, refusing those that a URL would turn into others. */
export function urlPath(path: string): string {
  const parts = path.replace(/^\/|\/$/g, "").split("/");
  const name = `path ${JSON.stringify(path)}`;
  if (parts.some((part) => part === "" || part === "." || part === "..")) {
    throw new RefusedError("invalid", `${name} has an empty, "." or ".." segment`);
  }
  if (/\p{Surrogate}/u.test(path)) throw new RefusedError("invalid", `${name} is not Unicode`);
  return `/${parts.map(encodeURIComponent).join("/")}`;
}

/** Returns a valid scope as the server writes it. */
export function canonical(scope: string): string {
  return scope === "/" ? scope : scope.replace(/^\/|\/$/g, "");
}

export function covers(scope: string, path: string): boolean {
  return scope === "/" || `${path.replace(/^\//, "")}/`.startsWith(`${scope}/`);
}

export function scopeRoute(scope: string): string {
  return `/v1/scopes${scope === "/" ? "" : urlPath(scope)}`;
}

/** Returns a name as one part of a route, refusing those that would make it another route. */
export function urlName(name: string): string {
  if (["", ".", ".."].includes(name)) throw new RefusedError("invalid", `"${name}" is not a name`);
  return encodeURIComponent(name);
}
