// Keeps a grant, and ends once it cannot be sure of it.
//
// The server starts a term when it answers, which is after the request was sent. Counting the term
// from the send, on a monotonic clock, therefore ends it here no later than there. An ended lease
// stays ended.

import { setMaxListeners } from "node:events";
import { FencedError, isPassing, PicketError, UnreachableError } from "./errors.js";
import { scopeRoute } from "./scope.js";
import type { Secret } from "./secret.js";
import { type Call, post, type Reply, type Transport } from "./transport.js";

const trustedShare = 0.95; // of a term; the rest allows for clocks that run at different rates
const longestIntervalMs = 5000; // a hold is noticed within this, however long the lease
const [defaultTermMs, adoptedIntervalMs] = [15000, 1000];

/** What a reply, or a scope's holder, says about a grant. */
export interface Description {
  also?: string[];
  supervise?: boolean;
  parent?: number;
  retry_of?: number;
  carried?: { key: string }[];
}

/** The reply to an acquire, a delegation or a renewal. */
export interface Term extends Description {
  ttl_ms: number;
  remaining_ms?: number;
}

interface Holder extends Partial<Term> {
  epoch: number;
}

interface ScopeState {
  state: string;
  holder: Holder | null;
  supervisors?: Holder[];
}

export interface Held {
  scope: string;
  epoch: number;
  grant: Secret;
}

export class Keeper {
  readonly #controller = new AbortController();
  readonly #transport: Transport;
  readonly #held: Held;
  readonly #parent: Keeper | undefined;
  readonly #children = new Set<Keeper>(); // those that stand, and that this process keeps
  #description: Description = {};
  #adopted = false;
  #releasing: Promise<void> | undefined;
  #rejectedRelease: FencedError | undefined;
  #ttl = Infinity;
  #adoptedTtl = Infinity; // the grant's own lease, if it is only watched
  #renewAt = Infinity;
  #trustedUntil = Infinity;
  #lifetimeEnds = Infinity;
  #lastFailure = "";
  #told = false;
  #renewTimer: NodeJS.Timeout | undefined;
  #endTimer: NodeJS.Timeout | undefined;

  constructor(transport: Transport, held: Held, parent?: Keeper) {
    this.#transport = transport;
    this.#held = held;
    this.#parent = parent;
    if (parent) parent.#children.add(this);
    setMaxListeners(0, this.#controller.signal); // every call under way may listen to it
  }

  /** The clock is read here too: after a pause, the caller may run before the timers do. */
  get signal(): AbortSignal {
    const { scope, epoch } = this.#held;
    const now = performance.now();
    const lostParent = this.#parent?.error;
    if (lostParent) {
      this.#endWithParent(lostParent);
    } else if (now >= this.#lifetimeEnds) {
      this.end("grant_expired", `The lifetime of the grant on ${scope} has ended.`);
    } else if (now >= this.#trustedUntil) {
      const detail = `The lease on ${scope} (epoch ${epoch}) was not renewed in time.`;
      this.end("grant_expired", `${detail} Stop this work and do not retry.${this.#lastFailure}`);
    }
    return this.#controller.signal;
  }

  get error(): FencedError | undefined {
    return this.signal.reason;
  }

  /** Whether the last question to the authority was answered. */
  get confirmed(): boolean {
    return !this.#lastFailure;
  }

  /** Whether the caller has been given an error for the lease's end. */
  get told(): boolean {
    return this.#told;
  }

  /** Returns why the lease has ended, if it has, to someone who will throw that or its like. */
  tell(error = this.error): FencedError | undefined {
    for (let keeper: Keeper | undefined = this; error && keeper; keeper = keeper.#parent) {
      // A hold ends the whole family, also those who have yet to hear of it.
      if (keeper.error || error.code === "receiver_held") keeper.#told = true;
    }
    return error;
  }

  get description(): Description {
    return this.#description;
  }

  /**
   * Starts from a reply that began a term; without one, the grant is another process's to renew.
   * If it cannot start, it releases the grant.
   */
  async start(acquired: Reply<Term> | undefined, signal: AbortSignal | undefined): Promise<void> {
    this.#adopted = !acquired;
    try {
      const first = acquired ?? (await this.#ask({ signal }));
      this.#trust(first);
      const { also, supervise, parent, retry_of, carried } = first.value; // and not its secret
      this.#description = { also, supervise, parent, retry_of, carried };
      // A wait in the queue may have used up the first term.
      if (acquired && performance.now() >= this.#renewAt) this.#trust(await this.#ask({ signal }));
    } catch (error) {
      await this.release();
      throw error;
    }
    this.#schedule();
  }

  /** Asks the authority now, and returns why the lease has ended if it has. */
  async confirm(): Promise<FencedError | undefined> {
    if (this.error) return this.error;
    try {
      // One silent server must leave time to ask the next.
      const timeoutMs = Math.min(this.#transport.timeoutMs, this.#ttl / 4);
      const reply = await this.#ask({ timeoutMs, retryForMs: 0, signal: this.signal });
      if (!this.error) this.#trust(reply);
    } catch (error) {
      if (error instanceof PicketError && !isPassing(error)) this.end(error.code, error.detail);
      this.#lastFailure = ` The last attempt: ${String(error)}`;
      this.#renewAt = performance.now() + Math.min(this.#ttl / 20, 250);
      this.#trustedUntil = Math.min(this.#trustedUntil, performance.now() + this.#adoptedTtl);
    }
    this.#schedule();
    return this.error;
  }

  /** Ends for a hold on an unnamed path, unless the authority says that the grant stands. */
  async heldSomewhere({ code, detail }: PicketError): Promise<void> {
    await this.confirm();
    if (this.#lastFailure) this.end(code, detail);
  }

  /** Releases the grant, and returns why it was lost if that came first. */
  async finish(): Promise<FencedError | undefined> {
    if (this.#adopted) await this.confirm(); // it sends no release, whose rejection would tell
    await this.release();
    return this.error?.code === "released" ? this.#rejectedRelease : this.error;
  }

  end(code: string, detail: string): void {
    clearTimeout(this.#renewTimer);
    clearTimeout(this.#endTimer);
    if (this.#controller.signal.aborted) return;
    const reason = new FencedError(code, detail);
    this.#controller.abort(reason);
    if (this.#parent) this.#parent.#children.delete(this);
    for (const child of this.#children) child.#endWithParent(reason);
  }

  #endWithParent({ code, detail }: FencedError): void {
    // A release is a loss to the child, which did not ask for it.
    const lost = code === "released" ? "stale_or_unknown_epoch" : code;
    this.end(lost, `The grant on ${this.#held.scope} ended with its parent. ${detail}`);
  }

  /** Ends the descendant with this epoch, if this process keeps it. */
  recalled(epoch: number): void {
    for (const child of this.#children) {
      if (child.#held.epoch === epoch) {
        const detail = `The grant on ${child.#held.scope} was recalled.`;
        child.end("stale_or_unknown_epoch", `${detail} Stop this work and do not retry.`);
      } else {
        child.recalled(epoch);
      }
    }
  }

  release(): Promise<void> {
    const { scope } = this.#held;
    const children = [...this.#children];
    if (!this.error) this.end("released", `The lease on ${scope} was released.`);
    // The server ends children with their parent, but an adopted parent's grant stays open.
    this.#releasing ??= this.#adopted ? releaseAll(children) : this.#sendRelease();
    return this.#releasing;
  }

  async #sendRelease(): Promise<void> {
    const retryForMs = Math.min(1000, this.#transport.retryForMs);
    const writes = { path: this.#held.scope, key: undefined };
    try {
      await this.#transport.send({ ...this.#withGrant("/v1/release"), retryForMs, writes });
    } catch (error) {
      if (error instanceof FencedError) {
        // The grant was lost, unless an attempt that got no answer is what ended it.
        if (!error.outcomeUnknown) this.#rejectedRelease = error;
        return;
      }
      const reason = error instanceof PicketError ? error.detail : String(error);
      const warning = `${this.#held.scope} stays taken until its lease runs out: ${reason}`;
      process.emitWarning(warning, "PicketWarning");
    }
  }

  #withGrant(route: string): Call {
    return post(route, { scope: this.#held.scope, grant: this.#held.grant.reveal() });
  }

  /** Renews the grant. An adopted one is only looked at, so that it dies with picket run. */
  async #ask(limits: Partial<Call>): Promise<Reply<Term>> {
    if (!this.#adopted) return this.#transport.send({ ...this.#withGrant("/v1/renew"), ...limits });
    const { scope, epoch } = this.#held;
    const route = scopeRoute(scope);
    const reply = await this.#transport.send<ScopeState>({ method: "GET", route, ...limits });
    // A supervisor that has delegated the whole scope is open, though it is not the holder.
    const holders = [reply.value.holder, ...(reply.value.supervisors ?? [])];
    const holder = holders.find((h) => h?.epoch === epoch);
    if (!holder) {
      const code = reply.value.state === "held" ? "receiver_held" : "stale_or_unknown_epoch";
      throw new FencedError(code, `The grant on ${scope} has ended. Stop this work.`);
    }
    this.#adoptedTtl = holder.ttl_ms ?? defaultTermMs; // an older server does not say
    // A pause of this process does not cost the grant, so a short lease is trusted longer.
    return { ...reply, value: { ...holder, ttl_ms: Math.max(this.#adoptedTtl, defaultTermMs) } };
  }

  #trust({ value, sent }: Reply<Term>): void {
    // A term of NaN would never end.
    if (!(value?.ttl_ms > 0))
      throw new UnreachableError("unavailable", "The reply is not Picket's.");
    this.#ttl = value.ttl_ms;
    let interval = this.#adopted ? adoptedIntervalMs : Math.min(this.#ttl / 3, longestIntervalMs);
    const remaining = value.remaining_ms;
    if (remaining) {
      this.#lifetimeEnds = sent + remaining;
      interval = Math.min(interval, Math.max(remaining / 2, 50));
    }
    this.#trustedUntil = sent + this.#ttl * trustedShare;
    this.#renewAt = sent + interval;
    this.#lastFailure = "";
  }

  #schedule(): void {
    clearTimeout(this.#renewTimer);
    if (this.error) return;
    // A forgotten lease must not keep its process alive.
    this.#renewTimer = setTimeout(() => this.confirm(), until(this.#renewAt)).unref();
    this.#watchClock();
  }

  #watchClock(): void {
    clearTimeout(this.#endTimer);
    if (this.error) return;
    const end = Math.min(this.#trustedUntil, this.#lifetimeEnds);
    this.#endTimer = setTimeout(() => this.#watchClock(), until(end)).unref(); // it can fire early
  }
}

export async function releaseAll(keepers: Keeper[]): Promise<void> {
  await Promise.all(keepers.map((keeper) => keeper.release()));
}

function until(time: number): number {
  return Math.max(1, time - performance.now());
}
