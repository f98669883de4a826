/**
 * Own a scope in Picket, and be stopped at the write when you no longer do.
 *
 * The receiver decides every write; this package keeps the lease and reports what the receiver
 * said. It repeats a request only under the same request id or key, and never acquires a scope
 * again by itself. When it cannot tell whether a write was applied, the error says so.
 *
 * @module
 */

export { type ChangeOptions, change } from "./change.js";
export { Client } from "./client.js";
export type { ClientOptions } from "./config.js";
export type { Credential } from "./credential.js";
export type {
  CallOptions,
  Document,
  Documents,
  PatchOperation,
  Receipt,
  Write,
  WriteOptions,
  WriteRequest,
  Written,
} from "./documents.js";
export type { Effect, EffectOptions } from "./effect.js";
export {
  BusyError,
  FencedError,
  FinalError,
  OutcomeUnknownError,
  PicketError,
  RefusedError,
  UnreachableError,
} from "./errors.js";
export type { AcquireOptions, Child, DelegateOptions } from "./grants.js";
export { ExactNumber } from "./json.js";
export type { Claim, Lease } from "./lease.js";
export type {
  ChangeQuery,
  Decision,
  EventQuery,
  ProposalApproval,
  Selection,
  Subject,
  UndoOptions,
} from "./operator.js";
export { Operator, UndoError } from "./operator.js";
export { ProposalError, type ProposeOptions } from "./proposals.js";
export type * as replies from "./replies.js";
export { segment } from "./scope.js";
export type { Secret } from "./secret.js";
export { stopOnFinal, stopReason } from "./stop.js";
