// The session, and requests to the server.

const STORED_KEY = "picket-session-key";
const READ_TIMEOUT_MS = 10_000;
const CHANGE_TIMEOUT_MS = 40_000;
const RATE_LIMITED_TRIES = 8;
const RATE_LIMITED_PAUSE_MS = 1000;

/** A refusal by the server, or with the code no_answer its silence. */
export class Problem extends Error {
  constructor(code, detail) {
    super(detail);
    this.code = code;
  }
}

export const session = { identity: null, key: storage((s) => s.getItem(STORED_KEY)) };

/** Where storage is forbidden nothing is kept, and a session lasts until the page is reloaded. */
export function storage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

export const covers = (wide, narrow) =>
  wide === "/" || wide === narrow || narrow.startsWith(`${wide}/`);

/** Whether to offer an operation. The server decides whether to allow it. */
export function may(role, scope) {
  const { roles, scopes } = session.identity;
  return roles.includes(role) && (!scope || scopes.some((prefix) => covers(prefix, scope)));
}

let clockOffset = 0;

/** The time by the server's clock, which is the one that ends leases. */
export const serverNow = () => Date.now() + clockOffset;

/** With a signal, the request has no timeout. */
async function request(method, path, { body, headers, timeout, signal, read = readJSON } = {}) {
  try {
    const response = await fetch(path, {
      method,
      body,
      headers: { "Picket-Session-Key": session.key ?? "", ...headers },
      signal: signal ?? (timeout ? AbortSignal.timeout(timeout) : undefined),
    });
    const time = response.headers.get("Picket-Time");
    if (time && path === "v1/status") clockOffset = Number(time) - Date.now();
    if (response.ok) return await read(response);
    const problem = await response.json();
    if (problem.code) throw new Problem(problem.code, problem.detail);
  } catch (error) {
    if (error instanceof Problem) throw error;
  }
  const doubt = method === "POST" && path !== "session";
  throw new Problem(
    "no_answer",
    `The server did not answer.${doubt ? " The request may have been applied: look before you decide again." : ""}`,
  );
}

// An outside token may be too large for a number, and is then kept as its digits.
const exact = (_, value, context) =>
  typeof value === "number" && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;

const readJSON = async (response) => JSON.parse(await response.text(), exact);

/** Leaves out what is empty. */
export function queryString(values = {}) {
  const text = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

/** Encodes a scope or a name for a route's path. */
export function segments(scope) {
  const parts = scope.replace(/^\/|\/$/g, "").split("/");
  if (parts.some((part) => part === "." || part === "..")) {
    // The browser would resolve these, and ask about another scope.
    throw new Problem("invalid", 'A scope cannot have a "." or ".." segment.');
  }
  return parts.map((part) => encodeURIComponent(part.toWellFormed())).join("/");
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Waits out a rate limit, which the looks of this and other tabs may have used up. */
export async function get(route, query, options) {
  const path = `v1/${route}${queryString(query)}`;
  for (let tries = 1; ; tries++) {
    try {
      return await request("GET", path, { timeout: READ_TIMEOUT_MS, ...options });
    } catch (error) {
      if (error.code !== "rate_limited" || tries === RATE_LIMITED_TRIES) throw error;
      await sleep(RATE_LIMITED_PAUSE_MS);
    }
  }
}

/** Reads one of a route's things by its name. Without a name, the route would answer with its list. */
export async function getOne(route, id) {
  if (!id) throw new Problem("invalid", "This address is cut short: it names nothing.");
  return get(`${route}/${segments(id)}`);
}

export const getScope = async (scope) => get(`scopes/${segments(scope)}`);

/** Sends an object, or text that is already JSON. */
export const post = (route, body, options) =>
  request("POST", `v1/${route}`, {
    body: typeof body === "string" ? body : JSON.stringify(body),
    headers: { "Content-Type": "application/json" },
    timeout: CHANGE_TIMEOUT_MS,
    ...options,
  });

/** The server answers a request that repeats an id as it answered the first. */
export const requestID = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Signs in with a token, or without one with the client certificate. */
export async function signIn(token) {
  if (/[^\x21-\x7e]/.test(token)) {
    throw new Problem(
      "invalid",
      "That is not a token: it has a space or a character outside ASCII.",
    );
  }
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  Object.assign(session, await request("POST", "session", { headers, timeout: CHANGE_TIMEOUT_MS }));
  storage((s) => s.setItem(STORED_KEY, session.key));
}

/** Takes up the session that another tab began, and reports whether there is one. */
export async function adoptSession() {
  const key = storage((s) => s.getItem(STORED_KEY));
  if (!key) return false;
  session.key = key;
  try {
    session.identity = await get("whoami");
    return true;
  } catch {
    return false;
  }
}

export async function signOut() {
  try {
    await request("DELETE", "session", { timeout: READ_TIMEOUT_MS });
  } catch {
    // Without its key, which goes next, the session is of no use anyway.
  }
  storage((s) => s.removeItem(STORED_KEY));
}
