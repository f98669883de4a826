// Proposes a request, waits for a person, and applies it once.

import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "./client.js";
import { checkOptions } from "./config.js";
import type { CallOptions, WriteRequest } from "./documents.js";
import {
  BusyError,
  FencedError,
  FinalError,
  inDoubt,
  isPassing,
  PicketError,
  RefusedError,
  UnreachableError,
} from "./errors.js";
import { milliseconds, settleMs } from "./grants.js";
import type { Lease } from "./lease.js";
import type { Approval } from "./replies.js";
import { type Call, post, type Transport } from "./transport.js";

export interface ProposeOptions extends CallOptions {
  /** Why, for the approver. */
  reason: string;
  /** The scope that covers the request. Default: a document's own path. */
  scope?: string;
  /** How long to wait for the decision and the activation. Default: until the proposal expires. */
  waitMs?: number;
  /** The finished action that this one succeeds. */
  follows?: string;
}

const finished = ["applied", "not_applied", "expired", "declined"];
const unused = ["approved", "claimed"];
// The longest that the server waits for an action's state, and for a grant.
const actionWaitMs = 60_000;
const grantWaitMs = 3_600_000;
// Only the proposer can claim, so one request id serves, and gets the claim back after a crash.
const requestId = "proposer";

function explain(action: Approval): [code: string, detail: string] {
  const { action: name, state, resolved_by: by, decision, detail: how } = action;
  if (state === "unknown" || state === "active") {
    const advice = "Do not propose it again until an operator has looked.";
    const why = how ?? "its end is not recorded yet";
    return ["unreconciled", `Action ${name} is ${state}: ${why}. ${advice}`];
  }
  if (!finished.includes(state)) {
    const advice = "Make the same call again to go on waiting.";
    return ["not_approved", `Action ${name} is still ${state}, and the wait has ended. ${advice}`];
  }
  if (state === "expired") return ["not_approved", `Action ${name} has expired: ${how}.`];
  if (state === "declined") return ["not_approved", `${by} declined action ${name}: ${decision}`];
  if (by) return ["not_approved", `${by} closed action ${name} as not applied: ${decision}`];
  return ["precondition_failed", `Action ${name} was approved, and not applied: ${how}`];
}

/**
 * A proposal was not applied. The code is `not_approved` if it was declined, withdrawn or undecided
 * or has expired, `precondition_failed` if it was approved and could not be applied, and
 * `unreconciled` if an operator must find out.
 */
export class ProposalError extends FinalError {
  readonly status = 409;
  /** Has the `state`, and in `decision` the reason that was given. */
  readonly action: Approval;

  /** @internal */
  constructor(action: Approval, failure?: PicketError) {
    const [code, detail] = explain(action);
    const more = failure && failure.code !== code ? ` Applying it failed: ${failure.message}` : "";
    super(code, detail + more, code === "unreconciled" ? { path: action.scope } : undefined);
    this.action = action;
  }
}

/** One call of `Client.propose`. */
export class Proposal {
  readonly #client: Client;
  readonly #transport: Transport;
  readonly #name: string;
  readonly #options: ProposeOptions;
  readonly #cancel: CallOptions;
  readonly #deadline: number;

  constructor(client: Client, transport: Transport, name: string, options: ProposeOptions) {
    checkOptions(options, ["reason", "scope", "waitMs", "follows", "signal"]);
    this.#client = client;
    this.#transport = transport;
    this.#name = name;
    this.#options = options;
    this.#cancel = options.signal ? { signal: options.signal } : {};
    this.#deadline = performance.now() + (milliseconds("waitMs", options.waitMs, 0) ?? Infinity);
  }

  async run(request: WriteRequest): Promise<Approval> {
    const { reason, follows, scope = request.target ? undefined : request.path } = this.#options;
    if (request.target && request.method !== "PATCH" && request.method !== "ROWS") {
      throw new RefusedError("invalid", "propose can apply only documents, fields and rows");
    }
    if (scope === undefined)
      throw new RefusedError("invalid", "a request for a target needs scope");
    const call = post("/v1/proposals", { action: this.#name, scope, request, reason, follows });
    let action = await this.#send({ ...call, graceMs: settleMs });
    while (action.state !== "applied") {
      try {
        action = await this.#advance(action);
      } catch (error) {
        // A person may take days, so the wait outlasts an outage.
        const outage = error instanceof UnreachableError && isPassing(error);
        if (!(outage || error instanceof BusyError) || this.#leftMs < 1000) throw error;
        await sleep(1000, undefined, this.#cancel);
      }
    }
    return action;
  }

  get #leftMs(): number {
    return Math.max(0, this.#deadline - performance.now());
  }

  async #advance(action: Approval): Promise<Approval> {
    const { state, request } = action;
    // The server applies rows.
    if (unused.includes(state) && request.method !== "ROWS") return this.#claimAndApply(action);
    if (finished.includes(state) || state === "unknown" || this.#leftMs === 0) {
      throw new ProposalError(action);
    }
    return this.#awaitChange(state, this.#leftMs);
  }

  async #claimAndApply(action: Approval): Promise<Approval> {
    let lease: Lease;
    try {
      const claim = await this.#client.claim(this.#name, { ...this.#cancel, requestId });
      const waitMs = Math.min(this.#leftMs, grantWaitMs);
      lease = await this.#client.acquire(claim, { ...this.#cancel, waitMs });
    } catch (error) {
      if (!(error instanceof PicketError)) throw error;
      // It may have been withdrawn, or another process of this worker may have its grant.
      const now = await this.#awaitChange("claimed", 0).catch(() => action);
      if (!unused.includes(now.state)) return now;
      // A claim whose reply was lost has applied nothing, and is safe to repeat.
      throw isPassing(error) ? new UnreachableError(error.code, error.detail) : error;
    }
    let failure: PicketError | undefined;
    try {
      await this.#apply(lease, action);
    } catch (error) {
      if (!(error instanceof PicketError)) throw error;
      failure = error;
    } finally {
      await lease.release();
    }
    return this.#outcome(failure);
  }

  #apply(lease: Lease, action: Approval): Promise<unknown> {
    if (!action.request.target) return lease.apply(this.#cancel);
    const fields = { scope: lease.scope, grant: lease.grant.reveal() };
    return this.#send({ ...post(`/v1/approvals/${this.#name}/send`, fields), graceMs: settleMs });
  }

  /** Asks what became of the action. The receipt decides, not the reply to the write. */
  async #outcome(failure: PicketError | undefined): Promise<Approval> {
    const action = await this.#awaitChange("active", actionWaitMs).catch((error: unknown) => {
      throw error instanceof PicketError ? inDoubt(error, { path: this.#name }) : error;
    });
    if (action.state === "applied") return action;
    if (failure instanceof FencedError && action.state === "not_applied") {
      throw new FencedError(failure.code, failure.detail);
    }
    throw new ProposalError(action, failure);
  }

  #awaitChange(state: string, wantedMs: number): Promise<Approval> {
    const waitMs = Math.ceil(Math.min(wantedMs, actionWaitMs));
    const route = `/v1/approvals/${this.#name}?while=${state}&wait_ms=${waitMs}`;
    return this.#send({ method: "GET", route, waitMs });
  }

  async #send(call: Call): Promise<Approval> {
    return (await this.#transport.send<Approval>({ ...call, ...this.#cancel })).value;
  }
}
