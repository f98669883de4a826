// Calls to services that cannot enforce a fence. They are tracked, and never fenced.

import { FencedError, inDoubt, PicketError, RefusedError } from "./errors.js";
import type { Secret } from "./secret.js";
import { post, type Transport } from "./transport.js";

/** What an effect's function is given. */
export interface Effect {
  readonly id: string;
  /** Pass it to the service as the idempotency key. */
  readonly key: string;
  /** An earlier attempt may have made the call, and the policy trusts the service to deduplicate. */
  readonly carried: boolean;
  /** The lease's signal. */
  readonly signal: AbortSignal;
  /** Records that the call certainly did not happen, so that it may be made again. */
  fail(): void;
}

export interface EffectRecord {
  id: string;
  key: string;
  scope: string;
  state: "open" | "done" | "failed" | "unknown";
  carried?: boolean;
  result?: unknown;
}

/** Reports how a call ended, and throws unless that decided the effect. */
export async function finish(
  transport: Transport,
  grant: Secret,
  record: EffectRecord,
  outcome: EffectRecord["state"],
  result?: unknown,
): Promise<void> {
  const route = `/v1/effects/${encodeURIComponent(record.id)}/finish`;
  try {
    const call = post(route, { grant: grant.reveal(), outcome, result });
    if ((await transport.send<EffectRecord>(call)).value.state !== outcome) {
      const detail = "The grant ended during the call, so the report decides nothing.";
      throw new FencedError("stale_or_unknown_epoch", detail);
    }
  } catch (error) {
    const unstorable =
      !(error instanceof PicketError) ||
      (error instanceof RefusedError && ["too_large", "invalid"].includes(error.code));
    if (!unstorable) throw inDoubt(error, { path: record.scope, key: record.key });
    // A result that cannot be stored must not lose the outcome.
    if (result !== undefined) await finish(transport, grant, record, outcome);
    throw error;
  }
}
