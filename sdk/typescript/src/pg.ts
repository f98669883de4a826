/**
 * Fenced transactions for node-postgres.
 *
 * @module
 */

import type { ClientBase, Pool } from "pg";
import { FencedError, OutcomeUnknownError, RefusedError, refusal } from "./errors.js";
import type { Lease } from "./lease.js";

/** `applied` is false if the key was applied before, and the work was then not run. */
export type Outcome<T> = { applied: true; value: T } | { applied: false };

/**
 * Runs `work` as one transaction under the lease's grant, on a connection from a pool or on a
 * connected client that is in no transaction.
 */
export async function transaction<T>(
  database: Pool | ClientBase,
  lease: Lease,
  work: (connection: ClientBase) => T | Promise<T>,
  { key }: { key?: string } = {},
): Promise<Outcome<T>> {
  // To the database an empty key is no key, and the work would be applied every time.
  if (key === "") throw new RefusedError("invalid", "The key is empty. Name the work, or omit it.");
  const pooled = "totalCount" in database ? await database.connect() : undefined;
  const connection = pooled ?? (database as ClientBase);
  // Older versions of pg cannot tell.
  if (!pooled && connection.getTransactionStatus?.() === "T") {
    throw new TypeError("the client is already in a transaction; commit or roll back first");
  }
  let [broken, committing] = [false, false];
  // A connection that is terminated between queries says so by an event, fatal if nobody listens.
  const onError = () => {
    broken = true;
  };
  connection.on("error", onError);
  try {
    await connection.query("BEGIN");
    // As text, so that the application's own type parsers do not matter.
    const enter = "SELECT picket.enter($1, $2)::text AS fresh";
    const { rows } = await connection.query(enter, [lease.grant.reveal(), key ?? null]);
    if (rows[0].fresh !== "true") {
      await connection.query("ROLLBACK");
      return { applied: false };
    }
    const value = await work(connection);
    committing = !broken;
    if ((await connection.query("COMMIT")).command !== "COMMIT") {
      const detail = "The work caught a database error, so nothing was committed.";
      throw new RefusedError("invalid", detail);
    }
    return { applied: true, value };
  } catch (error) {
    await connection.query("ROLLBACK").catch(onError);
    throw await explain(lease, error, key, broken, committing);
  } finally {
    if (!broken) connection.off("error", onError);
    pooled?.release(broken);
  }
}

async function explain(
  lease: Lease,
  error: unknown,
  key: string | undefined,
  broken: boolean,
  committing: boolean,
): Promise<unknown> {
  const because = (final: Error) => Object.assign(final, { cause: error });
  const rejection = findRejection(error);
  if (rejection?.code === "receiver_held") {
    await lease.heldSomewhere(rejection); // the row may lie outside the lease's scope
    return because(rejection);
  }
  if (lease.supervises && rejection?.code === "stale_or_unknown_epoch") {
    // No target knows a supervising grant, so this says nothing about the lease.
    const detail = "A supervising grant cannot write. Delegate the scope, and use the child.";
    return because(new FencedError("out_of_scope", detail));
  }
  if (rejection) return because(lease.explain(rejection));
  // An error that the server did not send, such as query_timeout's, leaves the commit running.
  const unanswered = committing && !(error instanceof RefusedError) && !hasSeverity(error);
  if (!broken && !unanswered) return error;
  // A hold terminates a connection that is paused in a transaction, but so does a restart.
  const lost = await lease.confirm();
  const doubt = committing ? { path: lease.scope, key } : undefined;
  if (lost) return because(new FencedError(lost.code, lost.detail, doubt));
  if (!doubt) return error;
  return because(new OutcomeUnknownError("unavailable", "The commit was not answered.", doubt));
}

function hasSeverity(error: unknown): boolean {
  return error instanceof Error && "severity" in error;
}

function findRejection(thrown: unknown) {
  // Query builders wrap the driver's error.
  for (let error = thrown, depth = 0; error instanceof Error && depth < 8; depth++) {
    const [, code, detail = ""] = /^picket: (\w+): (.*)/s.exec(error.message) ?? [];
    const state = "code" in error ? error.code : undefined;
    if (code && (state === "PK403" || state === "PK503")) return refusal(code, detail);
    error = error.cause;
  }
  return undefined;
}
