/**
 * Ends a loop of Vercel's AI SDK when its lease is lost, or a tool meets an error that must stop it.
 *
 * @module
 */

import type { StopCondition, ToolSet } from "ai";
import { Guard, signalOf } from "./guard.js";
import type { Lease } from "./lease.js";

/** The settings of `generateText`, `streamText` or an agent that the guard adds to. */
export interface Loop<Tools extends ToolSet> {
  tools: Tools;
  /** Required, since the guard's condition alone would let the loop go on without end. */
  stopWhen: StopCondition<NoInfer<Tools>> | StopCondition<NoInfer<Tools>>[];
  abortSignal?: AbortSignal;
}

/**
 * Gives `work` the settings for a loop under the lease: tools that ask the authority before they
 * run, a stop condition and an abort signal. The SDK ends a stopped loop as if it were finished, so
 * this rejects with Picket's error once `work` has ended. Read a stream to its end within `work`.
 */
export async function guard<Tools extends ToolSet, T>(
  lease: Lease,
  { tools, stopWhen, abortSignal }: Loop<Tools>,
  work: (settings: Required<Loop<Tools>>) => T | PromiseLike<T>,
): Promise<T> {
  const conditions = [stopWhen ?? []].flat();
  if (conditions.length === 0) {
    throw new TypeError("guard needs the loop's own stopWhen, such as isStepCount(10)");
  }
  const run = new Guard(lease);
  const isStopped = () =>
    run.check().then(
      () => false,
      () => true,
    );
  const guarded = Object.entries(tools).map(([name, tool]) => [name, guardTool(run, tool)]);
  return run.run(() =>
    work({
      tools: Object.fromEntries(guarded),
      stopWhen: [...conditions, isStopped],
      abortSignal: signalOf(lease, abortSignal),
    }),
  );
}

function guardTool(run: Guard, tool: ToolSet[string]) {
  const { execute } = tool;
  if (!execute) return tool;

  async function* outputs(...args: unknown[]) {
    await run.check();
    try {
      const result = Reflect.apply(execute as () => unknown, tool, args);
      if (Symbol.asyncIterator in Object(result)) yield* result as AsyncIterable<unknown>;
      else yield await result;
    } catch (error) {
      throw run.note(error) ?? error;
    }
  }

  async function lastOutput(...args: unknown[]) {
    let last: unknown;
    for await (last of outputs(...args));
    return last;
  }

  // The SDK reports each output of a generator as preliminary, so no other tool may become one.
  const streams = execute.constructor === outputs.constructor;
  return { ...tool, execute: streams ? outputs : lastOutput };
}
