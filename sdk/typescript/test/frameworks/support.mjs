// These run under node:test, on a Node.js that the frameworks support: make -C sdk test RUN=TestKits.

import { randomUUID } from "node:crypto";
import { after } from "node:test";
import { startServer } from "picket-client/testing";

process.env.OPENAI_AGENTS_DISABLE_TRACING = "1";
for (const prefix of ["LANGSMITH", "LANGCHAIN"]) {
  process.env[`${prefix}_TRACING`] = process.env[`${prefix}_TRACING_V2`] = "false";
}

export const server = await startServer({ after });
export const picket = await server.client();
export const unique = () => randomUUID();
export const held = { name: "FencedError", code: "receiver_held" };
export const unreconciled = { name: "RefusedError", code: "unreconciled" };

/** A model's turns: two tools at once, then a hold while it thinks, then more tools. */
export function heldInTheMiddle(scope) {
  const holdWhileThinking = async () => {
    await server.hold(scope);
    return ["send", "send"];
  };
  return [["send", "send"], holdWhileThinking, ["send"]];
}

/** Returns the names of the tools that the next turn calls. */
export async function nextTurn(turns) {
  const turn = turns.shift() ?? [];
  return typeof turn === "function" ? turn() : turn;
}

/** A payment whose outcome stays unknown. */
export function charge(lease, ran) {
  return lease.effect("charge", () => {
    ran.push("charge");
    throw new Error("The bank did not answer");
  });
}
