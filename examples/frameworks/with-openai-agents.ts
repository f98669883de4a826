// An agent of OpenAI Agents that refunds orders. An operator holds it before its second refund.

import { Agent, run, setTracingDisabled } from "@openai/agents";
import { functionCall, modelResponder, ScriptedModel } from "@openai/agents/testing";
import { Client, FencedError } from "picket-client";
import { guard, tool } from "picket-client/openai-agents";
import { startServer } from "picket-client/testing";
import { z } from "zod";

setTracingDisabled(true);
const server = await startServer();
const hold = server.atStep(2, "hold", "/");
const picket = new Client();

const refund = tool({
  name: "refund",
  description: "Refunds an order, at a service that knows nothing of Picket",
  parameters: z.object({ order: z.number() }),
  execute: ({ order }) => console.log(`Refunded order ${order}`),
});

const turn = modelResponder(async () => {
  await hold.step();
  return [functionCall("refund", { order: hold.steps }, { callId: `${hold.steps}` })];
});
const model = new ScriptedModel([turn, turn, turn]);
const agent = new Agent({ name: "Refunds", model, tools: [refund] });

try {
  await picket.own("orders", (lease) =>
    guard(lease, agent, () => run(agent, "Refund every order", { signal: lease.signal })),
  );
} catch (error) {
  if (!(error instanceof FencedError)) throw error;
  console.log(`Stopped: ${error.code}`);
} finally {
  await server.close();
}
