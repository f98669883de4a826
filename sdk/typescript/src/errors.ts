/** The write of which an attempt may have been applied. */
export interface Doubt {
  path: string;
  key?: string | undefined;
}

/** A refusal or a failure. `code` is Picket's, and `detail` says what to do. */
export class PicketError extends Error {
  readonly code: string;
  readonly detail: string;
  /** An attempt may have been applied: `path` and `key` name the receipt or effect that tells. */
  readonly outcomeUnknown: boolean;
  readonly path: string | undefined;
  readonly key: string | undefined;

  constructor(code: string, detail: string, doubt?: Doubt) {
    const where = doubt?.key ? `key "${doubt.key}" at "${doubt.path}"` : "the data";
    const advice = ` An attempt may have been applied: look up ${where} before repeating it.`;
    super(`${code}: ${detail}${doubt ? advice : ""}`);
    this.name = new.target.name;
    this.code = code;
    this.detail = detail;
    this.outcomeUnknown = doubt !== undefined;
    this.path = doubt?.path;
    this.key = doubt?.key;
  }
}

/** Someone else owns the scope, or it is held. Asking again later is safe. */
export class BusyError extends PicketError {}

/** No server could decide. Asking again later is safe. */
export class UnreachableError extends PicketError {}

/** The base of the errors that a framework must not retry. */
export abstract class FinalError extends PicketError {
  /** One of the statuses for which LangGraph's default policy does not retry an error. */
  abstract readonly status: 400 | 403 | 409;
}

/** The grant does not allow this, or has ended. Stop the work. */
export class FencedError extends FinalError {
  readonly status = 403;
}

/** A write was sent, and no answer says whether it was applied. */
export class OutcomeUnknownError extends FinalError {
  readonly status = 409;
}

/** The request is wrong as it stands: a failed precondition, a bad token, a limit. */
export class RefusedError extends FinalError {
  readonly status = 400;
}

const fencedCodes = new Set([
  "receiver_held",
  "stale_or_unknown_epoch",
  "inactive_grant",
  "grant_required",
  "executor_mismatch",
  "out_of_scope",
  "grant_expired",
  "request_mismatch",
  "over_budget",
  "epoch_moved",
]);

/** Whether another server, or the same one in a moment, may answer otherwise. */
export function isPassing(error: PicketError): boolean {
  return error.code === "unavailable" || error.code === "rate_limited";
}

/** Returns the error for one of the server's codes. */
export function refusal(code: string, detail: string): PicketError {
  if (fencedCodes.has(code)) return new FencedError(code, detail);
  if (code === "scope_busy") return new BusyError(code, detail);
  if (["unavailable", "rate_limited", "receiver_sealed"].includes(code)) {
    return new UnreachableError(code, detail);
  }
  return new RefusedError(code, detail);
}

/** Returns what `error` becomes after an attempt that may have been applied. */
export function inDoubt(error: PicketError, doubt: Doubt): PicketError {
  const Kind = error instanceof FencedError ? FencedError : OutcomeUnknownError;
  return new Kind(error.code, error.detail, doubt);
}

/** Whether the error is a rejection or an unknown outcome, after which the work must stop. */
export function endsWork(error: unknown): error is FencedError | OutcomeUnknownError {
  return error instanceof FencedError || error instanceof OutcomeUnknownError;
}
