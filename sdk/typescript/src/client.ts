import { type ClientOptions, checkOptions } from "./config.js";
import { type CallOptions, Documents, Reader, type WriteRequest } from "./documents.js";
import { FencedError } from "./errors.js";
import { type AcquireOptions, acquireOptions, askForGrant } from "./grants.js";
import { type Held, Keeper, releaseAll, type Term } from "./keeper.js";
import { newKey } from "./keys.js";
import { type Claim, Lease } from "./lease.js";
import { Proposal, type ProposeOptions } from "./proposals.js";
import type { Approval } from "./replies.js";
import { Secret } from "./secret.js";
import { post, type Reply, Transport } from "./transport.js";

/** A worker's connection to one installation. Make one and share it. */
export class Client extends Reader implements AsyncDisposable {
  readonly #transport: Transport;
  readonly #keepers = new Set<Keeper>();

  constructor(options: ClientOptions = {}) {
    const transport = new Transport(options);
    super(transport);
    this.#transport = transport;
  }

  /** @internal */
  get transport(): Transport {
    return this.#transport;
  }

  /** Takes a scope, and renews its lease until it is released or lost. */
  async acquire(scope: string | Claim, options: AcquireOptions = {}): Promise<Lease> {
    checkOptions(options, acquireOptions);
    const claim = typeof scope === "string" ? undefined : scope;
    const fields = claim ? { scope: claim.scope, claim: claim.secret.reveal() } : { scope };
    const { held, reply } = await askForGrant(this.#transport, "/v1/acquire", fields, options);
    return new Lease(this.#transport, await this.#keep(held, reply, options.signal), held, claim);
  }

  /** Owns a scope while `work` runs. Rejects with `FencedError` if the lease was lost meanwhile. */
  async own<T>(
    scope: string | Claim,
    work: (lease: Lease) => T | Promise<T>,
    options?: AcquireOptions,
  ): Promise<T> {
    return (await this.acquire(scope, options)).use(work);
  }

  /**
   * Uses the grant that this process was started with, or the one in `env`. That of a `picket run`
   * is only watched. A child from `Lease.handOut` is renewed and released here; PICKET_KEEP is then
   * removed from the process's environment, so that later calls and subprocesses only watch it.
   */
  async adopt({
    signal,
    env = process.env,
  }: CallOptions & { env?: Record<string, string | undefined> } = {}): Promise<Lease> {
    const { PICKET_SCOPE: scope, PICKET_GRANT: grant = "" } = env;
    const match = /^([1-9]\d{0,15})\.[!-~]+$/.exec(grant);
    if (!scope || !match) {
      const detail =
        "PICKET_SCOPE and PICKET_GRANT name no grant; use: picket run SCOPE -- COMMAND";
      throw new FencedError("grant_required", detail);
    }
    const held = { scope, epoch: Number(match[1]), grant: new Secret(grant) };
    const renew = { ...post("/v1/renew", { scope, grant }), signal };
    const term = env.PICKET_KEEP === match[1] ? await this.#transport.send<Term>(renew) : undefined;
    const keeper = await this.#keep(held, term, signal);
    if (term && env === process.env) delete env.PICKET_KEEP;
    return new Lease(this.#transport, keeper, held);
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

  /**
   * Proposes a request from `change`, waits for a person, and applies it once. Rejects with
   * `ProposalError` if it is not applied, also when `waitMs` has passed. The proposal then stays,
   * and the same call goes on where it was.
   */
  async propose(action: string, request: WriteRequest, options: ProposeOptions): Promise<Approval> {
    return new Proposal(this, this.#transport, action, options).run(request);
  }

  /** Writes with another lock service's token, where the policy's rule is `highest`. */
  withFencingToken(token: number | bigint): Documents {
    if (typeof token !== "bigint" && !Number.isSafeInteger(token)) {
      throw new TypeError("the fencing token must be a safe integer or a bigint");
    }
    return new Documents(this.#transport, BigInt(token));
  }

  /** Releases the leases that still stand, and closes the connections. */
  async close(): Promise<void> {
    await releaseAll([...this.#keepers]);
    await this.#transport.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #keep(held: Held, acquired: Reply<Term> | undefined, signal?: AbortSignal) {
    const keeper = new Keeper(this.#transport, held);
    this.#keepers.add(keeper);
    keeper.signal.addEventListener("abort", () => this.#keepers.delete(keeper));
    await keeper.start(acquired, signal);
    return keeper;
  }
}
