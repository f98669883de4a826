// Asks for a grant, by an acquire or a delegation.

import type { CallOptions } from "./documents.js";
import { RefusedError } from "./errors.js";
import { stringify } from "./json.js";
import type { Held, Term } from "./keeper.js";
import { newKey } from "./keys.js";
import { canonical } from "./scope.js";
import { Secret } from "./secret.js";
import { type Call, post, type Reply, type Transport } from "./transport.js";

// How long a request may take beyond its wait, while the witness and the targets acknowledge.
export const settleMs = 10000;

export interface DelegateOptions extends CallOptions {
  /** The lease: how long the grant outlasts its last renewal. Default: 15000. */
  ttlMs?: number;
  /** How long to queue for a busy scope, or for an operator's activation. Default: 0. */
  waitMs?: number;
  /** A deadline that no renewal extends. */
  lifetimeMs?: number;
  /** Up to 31 more scopes, which are granted with the first or not at all. */
  also?: readonly string[];
  /** Asks for a grant that cannot write, but can delegate. */
  supervise?: boolean;
  /** The most rows and documents that the grant may change. It can only lower a policy's budget. */
  maxRows?: number;
}

export interface AcquireOptions extends DelegateOptions {
  /** Fail with `epoch_moved` if anyone has owned or held the scope since this epoch's grant. */
  afterEpoch?: number;
  /** With `attempt`, supersedes this executor's grant for the same job unless that is higher. */
  job?: string;
  attempt?: number;
  /** Lets `afterEpoch` ignore this job's lower attempts. */
  retry?: boolean;
}

export const delegateOptions = [
  "ttlMs",
  "waitMs",
  "lifetimeMs",
  "also",
  "supervise",
  "maxRows",
  "signal",
] as const;
export const acquireOptions = [
  ...delegateOptions,
  "afterEpoch",
  "job",
  "attempt",
  "retry",
] as const;

/** A grant for another process, from `Lease.handOut`. */
export class Child {
  readonly scope: string;
  readonly epoch: number;
  readonly grant: Secret;

  /** @internal */
  constructor(held: Held) {
    this.scope = held.scope;
    this.epoch = held.epoch;
    this.grant = held.grant;
  }

  /** Returns the variables with which `adopt` takes the child. They hold its secret. */
  env(): Record<string, string> {
    return {
      PICKET_SCOPE: this.scope,
      PICKET_EPOCH: String(this.epoch),
      PICKET_GRANT: this.grant.reveal(),
      PICKET_KEEP: String(this.epoch),
    };
  }
}

interface Granted extends Term {
  scope: string;
  epoch: number;
  grant: string;
}

export function milliseconds(
  name: string,
  ms: number | undefined,
  least: number,
): number | undefined {
  if (ms === undefined) return undefined;
  if (!(ms >= 0 && Number.isFinite(ms))) {
    throw new RefusedError("invalid", `${name} must be a finite number, 0 or more`);
  }
  return Math.max(least, Math.ceil(ms));
}

// To the server 0 means no budget at all, and so does the null that NaN would become.
function budget(rows: number | undefined): number | undefined {
  if (rows === undefined || (Number.isSafeInteger(rows) && rows > 0)) return rows;
  throw new RefusedError("invalid", "maxRows must be a whole number, 1 or more");
}

function grantCall(route: string, given: object, options: AcquireOptions): Call {
  const fields = {
    ...given,
    request_id: newKey(),
    // To the server 0 means the default, which for a lifetime is no end at all.
    ttl_ms: milliseconds("ttlMs", options.ttlMs, 1),
    lifetime_ms: milliseconds("lifetimeMs", options.lifetimeMs, 1),
    after_epoch: options.afterEpoch,
    job: options.job,
    attempt: options.attempt,
    max_rows: budget(options.maxRows),
    // An older server refuses these fields even when they are empty or false.
    also: options.also?.length ? options.also : undefined,
    supervise: options.supervise || undefined,
    retry: options.retry || undefined,
  };
  const waitMs = milliseconds("waitMs", options.waitMs, 0) ?? 0;
  const until = performance.now() + waitMs;
  const left = () => Math.max(0, Math.ceil(until - performance.now()));
  const body = () => stringify({ ...fields, wait_ms: left() });
  return { ...post(route, fields), body, waitMs, graceMs: settleMs, signal: options.signal };
}

/** Sends the request, and returns a reply that grants every scope that it named. */
export async function askForGrant(
  transport: Transport,
  route: string,
  fields: object,
  options: AcquireOptions,
): Promise<{ held: Held; reply: Reply<Term> }> {
  // A Set has no length, and would be taken for no scopes at all.
  if (!Array.isArray(options.also ?? [])) {
    throw new RefusedError("invalid", 'also must be an array of scopes, such as ["stock/9"]');
  }
  const reply = await transport
    .send<Granted>(grantCall(route, fields, options))
    .catch(explainOldServer);
  const { scope, epoch, grant, also } = reply.value;
  if (options.also?.some((wanted, i) => canonical(wanted) !== also?.[i])) {
    await transport.send(post("/v1/release", { scope, grant })).catch(() => {}); // or it runs out
    const detail = `The server did not grant ${options.also.join(", ")}, so its grant is not used.`;
    throw new RefusedError(
      "invalid",
      `${detail} It may be too old for several scopes; upgrade it.`,
    );
  }
  return { held: { scope, epoch, grant: new Secret(grant) }, reply };
}

/** Throws the error again, reworded if the server lacks a field or a route. */
export function explainOldServer(error: unknown): never {
  const lacking = /^(The body has this unknown field|There is no such route)/;
  if (!(error instanceof RefusedError && lacking.test(error.detail))) throw error;
  const advice = "The server is too old for this request; upgrade it.";
  throw new RefusedError("invalid", `${advice} It said: ${error.detail}`);
}
