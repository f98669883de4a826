import { checkOptions } from "./config.js";
import { Credential, type CredentialFields } from "./credential.js";
import { type CallOptions, Documents, type WriteRequest, type Written } from "./documents.js";
import { type Effect, type EffectOptions, Effects } from "./effect.js";
import {
  endsWork,
  FencedError,
  type PicketError,
  RefusedError,
  UnreachableError,
} from "./errors.js";
import {
  askForGrant,
  Child,
  type DelegateOptions,
  delegateOptions,
  explainOldServer,
  settleMs,
} from "./grants.js";
import { type Held, Keeper } from "./keeper.js";
import { covers } from "./scope.js";
import type { Secret } from "./secret.js";
import { post, type Transport } from "./transport.js";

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
  readonly #effects = new Effects(this, (call, path) => this.send(call, path));
  #applied = false;

  /** @internal */
  constructor(transport: Transport, keeper: Keeper, held: Held, claim?: Claim) {
    super(transport, held.grant);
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

  /** Throws `FencedError` if the lease has ended. Passing is a hint, and not a fence. */
  check(): void {
    const ended = this.#keeper.tell();
    if (ended) throw ended;
  }

  /** Releases the lease. Rejects with `FencedError` if it was lost and no call has said so. */
  async [Symbol.asyncDispose](): Promise<void> {
    // That call's error may be leaving the block now, and would be buried in a SuppressedError.
    await (this.#keeper.told ? this.release() : this.#finish());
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

  async #delegate(fields: object, options: DelegateOptions) {
    checkOptions(options, delegateOptions);
    this.check();
    try {
      const request = { ...fields, grant: this.grant.reveal() };
      return await askForGrant(this.#transport, "/v1/delegate", request, options);
    } catch (error) {
      // A rejection may be about the child alone, so only the authority's word ends this lease.
      if (error instanceof FencedError && endingCodes.includes(error.code)) await this.confirm();
      throw error;
    }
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
   * `fail` was called.
   */
  effect<T>(
    key: string,
    call: (effect: Effect) => T | Promise<T>,
    options: EffectOptions = {},
  ): Promise<T> {
    return this.#effects.run(key, call, options);
  }

  /** Returns fresh credentials for the Kubernetes targets at which the grant is open. */
  async credentials({ signal }: CallOptions = {}): Promise<Credential[]> {
    const call = post("/v1/credentials", { scope: this.scope, grant: this.grant.reveal() });
    const reply = await this.send<{ credentials: CredentialFields[] }>({
      ...call,
      graceMs: settleMs,
      signal,
    });
    return reply.value.credentials.map((fields) => new Credential(fields));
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
    this.#keeper.tell(lost);
    throw Object.assign(new FencedError(lost.code, lost.detail), cause ? { cause } : {});
  }

  /** @internal Learns from a receiver's error, and makes it final if the lease has ended. */
  override explain(error: PicketError, path = this.scope): PicketError {
    const elsewhere =
      error.code === "receiver_held" && !this.scopes.some((scope) => covers(scope, path));
    if (endingCodes.includes(error.code) && !elsewhere) this.#keeper.end(error.code, error.detail);
    const undecided = error.outcomeUnknown || error instanceof UnreachableError;
    const lost = undecided || error instanceof FencedError ? this.#keeper.tell() : undefined;
    if (!lost || !undecided || error instanceof FencedError) return error;
    const doubt = error.outcomeUnknown ? { path, key: error.key } : undefined;
    return new FencedError(lost.code, lost.detail, doubt);
  }

  /** @internal Learns from a hold that may or may not be on this lease's scope. */
  async heldSomewhere(error: PicketError): Promise<void> {
    await this.#keeper.heldSomewhere(error);
    this.#keeper.tell();
  }

  /** @internal Asks the authority now whether the grant has ended. */
  async confirm(): Promise<FencedError | undefined> {
    await this.#keeper.confirm();
    return this.#keeper.tell();
  }

  /** @internal Whether the last question to the authority was answered. */
  get confirmed(): boolean {
    return this.#keeper.confirmed;
  }
}
