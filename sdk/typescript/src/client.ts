import { type ClientOptions, checkOptions } from "./config.js";
import { type CallOptions, Documents, Reader, type WriteRequest } from "./documents.js";
import { FencedError, RefusedError } from "./errors.js";
import { stringify } from "./json.js";
import { type Held, Keeper, type Term } from "./keeper.js";
import { newKey } from "./keys.js";
import { type Claim, Lease } from "./lease.js";
import { Secret } from "./secret.js";
import { type Call, post, type Reply, Transport } from "./transport.js";

// How long an acquire may take beyond its wait, while the witness and the targets acknowledge.
const settleMs = 10000;

export interface AcquireOptions extends CallOptions {
  /** The lease: how long the grant outlasts its last renewal. Default: 15000. */
  ttlMs?: number;
  /** How long to queue for a busy scope, or for an operator's activation. Default: 0. */
  waitMs?: number;
  /** A deadline that no renewal extends. */
  lifetimeMs?: number;
  /** Fail with `epoch_moved` if anyone has owned or held the scope since this epoch's grant. */
  afterEpoch?: number;
  /** With `attempt`, supersedes this executor's grant for the same job unless that is higher. */
  job?: string;
  attempt?: number;
}

interface Granted extends Term {
  scope: string;
  epoch: number;
  grant: string;
  carried?: { key: string }[];
}

function milliseconds(name: string, ms: number | undefined, least: number): number | undefined {
  if (ms === undefined) return undefined;
  if (!(ms >= 0 && Number.isFinite(ms))) {
    throw new RefusedError("invalid", `${name} must be a finite number, 0 or more`);
  }
  return Math.max(least, Math.ceil(ms));
}

function acquireCall(scope: string | Claim, options: AcquireOptions): Call {
  checkOptions(options, [
    "ttlMs",
    "waitMs",
    "lifetimeMs",
    "afterEpoch",
    "job",
    "attempt",
    "signal",
  ]);
  const fields = {
    ...(typeof scope === "string"
      ? { scope }
      : { scope: scope.scope, claim: scope.secret.reveal() }),
    request_id: newKey(),
    // To the server 0 means the default, which for a lifetime is no end at all.
    ttl_ms: milliseconds("ttlMs", options.ttlMs, 1),
    lifetime_ms: milliseconds("lifetimeMs", options.lifetimeMs, 1),
    after_epoch: options.afterEpoch,
    job: options.job,
    attempt: options.attempt,
  };
  const waitMs = milliseconds("waitMs", options.waitMs, 0) ?? 0;
  const until = performance.now() + waitMs;
  const left = () => Math.max(0, Math.ceil(until - performance.now()));
  const body = () => stringify({ ...fields, wait_ms: left() });
  return {
    ...post("/v1/acquire", fields),
    body,
    waitMs,
    graceMs: settleMs,
    signal: options.signal,
  };
}

/** A worker's connection to one installation. Make one and share it. */
export class Client extends Reader implements AsyncDisposable {
  readonly #transport: Transport;
  readonly #keepers = new Set<Keeper>();

  constructor(options: ClientOptions = {}) {
    const transport = new Transport(options);
    super(transport);
    this.#transport = transport;
  }

  /** Takes a scope, and renews its lease until it is released or lost. */
  async acquire(scope: string | Claim, options: AcquireOptions = {}): Promise<Lease> {
    const reply = await this.#transport.send<Granted>(acquireCall(scope, options));
    const { value } = reply;
    const held = { scope: value.scope, epoch: value.epoch, grant: new Secret(value.grant) };
    const keeper = await this.#keep(held, reply, options.signal);
    const carried = value.carried?.map((effect) => effect.key) ?? [];
    const claim = typeof scope === "string" ? undefined : scope;
    return new Lease(this.#transport, keeper, held, carried, claim);
  }

  /** Owns a scope while `work` runs. Rejects with `FencedError` if the lease was lost meanwhile. */
  async own<T>(
    scope: string | Claim,
    work: (lease: Lease) => T | Promise<T>,
    options?: AcquireOptions,
  ): Promise<T> {
    return (await this.acquire(scope, options)).use(work);
  }

  /** Uses the grant of the `picket run` that started this process, which keeps the lease. */
  async adopt({ signal }: CallOptions = {}): Promise<Lease> {
    const { PICKET_SCOPE: scope, PICKET_GRANT: grant = "" } = process.env;
    const match = /^([1-9]\d{0,15})\.[!-~]+$/.exec(grant);
    if (!scope || !match) {
      const detail =
        "PICKET_SCOPE and PICKET_GRANT name no grant; use: picket run SCOPE -- COMMAND";
      throw new FencedError("grant_required", detail);
    }
    const held = { scope, epoch: Number(match[1]), grant: new Secret(grant) };
    return new Lease(this.#transport, await this.#keep(held, undefined, signal), held, []);
  }

  /** Claims an approved action. The same `requestId` returns the claim after a restart. */
  async claim(action: string, options: CallOptions & { requestId?: string } = {}): Promise<Claim> {
    checkOptions(options, ["requestId", "signal"]);
    const { requestId = newKey(), signal } = options;
    const call = post("/v1/claims", { action, request_id: requestId });
    const { value } = await this.#transport.send<{
      claim: string;
      scope: string;
      request: WriteRequest;
    }>({ ...call, signal, writes: { path: action, key: requestId } });
    return { action, scope: value.scope, request: value.request, secret: new Secret(value.claim) };
  }

  /** Writes with another lock service's token, where the policy's rule is `highest`. */
  withFencingToken(token: number | bigint): Documents {
    if (typeof token !== "bigint" && !Number.isSafeInteger(token)) {
      throw new TypeError("the fencing token must be a safe integer or a bigint");
    }
    return new Documents(this.#transport, "Picket-Fencing-Token", String(token));
  }

  /** Releases the leases that still stand, and closes the connections. */
  async close(): Promise<void> {
    await Promise.all([...this.#keepers].map((keeper) => keeper.release()));
    await this.#transport.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #keep(held: Held, acquired: Reply<Term> | undefined, signal?: AbortSignal) {
    const keeper = new Keeper(this.#transport, held);
    this.#keepers.add(keeper);
    keeper.signal.addEventListener("abort", () => this.#keepers.delete(keeper));
    try {
      await keeper.start(acquired, signal);
    } catch (error) {
      await keeper.release();
      throw error;
    }
    return keeper;
  }
}
