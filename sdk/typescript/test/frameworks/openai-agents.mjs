import assert from "node:assert/strict";
import { test } from "node:test";
import {
  Agent,
  applyPatchTool,
  handoff,
  tool as plainTool,
  run,
  setTracingDisabled,
  shellTool,
} from "@openai/agents";
import {
  assistantMessage,
  functionCall,
  modelResponder,
  ScriptedModel,
} from "@openai/agents/testing";
import { stopOnFinal, stopReason } from "picket-client";
import { guard, tool } from "picket-client/openai-agents";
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

setTracingDisabled(true);

const otherCalls = {
  shell: { type: "shell_call", action: { commands: ["true"] } },
  patch: { type: "apply_patch_call", operation: { type: "delete_file", path: "a" } },
};

function call(name) {
  const callId = unique();
  if (name in otherCalls) return { ...otherCalls[name], callId, status: "completed" };
  return functionCall(name, name === "helper" ? { input: "Go" } : {}, { callId });
}

function agentOf(name, turns, more) {
  const respond = modelResponder(async () => {
    const names = await nextTurn(turns);
    return names.length ? names.map(call) : [assistantMessage("Done")];
  });
  return new Agent({ name, model: new ScriptedModel(Array(10).fill(respond)), ...more });
}

const toolOf = (name, execute, make = tool, more = {}) =>
  make({ name, description: name, parameters: z.object({}), execute, ...more });

// Each returns the agent that a run starts with, so that it comes to `inner` in that way.
const ways = {
  itself: (inner) => inner,
  "as a tool": (inner) =>
    agentOf("outer", [["helper"], ["send"]], {
      tools: [inner.asTool({ toolName: "helper" }), ...inner.tools],
    }),
  "by a handoff": (inner) =>
    agentOf("outer", [["transfer_to_inner"]], { handoffs: [handoff(inner)] }),
};

const guarded = (lease, agent, stream = false) =>
  guard(lease, agent, async () => {
    const result = await run(agent, "Go", { stream, signal: lease.signal });
    if (stream) for await (const _ of result);
    await result.completed;
    return result;
  });

for (const [way, reach] of Object.entries(ways)) {
  for (const stream of [false, true]) {
    const name = `${way}${stream ? ", streamed" : ""}`;

    test(`${name}: no tool runs after a hold`, async () => {
      const [scope, ran] = [unique(), []];
      const [turns, tools] = [heldInTheMiddle(scope), [toolOf("send", () => ran.push("send"))]];
      const agent = reach(agentOf("inner", turns, { tools }));
      await assert.rejects(guarded(await picket.acquire(scope), agent, stream), held);
      assert.deepEqual([ran, turns], [["send", "send"], [["send"]]]);
    });

    test(`${name}: an unreconciled effect is not left to the model`, async () => {
      const [lease, ran] = [await picket.acquire(unique()), []];
      const tools = [
        toolOf("charge", () => charge(lease, ran)),
        toolOf("send", () => ran.push("send")),
      ];
      const agent = reach(agentOf("inner", [["charge"], ["charge"], ["send"]], { tools }));
      await assert.rejects(guarded(lease, agent, stream), unreconciled);
      assert.deepEqual(ran, ["charge"]);
    });
  }
}

const kinds = {
  "the framework's own tool": (send) => ({ tools: [toolOf("send", send, plainTool)] }),
  "a shell tool": (send) => ({
    tools: [shellTool({ shell: { run: async () => send() && { output: [] } } })],
  }),
  "an MCP server's tool": (send) => {
    const inputSchema = { type: "object", properties: {}, required: [] };
    const listTools = async () => [{ name: "send", inputSchema }];
    const callTool = async () => [{ type: "text", text: `${send()}` }];
    return { mcpServers: [{ name: unique(), listTools, callTool }] };
  },
};

for (const [kind, equip] of Object.entries(kinds)) {
  test(`${kind} does not run after a hold, also beyond a handoff`, async () => {
    const [scope, ran, name] = [unique(), [], kind.includes("shell") ? "shell" : "send"];
    const turns = [[name], () => server.hold(scope).then(() => [name])];
    const send = () => ran.push("send");
    const agent = ways["by a handoff"](agentOf("inner", turns, equip(send)));
    await assert.rejects(guarded(await picket.acquire(scope), agent), held);
    assert.deepEqual(ran, ["send"]);
  });
}

for (const kind of Object.keys(otherCalls)) {
  const agentWith = (work, options) => {
    const act = () => work().then(() => ({ output: kind === "shell" ? [] : "" }));
    const tools = [
      shellTool({ shell: { run: act }, ...options }),
      applyPatchTool({ editor: { deleteFile: act }, ...options }),
    ];
    return agentOf("inner", [[kind, kind]], { tools });
  };

  test(`an approved ${kind} call does not run after a hold`, async () => {
    const [lease, ran] = [await picket.acquire(unique()), []];
    const agent = agentWith(() => ran.push(kind) && server.hold(lease.scope), {
      needsApproval: true,
    });
    const { state, interruptions } = await guarded(lease, agent);
    for (const each of interruptions) state.approve(each);
    await assert.rejects(
      guard(lease, agent, () => run(agent, state)),
      held,
    );
    assert.deepEqual(ran, [kind]);
  });

  test(`a rejection in a ${kind} tool ends the run`, async () => {
    const [lease, ran] = [await picket.acquire(unique()), []];
    const agent = agentWith(() => ran.push(kind) && lease.put("elsewhere", 1));
    await assert.rejects(guarded(lease, agent), { code: "out_of_scope" });
    assert.deepEqual(ran, [kind]);
  });
}

test("the model is not called after a hold", async () => {
  const [scope, turns] = [unique(), [["hold"], ["hold"]]];
  const agent = agentOf("inner", turns, { tools: [toolOf("hold", () => server.hold(scope))] });
  await assert.rejects(guarded(await picket.acquire(scope), agent), held);
  assert.equal(turns.length, 1);
});

test("stopOnFinal ends a run without the guard", async () => {
  const [lease, ran] = [await picket.acquire(unique()), []];
  const tools = [
    toolOf("charge", () => charge(lease, ran), plainTool, { errorFunction: stopOnFinal }),
    toolOf("send", () => ran.push("send"), plainTool),
  ];
  const agent = agentOf("inner", [["charge"], ["charge"], ["send"]], { tools });
  await assert.rejects(run(agent, "Go"), (error) => stopReason(error).code === "unreconciled");
  assert.deepEqual(ran, ["charge"]);
});

test("runs that share a tool are stopped apart, and it works outside a guard", async () => {
  const ran = [];
  const tools = [toolOf("send", () => ran.push("send"))];
  const [stopped, free] = [await picket.acquire(unique()), await picket.acquire(unique())];
  const hold = server.hold(stopped.scope).then(() => ["send"]);
  const [first, second] = await Promise.allSettled(
    [stopped, free].map((lease) => guarded(lease, agentOf("inner", [() => hold], { tools }))),
  );
  assert.deepEqual([first.reason.code, second.value.finalOutput], ["receiver_held", "Done"]);
  await run(agentOf("inner", [["send"]], { tools }), "Go");
  assert.equal(ran.length, 2);
});
