import { checkOptions } from "./config.js";
import { type CallOptions, Documents, type WriteRequest, type Written } from "./documents.js";
import { type Effect, type EffectRecord, finish } from "./effect.js";
import { endsWork, FencedError, PicketError, RefusedError, UnreachableError } from "./errors.js";
import {
  askForGrant,
  Child,
  type DelegateOptions,
  delegateOptions,
  explainOldServer,
} from "./grants.js";
import { type Held, Keeper } from "./keeper.js";
import { newKey } from "./keys.js";
import { canonical, covers } from "./scope.js";
import type { Secret } from "./secret.js";
import { type Call, post, type Reply, type Transport } from "./transport.js";

// The other rejections refuse one request and leave the grant standing.
const endingCodes = ["receiver_held", "stale_or_unknown_epoch", "inactive_grant", "grant_expired"];

const effectName = (scope: string, key: string) => `${canonical(scope)}\n${key}`;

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
  /** All that the grant covers: `scope`, and then the others. */
  readonly scopes: readonly string[];
  /** Whether the grant delegates, and so cannot write. */
  readonly supervises: boolean;
  /** The epoch of the grant that delegated this one. */
  readonly parent: number | undefined;
  /** The epoch of the job's last attempt. Look up its receipts before you repeat its work. */
  readonly retryOf: number | undefined;
  /** The keys of the unknown effects that passed to this grant. */
  readonly carried: readonly string[];
  readonly #transport: Transport;
  readonly #keeper: Keeper;
  readonly #claim: Claim | undefined;
  readonly #effects = new Set<string>(); // by effectName
  readonly #unanswered = new Map<string, string>(); // request ids, by effectName
  #applied = false;

  /** @internal */
  constructor(transport: Transport, keeper: Keeper, held: Held, claim?: Claim) {
    super(transport, "Picket-Grant", held.grant.reveal());
    this.scope = held.scope;
    this.epoch = held.epoch;
    this.grant = held.grant;
    const { also = [], supervise = false, parent, retry_of, carried = [] } = keeper.description;
    this.scopes = [held.scope, ...also];
    this.supervises = supervise;
    this.parent = parent;
    this.retryOf = retry_of;
    this.carried = carried.map((effect) => effect.key);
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

  /** Takes part of a supervising lease's scopes as a child, which ends with its parent. */
  async delegate(scope: string, options: DelegateOptions = {}): Promise<Lease> {
    const { held, reply } = await this.#delegate({ scope }, options);
    const keeper = new Keeper(this.#transport, held, this.#keeper);
    await keeper.start(reply, options.signal);
    return new Lease(this.#transport, keeper, held);
  }

  /**
   * Delegates a child for another process, which must `adopt` it within its `ttlMs`. It is neither
   * renewed nor released here. `executor` names the worker's token that will use it, by default
   * this one.
   */
  async handOut(
    scope: string,
    { executor, ...options }: DelegateOptions & { executor?: string } = {},
  ): Promise<Child> {
    return new Child((await this.#delegate({ scope, executor }, options)).held);
  }

  #delegate(fields: object, options: DelegateOptions) {
    checkOptions(options, delegateOptions);
    this.signal.throwIfAborted();
    // A rejection may be about the child alone, so it does not end this lease.
    return askForGrant(
      this.#transport,
      "/v1/delegate",
      { ...fields, grant: this.grant.reveal() },
      options,
    );
  }

  /** Ends the descendant with this epoch. Recalling one that has ended succeeds. */
  async recall(epoch: number, { signal }: CallOptions = {}): Promise<void> {
    const call = post("/v1/recall", {
      scope: this.scope,
      grant: this.grant.reveal(),
      child: epoch,
    });
    await this.send({ ...call, signal }).catch(explainOldServer);
    this.#keeper.recalled(epoch);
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
   * `fail` was called. Keys are compared within `scope`, which by default is the lease's first.
   */
  async effect<T>(
    key: string,
    call: (effect: Effect) => T | Promise<T>,
    { description, scope = this.scope }: { description?: string; scope?: string } = {},
  ): Promise<T> {
    this.signal.throwIfAborted();
    const name = effectName(scope, key);
    if (this.#effects.has(name)) {
      throw new RefusedError("unreconciled", `Effect "${key}" is unfinished under this lease.`);
    }
    this.#effects.add(name);
    const record = await this.#beginEffect(scope, key, description).finally(() =>
      this.#effects.delete(name),
    );
    if (record.state === "done") return record.result as T;
    if (record.state !== "open") {
      throw new RefusedError("unreconciled", `Effect "${key}" is ${record.state}; resolve it.`);
    }
    return this.#runEffect(record, call);
  }

  async #beginEffect(
    scope: string,
    key: string,
    description: string | undefined,
  ): Promise<EffectRecord> {
    // The id is kept until a begin succeeds. One whose reply was lost may have opened the effect,
    // and only the same id can then make the call.
    const name = effectName(scope, key);
    const id = this.#unanswered.get(name) ?? newKey();
    this.#unanswered.set(name, id);
    const fields = { scope, grant: this.grant.reveal(), key, description };
    const begin = (more = {}) =>
      this.send<EffectRecord>(post("/v1/effects", { ...fields, ...more }), scope);
    const { value } = await begin({ request_id: id }).catch((error: unknown) => {
      // An older server refuses the field, and takes every caller for the first.
      const older =
        error instanceof RefusedError && error.detail.includes('unknown field "request_id"');
      if (!older) throw error;
      return begin();
    });
    this.#unanswered.delete(name);
    return value;
  }

  async #runEffect<T>(record: EffectRecord, call: (effect: Effect) => T | Promise<T>): Promise<T> {
    const { id, key, carried = false } = record;
    const { signal } = this;
    const name = effectName(record.scope, key);
    // An ended lease makes no call, which settles nothing about an earlier attempt's.
    let failed = signal.aborted && !carried;
    const fail = () => {
      failed = true;
    };
    const report = async (outcome: "done" | "unknown", result?: T) => {
      await finish(this.#transport, this.grant, record, failed ? "failed" : outcome, result);
      this.#effects.delete(name);
    };
    this.#effects.add(name);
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

  protected override async send<T>(call: Call, path = call.writes?.path): Promise<Reply<T>> {
    try {
      return await super.send<T>(call);
    } catch (error) {
      throw error instanceof PicketError ? this.explain(error, path) : error;
    }
  }

  /** @internal Learns from a receiver's error, and makes it final if the lease has ended. */
  explain(error: PicketError, path = this.scope): PicketError {
    const elsewhere =
      error.code === "receiver_held" && !this.scopes.some((scope) => covers(scope, path));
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
