// Owns a thread's scope while a function runs, and takes it again after an interrupt.

import type { RunnableConfig } from "@langchain/core/runnables";
import type { StateSnapshot } from "@langchain/langgraph";
import type { Client } from "../client.js";
import { FencedError } from "../errors.js";
import type { AcquireOptions } from "../grants.js";
import { Authority } from "../guard.js";
import type { Lease } from "../lease.js";
import { segment } from "../scope.js";
import { Run } from "./run.js";
import { epochOf, FencedSaver } from "./saver.js";

/** What is used of a compiled graph or an entrypoint. */
export interface Graph {
  checkpointer?: unknown;
  getState(config: RunnableConfig): Promise<StateSnapshot>;
}

export interface ThreadOptions extends Omit<AcquireOptions, "afterEpoch"> {
  /** The scope's part before the thread's id. Default: `threads`. */
  under?: string;
  /** By default, the epoch at which an unfinished thread was left. `null` takes it regardless. */
  afterEpoch?: number | null;
}

export interface Thread<Config extends RunnableConfig = RunnableConfig> {
  /** Give it to the graph. */
  readonly config: Config;
  /** It has the thread's scope, and those in `also`. */
  readonly lease: Lease;
}

/**
 * Owns `threads/THREAD_ID` while `work` runs, and rejects with Picket's error if the run was
 * stopped. A thread that was left unfinished is taken with `afterEpoch`, so `work` does not start
 * if anyone has owned or held its scopes since.
 */
export async function ownThread<Config extends RunnableConfig, T>(
  client: Client,
  graph: Graph,
  config: Config,
  work: (thread: Thread<Config>) => T | PromiseLike<T>,
  { under = "threads", afterEpoch: given, ...options }: ThreadOptions = {},
): Promise<T> {
  const threadId = threadIdOf(config);
  const scope = `${under.replace(/\/$/, "")}/${segment(threadId)}`;
  const saver = saverOf(graph);
  const afterEpoch =
    (given === undefined && saver ? leftAt(await graph.getState(config)) : given) ?? undefined;
  const retry = options.retry ?? Boolean(options.job && afterEpoch !== undefined);
  const lease = await client.acquire(scope, { ...options, afterEpoch, retry }).catch(explain);

  const visit = (writer: Lease) => {
    const saves = new Authority(writer);
    const owner = { threadId, scopes: lease.scopes, client, writer, saves, epoch: writer.epoch };
    const run = new Run(owner, lease, config);
    const leave = async () => saver && (await record(saver, run, afterEpoch ?? lease.epoch));
    return run.run(async (bound) => {
      let result: T;
      try {
        result = await work({ config: bound as Config, lease });
      } catch (error) {
        await leave().catch(() => {}); // the work's own error says more
        throw error;
      }
      await leave();
      return result;
    });
  };
  return lease.use(async () =>
    // A supervising lease cannot write, so the checkpoints need a child.
    lease.supervises
      ? (await lease.delegate(scope, { ttlMs: options.ttlMs })).use(visit)
      : visit(lease),
  );
}

export function threadIdOf({ configurable }: RunnableConfig): string {
  if (configurable?.thread_id != null) return String(configurable.thread_id);
  throw new TypeError("The config names no thread. Give it configurable: { thread_id }");
}

export function saverOf({ checkpointer }: Graph): FencedSaver | undefined {
  if (!checkpointer) return undefined;
  if (checkpointer instanceof FencedSaver) return checkpointer;
  throw new TypeError("Wrap the graph's checkpointer: compile({ checkpointer: fenced(saver) })");
}

function leftAt(state: StateSnapshot): number | undefined {
  return state.tasks.length > 0 ? epochOf(state.metadata) : undefined;
}

function explain(error: unknown): never {
  if (!(error instanceof FencedError && error.code === "epoch_moved")) throw error;
  const advice = "To take this unfinished thread regardless, pass afterEpoch: null.";
  throw new FencedError(error.code, `${error.detail} ${advice}`);
}

/**
 * Records the run's newest epoch if its own grants would make the next run refuse the thread. A
 * checkpoint from before `since` keeps its epoch, since a hold may have come between.
 */
async function record(saver: FencedSaver, run: Run, since: number): Promise<void> {
  const { threadId, epoch } = run.owner;
  const saved = await saver.latest(threadId);
  const recorded = epochOf(saved?.metadata) ?? 0;
  if (saved && since <= recorded && recorded < epoch) {
    await saver.putEpoch(run.bind(saved.config), epoch);
  }
}
