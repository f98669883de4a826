/**
 * Ends a run of OpenAI Agents when its lease is lost, or a tool meets an error that must stop it.
 *
 * @module
 */

import { AsyncLocalStorage } from "node:async_hooks";
import {
  type Agent,
  tool as plainTool,
  type Tool,
  type ToolInputGuardrailDefinition,
} from "@openai/agents";
import { Guard } from "./guard.js";
import type { Lease } from "./lease.js";

// biome-ignore lint/suspicious/noExplicitAny: the framework's own type for an agent of any kind
type AnyAgent = Agent<any, any>;

const current = new AsyncLocalStorage<Guard>();
const equipped = new WeakSet<AnyAgent | Tool>();

const check = async () => current.getStore()?.check();

const guardrail: ToolInputGuardrailDefinition = {
  type: "tool_input",
  name: "picket",
  async run() {
    await check();
    return { behavior: { type: "allow" } };
  },
};

/**
 * Asks the authority before each tool and model call that the agents, and those that they hand off
 * to, make within `work`. It rejects with Picket's own error, even if the framework wrapped it or
 * told the model. Each agent keeps its checks afterwards, and they do nothing outside a guard.
 */
export async function guard<T>(
  lease: Lease,
  agents: AnyAgent | readonly AnyAgent[],
  work: () => T | PromiseLike<T>,
): Promise<T> {
  const reached = new Set([agents].flat());
  for (const agent of reached) {
    equip(agent);
    for (const next of agent.handoffs) reached.add("handoffs" in next ? next : next.agent);
  }
  const run = new Guard(lease, current.getStore());
  return current.run(run, () => run.run(work));
}

/**
 * The framework's `tool`, with the same options. The framework hides a tool's error from all but
 * the model, so only a tool that is made here can stop the run with one. It also asks the authority
 * in an agent that `guard` was not given, such as one that is used as a tool.
 */
export const tool = ((options: Parameters<typeof plainTool>[0]) => {
  const execute = async (...args: unknown[]) => {
    try {
      return await Reflect.apply(options.execute, options, args);
    } catch (error) {
      current.getStore()?.note(error);
      throw error;
    }
  };
  // The framework names a tool after its function, unless the options do.
  Object.defineProperty(execute, "name", { value: options.execute.name });
  const made = plainTool({ ...options, execute } as typeof options);
  equipTool(made);
  return made;
}) as typeof plainTool;

function equip(agent: AnyAgent): void {
  agent.tools.forEach(equipTool);
  if (equipped.has(agent)) return;
  equipped.add(agent);
  // The framework lists the tools before each model call, and makes those of MCP servers then.
  const list = agent.getAllTools.bind(agent);
  agent.getAllTools = async (...args) => {
    const tools = await list(...args);
    tools.forEach(equipTool);
    await check();
    return tools;
  };
}

function equipTool(tool: Tool): void {
  if (equipped.has(tool)) return;
  equipped.add(tool);
  if (tool.type === "function") {
    tool.inputGuardrails = [...(tool.inputGuardrails ?? []), guardrail];
  } else if ("needsApproval" in tool) {
    // Shell, patch and computer tools have no guardrails, but are asked this before they run.
    const { needsApproval } = tool;
    tool.needsApproval = async (...args: unknown[]) => {
      const needed = await Reflect.apply(needsApproval, tool, args);
      await check();
      return needed;
    };
  }
}
