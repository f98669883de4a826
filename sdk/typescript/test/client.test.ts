import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect, promisify } from "node:util";
import { afterAll, afterEach, expect, onTestFinished, test, vi } from "vitest";
import {
  Client,
  FencedError,
  type Lease,
  OutcomeUnknownError,
  stopReason,
  UnreachableError,
} from "../src/index.js";
import { env, failure, hold, scopeState, unique } from "./support.js";

const client = new Client({ timeoutMs: 30000, retryForMs: 60000 });
afterAll(() => client.close());
afterEach(() => vi.unstubAllEnvs());

test("own releases whatever its function throws", async () => {
  const [scope, thrown] = [unique(), new Error("mine")];
  expect(await failure(client.own(scope, () => Promise.reject(thrown)))).toBe(thrown);
  expect((await scopeState(scope)).state).toBe("vacant");
});

test.each([undefined, new Error("a framework would retry this")])(
  "a swallowed rejection still ends own (%s)",
  async (thrown) => {
    const scope = unique();
    const work = client.own(scope, async (lease) => {
      await lease.put(scope, 1);
      await hold(scope);
      await failure(lease.put(scope, 2));
      if (thrown) throw thrown;
    });
    const error = await failure(work);
    expect(error).toBeInstanceOf(FencedError);
    expect([error.code, error.cause]).toEqual(["receiver_held", thrown]);
    expect((await client.get(scope))?.value).toBe(1);
  },
);

test.each([
  ["own", undefined],
  ["own", new Error("a framework would retry this")],
  ["adopt", undefined],
])("a hold that no renewal saw ends the work (%s, %s)", async (style, thrown) => {
  const scope = unique();
  let lease = await client.acquire(scope, { ttlMs: 600000 });
  if (style === "adopt") {
    vi.stubEnv("PICKET_SCOPE", scope);
    vi.stubEnv("PICKET_GRANT", lease.grant.reveal());
    lease = await client.adopt();
  }
  const work = lease.use(async () => {
    await hold(scope);
    if (thrown) throw thrown;
  });
  const error = await failure(work);
  expect(error).toBeInstanceOf(FencedError);
  expect([error.code, error.cause]).toEqual(["receiver_held", thrown]);
});

test("await using reports a loss, and does not bury the rejection that is leaving it", async () => {
  const block = async (then: (lease: Lease) => unknown) => {
    await using supervisor = await client.acquire(unique(), { supervise: true, ttlMs: 600000 });
    await using lease = await supervisor.delegate(supervisor.scope, { ttlMs: 600000 });
    await hold(lease.scope);
    await then(lease);
  };
  const call = (lease: Lease) => lease.effect("pay", () => 1);
  for (const then of [() => {}, (lease: Lease) => lease.put(lease.scope, 1), call]) {
    expect(await failure(block(then))).toMatchObject({
      name: "FencedError",
      code: "receiver_held",
    });
  }
  const both = await failure(block(() => Promise.reject(new Error("mine"))));
  expect([both.suppressed.message, stopReason(both)?.code]).toEqual(["mine", "receiver_held"]);
});

test("superseded work does not end well", async () => {
  const job = unique();
  const supersede = () => client.acquire(job, { job, attempt: 2 });
  const error = await failure(client.own(job, supersede, { ttlMs: 600000, job, attempt: 1 }));
  expect(error.code).toBe("stale_or_unknown_epoch");
});

test("after a pause the loss shows before any timer runs", async () => {
  const lease = await client.acquire(unique(), { ttlMs: 600000 });
  expect(lease.signal.aborted).toBe(false);
  // The term passes while the event loop gets no turn, as in a pause.
  const later = performance.now() + 600000;
  const clock = vi.spyOn(performance, "now").mockReturnValue(later);
  const { reason } = lease.signal;
  clock.mockRestore();
  expect(reason.code).toBe("grant_expired");
});

test("an aborted wait leaves the queue", async () => {
  const [scope, controller] = [unique(), new AbortController()];
  const queue = () =>
    expect.poll(async () => (await scopeState(scope)).waiters, { timeout: 60000 });
  await client.own(scope, async () => {
    const waiting = failure(client.acquire(scope, { waitMs: 600000, signal: controller.signal }));
    await queue().toHaveLength(1);
    controller.abort();
    expect(await waiting).toBe(controller.signal.reason);
    await queue().toHaveLength(0);
  });
  expect((await scopeState(scope)).state).toBe("vacant");
});

test("a write that is aborted on its way is an unknown outcome", async () => {
  const [scope, controller] = [unique(), new AbortController()];
  const lease = await client.acquire(scope);
  const writing = failure(lease.put(scope, 1, { key: "k", signal: controller.signal }));
  controller.abort();
  expect(await writing).toBeInstanceOf(OutcomeUnknownError);
  expect(await lease.put(scope, 1, { key: "k" })).toMatchObject({ revision: 1 });
});

test("closing a client releases its leases", async () => {
  const [scope, own] = [unique(), new Client()];
  const lease = await own.acquire(scope, { ttlMs: 600000 });
  expect((await scopeState(scope)).state).toBe("open");
  await own.close();
  expect(lease.signal.reason.code).toBe("released");
  expect((await scopeState(scope)).state).toBe("vacant");
});

test("the grant of picket run is adopted and not released", async () => {
  const scope = unique();
  const script = `
    import { Client } from "./dist/index.js";
    for (const value of [1, 2]) {
      await (await new Client().adopt()).use((lease) => lease.put(lease.scope, value));
    }`;
  const node = [process.execPath, "--input-type=module", "--eval", script];
  await promisify(execFile)(env("PICKET_TEST_BINARY"), ["run", scope, "--", ...node]);
  expect(await client.get(scope)).toEqual({ value: 2, revision: 2 });
});

test("an adopted lease learns of a hold", async () => {
  await expect(client.adopt()).rejects.toThrow("picket run");
  const scope = unique();
  vi.stubEnv("PICKET_SCOPE", scope);
  vi.stubEnv("PICKET_GRANT", (await client.acquire(scope)).grant.reveal());
  const { signal } = await client.adopt();
  await Promise.all([once(signal, "abort"), hold(scope)]);
  expect(signal.reason.code).toBe("receiver_held");
});

test.each([
  ["not JSON", Number.NaN],
  ["too large", "x".repeat(20000)],
])("a result that is %s does not lose the outcome", async (_name, result) => {
  const [scope, call] = [unique(), vi.fn(() => result)];
  await failure(client.own(scope, (lease) => lease.effect("pay", call)));
  await client.own(scope, (lease) => lease.effect("pay", call));
  expect(call).toHaveBeenCalledOnce();
});

test("an unfinished effect is not begun twice", async () => {
  const [lease, call] = [await client.acquire(unique()), vi.fn()];
  const nested = () => failure(lease.effect("pay", call)).then((error) => error.code);
  expect(await lease.effect("pay", nested)).toBe("unreconciled");
  expect(call).not.toHaveBeenCalled();
});

test("secrets stay out of inspection, JSON and errors", async () => {
  const lease = await client.acquire(unique());
  await lease.release();
  const all = [client, lease, `${lease.grant}`, await failure(lease.put(lease.scope, 1))];
  const text = JSON.stringify(all) + inspect(all, { depth: null, showHidden: true, getters: true });
  expect(text).toContain(lease.scope);
  expect(text).not.toContain(lease.grant.reveal().split(".")[1]);
  expect(text).not.toContain(env("PICKET_TOKEN"));
});

test("a token file is read for every call", async () => {
  const dir = await mkdtemp(join(tmpdir(), "picket-"));
  onTestFinished(() => rm(dir, { recursive: true }));
  const tokenFile = join(dir, "token");
  const own = new Client({ tokenFile });
  await expect(own.get("absent")).rejects.toThrow("cannot read the token file");
  for (const wrong of ["wrong", "two\nlines"]) {
    await writeFile(tokenFile, wrong);
    const error = await failure(own.get("absent"));
    expect(error.code).toBe("unauthenticated");
    expect(error.message).not.toContain("lines");
  }
  await writeFile(tokenFile, `${env("PICKET_TOKEN")}\n`);
  expect(await own.get("absent")).toBeUndefined();
});

test("TLS needs the CA and shows the certificate", async () => {
  const certFile = join(env("PICKET_TEST_TLS_DIR"), "cert.pem");
  const keyFile = join(env("PICKET_TEST_TLS_DIR"), "key.pem");
  const options = { url: env("PICKET_TEST_TLS_URL"), certFile, keyFile, timeoutMs: 30000 };
  expect(await new Client({ ...options, caFile: certFile }).get("absent")).toBeUndefined();
  const untrusting = new Client({ ...options, retryForMs: 0 });
  const error = await failure(untrusting.withFencingToken(1).put("absent", 1));
  expect(error).toBeInstanceOf(UnreachableError);
  expect(error.message).toContain("certificate");
});

test.each([
  [{ url: "127.0.0.1:7411" }, "must list addresses"],
  [{ url: "http://me:hunter2@127.0.0.1" }, /^(?!.*hunter2).*no password/],
  [{ url: [] }, "must list addresses"],
  [{ token: "a", tokenFile: "b" }, "not both"],
  [{ timeoutMs: 0 }, "timeoutMs must be"],
  [{ caFile: "absent.pem" }, "absent.pem"],
])("the bad setting in %o is named", (options, message) => {
  expect(() => new Client(options)).toThrow(message);
});

test("a bad option acquires nothing", async () => {
  const scope = unique();
  await expect(client.acquire(scope, { after_epoch: 1 } as never)).rejects.toThrow("after_epoch");
  await expect(client.acquire(scope, { afterEpoch: Number.NaN })).rejects.toThrow("NaN");
  await expect(client.acquire(scope, { waitMs: -1 })).rejects.toThrow("waitMs must be");
  await expect(client.acquire(scope, { ttlMs: 0 })).rejects.toThrow("ttl");
  for (const maxRows of [0, -1, 0.5, Number.NaN]) {
    await expect(client.acquire(scope, { maxRows })).rejects.toThrow("maxRows must be");
  }
  expect((await scopeState(scope)).state).toBe("vacant");
});

test("only the first adoption keeps a child", async () => {
  const scope = unique();
  await using supervisor = await client.acquire(scope, { supervise: true });
  const child = await supervisor.handOut(scope, { ttlMs: 600000 });
  expect(JSON.stringify(child)).not.toContain(child.grant.reveal());
  for (const [name, text] of Object.entries(child.env())) vi.stubEnv(name, text);
  const kept = await client.adopt();
  await (await client.adopt()).release(); // as a subprocess would
  await kept.use(() => kept.put(scope, 1));
  expect((await scopeState(scope)).holder.epoch).toBe(supervisor.epoch);
});

test("more scopes must come as an array", async () => {
  const also = new Set(["stock"]) as unknown as string[];
  await expect(client.acquire(unique(), { also })).rejects.toThrow("array of scopes");
});
