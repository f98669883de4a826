// A loop of Vercel's AI SDK that refunds orders. An operator holds it before its second refund.

import { generateText, isStepCount, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { Client, FencedError } from "picket-client";
import { guard } from "picket-client/ai";
import { startServer } from "picket-client/testing";
import { z } from "zod";

const server = await startServer();
const hold = server.atStep(2, "hold", "/");
const picket = new Client();

const refund = tool({
  description: "Refunds an order, at a service that knows nothing of Picket",
  inputSchema: z.object({ order: z.number() }),
  execute: ({ order }) => console.log(`Refunded order ${order}`),
});

const model = new MockLanguageModelV4({
  async doGenerate() {
    await hold.step();
    const input = JSON.stringify({ order: hold.steps });
    return {
      content: [{ type: "tool-call", toolName: "refund", toolCallId: `${hold.steps}`, input }],
      finishReason: { unified: "tool-calls", raw: undefined },
      usage: {
        inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
        outputTokens: { total: 0, text: 0, reasoning: 0 },
      },
      warnings: [],
    };
  },
});

try {
  await picket.own("orders", (lease) =>
    guard(lease, { tools: { refund }, stopWhen: isStepCount(10) }, (settings) =>
      generateText({ model, prompt: "Refund every order", ...settings }),
    ),
  );
} catch (error) {
  if (!(error instanceof FencedError)) throw error;
  console.log(`Stopped: ${error.code}`);
} finally {
  await server.close();
}
