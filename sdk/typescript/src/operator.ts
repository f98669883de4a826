// An operator's calls: stop, see, undo and resume.

import { type ClientOptions, checkOptions } from "./config.js";
import { type CallOptions, Reader } from "./documents.js";
import { FinalError, OutcomeUnknownError, PicketError, RefusedError } from "./errors.js";
import { milliseconds, settleMs } from "./grants.js";
import { newKey } from "./keys.js";
import type * as replies from "./replies.js";
import { scopeRoute, urlName } from "./scope.js";
import { type Call, post, Transport } from "./transport.js";

// Reading or planning over a large record of changes may take this long.
const longWorkMs = 300000;
const undoWaitMs = 20000;

/** What a hold is on: a scope, or one executor. */
export type Subject = string | { executor: string };

export interface Decision extends CallOptions {
  /** Why, for the evidence. */
  reason: string;
}

export interface ProposalApproval extends Decision {
  /** How long the approval lasts. */
  ttlMs: number;
  /** Also grants the proposer its scope, which needs the role operator. */
  activate?: boolean;
  /** The preview's `epoch`. An activation needs it to lift a hold or end a grant. */
  expectEpoch?: number;
  /** The preview's `revision`. The request then applies to that revision or not at all. */
  expectRevision?: number;
}

/** Which changes. A change must match all that is given. */
export interface Selection extends CallOptions {
  scope?: string;
  /** A grant and its descendants; or, for a hold's epoch, the grants that it ended. */
  epoch?: number;
  executor?: string;
  since?: Date;
  target?: string;
}

export interface ChangeQuery extends Selection {
  /** The `next` of the page before. */
  after?: string;
  limit?: number;
  /** How long to wait for a first change. */
  waitMs?: number;
}

export interface UndoOptions extends Selection {
  /** Takes the changes back. Without it the reply is a plan, and nothing is changed. */
  apply?: boolean;
  /** Needed with `apply`. */
  reason?: string;
  /** The `plan` of an earlier reply. If there is now anything else to take back, nothing is. */
  plan?: string;
  skipConflicts?: boolean;
}

export interface EventQuery extends CallOptions {
  scope?: string;
  actor?: string;
  kind?: string;
  since?: Date;
  until?: Date;
  /** The `next` of the page before. */
  after?: number;
  before?: number;
  /** Returns the last matches instead of the first. */
  newest?: boolean;
  limit?: number;
  /** How long to wait for a first match. */
  waitMs?: number;
}

const selection = ["scope", "epoch", "executor", "since", "target", "signal"] as const;

/** An undo was refused or failed. `undo` has the conflicts, and the receivers that are done. */
export class UndoError extends FinalError {
  readonly status = 409;
  readonly #undo: replies.Undo;

  /** @internal */
  constructor(code: string, undo: replies.Undo) {
    super(code, undo.detail ?? "", undo.state === "failed" ? { path: "/" } : undefined);
    this.#undo = undo;
  }

  // A getter, so that logging the error does not print the rows' values.
  get undo(): replies.Undo {
    return this.#undo;
  }
}

/** A connection for staff. It takes the options of `Client`. */
export class Operator extends Reader implements AsyncDisposable {
  readonly #transport: Transport;

  constructor(options: ClientOptions = {}) {
    const transport = new Transport(options);
    super(transport);
    this.#transport = transport;
  }

  /**
   * Ends the grants that overlap a scope, or those of an executor, and allows no new one. It waits
   * up to `waitMs` (5000) for every receiver. A partial hold is no error: check `containment`.
   */
  async hold(
    subject: Subject,
    options: Decision & { waitMs?: number; expectEpoch?: number },
  ): Promise<replies.Hold> {
    checkOptions(options, ["reason", "waitMs", "expectEpoch", "signal"]);
    const { reason, waitMs = 5000, expectEpoch, signal } = options;
    const call = post("/v1/hold", {
      ...subjectFields(subject),
      reason,
      expect_epoch: expectEpoch,
      wait_ms: milliseconds("waitMs", waitMs, 0),
      request_id: newKey(),
    });
    return this.#send({ ...call, graceMs: waitMs, writes: { path: pathOf(subject) }, signal });
  }

  /** Lifts exactly one hold. For a scope, `expectEpoch` is its epoch as you last saw it. */
  async resume(
    subject: Subject,
    options: Decision & { expectEpoch?: number },
  ): Promise<replies.Scope> {
    checkOptions(options, ["reason", "expectEpoch", "signal"]);
    const fields = { ...subjectFields(subject), expect_epoch: options.expectEpoch };
    return this.#decide("/v1/resume", fields, options, pathOf(subject));
  }

  /** Gives a scope to the waiting request with this id, and ends the grants in its way. */
  async activate(
    scope: string,
    waiter: string,
    options: Decision & { expectEpoch: number },
  ): Promise<replies.Scope> {
    checkOptions(options, ["reason", "expectEpoch", "signal"]);
    const fields = { scope, waiter, expect_epoch: options.expectEpoch };
    return this.#decide("/v1/activate", fields, options, scope);
  }

  /** Approves one exact request, which one worker may claim within `ttlMs`. */
  async approve(
    action: string,
    scope: string,
    request: replies.Request,
    options: Decision & { ttlMs: number; follows?: string },
  ): Promise<replies.Approval> {
    checkOptions(options, ["reason", "ttlMs", "follows", "signal"]);
    const ttl_ms = milliseconds("ttlMs", options.ttlMs, 0);
    const fields = { action, scope, request, ttl_ms, follows: options.follows };
    return this.#decide("/v1/approvals", fields, options, scope);
  }

  /** Returns a page of the proposals that wait for a decision. */
  async proposals(
    query: CallOptions & { scope?: string; after?: string; limit?: number } = {},
  ): Promise<replies.ApprovalList> {
    checkOptions(query, ["scope", "after", "limit", "signal"]);
    const { signal, ...rest } = query;
    return this.#send({ ...read("/v1/approvals", { ...rest, state: "proposed" }), signal });
  }

  /** Shows what an action would change now, with the digest and epoch for approving it. */
  async preview(action: string, { signal }: CallOptions = {}): Promise<replies.Preview> {
    const route = `/v1/approvals/${urlName(action)}/preview`;
    return this.#send({ method: "GET", route, graceMs: settleMs, signal });
  }

  /** Approves the proposal whose digest you were shown. */
  async approveProposal(
    action: string,
    digest: string,
    options: ProposalApproval,
  ): Promise<replies.Approval> {
    checkOptions(options, [
      "reason",
      "ttlMs",
      "activate",
      "expectEpoch",
      "expectRevision",
      "signal",
    ]);
    const { reason, activate, signal } = options;
    const call = post(`/v1/approvals/${urlName(action)}/approve`, {
      digest,
      ttl_ms: milliseconds("ttlMs", options.ttlMs, 0),
      reason,
      activate,
      expect_epoch: options.expectEpoch,
      expect_revision: options.expectRevision,
    });
    // Rows are applied at once.
    return this.#send({ ...call, graceMs: longWorkMs, writes: { path: "/" }, signal });
  }

  /** Declines a proposal. Its proposer sees the reason. */
  async decline(action: string, options: Decision): Promise<replies.Approval> {
    checkOptions(options, ["reason", "signal"]);
    return this.#decide(`/v1/approvals/${urlName(action)}/decline`, {}, options);
  }

  /** Describes an action. */
  async action(action: string, { signal }: CallOptions = {}): Promise<replies.Approval> {
    return this.#send({ method: "GET", route: `/v1/approvals/${urlName(action)}`, signal });
  }

  /** Settles an unknown effect, such as one in a hold's `outstanding`. */
  async resolveEffect(
    id: string,
    outcome: "done" | "failed",
    options: Decision & { result?: unknown },
  ): Promise<replies.Effect> {
    checkOptions(options, ["reason", "result", "signal"]);
    const route = `/v1/effects/${urlName(id)}/resolve`;
    return this.#decide(route, { outcome, result: options.result }, options);
  }

  /** Returns a scope's state, epoch, holder, waiters and holds. */
  async scope(scope = "/", { signal }: CallOptions = {}): Promise<replies.Scope> {
    return this.#send({ method: "GET", route: scopeRoute(scope), signal });
  }

  /** Returns a page of what grants have changed. While `more`, pass `next` as `after`. */
  async changes(query: ChangeQuery = {}): Promise<replies.ChangeList> {
    checkOptions(query, [...selection, "after", "limit", "waitMs"]);
    const call = waitingRead("/v1/changes", { ...query, after: query.after || undefined });
    return this.#send({ ...call, graceMs: longWorkMs });
  }

  /**
   * Plans an undo, or with `apply` takes the changes back, and waits for the end. One that is
   * refused or fails rejects with `UndoError`.
   */
  async undo(options: UndoOptions): Promise<replies.Undo> {
    checkOptions(options, [...selection, "apply", "reason", "plan", "skipConflicts"]);
    const { signal, skipConflicts, ...rest } = options;
    const fields = { skip_conflicts: skipConflicts, request_id: newKey(), wait_ms: 0 };
    const call = post("/v1/undo", { ...given(rest), ...fields });
    const writes = options.apply ? { path: options.scope ?? "/" } : undefined;
    let undo = await this.#send<replies.Undo>({ ...call, graceMs: longWorkMs, writes, signal });
    try {
      while (undo.state === "running") {
        const route = `/v1/undo/${urlName(undo.id)}`;
        undo = await this.#send(waitingRead(route, { waitMs: undoWaitMs, signal }));
      }
    } catch (error) {
      if (!writes) throw error;
      const cause = error instanceof PicketError ? error.detail : "The call was aborted.";
      const advice = "Each receiver ends wholly undone or untouched. Run the same undo again.";
      throw new OutcomeUnknownError("unavailable", `${cause} ${advice}`, writes);
    }
    if (undo.code) throw new UndoError(undo.code, undo);
    return undo;
  }

  /** Returns a page of evidence. To follow it, pass `next` as `after`, and `waitMs`. */
  async events(query: EventQuery = {}): Promise<replies.EventList> {
    const filters = ["scope", "actor", "kind", "since", "until"] as const;
    checkOptions(query, [...filters, "after", "before", "newest", "limit", "waitMs", "signal"]);
    return this.#send(waitingRead("/v1/events", query));
  }

  /** Closes the connections. */
  close(): Promise<void> {
    return this.#transport.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #send<T>(call: Call): Promise<T> {
    return (await this.#transport.send<T>(call)).value;
  }

  /** Sends a decision that has no request id, and so must not be repeated. */
  #decide<T>(route: string, fields: object, { reason, signal }: Decision, path = "/"): Promise<T> {
    const call = post(route, { ...fields, reason });
    return this.#send({ ...call, once: true, graceMs: settleMs, writes: { path }, signal });
  }
}

function subjectFields(subject: Subject): object {
  return given(typeof subject === "string" ? { scope: subject } : subject);
}

function pathOf(subject: Subject): string {
  return typeof subject === "string" ? subject : "/";
}

function read(route: string, fields: object): Call {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(given(fields))) query.set(name, String(value));
  return { method: "GET", route: `${route}?${query}` };
}

function waitingRead(route: string, options: ChangeQuery | EventQuery): Call {
  const { waitMs = 0, signal, ...rest } = options;
  const call = read(route, { ...rest, wait_ms: milliseconds("waitMs", waitMs, 0) });
  return { ...call, graceMs: waitMs, signal };
}

/** Leaves out what is undefined, and writes times as the API takes them. */
function given(options: object): Record<string, unknown> {
  const fields: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(options)) {
    // The server takes these for "not given", and an undo would then select more than was meant.
    if (value === "" || value === null || (name === "epoch" && value === 0)) {
      throw new RefusedError("invalid", `${name} is empty. Give one, or leave it out.`);
    }
    if (value !== undefined) fields[name] = value instanceof Date ? value.toISOString() : value;
  }
  return fields;
}
