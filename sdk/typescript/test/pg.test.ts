import pg from "pg";
import { afterAll, afterEach, beforeEach, describe, expect, test } from "vitest";
import {
  Client,
  FencedError,
  type Lease,
  OutcomeUnknownError,
  RefusedError,
  stopReason,
} from "../src/index.js";
import { acquireNew, transaction } from "../src/pg.js";
import { env, failure, hold, unique } from "./support.js";

const client = new Client({ timeoutMs: 30000, retryForMs: 60000 });
const pool = new pg.Pool({ connectionString: env("DATABASE_URL") });
afterAll(() => Promise.all([client.close(), pool.end()]));

const save = (db: pg.ClientBase, id: string, title: string) =>
  db.query("INSERT INTO drafts VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET title = $2", [
    id,
    title,
  ]);
const titleOf = async (id: string) =>
  (await pool.query("SELECT title FROM drafts WHERE id = $1", [id])).rows[0]?.title;
const strays = async (id: string) =>
  (await pool.query("SELECT FROM unprotected WHERE id = $1", [id])).rowCount;
const terminate = "SELECT pg_terminate_backend(pg_backend_pid())";

describe.each(["pool", "client"])("with a %s", (kind) => {
  let id: string;
  let lease: Lease;
  let database: pg.Pool | pg.Client;
  const run = (work: (db: pg.ClientBase) => unknown, key?: string) =>
    transaction(database, lease, work, { key });

  beforeEach(async () => {
    id = unique();
    lease = await client.acquire(`drafts/${id}`, { ttlMs: 600000 });
    database = kind === "pool" ? pool : new pg.Client(env("DATABASE_URL"));
    if (database !== pool) await database.connect();
  });
  afterEach(async () => {
    if (database !== pool) await database.end();
    expect(pool.idleCount).toBe(pool.totalCount);
  });

  test("a key is applied once and a hold rejects", async () => {
    const first = await run((db) => save(db, id, "first"), "k");
    expect(first).toMatchObject({ applied: true, value: { rowCount: 1 } });
    expect(await run((db) => save(db, id, "second"), "k")).toEqual({ applied: false });
    expect(await client.receipt(lease.scope, "k", { target: "shop" })).toMatchObject({ key: "k" });

    const elsewhere = await failure(run((db) => save(db, `${id}x`, "elsewhere")));
    expect([elsewhere.code, lease.signal.aborted]).toEqual(["out_of_scope", false]);

    await hold(lease.scope);
    const error = await failure(run(() => {}, "k"));
    expect(error).toBeInstanceOf(FencedError);
    expect(error).toMatchObject({ code: "receiver_held", outcomeUnknown: false });
    expect([lease.signal.aborted, await titleOf(id)]).toEqual([true, "first"]);
  });

  test.each(["a statement", "the commit"])("a hold ends a pause before %s", async (next) => {
    const paused = run(async (db) => {
      await save(db, id, "late");
      await hold(lease.scope);
      if (next === "a statement") await save(db, id, "later");
    });
    const error = await failure(paused);
    expect(error).toBeInstanceOf(FencedError);
    expect([error.code, await titleOf(id)]).toEqual(["receiver_held", undefined]);
  });

  test("a connection that breaks under a standing lease is no rejection", async () => {
    expect(await failure(run((db) => db.query(terminate)))).toBeInstanceOf(pg.DatabaseError);
    expect(lease.signal.aborted).toBe(false);
  });

  test("a connection that breaks in the commit is an unknown outcome", async () => {
    // A held cursor is run to its end by COMMIT.
    const end = `DECLARE c CURSOR WITH HOLD FOR ${terminate}`;
    const error = await failure(run((db) => db.query(end), "k"));
    expect(error).toBeInstanceOf(OutcomeUnknownError);
    expect(error.key).toBe("k");
  });

  test("a rejection by the commit leaves no doubt", async () => {
    const late = "DECLARE c CURSOR WITH HOLD FOR SELECT picket.enter('1.ended')";
    const error = await failure(run((db) => save(db, id, "lost").then(() => db.query(late))));
    expect(error).toBeInstanceOf(FencedError);
    expect([error.outcomeUnknown, await titleOf(id)]).toEqual([false, undefined]);
  });

  test.each(["COMMIT", "/* done */ END", "COMMIT AND CHAIN", "ROLLBACK", "ROLLBACK AND CHAIN"])(
    "after %s in the work, nothing is committed",
    async (end) => {
      // The last statement is queued before the transaction ends.
      const ending = run(async (db) => {
        await save(db, id, "early");
        const more = "INSERT INTO unprotected VALUES ($1)";
        await Promise.allSettled([db.query(end), db.query(more, [id])]);
      }, "k");
      const error = await failure(ending);
      expect(error).toBeInstanceOf(RefusedError);
      expect(error.detail).toContain("committed or rolled back by itself");
      expect([await titleOf(id), await strays(id)]).toEqual([undefined, 0]);
      const again = await transaction(pool, lease, (db) => save(db, id, "whole"), { key: "k" });
      expect([again.applied, await titleOf(id)]).toEqual([true, "whole"]);
    },
  );

  test("a refused commit that the work does not catch is explained", async () => {
    const error = await failure(run((db) => db.query("COMMIT")));
    expect(error.detail).toContain("committed or rolled back by itself");
  });

  test("the work may use savepoints", async () => {
    await run(async (db) => {
      await save(db, id, "kept");
      await db.query("SAVEPOINT s");
      await save(db, id, "dropped");
      await db.query("ROLLBACK TO s");
    });
    expect(await titleOf(id)).toBe("kept");
  });

  test("the work's connection is of no use afterwards", async () => {
    const outcome = await transaction(database, lease, (db) => ({ db }));
    const stray = () => outcome.applied && outcome.value.db.query("SELECT 1");
    expect(stray).toThrow("The transaction is over");
  });

  test("a new id is drawn and owned", async () => {
    await using note = await acquireNew(database, client, { table: "notes", under: "/notes/" });
    const insert = (key: string) =>
      transaction(database, note, (db) => db.query("INSERT INTO notes VALUES ($1)", [key]));
    expect([note.scope, (await insert(note.id)).applied]).toEqual([`notes/${note.id}`, true]);
    expect((await failure(insert(`-${note.id}`))).code).toBe("out_of_scope");

    await using supervisor = await client.acquire(id, { supervise: true });
    const child = await acquireNew(database, supervisor, { table: "notes", under: id });
    expect([child.parent, child.id === note.id]).toEqual([supervisor.epoch, false]);

    const plain = acquireNew(database, client, { table: "notes", under: "notes", column: "text" });
    await expect(plain).rejects.toThrow("text of notes has no sequence");
  });

  test("an empty key is refused", async () => {
    expect(await failure(run(() => {}, ""))).toBeInstanceOf(RefusedError);
  });

  test("a hold elsewhere leaves the lease standing", async () => {
    await hold(`${lease.scope}x`);
    const error = await failure(run((db) => save(db, `${id}x`, "elsewhere")));
    expect([error.code, lease.signal.aborted]).toEqual(["receiver_held", false]);
  });

  test("a swallowed rejection is not taken for a commit", async () => {
    const swallowing = run(async (db) => {
      await save(db, id, "lost");
      await failure(save(db, `${id}x`, "elsewhere"));
    });
    expect(await failure(swallowing)).toBeInstanceOf(RefusedError);
    expect(await titleOf(id)).toBeUndefined();
  });
});

test("a client that is in a transaction is refused, and keeps it", async () => {
  const [lease, db] = [await client.acquire(`drafts/${unique()}`), await pool.connect()];
  await db.query("BEGIN");
  await expect(transaction(db, lease, () => {})).rejects.toThrow("already in a transaction");
  expect(db.getTransactionStatus()).toBe("T");
  db.release(true);
});

test("one transaction writes under two scopes of a child", async () => {
  const [first, second] = [unique(), unique()];
  const terms = { also: [`drafts/${second}`], ttlMs: 600000 };
  const supervisor = await client.acquire(`drafts/${first}`, { ...terms, supervise: true });
  const child = await supervisor.delegate(`drafts/${first}`, terms);
  const saveBoth = (lease: Lease, title: string, key?: string) =>
    transaction(pool, lease, (db) => save(db, first, title).then(() => save(db, second, title)), {
      key,
    });

  await saveBoth(child, "both", "k");
  const receipt = await client.receipt(`drafts/${second}`, "k", { target: "shop" });
  expect(receipt?.epoch).toBe(child.epoch);

  expect(await failure(saveBoth(supervisor, "never"))).toBeInstanceOf(FencedError);
  expect(supervisor.signal.aborted).toBe(false);

  await hold(`drafts/${second}`);
  expect(await failure(saveBoth(child, "late"))).toBeInstanceOf(FencedError);
  expect(child.signal.aborted).toBe(true);
  expect([await titleOf(first), await titleOf(second)]).toEqual(["both", "both"]);
});

test("a write over the budget is final", async () => {
  const ids = [unique(), unique()] as const;
  const also = [`drafts/${ids[1]}`];
  await using lease = await client.acquire(`drafts/${ids[0]}`, { also, maxRows: 1 });
  const run = (id: string) => transaction(pool, lease, (db) => save(db, id, "saved"));
  await run(ids[0]);
  const error = await failure(run(ids[1]));
  expect(error).toBeInstanceOf(FencedError);
  expect(error.code).toBe("over_budget");
  expect(await Promise.all(ids.map(titleOf))).toEqual(["saved", undefined]);
});

test("the driver's own error is a reason to stop", async () => {
  const ungranted = pool.query("INSERT INTO drafts VALUES ($1, 'no grant')", [unique()]);
  expect(stopReason(await failure(Promise.any([ungranted])))?.code).toBe("grant_required");
});
