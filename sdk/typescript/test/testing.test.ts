// The fixture, as the author of an agent would use it.

import { expect, test, vi } from "vitest";
import { Client } from "../src/index.js";
import { startServer } from "../src/testing.js";
import { failure } from "./support.js";

test.for([
  ["hold", "receiver_held", "held"],
  ["supersede", "stale_or_unknown_epoch", "activated"],
  ["expire", "stale_or_unknown_epoch", "expired"],
] as const)("an agent meets a %s at the chosen step", async ([how, code, kind], context) => {
  const server = await startServer(context);
  const bystander = await (await server.client("other")).acquire("stock", { ttlMs: 600000 });
  const stop = server.atStep(3, how, "drafts/17");
  const agent = new Client().own("drafts/17", async (lease) => {
    const tool = stop.before((n: number) => lease.put("drafts/17", n));
    for (const n of [1, 2, 3, 4, 5]) await tool(n);
  });

  expect(await failure(agent)).toMatchObject({ name: "FencedError", code });
  expect(stop).toMatchObject({ steps: 3, happened: true });
  expect((await server.operator.get("drafts/17"))?.value).toBe(2);
  expect((await server.operator.events({ scope: "drafts/17", kind })).events).toHaveLength(1);
  await bystander.put("stock", 1);
});

test("a test that interrupted nothing fails, and the environment returns", async () => {
  vi.stubEnv("PICKET_GRANT", "1.real");
  const before = { ...process.env };
  const server = await startServer();
  expect(process.env.PICKET_GRANT).toBeUndefined();
  await expect(server.expire("drafts/17")).rejects.toThrow("No grant");
  await server.hold("drafts");
  await server.resume("drafts");
  await (await server.client()).acquire("drafts/17");
  await (await server.supersede("drafts/17")).put("drafts/17", "the successor's");
  await server.atStep(2, "hold", "drafts").step();
  await expect(server.close()).rejects.toThrow("never interrupted at step 2");
  expect({ ...process.env }).toEqual(before);
  vi.unstubAllEnvs();
});

test("a counted function keeps its name, and a generator stays one", async (context) => {
  const stop = (await startServer(context)).atStep(2, "hold", "drafts");
  const refund = stop.before(function refund() {});
  const progress = stop.before(async function* progress(done: number) {
    yield done;
  });
  expect([refund.name, progress.name]).toEqual(["refund", "progress"]);
  await refund();
  expect(await progress(50).next()).toEqual({ value: 50, done: false });
  expect(stop).toMatchObject({ steps: 2, happened: true });
});

test("a missing program is named", async () => {
  vi.stubEnv("PICKET_TEST_BINARY", `${import.meta.dirname}/absent`);
  await expect(startServer()).rejects.toThrow("Put the program picket in PATH");
  vi.unstubAllEnvs();
});
