import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { generateText, isStepCount, streamText, ToolLoopAgent, tool } from "ai";
import { convertArrayToReadableStream, MockLanguageModelV4 } from "ai/test";
import { Client } from "picket-client";
import { guard } from "picket-client/ai";
import { startServer } from "picket-client/testing";
import { z } from "zod";
import {
  charge,
  held,
  heldInTheMiddle,
  nextTurn,
  picket,
  server,
  unique,
  unreconciled,
} from "./support.mjs";

function script(turns) {
  const doGenerate = async () => {
    const content = (await nextTurn(turns)).map((toolName) => ({
      type: "tool-call",
      toolCallId: unique(),
      toolName,
      input: "{}",
    }));
    const finishReason = { unified: content.length ? "tool-calls" : "stop" };
    return { content, finishReason, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
  };
  const doStream = async () => {
    const { content, ...end } = await doGenerate();
    return { stream: convertArrayToReadableStream([...content, { type: "finish", ...end }]) };
  };
  return new MockLanguageModelV4({ doGenerate, doStream });
}

const toolOf = (execute) => tool({ inputSchema: z.object({}), execute });

const ways = {
  generateText: (settings) => generateText({ prompt: "Go", ...settings }),
  async streamText(settings) {
    const parts = [];
    for await (const part of streamText({ prompt: "Go", ...settings }).stream) parts.push(part);
    return parts;
  },
  ToolLoopAgent: ({ abortSignal, ...settings }) =>
    new ToolLoopAgent(settings).generate({ prompt: "Go", abortSignal }),
};

const loop = (lease, way, turns, tools, more) =>
  guard(lease, { tools, stopWhen: isStepCount(10), ...more }, (settings) =>
    ways[way]({ model: script(turns), telemetry: { isEnabled: false }, ...settings }),
  );

for (const way of Object.keys(ways)) {
  test(`${way}: no tool runs after a hold`, async () => {
    const [scope, ran] = [unique(), []];
    const turns = heldInTheMiddle(scope);
    const lease = await picket.acquire(scope);
    await assert.rejects(loop(lease, way, turns, { send: toolOf(() => ran.push("send")) }), held);
    assert.deepEqual([ran, turns], [["send", "send"], [["send"]]]);
  });

  test(`${way}: an unreconciled effect is not left to the model`, async () => {
    const [ran, turns] = [[], [["charge"], ["charge"], ["send"]]];
    const lease = await picket.acquire(unique());
    const tools = {
      charge: toolOf(() => charge(lease, ran)),
      send: toolOf(() => ran.push("send")),
    };
    await assert.rejects(loop(lease, way, turns, tools), unreconciled);
    assert.deepEqual([ran, turns], [["charge"], [["send"]]]);
  });

  test(`${way}: a loop that is not stopped ends by its own condition`, async () => {
    const [ran, turns] = [[], [["send"], ["send"], ["send"]]];
    const tools = { send: toolOf(() => ran.push("send")) };
    await picket.own(unique(), (l) => loop(l, way, turns, tools, { stopWhen: isStepCount(2) }));
    assert.equal(ran.length, 2);
  });
}

test("the model is not called after a hold", async () => {
  const [scope, turns] = [unique(), [["hold"], ["hold"]]];
  const tools = { hold: toolOf(() => server.hold(scope)) };
  await assert.rejects(loop(await picket.acquire(scope), "generateText", turns, tools), held);
  assert.equal(turns.length, 1);
});

test("a tool under way is aborted when the lease ends, or by the caller", async () => {
  for (const byCaller of [false, true]) {
    const [lease, caller] = [await picket.acquire(unique()), new AbortController()];
    const slow = toolOf(async (_input, { abortSignal }) => {
      const aborted = once(abortSignal, "abort");
      if (byCaller) caller.abort(new Error("Mine"));
      else await server.hold(lease.scope).then(() => lease.put(lease.scope, 1).catch(() => {}));
      await aborted;
    });
    const run = loop(lease, "generateText", [["slow"]], { slow }, { abortSignal: caller.signal });
    await assert.rejects(run, byCaller ? /Mine/ : held);
  }
});

test("a rejection in a sub-agent stops the loop that called it", async () => {
  const [lease, turns] = [await picket.acquire(unique()), [["helper"], ["helper"]]];
  const stray = toolOf(() => lease.put("elsewhere", 1));
  const helper = toolOf(() => loop(lease, "generateText", [["stray"]], { stray }));
  await assert.rejects(loop(lease, "generateText", turns, { helper }), { code: "out_of_scope" });
  assert.equal(turns.length, 1);
});

test("only a tool that streams has preliminary results", async () => {
  const tools = {
    plain: toolOf(async () => "plain"),
    streams: toolOf(async function* () {
      yield "half";
    }),
  };
  const parts = await picket.own(unique(), (lease) =>
    loop(lease, "streamText", [["plain"], ["streams"]], tools),
  );
  const results = parts.filter((part) => part.type === "tool-result");
  assert.deepEqual(
    results.map((part) => `${part.output}${part.preliminary ? "?" : ""}`),
    ["plain", "half?", "half"],
  );
});

test("no tool runs while the authority is away", async (t) => {
  const [away, ran] = [await startServer(t), []];
  const lease = await new Client().acquire("orders/8", { ttlMs: 3000 });
  const turns = [["send"], () => away.close().then(() => ["send"])];
  const run = loop(lease, "generateText", turns, { send: toolOf(() => ran.push("send")) });
  await assert.rejects(run, { code: "grant_expired" });
  assert.deepEqual(ran, ["send"]);
});

test("a loop without a stop condition is refused", async () => {
  const work = (lease) => loop(lease, "generateText", [], {}, { stopWhen: undefined });
  await assert.rejects(picket.own(unique(), work), /stopWhen/);
});
