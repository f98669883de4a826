// What a node or a tool calls while the graph runs.

import type { RunnableConfig } from "@langchain/core/runnables";
import { getConfig } from "@langchain/langgraph";
import type { DelegateOptions } from "../grants.js";
import type { Lease } from "../lease.js";
import { Run, runOf } from "./run.js";

/** Returns the lease of `ownThread`, or in a delegated sub-graph its child. */
export function currentLease(): Lease {
  return runOf(getConfig()).lease;
}

/** Takes part of a supervising thread's scopes, and gives `work` the config for a sub-graph. */
export async function delegate<T>(
  scope: string,
  work: (config: RunnableConfig) => T | PromiseLike<T>,
  options?: DelegateOptions,
): Promise<T> {
  const config = getConfig();
  const parent = runOf(config);
  const { owner } = parent;
  const child = await parent.lease.delegate(scope, options);
  owner.epoch = Math.max(owner.epoch, child.epoch);
  return child.use(() => new Run(owner, child, config, parent).run(work));
}
