// The worker's side: sends a grant to named services, and to no others.

import { FencedError, refusal } from "../errors.js";
import type { Lease } from "../lease.js";

/**
 * Returns a `fetch` that sends the lease's grant to the named services. A service is a scheme, a
 * host and a port, as in `https://billing.internal`. A rejection of the grant throws `FencedError`.
 *
 * A redirect from such a service is returned and not followed, since `fetch` would take the grant
 * along to any host.
 */
export function fetchWithGrant(
  lease: Pick<Lease, "grant">,
  services: string | readonly string[],
  base: typeof fetch = fetch,
): typeof fetch {
  const texts = typeof services === "string" ? [services] : services;
  if (
    !texts.length ||
    !texts.every((t) => /^https?:\/\/[^/@?#*]+\/?$/.test(t) && URL.canParse(t))
  ) {
    // The text is not repeated, since it may hold a password.
    throw new TypeError("name the services as https://HOST or http://HOST:PORT, no path or user");
  }
  const named = new Set(texts.map((text) => new URL(text).origin));
  return async (input, init) => {
    const given = input instanceof Request ? input : undefined;
    if (!named.has(new URL(given?.url ?? String(input)).origin)) return base(input, init);
    const headers = new Headers(init?.headers ?? given?.headers);
    headers.set("Picket-Grant", lease.grant.reveal());
    const redirect = (init?.redirect ?? given?.redirect) === "error" ? "error" : "manual";
    const response = await base(input, { ...init, headers, redirect });
    const code = response.headers.get("Picket-Refusal") ?? "";
    if (!(refusal(code, "") instanceof FencedError)) return response;
    // The reply to a HEAD has no body.
    const problem = (await response.json().catch(() => null)) as { detail?: string } | null;
    throw refusal(code, problem?.detail ?? "The service rejected the grant. Stop this work.");
  };
}
