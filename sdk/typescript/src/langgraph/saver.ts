// A checkpointer that saves only for the run that owns the thread, and records that run's epoch.

import type { RunnableConfig } from "@langchain/core/runnables";
import {
  BaseCheckpointSaver,
  type Checkpoint,
  type CheckpointMetadata,
  type CheckpointTuple,
} from "@langchain/langgraph";
import { FencedError } from "../errors.js";
import { transaction } from "../pg.js";
import { type Run, requireCallbacks, runOf } from "./run.js";

type Saver = BaseCheckpointSaver;
type Pool = Parameters<typeof transaction>[0];

// A checkpoint's metadata has the epoch under which it was saved. A later run that leaves the thread
// at the same checkpoint adds its epoch as a pending write of this name, which reads fold back in.
const epochKey = "picket_epoch";

/**
 * Wraps a checkpointer, so that it asks the authority before it saves anything. Each write of
 * LangGraph's `PostgresSaver` also presents the grant, so protected tables reject a stale one.
 */
export function fenced(saver: BaseCheckpointSaver): FencedSaver {
  return saver instanceof FencedSaver ? saver : new FencedSaver(saver);
}

export function epochOf(metadata: object | undefined): number | undefined {
  return (metadata as Record<string, number> | undefined)?.[epochKey];
}

export class FencedSaver extends BaseCheckpointSaver {
  readonly #inner: Saver;

  constructor(inner: Saver) {
    super(inner.serde);
    this.#inner = inner;
  }

  override getNextVersion(current: number | undefined): number {
    return this.#inner.getNextVersion(current);
  }

  override getDeltaChannelHistory(...args: Parameters<Saver["getDeltaChannelHistory"]>) {
    return this.#inner.getDeltaChannelHistory(...args);
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    requireCallbacks(config);
    const saved = await this.#inner.getTuple(config);
    return saved && foldEpochs(saved);
  }

  async *list(...args: Parameters<Saver["list"]>): AsyncGenerator<CheckpointTuple> {
    for await (const saved of this.#inner.list(...args)) yield foldEpochs(saved);
  }

  put(
    config: RunnableConfig,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
    newVersions: Checkpoint["channel_versions"],
  ): Promise<RunnableConfig> {
    return this.#write(config, config.configurable?.thread_id, async (saver, run) => {
      const stamped = { ...metadata, [epochKey]: run.owner.epoch };
      return run.bind(await saver.put(config, checkpoint, stamped, newVersions));
    });
  }

  putWrites(...args: Parameters<Saver["putWrites"]>): Promise<void> {
    const [config] = args;
    return this.#write(config, config.configurable?.thread_id, (saver) => saver.putWrites(...args));
  }

  /** Deleting is a write too, so it needs the `config` of a run that owns the thread. */
  deleteThread(threadId: string, config?: RunnableConfig): Promise<void> {
    return this.#write(config, threadId, (saver) => saver.deleteThread(threadId));
  }

  /** @internal */
  latest(threadId: string): Promise<CheckpointTuple | undefined> {
    return this.getTuple({ configurable: { thread_id: threadId, checkpoint_ns: "" } });
  }

  /** @internal Records an epoch beside a checkpoint. */
  putEpoch(config: RunnableConfig, epoch: number): Promise<void> {
    return this.putWrites(config, [[epochKey, epoch]], `${epochKey}-${epoch}`);
  }

  // A run that a tool's error has stopped may still save, so its finished nodes are not repeated.
  async #write<T>(
    config: RunnableConfig | undefined,
    threadId: unknown,
    write: (saver: Saver, run: Run) => Promise<T>,
  ): Promise<T> {
    const run = runOf(config);
    const { threadId: owned, writer, saves } = run.owner;
    if (String(threadId) !== owned) {
      throw new FencedError("out_of_scope", `This run owns thread "${owned}", not "${threadId}".`);
    }
    // A sub-graph may have been recalled alone.
    await Promise.all([saves.ask(), run.lease !== writer && run.guard.authority.ask()]);
    const pool = postgresPool(this.#inner);
    if (!pool) return write(this.#inner, run);
    try {
      const outcome = await transaction(pool, writer, (connection) =>
        write(onConnection(this.#inner, connection), run),
      );
      return (outcome as { value: T }).value; // without a key it is always applied
    } catch (error) {
      run.guard.note(error); // LangGraph would tell of it only when the graph has finished
      throw error;
    }
  }
}

/** Returns the pool of a `PostgresSaver`, whose package need not be installed. */
function postgresPool(saver: Saver): Pool | undefined {
  return "SQL_STATEMENTS" in saver && "pool" in saver ? (saver.pool as Pool) : undefined;
}

/** Returns a view of a `PostgresSaver` that works within the connection's transaction. */
function onConnection(saver: Saver, connection: Pool): Saver {
  // After its ROLLBACK the saver throws, which rolls back the real transaction.
  const query = async (...args: unknown[]) =>
    ["BEGIN", "COMMIT", "ROLLBACK"].includes(args[0] as string)
      ? undefined
      : Reflect.apply(connection.query, connection, args);
  const pool = { query, connect: async () => ({ query, release() {} }) };
  return Object.create(saver, { pool: { value: pool } });
}

function foldEpochs(saved: CheckpointTuple): CheckpointTuple {
  const { pendingWrites = [], metadata } = saved;
  const epochs = pendingWrites.filter((w) => w[1] === epochKey).map((w) => w[2] as number);
  if (!metadata || epochs.length === 0) return saved;
  const newest = { ...metadata, [epochKey]: Math.max(epochOf(metadata) ?? 0, ...epochs) };
  return {
    ...saved,
    metadata: newest,
    pendingWrites: pendingWrites.filter((w) => w[1] !== epochKey),
  };
}
