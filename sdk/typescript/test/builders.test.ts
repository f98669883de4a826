// Query builders, each used on the work's connection as the manual shows.

import { drizzle } from "drizzle-orm/node-postgres";
import { pgTable, text } from "drizzle-orm/pg-core";
import knex from "knex";
import { Kysely, PostgresDialect } from "kysely";
import pg from "pg";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { Client, FencedError, type Lease, RefusedError } from "../src/index.js";
import { asPool, transaction } from "../src/pg.js";
import { env, failure, hold, unique } from "./support.js";

const client = new Client({ timeoutMs: 30000, retryForMs: 60000 });
const pool = new pg.Pool({ connectionString: env("DATABASE_URL") });
afterAll(() => Promise.all([client.close(), pool.end()]));

const tables = {
  drafts: pgTable("drafts", { id: text(), title: text() }),
  unprotected: pgTable("unprotected", { id: text() }),
};

const builders = {
  Drizzle: {
    open: (connection) => drizzle(connection),
    insert: (db, table, row) => db.insert(tables[table]).values(row),
    ownTransaction: (db, work) => db.transaction(work),
  },
  Knex: {
    open: (connection) => knex({ client: "pg", connectionPool: asPool(connection) }),
    insert: (db, table, row) => db(table).insert(row),
    ownTransaction: (db, work) => db.transaction(work),
  },
  Kysely: {
    open: (connection) =>
      new Kysely({ dialect: new PostgresDialect({ pool: asPool(connection) }) }),
    insert: (db, table, row) => db.insertInto(table).values(row).execute(),
    ownTransaction: (db, work) => db.transaction().execute(work),
  },
};

describe.each(Object.entries(builders))("with %s", (_name, { open, insert, ownTransaction }) => {
  let id: string;
  let lease: Lease;
  const run = (work) => transaction(pool, lease, (db) => work(open(db)), { key: "k" });
  const save = (db, draft = id) => insert(db, "drafts", { id: draft, title: "saved" });
  const rows = async () => {
    const both = "SELECT FROM drafts WHERE id = $1 UNION ALL SELECT FROM unprotected WHERE id = $1";
    return (await pool.query(both, [id])).rowCount;
  };

  beforeEach(async () => {
    id = unique();
    lease = await client.acquire(`drafts/${id}`, { ttlMs: 600000 });
  });

  test("a write in scope is applied once, and one outside is rejected", async () => {
    for (const work of [save, (db, draft) => ownTransaction(db, (tx) => save(tx, draft))]) {
      const error = await failure(run((db) => work(db, `${id}x`)));
      expect(error).toBeInstanceOf(FencedError);
      expect(error.code).toBe("out_of_scope");
    }
    expect([(await run(save)).applied, (await run(save)).applied]).toEqual([true, false]);
    expect(await rows()).toBe(1);
  });

  test("a hold ends a paused transaction", async () => {
    const paused = run(async (db) => {
      await save(db);
      await hold(lease.scope);
      await insert(db, "unprotected", { id });
    });
    const error = await failure(paused);
    expect(error).toBeInstanceOf(FencedError);
    expect([error.code, await rows()]).toEqual(["receiver_held", 0]);
  });

  test.each(["commits", "rolls back"])("its own transaction that %s is refused", async (end) => {
    const inner = async (tx) => {
      await save(tx);
      if (end === "rolls back") throw new Error("changed my mind");
    };
    const ignore = () => {};
    for (const work of [
      (db) => ownTransaction(db, inner),
      (db) => ownTransaction(db, inner).catch(ignore),
      async (db) => {
        await ownTransaction(db, inner).catch(ignore);
        await insert(db, "unprotected", { id });
      },
    ]) {
      const error = await failure(run(work));
      expect(error).toBeInstanceOf(RefusedError);
      expect(error.detail).toContain("committed or rolled back by itself");
      expect(await rows()).toBe(0);
    }
    expect([(await run(save)).applied, await rows()]).toEqual([true, 1]);
  });
});
