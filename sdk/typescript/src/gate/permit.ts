// What Node's handlers and fetch-style ones share.

import { STATUS_CODES } from "node:http";
import { FencedError, type PicketError } from "../errors.js";
import type { Outcome, Permits } from "./permits.js";

/**
 * The longest that a reply waits for the authority to hear that its call has ended. A worker that
 * has its reply can then hand its scope over at once.
 */
const finishPatienceMs = 1000;

/** Resolves to whether the promise settled within `ms`. */
export function within(ms: number, promise: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms, false);
    const settled = () => {
      clearTimeout(timer);
      resolve(true);
    };
    promise.then(settled, settled);
  });
}

/** One call's permit. It becomes unknown if the call takes too long; a later end still counts. */
export class Permit {
  overdue = false;
  readonly #permits: Permits;
  readonly #id: string;
  readonly #settled: readonly number[];
  readonly #timer: NodeJS.Timeout;
  #finished = false;

  constructor(permits: Permits, id: string, settled: readonly number[], limitMs: number) {
    this.#permits = permits;
    this.#id = id;
    this.#settled = settled;
    this.#timer = setTimeout(() => {
      this.overdue = true;
      void permits.finish(id, "unknown", `The call took longer than ${limitMs} ms.`);
    }, limitMs).unref();
  }

  /** Only the first call counts. */
  async finish(outcome: Outcome, detail: string): Promise<void> {
    if (this.#finished) return;
    this.#finished = true;
    clearTimeout(this.#timer);
    await within(finishPatienceMs, this.#permits.finish(this.#id, outcome, detail));
  }

  finishWith(status: number): Promise<void> {
    // The service has only accepted the work, or something has stopped waiting for it.
    const mayGoOn = [101, 202, 408].includes(status) || status >= 502;
    const ended = status >= 400 ? "failed" : "done";
    const outcome = mayGoOn && !this.#settled.includes(status) ? "unknown" : ended;
    return this.finish(outcome, `HTTP ${status}`);
  }

  breakOff(): Promise<void> {
    return this.finish("unknown", "The reply broke off.");
  }
}

/** Returns the reply that Picket's API would give. */
export function refusal(error: PicketError) {
  const { code, detail } = error;
  const others: Record<string, number> = { invalid: 400, rate_limited: 429 };
  const status = error instanceof FencedError ? 403 : (others[code] ?? 503);
  const retryable = code === "unavailable" || code === "rate_limited";
  const title = STATUS_CODES[status];
  return {
    status,
    headers: { "Content-Type": "application/problem+json", "Picket-Refusal": code },
    body: JSON.stringify({ type: `urn:picket:${code}`, title, status, detail, code, retryable }),
  };
}
