// Rehearsals for node-postgres.

import type { ClientBase, Pool, PoolClient } from "pg";
import type { Client } from "./client.js";
import { PicketError, RefusedError } from "./errors.js";
import { Loan } from "./pg-loan.js";
import { type Rehearsal, type RehearsalOptions, underRehearsal } from "./rehearsal.js";
import type { Secret } from "./secret.js";
import { driverRejection, wrapped } from "./stop.js";

/**
 * Runs `work` as one transaction that cannot commit, and returns the rows that it would change.
 * `database` is a pool, or a connected client that is in no transaction.
 */
export async function rehearse<D extends Pool | ClientBase = Pool | ClientBase>(
  database: D,
  client: Client,
  scope: string,
  work: (connection: D extends Pool ? PoolClient : D) => unknown,
  options: RehearsalOptions,
): Promise<Rehearsal> {
  return underRehearsal(client, scope, options, async (grant) => {
    const pooled = "totalCount" in database ? await database.connect() : undefined;
    const connection = pooled ?? (database as ClientBase);
    // Older versions of pg cannot tell.
    if (!pooled && connection.getTransactionStatus?.() === "T") {
      throw new TypeError("the client is already in a transaction; commit or roll back first");
    }
    let broken = false;
    // A connection that is terminated between queries says so by an event, fatal if nobody listens.
    const onError = () => {
      broken = true;
    };
    connection.on("error", onError);
    const loan = new Loan(connection);
    try {
      await keepRows(connection, grant, () => loan.during(work as (c: ClientBase) => unknown));
    } catch (error) {
      await connection.query("ROLLBACK").catch(onError);
      throw explain(error, loan.endedEarly);
    } finally {
      if (!broken) connection.off("error", onError);
      pooled?.release(broken);
    }
  });
}

/** All of this is one transaction, so that a pooler leaves it in one session. */
async function keepRows(connection: ClientBase, grant: Secret, work: () => Promise<unknown>) {
  await connection.query("BEGIN; SAVEPOINT picket_rehearsal");
  await connection.query("SELECT picket.rehearse($1)", [grant.reveal()]);
  await work();
  const { rows } = await connection.query("SELECT picket.rehearsed() AS text").catch((error) => {
    if (error.code !== "25P02") throw error; // in_failed_sql_transaction
    throw new RefusedError("invalid", "The work caught a database error, so nothing was kept.");
  });
  await connection.query("ROLLBACK TO picket_rehearsal");
  await connection.query("SELECT picket.keep_rehearsed($1, $2)", [grant.reveal(), rows[0].text]);
  await connection.query("COMMIT");
}

function explain(error: unknown, endedEarly: boolean): unknown {
  if (error instanceof PicketError) return error;
  const detail = "The work ended its transaction, so nothing was kept. Use a savepoint instead.";
  const meaning =
    [...wrapped(error)].map(driverRejection).find(Boolean) ??
    (endedEarly ? new RefusedError("invalid", detail) : undefined);
  return meaning ? Object.assign(meaning, { cause: error }) : error;
}
