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

/** Shows the guard an error that the framework would show only to the model. */
async function watch(work: () => unknown): Promise<unknown> {
  try {
    return await work();
  } catch (error) {
    current.getStore()?.note(error);
    throw error;
  }
}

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
 * the model, so only a function tool that is made here can stop the run with one. It also asks the
 * authority in an agent that `guard` was not given, such as one that is used as a tool.
 */
export const tool = ((options: Parameters<typeof plainTool>[0]) => {
  const execute = (...args: unknown[]) =>
    watch(() => Reflect.apply(options.execute, options, args));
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
  } else if (tool.type === "shell" && tool.shell) {
    tool.shell = checked(tool.shell, ["run"]);
  } else if (tool.type === "apply_patch") {
    tool.editor = checked(tool.editor, ["createFile", "updateFile", "deleteFile"]);
  } else if ("needsApproval" in tool) {
    // A computer may be made during the run. Its tool is asked this, unless the call is approved.
    const { needsApproval } = tool;
    tool.needsApproval = async (...args: unknown[]) => {
      const needed = await Reflect.apply(needsApproval, tool, args);
      await check();
      return needed;
    };
  }
}

/** Returns a view of a shell or an editor whose `methods` ask the authority before they run. */
function checked<T extends object>(own: T, methods: (keyof T)[]): T {
  const view = Object.create(own);
  for (const name of methods) {
    const value = async (...args: unknown[]) => {
      await check();
      return watch(() => Reflect.apply(own[name] as () => unknown, own, args));
    };
    Object.defineProperty(view, name, { value });
  }
  return view;
}
