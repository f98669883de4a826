import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { AIMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import {
  Annotation,
  Command,
  entrypoint,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  START,
  StateGraph,
  task,
} from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import pg from "pg";
import { change } from "picket-client";
import {
  currentLease,
  delegate,
  fenced,
  ownThread,
  propose,
  waitForProposals,
} from "picket-client/langgraph";
import { z } from "zod";
import {
  charge,
  held,
  heldInTheMiddle,
  nextTurn,
  picket,
  server,
  unique,
  unreconciled,
} from "./support.mjs";

const State = Annotation.Root({ log: Annotation({ reducer: (a, b) => [...a, ...b] }) });
const [start, resume] = [{ log: [] }, new Command({ resume: "yes" })];
const moved = { name: "FencedError", code: "epoch_moved" };
const config = (id) => ({ configurable: { thread_id: id } });
const says = (text) => () => ({ log: [text] });
const does = (action) => async () => void (await action());
const ask = () => ({ log: [interrupt("Go on?")] });
const toolOf = (name, execute) => tool(execute, { name, schema: z.object({}) });

const run = (graph, input, id, options) =>
  ownThread(picket, graph, config(id), (thread) => graph.invoke(input, thread.config), options);

const ways = {
  invoke: run,
  stream: (graph, input, id) =>
    ownThread(picket, graph, { ...config(id), streamMode: "messages" }, async (thread) => {
      for await (const _ of await graph.stream(input, thread.config));
    }),
};

function chain(nodes, { retryPolicy, ...options } = {}) {
  const builder = new StateGraph(State);
  for (const [i, node] of nodes.entries()) {
    builder.addNode(`n${i}`, node, { retryPolicy }).addEdge(i ? `n${i - 1}` : START, `n${i}`);
  }
  return builder.compile({ checkpointer: fenced(new MemorySaver()), ...options });
}

const subGraph = (...nodes) => chain(nodes, { checkpointer: undefined });

async function saved(graph, id) {
  return inspect(await Array.fromAsync(graph.checkpointer.list(config(id))), { depth: null });
}

function agent(turns, ...tools) {
  const model = async () => {
    const calls = (await nextTurn(turns)).map((name) => ({ name, args: {}, id: unique() }));
    return { messages: [new AIMessage({ content: "", tool_calls: calls })] };
  };
  return new StateGraph(MessagesAnnotation)
    .addNode("model", model)
    .addNode("tools", new ToolNode(tools))
    .addEdge(START, "model")
    .addEdge("tools", "model")
    .addConditionalEdges("model", toolsCondition)
    .compile({ checkpointer: fenced(new MemorySaver()) });
}

for (const [way, runAgent] of Object.entries(ways)) {
  test(`${way}: no tool runs after a hold`, async () => {
    const [id, ran] = [unique(), []];
    const [turns, send] = [
      heldInTheMiddle(`threads/${id}`),
      toolOf("send", () => ran.push("send")),
    ];
    await assert.rejects(runAgent(agent(turns, send), { messages: ["Go"] }, id), held);
    assert.deepEqual([ran, turns], [["send", "send"], [["send"]]]);
  });

  test(`${way}: an unreconciled effect is not left to the model`, async () => {
    const [ran, turns] = [[], [["charge"], ["charge"], ["charge"]]];
    const charging = toolOf("charge", () => charge(currentLease(), ran));
    const running = runAgent(agent(turns, charging), { messages: ["Go"] }, unique());
    await assert.rejects(running, unreconciled);
    assert.deepEqual([ran, turns], [["charge"], [["charge"]]]);
  });
}

for (const how of ["hold", "supersede", "expire"]) {
  for (const saves of [true, false]) {
    test(`${how}: no node starts${saves ? " and no checkpoint is saved" : ""}`, async () => {
      const [id, ran] = [unique(), []];
      const stopped = () => server[how](`threads/${id}`).then(() => ({ log: ["stale"] }));
      const retryPolicy = { retryOn: () => true, initialInterval: 1, jitter: false };
      const options = saves ? { retryPolicy } : { retryPolicy, checkpointer: undefined };
      const graph = chain([stopped, does(() => ran.push(1))], options);
      const code = how === "hold" ? "receiver_held" : "stale_or_unknown_epoch";
      await assert.rejects(run(graph, start, id), { code });
      assert.deepEqual(ran, []);
      if (saves) assert.doesNotMatch(await saved(graph, id), /stale/);
    });
  }
}

for (const kind of ["tool", "task"]) {
  test(`a node calls no ${kind} after a hold`, async () => {
    const [id, ran] = [unique(), []];
    const record = () => ran.push("send");
    const send = kind === "tool" ? () => toolOf("send", record).invoke({}) : task("send", record);
    const flow = entrypoint({ name: "flow" }, async () => {
      await send();
      await server.hold(`threads/${id}`);
      await send();
    });
    await assert.rejects(run(flow, "Go", id), held);
    assert.deepEqual(ran, ["send"]);
  });
}

async function comesBack(checkpointer) {
  // The second interrupt leaves the thread at the same checkpoint.
  const twice = () => ({ log: [interrupt("First?"), interrupt("Second?")] });
  const [id, graph] = [`${unique()}/é%`, chain([says("read"), twice], { checkpointer })];
  assert.equal((await run(graph, start, id)).__interrupt__[0].value, "First?");
  assert.equal((await run(graph, resume, id)).__interrupt__[0].value, "Second?");
  assert.deepEqual(await run(graph, resume, id), { log: ["read", "yes", "yes"] });
}

test("an interrupt gives the lease up and comes back", () => comesBack(fenced(new MemorySaver())));

for (const between of ["owner", "hold"]) {
  test(`an interrupted thread is refused after another's ${between}`, async () => {
    const [id, graph] = [unique(), chain([ask])];
    const also = [`drafts/${id}`];
    const comeBetween = () =>
      between === "owner"
        ? picket.own(also[0], () => {})
        : server.hold(also[0]).then(() => server.resume(also[0]));
    await run(graph, start, id, { also });
    await comeBetween();
    await assert.rejects(run(graph, resume, id, { also }), moved);
    // A look at the thread does not make its conclusions new.
    await ownThread(picket, graph, config(id), () => {}, { also, afterEpoch: null });
    await assert.rejects(run(graph, resume, id, { also }), moved);
    assert.deepEqual(await run(graph, resume, id, { also, afterEpoch: null }), { log: ["yes"] });
    await comeBetween();
    assert.ok((await run(graph, start, id, { also })).__interrupt__); // a finished one starts anew
  });
}

test("a resume is retried after its own crash", async () => {
  const [id, graph] = [unique(), chain([ask])];
  const attempt = (n, work) =>
    ownThread(picket, graph, config(id), work, { job: "answer", attempt: n });
  await run(graph, start, id);
  let first;
  const crash = ({ lease }) => {
    first = lease.epoch;
    return server.expire(lease.scope);
  };
  await assert.rejects(attempt(1, crash), { code: "stale_or_unknown_epoch" });
  await assert.rejects(run(graph, resume, id), moved);
  await attempt(2, async (thread) => {
    assert.equal(thread.lease.retryOf, first);
    assert.deepEqual(await graph.invoke(resume, thread.config), { log: ["yes"] });
  });
});

async function delegates(checkpointer) {
  const id = unique();
  const write = does(() => currentLease().put(currentLease().scope, "routed"));
  const route = (state) =>
    delegate(`fleet/${id}/1`, (child) => subGraph(ask, ask, write).invoke(state, child));
  const [graph, options] = [chain([route], { checkpointer }), { also: [`fleet/${id}`] }];
  let result;
  for (const input of [start, resume, resume]) {
    result = await run(graph, input, id, { ...options, supervise: true });
  }
  assert.deepEqual(result, { log: ["yes", "yes"] });
  assert.equal((await picket.get(`fleet/${id}/1`)).value, "routed");
}

test("a delegated sub-graph writes and is interrupted", () => delegates(fenced(new MemorySaver())));

for (const how of ["recall", "hold"]) {
  test(`a ${how} stops ${how === "hold" ? "every graph" : "one sub-graph"}`, async () => {
    const [id, ran] = [unique(), []];
    const route = async (state) => {
      const supervisor = currentLease();
      const stop = () =>
        how === "hold" ? server.hold(`fleet/${id}/1`) : supervisor.recall(currentLease().epoch);
      const later = does(() => ran.push("child"));
      const work = (child) => subGraph(does(stop), later).invoke(state, child);
      await assert.rejects(delegate(`fleet/${id}/1`, work), { name: "FencedError" });
    };
    const graph = chain([route, does(() => ran.push("parent"))]);
    const running = run(graph, start, id, { also: [`fleet/${id}`], supervise: true });
    await (how === "hold" ? assert.rejects(running, /placed a hold/) : running);
    assert.deepEqual(ran, how === "hold" ? [] : ["parent"]);
  });
}

async function decide(action, approved) {
  if (!approved) return server.operator.decline(action, { reason: "Too much" });
  const { digest } = await server.operator.action(action);
  const approval = { ttlMs: 600_000, reason: "Fine", activate: true };
  return server.operator.approveProposal(action, digest, approval);
}

const proposeSale = (id) => propose(id, change.put(`prices/${id}`, 5), { reason: "Sale" });

for (const approved of [true, false]) {
  test(`an interrupt waits for a proposal that is ${approved ? "approved" : "declined"}`, async () => {
    const id = unique();
    const node = async () => {
      try {
        return { log: [(await proposeSale(id)).state] };
      } catch (error) {
        if (error.name !== "ProposalError") throw error;
        return { log: [error.action.decision] };
      }
    };
    const graph = chain([node]);
    const wait = (options) => waitForProposals(picket, graph, config(id), options);
    // Only the approver's answer counts.
    for (const input of [start, null, resume]) {
      const [asked] = (await run(graph, input, id)).__interrupt__;
      assert.equal(asked.value.picket_proposal.action, id);
    }
    assert.equal((await server.operator.scope(`threads/${id}`)).state, "vacant");
    await assert.rejects(wait({ waitMs: 0 }), /still proposed/);
    assert.equal(await picket.get(`prices/${id}`), undefined);

    await decide(id, approved);
    assert.equal(await wait(), true);
    assert.deepEqual(await run(graph, null, id), { log: [approved ? "applied" : "Too much"] });
    assert.equal(await wait(), false);
    const written = approved ? { value: 5, revision: 1 } : undefined;
    assert.deepEqual(await picket.get(`prices/${id}`), written);
  });
}

test("a settled proposal is not awaited while another interrupt is", async () => {
  const id = unique();
  const graph = new StateGraph(State)
    .addNode({ proposes: does(() => proposeSale(id)), ask })
    .addEdge(START, "proposes")
    .addEdge(START, "ask")
    .compile({ checkpointer: fenced(new MemorySaver()) });
  await assert.rejects(run(graph, start, unique(), { also: ["prices"] }), /keep its scope apart/);
  await run(graph, start, id);
  await decide(id, true);
  assert.equal(await waitForProposals(picket, graph, config(id)), true);
  await run(graph, null, id);
  assert.equal(await waitForProposals(picket, graph, config(id)), false);
  assert.deepEqual((await graph.getState(config(id))).next, ["ask"]);
});

test("the caller's callbacks run, and state can be edited", async () => {
  const [id, graph] = [unique(), chain([says("read"), says("saved")], { interruptBefore: ["n1"] })];
  await run(graph, start, id);
  let started = 0;
  const callbacks = [{ handleChainStart: () => started++, _awaitHandler: true, raiseError: true }];
  await ownThread(picket, graph, { ...config(id), callbacks }, async (thread) => {
    const edited = await graph.updateState(thread.config, { log: ["edited"] });
    assert.deepEqual(await graph.invoke(null, edited), { log: ["read", "edited", "saved"] });
    assert.ok(!(await saved(graph, id)).includes(thread.lease.grant.reveal()));
  });
  assert.ok(started > 0);
});

test("mistakes are refused", async () => {
  const [id, graph] = [unique(), chain([says("saved")])];
  const given = (alter) =>
    ownThread(picket, graph, config(id), (thread) => graph.invoke(start, alter(thread.config)));
  await assert.rejects(run(chain([ask], { checkpointer: new MemorySaver() }), start, id), /fenced/);
  await assert.rejects(run(graph, start, undefined), /names no thread/);
  await assert.rejects(run(graph, start, id, { after: 1 }), /after/);
  const elsewhere = (c) => ({ ...c, configurable: { ...c.configurable, thread_id: "another" } });
  for (const [alter, error] of [
    [() => config(id), /grant_required/],
    [(c) => ({ ...c, callbacks: [] }), /callbacks/],
    [elsewhere, /out_of_scope/],
  ]) {
    await assert.rejects(given(alter), error);
  }
  assert.equal(await saved(graph, id), "[]");
});

test("the PostgreSQL saver", async (t) => {
  const { DATABASE_URL: url, PICKET_TEST_SUPERUSER_URL: ownerUrl } = process.env;
  // Without an address, pg would connect to whatever database this machine has.
  assert.ok(url && ownerUrl, "No scratch database is named; run: make -C sdk test RUN=TestKits");
  const [pool, owner] = [url, ownerUrl].map(
    (connectionString) => new pg.Pool({ connectionString }),
  );
  t.after(() => Promise.all([pool.end(), owner.end()]));
  await new PostgresSaver(owner).setup();
  const tables = ["checkpoints", "checkpoint_blobs", "checkpoint_writes"];
  await owner.query(`GRANT SELECT, INSERT, UPDATE, DELETE ON ${tables} TO PUBLIC`);
  for (const table of tables) await server.protect(ownerUrl, table, "threads/{thread_id}");
  const count = async (table, id) =>
    (await owner.query(`SELECT FROM ${table} WHERE thread_id = $1`, [id])).rowCount;
  const rows = (id) => Promise.all(tables.map((table) => count(table, id)));
  const checkpointer = fenced(new PostgresSaver(pool));

  await t.test("comes back after an interrupt", () => comesBack(checkpointer));
  await t.test("saves for a delegated sub-graph", () => delegates(checkpointer));

  await t.test("writes all three tables, and deletes, only with the grant", async () => {
    const [id, graph] = [unique(), chain([says("saved")], { checkpointer })];
    const unwrapped = chain([says("saved")], { checkpointer: new PostgresSaver(pool) });
    await assert.rejects(unwrapped.invoke(start, config(id)), /grant_required/);
    assert.deepEqual(await rows(id), [0, 0, 0]);
    await run(graph, start, id);
    assert.ok((await rows(id)).every(Boolean));
    await assert.rejects(checkpointer.deleteThread(id), /grant_required/);
    await ownThread(picket, graph, config(id), (it) => checkpointer.deleteThread(id, it.config));
    assert.deepEqual(await rows(id), [0, 0, 0]);
  });

  await t.test("rejects a save that was paused after the authority had answered", async () => {
    const id = unique();
    let pause;
    const pausing = new pg.Pool({ connectionString: url });
    t.after(() => pausing.end());
    const connect = pausing.connect.bind(pausing);
    pausing.connect = async (...args) => {
      await pause?.();
      return connect(...args);
    };
    let superseded;
    const last = () => {
      pause = () => (superseded ??= server.supersede(`threads/${id}`));
      return { log: ["stale"] };
    };
    const graph = chain([last], { checkpointer: fenced(new PostgresSaver(pausing)) });
    const work = (thread) => graph.invoke(start, { ...thread.config, durability: "exit" });
    await assert.rejects(ownThread(picket, graph, config(id), work), (error) => {
      assert.deepEqual([error.code, error.cause.code], ["stale_or_unknown_epoch", "PK403"]);
      return true;
    });
    assert.deepEqual(await rows(id), [0, 0, 0]);
  });
});
