/**
 * Fenced transactions for node-postgres.
 *
 * @module
 */

import type { ClientBase, Pool, PoolClient } from "pg";
import type { Client } from "./client.js";
import { FencedError, OutcomeUnknownError, RefusedError } from "./errors.js";
import type { AcquireOptions } from "./grants.js";
import type { Lease } from "./lease.js";
import { Loan } from "./pg-loan.js";
import { driverRejection, wrapped } from "./stop.js";

export { rehearse } from "./pg-rehearse.js";
export type { Rehearsal, RehearsalOptions, RowChange, RowCount } from "./rehearsal.js";

/** `applied` is false if the key was applied before, and the work was then not run. */
export type Outcome<T> = { applied: true; value: T } | { applied: false };

// PostgreSQL runs a held cursor when its transaction commits, and this one fails. So no COMMIT
// succeeds until the cursor is closed, and closing it fails if the transaction has ended.
const commitRefused = "picket refuses a COMMIT inside a fenced transaction";
const begin = `BEGIN; DECLARE picket_guard CURSOR WITH HOLD FOR SELECT pg_catalog.current_setting('${commitRefused}')`;
const commit = "CLOSE picket_guard; COMMIT";

/**
 * Runs `work` as one transaction under the lease's grant, on a connection from a pool or on a
 * connected client that is in no transaction. The work must neither commit nor roll back.
 */
export async function transaction<T, D extends Pool | ClientBase = Pool | ClientBase>(
  database: D,
  lease: Lease,
  work: (connection: D extends Pool ? PoolClient : D) => T | PromiseLike<T>,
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
  const loan = new Loan(connection);
  try {
    await connection.query(begin);
    // As text, so that the application's own type parsers do not matter.
    const enter = "SELECT picket.enter($1, $2)::text AS fresh";
    const { rows } = await connection.query(enter, [lease.grant.reveal(), key ?? null]);
    if (rows[0].fresh !== "true") {
      await connection.query("ROLLBACK");
      return { applied: false };
    }
    const value = await loan.during(work as (connection: ClientBase) => T | PromiseLike<T>);
    committing = !broken;
    await connection.query(commit).catch(explainClose);
    return { applied: true, value };
  } catch (error) {
    await connection.query("ROLLBACK").catch(onError);
    const ended =
      loan.endedEarly || [...wrapped(error)].some((e) => e.message.includes(commitRefused));
    if (ended && !findRejection(error)) throw Object.assign(endedEarly(), { cause: error });
    throw await explain(lease, error, key, broken, committing);
  } finally {
    if (!broken) connection.off("error", onError);
    pooled?.release(broken);
  }
}

function endedEarly(): RefusedError {
  return new RefusedError(
    "invalid",
    "The work committed or rolled back by itself, so it was undone. Do not begin a transaction " +
      "inside this one: return to commit, and throw to roll back.",
  );
}

function explainClose(error: Error & { code?: string }): never {
  if (error.code === "34000") throw endedEarly(); // invalid_cursor_name
  if (error.code !== "25P02") throw error; // in_failed_sql_transaction
  throw new RefusedError("invalid", "The work caught a database error, so nothing was committed.");
}

/** Makes the work's connection look like a pool, for Knex and Kysely, which accept nothing else. */
export function asPool(connection: ClientBase) {
  const lent = { query: connection.query.bind(connection), release() {} } as unknown as PoolClient;
  const counts = { totalCount: 1, idleCount: 1, waitingCount: 0 };
  return { ...counts, connect: async () => lent, end: async () => {} };
}

/** The table of a new row, and where its scopes lie. */
export interface NewRow {
  /** As in SQL, such as `drafts` or `public."Draft Items"`. */
  table: string;
  /** The scope template's part before the id: `drafts` for `drafts/{id}`. */
  under: string;
  /** A serial or identity column. Default: `id`. */
  column?: string;
}

/**
 * Draws the next id from a table's sequence, and takes the scope that a row with that id will
 * have. `owner` is a client, or a supervising lease, which delegates the scope.
 */
export async function acquireNew(
  database: Pool | ClientBase,
  owner: Client | Lease,
  { table, under, column = "id", ...options }: NewRow & AcquireOptions,
): Promise<Lease & { readonly id: string }> {
  const draw = "SELECT nextval(pg_get_serial_sequence($1, $2))::text AS id";
  const { rows } = await database.query<{ id: string | null }>(draw, [table, column]);
  const id = rows[0]?.id;
  if (!id) {
    const detail = `The column ${column} of ${table} has no sequence. Name a serial or identity one.`;
    throw new RefusedError("invalid", detail);
  }
  const scope = `${under.replace(/\/$/, "")}/${id}`;
  const lease =
    "delegate" in owner ? owner.delegate(scope, options) : owner.acquire(scope, options);
  return Object.assign(await lease, { id });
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
  return [...wrapped(thrown)].map(driverRejection).find(Boolean);
}
