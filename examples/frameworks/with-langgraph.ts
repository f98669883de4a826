// A LangGraph agent that refunds orders. An operator holds it before its second refund.

import { AIMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { Client, FencedError } from "picket-client";
import { fenced, ownThread } from "picket-client/langgraph";
import { startServer } from "picket-client/testing";
import { z } from "zod";

const server = await startServer();
const hold = server.atStep(2, "hold", "/");
const picket = new Client();

// It calls a service that knows nothing of Picket.
const refund = tool(({ order }) => console.log(`Refunded order ${order}`), {
  name: "refund",
  schema: z.object({ order: z.number() }),
});

async function scriptedModel() {
  await hold.step();
  const call = { name: "refund", args: { order: hold.steps }, id: `${hold.steps}` };
  return { messages: [new AIMessage({ content: "", tool_calls: [call] })] };
}

const builder = new StateGraph(MessagesAnnotation)
  .addNode("think", scriptedModel)
  .addNode("tools", new ToolNode([refund]))
  .addEdge(START, "think")
  .addEdge("think", "tools")
  .addEdge("tools", "think");
const graph = builder.compile({ checkpointer: fenced(new MemorySaver()) });
const config = { configurable: { thread_id: "17" } };
const question = { messages: ["Refund every order"] };

try {
  await ownThread(picket, graph, config, (thread) => graph.invoke(question, thread.config), {
    also: ["orders"],
  });
} catch (error) {
  if (!(error instanceof FencedError)) throw error;
  console.log(`Stopped: ${error.code}`);
} finally {
  await server.close();
}
