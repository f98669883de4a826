// What the kits for agent frameworks share: whether a run may take its next step.
//
// A lease learns of a hold at its next renewal, seconds later, and an agent can call many tools in
// that time. So a guard asks the authority before each step. It also remembers an error that must
// stop the run, because frameworks turn a tool's error into a message for the model.

import { setTimeout as sleep } from "node:timers/promises";
import type { PicketError } from "./errors.js";
import type { Lease } from "./lease.js";
import { stopReason } from "./stop.js";

const pauseMs = 250; // between questions that get no answer

/** Asks whether one grant stands. Callers that arrive together share a question. */
export class Authority {
  readonly #lease: Lease;
  #last: Promise<void> = Promise.resolve();
  #unsent: Promise<void> | undefined;

  constructor(lease: Lease) {
    this.#lease = lease;
  }

  /** Rejects with `FencedError`, unless a question sent after this call finds the grant. */
  ask(): Promise<void> {
    // A rejection is for good, so it passes down the chain to every later caller.
    this.#unsent ??= this.#last.then(() => this.#askUntilAnswered());
    this.#last = this.#unsent;
    return this.#last;
  }

  async #askUntilAnswered(): Promise<void> {
    this.#unsent = undefined;
    for (;;) {
      const lost = await this.#lease.confirm();
      if (lost) throw lost;
      if (this.#lease.confirmed) return;
      await sleep(pauseMs);
    }
  }
}

/** One run under a lease. A run within another also stops when that one does. */
export class Guard {
  readonly authority: Authority;
  readonly #lease: Lease;
  readonly #within: Guard | undefined;
  #stopped: PicketError | undefined;

  constructor(lease: Lease, within?: Guard) {
    this.authority = new Authority(lease);
    this.#lease = lease;
    this.#within = within;
  }

  /** Stops the run if this error calls for it, and then returns Picket's own error. */
  note(error: unknown): PicketError | undefined {
    const reason = stopReason(error);
    this.#stopped ??= reason;
    return reason;
  }

  /** Resolves only if the next step may start. */
  async check(): Promise<void> {
    this.#throwIfStopped();
    await this.authority.ask().catch((error: unknown) => {
      throw this.note(error) ?? error;
    });
    this.#throwIfStopped(); // another step may have failed during the question
  }

  /** Ends `work` with what stopped the run, whatever the framework made of that error. */
  async run<T>(work: () => T | PromiseLike<T>): Promise<T> {
    let result: T;
    try {
      await this.check();
      result = await work();
    } catch (error) {
      const isWrapped = this.note(error);
      const reason = this.#reason();
      if (reason && !isWrapped) reason.cause ??= error;
      throw reason ?? error;
    }
    const reason = this.#reason();
    if (reason) throw reason;
    return result;
  }

  // A framework that was given the lease's signal may end in silence, or with an error of its own.
  #reason(): PicketError | undefined {
    const lost: PicketError | undefined = this.#lease.signal.reason;
    return this.#stopped ?? (lost?.code === "released" ? undefined : lost);
  }

  #throwIfStopped(): void {
    if (this.#stopped) throw this.#stopped;
    if (this.#within) this.#within.#throwIfStopped();
  }
}

/** Returns a signal that aborts when the lease ends, or when the caller's own does. */
export function signalOf(lease: Lease, own: AbortSignal | undefined): AbortSignal {
  return own ? AbortSignal.any([lease.signal, own]) : lease.signal;
}
