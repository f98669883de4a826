// An interrupt that waits for a proposal, so that no lease is kept while a person decides.

import type { RunnableConfig } from "@langchain/core/runnables";
import { type CheckpointTuple, getConfig, type Interrupt, interrupt } from "@langchain/langgraph";
import type { Client } from "../client.js";
import { checkOptions } from "../config.js";
import type { WriteRequest } from "../documents.js";
import { BusyError, RefusedError } from "../errors.js";
import { ProposalError, type ProposeOptions } from "../proposals.js";
import type { Approval } from "../replies.js";
import { canonical, covers } from "../scope.js";
import { runOf } from "./run.js";
import { type Graph, saverOf, threadIdOf } from "./thread.js";

type Description = Pick<ProposeOptions, "reason" | "scope" | "follows">;
type Waiting = Pick<ProposeOptions, "waitMs" | "signal">;

interface InterruptValue {
  picket_proposal?: Description & { action: string; request: WriteRequest };
}

const underWay = ["proposed", "approved", "claimed", "active"];

/**
 * In a node: proposes a request, and interrupts the graph until it is applied or refused. Like
 * `Client.propose` it rejects with `ProposalError` if it was not applied. LangGraph runs the node
 * again from its start, and the request must then be the same.
 */
export async function propose(
  action: string,
  request: WriteRequest,
  options: Description,
): Promise<Approval> {
  checkOptions(options, ["reason", "scope", "follows"]);
  const { owner, guard } = runOf(getConfig());
  const wanted = canonical(options.scope ?? request.path);
  const owned = owner.scopes.find((scope) => covers(scope, wanted) || covers(wanted, scope));
  if (owned) {
    throw new RefusedError(
      "invalid",
      `Action ${action} is for ${wanted}, and the thread owns ${owned}. A proposal is applied ` +
        "under a grant of its own, so keep its scope apart from the thread's.",
    );
  }
  await guard.check();
  for (;;) {
    try {
      return await owner.client.propose(action, request, { ...options, waitMs: 0 });
    } catch (error) {
      // It is busy while an approved proposal waits for an operator's activation.
      const waits = error instanceof ProposalError && underWay.includes(error.action.state);
      if (!(waits || error instanceof BusyError)) throw error;
    }
    interrupt<InterruptValue>({ picket_proposal: { action, request, ...options } });
  }
}

/**
 * Waits for the proposals that have interrupted a thread, and applies those that are approved. It
 * returns whether there were any. If so, go on with `graph.invoke(null, thread.config)`.
 */
export async function waitForProposals(
  client: Client,
  graph: Graph,
  config: RunnableConfig,
  waiting: Waiting = {},
): Promise<boolean> {
  checkOptions(waiting, ["waitMs", "signal"]);
  const proposals = awaited(await saverOf(graph)?.latest(threadIdOf(config)));
  const waits = proposals.map(({ action, request, ...options }) =>
    client.propose(action, request, { ...options, ...waiting }),
  );
  for (const outcome of await Promise.allSettled(waits)) {
    if (outcome.status === "fulfilled") continue;
    // The node learns of a refusal when it proposes again.
    const error: unknown = outcome.reason;
    if (!(error instanceof ProposalError) || underWay.includes(error.action.state)) throw error;
  }
  return proposals.length > 0;
}

function awaited(saved: CheckpointTuple | undefined) {
  const writes = saved?.pendingWrites ?? [];
  // A task that has finished keeps its interrupt. Only its ordinary writes tell it apart.
  const unfinished = ["__interrupt__", "__resume__", "__error__"];
  const finished = new Set(writes.filter((w) => !unfinished.includes(w[1])).map(([task]) => task));
  return writes
    .filter(([task, channel]) => channel === "__interrupt__" && !finished.has(task))
    .flatMap(([, , interrupts]) => interrupts as Interrupt<InterruptValue>[])
    .flatMap(({ value }) => value?.picket_proposal ?? []);
}
