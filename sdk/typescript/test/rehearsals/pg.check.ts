// The servers are started by the Go tests in sdk/scenarios: make -C sdk test RUN=TestRehearsals.

import { drizzle } from "drizzle-orm/node-postgres";
import { integer, pgTable, serial, text } from "drizzle-orm/pg-core";
import pg from "pg";
import { afterAll, expect, test } from "vitest";
import { Client, FencedError, ProposalError } from "../../src/index.js";
import { rehearse } from "../../src/pg.js";
import { env, failure, hold, unique } from "../support.js";

const client = new Client({ timeoutMs: 30000, retryForMs: 60000 });
const pool = new pg.Pool({ connectionString: env("DATABASE_URL") });
afterAll(() => Promise.all([client.close(), pool.end()]));

const drafts = pgTable("drafts", { id: serial(), store: text(), quantity: integer() });
const run = (store: string, work: (db: pg.PoolClient) => unknown) =>
  rehearse(pool, client, `drafts/${store}`, work, { target: "shop" });
const insert = (db: pg.PoolClient, store: string, count = 1) =>
  db.query("INSERT INTO drafts (store, quantity) SELECT $1, 7 FROM generate_series(1, $2)", [
    store,
    count,
  ]);
const stored = async (store: string) =>
  (await pool.query("SELECT FROM drafts WHERE store = $1", [store])).rowCount;

test("an ORM's rows are applied only when they are approved", async () => {
  const store = unique();
  const rehearsal = await run(store, (db) =>
    drizzle(db).insert(drafts).values({ store, quantity: 7 }),
  );
  expect(await rehearsal.changes()).toMatchObject([{ op: "insert", new: { quantity: "7" } }]);
  expect(rehearsal).toMatchObject({ unshown: [], sequences: ["public.drafts_id_seq"] });
  expect(await stored(store)).toBe(0);
  await rehearsal.propose(`yes-${store}`, { reason: "r", waitMs: 60000 });
  expect(await stored(store)).toBe(1);
});

test("a declined proposal rejects with the reason", async () => {
  const store = unique();
  const rehearsal = await run(store, (db) => insert(db, store, 1200));
  expect(new Set((await rehearsal.changes()).map((row) => row.key.id)).size).toBe(1200);
  const error = await failure(rehearsal.propose(`no-${store}`, { reason: "r", waitMs: 60000 }));
  expect(error).toBeInstanceOf(ProposalError);
  expect(error.message).toContain("too many");
  expect(await stored(store)).toBe(0);
});

test("work that fails keeps nothing, and frees its scope", async () => {
  const store = unique();
  const ending = (last: string) =>
    failure(run(store, (db) => insert(db, store).then(() => db.query(last))));
  expect((await ending("COMMIT")).message).toContain("cannot commit");
  expect((await ending("ROLLBACK")).message).toContain("ended its transaction");
  expect((await failure(run(store, (db) => insert(db, "another")))).code).toBe("out_of_scope");
  const held = await failure(
    run(store, async (db) => {
      await insert(db, store);
      await hold(`drafts/${store}`);
    }),
  );
  expect(held).toBeInstanceOf(FencedError);
  expect(await stored(store)).toBe(0);
});
