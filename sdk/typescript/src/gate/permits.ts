// Takes and finishes permits.

import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { FencedError, isPassing, PicketError, UnreachableError } from "../errors.js";
import { newKey } from "../keys.js";
import { post, type Transport } from "../transport.js";

/** Bounds the calls that are under way, or whose end the authority has yet to hear of. */
const maxUnreported = 10000;
const maxTextBytes = 512;

export type Outcome = "done" | "failed" | "unknown";

export interface PermitRequest {
  grant: string;
  scope: string;
  executor: string | undefined;
  description: string;
}

function clip(text: string): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(maxTextBytes)).read);
}

export class Permits {
  readonly #transport: Transport;
  readonly #target: string;
  readonly #instance: string;
  /** It begins the id of each permit, which tells this gate's from a predecessor's. */
  readonly #run = `${newKey()}.`;
  readonly #unreported = new Set<string>();
  readonly #closed = new AbortController();
  #begun = 0;
  #closing = false;

  constructor(transport: Transport, target: string, instance = `${hostname()}:${process.pid}`) {
    this.#transport = transport;
    this.#target = target;
    this.#instance = instance;
    void this.#persist("look for earlier permits", () => this.#settlePredecessor());
  }

  /** Returns the permit's id, or throws an error that is fit to be shown to the worker. */
  async begin(request: PermitRequest): Promise<string> {
    const target = this.#target;
    if (!/^[1-9]\d{0,15}\.[!-~]{1,200}$/.test(request.grant)) {
      throw new FencedError(
        "grant_required",
        `This call to ${target} needs a grant on ${request.scope}, in the header Picket-Grant. ` +
          "Under picket run it is in PICKET_GRANT.",
      );
    }
    if (this.#closing || this.#unreported.size >= maxUnreported) {
      const why = this.#closing ? "is shutting down" : "has too many calls under way";
      throw new UnreachableError(
        this.#closing ? "unavailable" : "rate_limited",
        `The gate ${target} ${why}, so the call was not made. Try again later.`,
      );
    }
    const id = this.#run + String(++this.#begun).padStart(9, "0");
    const description = clip(request.description);
    const fields = { ...request, id, target, instance: this.#instance, description };
    const call = { ...post("/v1/permits", fields), writes: { path: id } };
    this.#unreported.add(id);
    try {
      if ((await this.#transport.send<{ id?: string } | null>(call)).value?.id === id) return id;
      throw new PicketError("invalid", "The reply to a request for a permit is not Picket's.");
    } catch (error) {
      if (error instanceof PicketError && error.outcomeUnknown) {
        // The authority may have recorded the permit, or may yet.
        void this.finish(id, "failed", "The gate got no permit, and made no call.");
      } else {
        this.#unreported.delete(id);
      }
      throw error instanceof PicketError ? this.#refusal(error) : error;
    }
  }

  /** Never rejects. */
  async finish(id: string, outcome: Outcome, detail: string): Promise<void> {
    this.#unreported.add(id);
    await this.#persist(`finish ${id}`, () => this.#report(id, outcome, detail));
    this.#unreported.delete(id);
  }

  /** Waits for the calls under way, and returns how many permits are left open. */
  async close(timeoutMs: number): Promise<number> {
    this.#closing = true;
    const deadline = performance.now() + timeoutMs;
    while (this.#unreported.size && performance.now() < deadline) await sleep(20);
    const left = this.#unreported.size;
    this.#closed.abort();
    await this.#transport.close();
    return left;
  }

  /** Passes on what concerns the grant. Any other fault is the gate's own, and is logged. */
  #refusal(error: PicketError): PicketError {
    const { code, detail } = error;
    if (error instanceof FencedError || ["receiver_sealed", "rate_limited"].includes(code)) {
      return error;
    }
    // There are too many unfinished permits, which passes as calls end.
    if (code === "too_large") return new UnreachableError("rate_limited", detail);
    this.#log(`cannot take a permit: ${code}: ${detail}`);
    return new UnreachableError(
      "unavailable",
      `The gate ${this.#target} could not get a permit from Picket (${code}), so the call was ` +
        "not made. The gate's log says why. Try again later.",
    );
  }

  async #report(id: string, outcome: Outcome, detail: string): Promise<void> {
    try {
      await this.#transport.send(post(`/v1/permits/${id}/finish`, { outcome, detail }));
    } catch (error) {
      // Its true outcome came first.
      if (outcome !== "unknown" || (error as PicketError).code !== "key_reused") throw error;
    }
  }

  /** Reports as unknown what an earlier process of this instance left open. */
  async #settlePredecessor(): Promise<void> {
    const [target, instance, signal] = [this.#target, this.#instance, this.#closed.signal];
    for (const query = new URLSearchParams({ target, instance, state: "open" }); ; ) {
      const { value } = await this.#transport.send<{ permits: { id: string }[]; next?: string }>({
        method: "GET",
        route: `/v1/permits?${query}`,
        signal,
      });
      for (const { id } of value.permits.filter(({ id }) => !id.startsWith(this.#run))) {
        const detail = "The gate stopped during this call, and was started again.";
        await this.#report(id, "unknown", detail);
        this.#log(`an earlier process left the permit ${id} unfinished`);
      }
      if (!value.next) return;
      query.set("after", value.next);
    }
  }

  /** Tries until it succeeds, is refused for good, or the gate is closed. */
  async #persist(what: string, attempt: () => Promise<void>): Promise<void> {
    for (let first = true; !this.#closed.signal.aborted; first = false) {
      try {
        return await attempt();
      } catch (error) {
        if (this.#closed.signal.aborted) return;
        // A token that has expired may be replaced in its file.
        const again =
          error instanceof PicketError && (isPassing(error) || error.code === "unauthenticated");
        if (first || !again) this.#log(`cannot ${what}: ${error}`);
        if (!again) return;
      }
      await sleep(500 + 1000 * Math.random(), undefined, { ref: false });
    }
  }

  #log(text: string): void {
    console.error(`picket gate ${this.#target}: ${text}`);
  }
}
