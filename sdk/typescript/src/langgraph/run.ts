// Ties a graph's nodes and checkpoints to a lease, through the config that the graph is given.

import { AsyncLocalStorage } from "node:async_hooks";
import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import type { RunnableConfig } from "@langchain/core/runnables";
import type { Client } from "../client.js";
import { FencedError } from "../errors.js";
import { type Authority, Guard, signalOf } from "../guard.js";
import { newKey } from "../keys.js";
import type { Lease } from "../lease.js";

// LangGraph streams and logs configs, so a config holds only the name of its run.
const runKey = "__picket_run";
const runs = new Map<string, Run>();
// A sub-graph always inherits its parent's handlers, so they look here for the run to act for.
const innermost = new AsyncLocalStorage<Run>();

/** What a thread's run shares with the sub-graphs that it delegates to. */
export interface Owner {
  readonly threadId: string;
  readonly scopes: readonly string[];
  readonly client: Client;
  /** The lease that covers the thread's checkpoints. */
  readonly writer: Lease;
  readonly saves: Authority;
  /** The newest epoch among its grants. Any later one is a stranger's or a hold's. */
  epoch: number;
}

/** A graph's run under one lease. */
export class Run {
  readonly owner: Owner;
  readonly lease: Lease;
  readonly guard: Guard;
  readonly #name = newKey();
  readonly #config: RunnableConfig;

  constructor(owner: Owner, lease: Lease, config: RunnableConfig, within?: Run) {
    this.owner = owner;
    this.lease = lease;
    this.guard = new Guard(lease, within?.guard);
    let { callbacks = [] } = config;
    if (!within) {
      const checks = new PicketChecks(this);
      callbacks = Array.isArray(callbacks) ? [...callbacks, checks] : callbacks.copy([checks]);
    }
    this.#config = { ...config, callbacks, signal: signalOf(lease, config.signal) };
  }

  /** Gives `work` the config of this run. */
  async run<T>(work: (config: RunnableConfig) => T | PromiseLike<T>): Promise<T> {
    runs.set(this.#name, this);
    try {
      return await innermost.run(this, () => this.guard.run(() => work(this.bind(this.#config))));
    } finally {
      runs.delete(this.#name);
    }
  }

  bind(config: RunnableConfig): RunnableConfig {
    const { callbacks, signal } = this.#config;
    const configurable = { ...config.configurable, [runKey]: this.#name };
    return { ...config, callbacks, signal, configurable };
  }
}

/** LangGraph calls it before each node, tool and chat model, and waits for it. */
class PicketChecks extends BaseCallbackHandler {
  readonly name = "picket";
  readonly #root: Run;

  constructor(root: Run) {
    super({ raiseError: true });
    this.#root = root;
  }

  get #guard(): Guard {
    const run = innermost.getStore();
    return (run?.owner === this.#root.owner ? run : this.#root).guard;
  }

  override copy(): BaseCallbackHandler {
    return this;
  }

  override async handleChainStart(...args: unknown[]): Promise<void> {
    // A node's later steps only record its result and choose the next node.
    const tags = (args[4] ?? []) as string[];
    const isLater = tags.some((tag) => tag.startsWith("seq:step:") && tag !== "seq:step:1");
    if (!isLater) await this.#guard.check();
  }

  override handleToolStart(): Promise<void> {
    return this.#guard.check();
  }

  override handleChatModelStart(): Promise<void> {
    return this.#guard.check();
  }

  override handleChainError(error: unknown): void {
    this.#guard.note(error);
  }

  override handleToolError(error: unknown): void {
    this.#guard.note(error);
  }
}

export function runOf(config: RunnableConfig | undefined): Run {
  const run = runs.get(config?.configurable?.[runKey]);
  if (run) return run;
  throw new FencedError(
    "grant_required",
    "This run does not own its thread. Call the graph inside ownThread, and give it thread.config.",
  );
}

/** Refuses a run's config whose callbacks were replaced, since no node would be checked. */
export function requireCallbacks(config: RunnableConfig): void {
  if (!config.configurable?.[runKey]) return;
  runOf(config);
  const { callbacks = [] } = config;
  const handlers = Array.isArray(callbacks) ? callbacks : callbacks.handlers;
  if (!handlers.some((handler) => handler instanceof PicketChecks)) {
    throw new TypeError("The callbacks of thread.config were replaced. Give yours to ownThread.");
  }
}
