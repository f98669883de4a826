import { type CallOptions, Documents, type WriteRequest, type Written } from "./documents.js";
import { type Effect, type EffectRecord, finish } from "./effect.js";
import { endsWork, FencedError, PicketError, RefusedError, UnreachableError } from "./errors.js";
import type { Held, Keeper } from "./keeper.js";
import { newKey } from "./keys.js";
import { covers } from "./scope.js";
import type { Secret } from "./secret.js";
import { type Call, post, type Reply, type Transport } from "./transport.js";

// The other rejections refuse one request and leave the grant standing.
const endingCodes = ["receiver_held", "stale_or_unknown_epoch", "inactive_grant", "grant_expired"];

/** One worker's right to ask for the grant of an approved action. */
export interface Claim {
  readonly action: string;
  readonly scope: string;
  readonly request: Readonly<WriteRequest>;
  readonly secret: Secret;
}

/**
 * A grant on a scope, renewed in the background. Its writes are sent even after it has ended,
 * because the receiver decides them and keeps the evidence.
 */
export class Lease extends Documents implements AsyncDisposable {
  readonly scope: string;
  readonly epoch: number;
  readonly grant: Secret;
  /** The keys of the unknown effects that passed to this grant. */
  readonly carried: readonly string[];
  readonly #transport: Transport;
  readonly #keeper: Keeper;
  readonly #claim: Claim | undefined;
  readonly #effects = new Set<string>();
  readonly #unanswered = new Map<string, string>(); // request ids, by the key of the effect
  #applied = false;

  /** @internal */
  constructor(transport: Transport, keeper: Keeper, held: Held, carried: string[], claim?: Claim) {
    super(transport, "Picket-Grant", held.grant.reveal());
    this.scope = held.scope;
    this.epoch = held.epoch;
    this.grant = held.grant;
    this.carried = carried;
    this.#transport = transport;
    this.#keeper = keeper;
    this.#claim = claim;
  }

  /** Aborts, with a `FencedError` as its reason, when the lease is lost or released. */
  get signal(): AbortSignal {
    return this.#keeper.signal;
  }

  /** Gives up the scope, and never rejects. If no server answers, the lease runs out by itself. */
  release(): Promise<void> {
    return this.#keeper.release();
  }

  // An error thrown here would bury the block's own in a SuppressedError.
  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  /** Sends the approved request of the claim that this lease was acquired with. */
  async apply(options: CallOptions = {}): Promise<Written> {
    const claim = this.#claim;
    if (!claim || claim.request.target) {
      throw new RefusedError("invalid", "apply needs a lease acquired with a claim on a document");
    }
    const written = await this.write(claim.request, { ...options, key: claim.action });
    this.#applied = true;
    return written;
  }

  /**
   * Records an outside call, makes it, and reports its outcome and result. If an earlier attempt
   * made the call, it returns that result instead. An exception leaves the outcome unknown, unless
   * `fail` was called.
   */
  async effect<T>(
    key: string,
    call: (effect: Effect) => T | Promise<T>,
    { description }: { description?: string } = {},
  ): Promise<T> {
    this.signal.throwIfAborted();
    if (this.#effects.has(key)) {
      throw new RefusedError("unreconciled", `Effect "${key}" is unfinished under this lease.`);
    }
    this.#effects.add(key);
    const record = await this.#beginEffect(key, description).finally(() => this.#effects.delete(key));
    if (record.state === "done") return record.result as T;
    if (record.state !== "open") {
      throw new RefusedError("unreconciled", `Effect "${key}" is ${record.state}; resolve it.`);
    }
    return this.#runEffect(record, call);
  }

  async #beginEffect(key: string, description: string | undefined): Promise<EffectRecord> {
    // The id is kept until a begin succeeds. One whose reply was lost may have opened the effect,
    // and only the same id can then make the call.
    const id = this.#unanswered.get(key) ?? newKey();
    this.#unanswered.set(key, id);
    const fields = { scope: this.scope, grant: this.grant.reveal(), key, description };
    const begin = (more = {}) =>
      this.send<EffectRecord>(post("/v1/effects", { ...fields, ...more }));
    const { value } = await begin({ request_id: id }).catch((error: unknown) => {
      // An older server refuses the field, and takes every caller for the first.
      const older =
        error instanceof RefusedError && error.detail.includes('unknown field "request_id"');
      if (!older) throw error;
      return begin();
    });
    this.#unanswered.delete(key);
    return value;
  }

  async #runEffect<T>(record: EffectRecord, call: (effect: Effect) => T | Promise<T>): Promise<T> {
    const { id, key, carried = false } = record;
    const { signal } = this;
    // An ended lease makes no call, which settles nothing about an earlier attempt's.
    let failed = signal.aborted && !carried;
    const fail = () => {
      failed = true;
    };
    const report = async (outcome: "done" | "unknown", result?: T) => {
      await finish(this.#transport, this.grant, record, failed ? "failed" : outcome, result);
      this.#effects.delete(key);
    };
    this.#effects.add(key);
    let result: T;
    try {
      signal.throwIfAborted(); // nothing downstream would stop the call
      result = await call({ id, key, carried, signal, fail });
    } catch (error) {
      await report("unknown").catch(() => {}); // unreported, it ends as unknown too
      throw error;
    }
    await report("done", result);
    return result;
  }

  /** Runs `work` and releases the lease. Rejects with `FencedError` if it was lost meanwhile. */
  async use<T>(work: (lease: Lease) => T | Promise<T>): Promise<T> {
    let result: T;
    try {
      result = await work(this);
    } catch (error) {
      // A framework may have wrapped the rejection, and would retry anything else.
      await (endsWork(error) ? this.release() : this.#finish(error));
      throw error;
    }
    await this.#finish();
    return result;
  }

  async #finish(cause?: unknown): Promise<void> {
    const lost = await this.#keeper.finish();
    if (!lost || this.#applied) return;
    throw Object.assign(new FencedError(lost.code, lost.detail), cause ? { cause } : {});
  }

  protected override async send<T>(call: Call): Promise<Reply<T>> {
    try {
      return await super.send<T>(call);
    } catch (error) {
      throw error instanceof PicketError ? this.explain(error, call.writes?.path) : error;
    }
  }

  /** @internal Learns from a receiver's error, and makes it final if the lease has ended. */
  explain(error: PicketError, path = this.scope): PicketError {
    const elsewhere = error.code === "receiver_held" && !covers(this.scope, path);
    if (endingCodes.includes(error.code) && !elsewhere) this.#keeper.end(error.code, error.detail);
    const lost = this.#keeper.error;
    const undecided = error.outcomeUnknown || error instanceof UnreachableError;
    if (!lost || !undecided || error instanceof FencedError) return error;
    const doubt = error.outcomeUnknown ? { path, key: error.key } : undefined;
    return new FencedError(lost.code, lost.detail, doubt);
  }

  /** @internal Learns from a hold that may or may not be on this lease's scope. */
  heldSomewhere(error: PicketError): Promise<void> {
    return this.#keeper.heldSomewhere(error);
  }

  /** @internal Asks the authority now whether the grant has ended. */
  confirm(): Promise<FencedError | undefined> {
    return this.#keeper.confirm();
  }
}
