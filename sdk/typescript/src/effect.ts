// Calls to services that cannot enforce a fence. They are tracked, and never fenced.

import { checkOptions } from "./config.js";
import { FencedError, inDoubt, OutcomeUnknownError, PicketError, RefusedError } from "./errors.js";
import { explainOldServer } from "./grants.js";
import { newKey } from "./keys.js";
import type { Lease } from "./lease.js";
import { canonical, urlName } from "./scope.js";
import { type Call, post, type Reply } from "./transport.js";

/** What an effect's function is given. */
export interface Effect {
  readonly id: string;
  /** Pass it to the service as the idempotency key. */
  readonly key: string;
  /** An earlier attempt may have made the call, and the policy trusts the service to deduplicate. */
  readonly carried: boolean;
  /** The lease's signal. */
  readonly signal: AbortSignal;
  /**
   * Records that this call certainly did not happen, so that it may be made again. A carried effect
   * stays unknown even so, and rejects with `OutcomeUnknownError`.
   */
  fail(): void;
}

export interface EffectOptions {
  /** Helps an operator to find out what happened. */
  description?: string;
  /** Where keys are compared. Default: the lease's first scope. */
  scope?: string;
  /** Text that stands for the call's request. The same key with another one is `key_reused`. */
  fingerprint?: string;
}

interface EffectRecord {
  id: string;
  key: string;
  scope: string;
  state: "open" | "done" | "failed" | "unknown";
  carried?: boolean;
  result?: unknown;
}

type Work<T> = (effect: Effect) => T | Promise<T>;
type Send = (call: Call, path: string) => Promise<Reply<EffectRecord>>;

const effectName = (scope: string, key: string) => `${canonical(scope)}\n${key}`;

/** The effects that are under way with one lease. */
export class Effects {
  readonly #lease: Lease;
  readonly #send: Send;
  readonly #running = new Set<string>(); // by effectName
  readonly #unanswered = new Map<string, string>(); // request ids, by effectName

  constructor(lease: Lease, send: Send) {
    this.#lease = lease;
    this.#send = send;
  }

  async run<T>(key: string, work: Work<T>, options: EffectOptions): Promise<T> {
    checkOptions(options, ["description", "scope", "fingerprint"]);
    if (options.fingerprint === "") {
      throw new RefusedError("invalid", "The effect's fingerprint is empty. Give one, or omit it.");
    }
    this.#lease.check();
    const scope = options.scope ?? this.#lease.scope;
    const name = effectName(scope, key);
    if (this.#running.has(name)) {
      throw new RefusedError("unreconciled", `Effect "${key}" is unfinished under this lease.`);
    }
    this.#running.add(name);
    const record = await this.#begin(scope, key, options).finally(() => this.#running.delete(name));
    if (record.state === "done") return record.result as T;
    if (record.state !== "open") {
      throw new RefusedError("unreconciled", `Effect "${key}" is ${record.state}; resolve it.`);
    }
    this.#running.add(name);
    return this.#call(record, work);
  }

  async #begin(scope: string, key: string, options: EffectOptions): Promise<EffectRecord> {
    // The id is kept until a begin succeeds. One whose reply was lost may have opened the effect,
    // and only the same id can then make the call.
    const name = effectName(scope, key);
    const id = this.#unanswered.get(name) ?? newKey();
    this.#unanswered.set(name, id);
    const fields = { ...options, scope, grant: this.#lease.grant.reveal(), key };
    const begin = (more = {}) => this.#send(post("/v1/effects", { ...fields, ...more }), scope);
    const { value } = await begin({ request_id: id })
      .catch((error: unknown) => {
        // An older server refuses the field, and takes every caller for the first.
        const older =
          error instanceof RefusedError && error.detail.includes('unknown field "request_id"');
        if (!older) throw error;
        return begin();
      })
      .catch(explainOldServer);
    this.#unanswered.delete(name);
    return value;
  }

  async #call<T>(record: EffectRecord, work: Work<T>): Promise<T> {
    const { id, key, carried = false } = record;
    const { signal } = this.#lease;
    let failed = signal.aborted; // an ended lease makes no call
    const fail = () => {
      failed = true;
    };
    // That this attempt did nothing leaves open whether the earlier one made the call.
    const failure = carried ? "unknown" : "failed";
    let result: T;
    try {
      this.#lease.check(); // nothing downstream would stop the call
      result = await work({ id, key, carried, signal, fail });
    } catch (error) {
      // Unreported, it ends as unknown too.
      await this.#report(record, failed ? failure : "unknown").catch(() => {});
      if (!(failed && carried) || error instanceof FencedError) throw error;
      throw Object.assign(earlierDoubt(record), { cause: error });
    }
    await this.#report(record, failed ? failure : "done", result);
    if (failed && carried) throw earlierDoubt(record);
    return result;
  }

  /** Reports how a call ended, and throws unless that decided the effect. */
  async #report(record: EffectRecord, outcome: EffectRecord["state"], result?: unknown) {
    const route = `/v1/effects/${urlName(record.id)}/finish`;
    try {
      const call = post(route, { grant: this.#lease.grant.reveal(), outcome, result });
      if ((await this.#send(call, record.scope)).value.state !== outcome) {
        const detail = "The grant ended during the call, so the report decides nothing.";
        throw new FencedError("stale_or_unknown_epoch", detail);
      }
    } catch (error) {
      const unstorable =
        !(error instanceof PicketError) ||
        (error instanceof RefusedError && ["too_large", "invalid"].includes(error.code));
      if (!unstorable) throw inDoubt(error, { path: record.scope, key: record.key });
      // A result that cannot be stored must not lose the outcome.
      if (result !== undefined) await this.#report(record, outcome);
      throw error;
    }
    this.#running.delete(effectName(record.scope, record.key));
  }
}

function earlierDoubt({ scope, key }: EffectRecord): OutcomeUnknownError {
  const detail = "This attempt did not make the call, but an earlier one may have.";
  return new OutcomeUnknownError("unreconciled", detail, { path: scope, key });
}
