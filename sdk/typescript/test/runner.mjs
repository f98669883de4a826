// Plays the steps of sdk/scenarios with the built package.

import { once } from "node:events";
import { createInterface } from "node:readline";
import { Client, change, Operator, PicketError, segment, stopReason } from "../dist/index.js";
import { parse, stringify } from "../dist/json.js";

const kinds = {
  FencedError: "fenced",
  BusyError: "busy",
  UnreachableError: "unreachable",
  OutcomeUnknownError: "unknown",
  RefusedError: "refused",
  ProposalError: "proposal",
};
const named = new Map();
const callBroke = new Error("the outside call broke");
const ended = (signal) => signal.aborted || once(signal, "abort");
const writeOptions = (s) => ({ key: s.key, ifRevision: s.if_revision, ifAbsent: s.if_absent });
const terms = (s) => ({
  ttlMs: s.ttl_ms,
  waitMs: s.wait_ms,
  lifetimeMs: s.lifetime_ms,
  also: s.also,
  supervise: s.supervise,
  maxRows: s.max_rows,
});

function keep(name, lease) {
  named.set(name, lease);
  const { epoch, scopes, supervises, parent, retryOf, carried } = lease;
  return { epoch, scopes, supervises, parent, retry_of: retryOf, carried };
}

const steps = {
  connect({ by, url, token, timeout_ms, retry_for_ms }) {
    named.set(by, new Client({ url, token, timeoutMs: timeout_ms, retryForMs: retry_for_ms }));
  },
  close: (_s, client) => client.close(),
  async operator_holds({ url, token, scope }) {
    const hold = await new Operator({ url, token }).hold(scope, { reason: "story", waitMs: 60000 });
    return { containment: hold.containment, earlier: hold.earlier?.length ?? 0 };
  },
  async operator_resumes({ url, token, scope }) {
    const operator = new Operator({ url, token });
    await operator.resume(scope, {
      reason: "story",
      expectEpoch: (await operator.scope(scope)).epoch,
    });
  },
  segment: (s) => ({ body: segment(s.body) }),
  async acquire(s, client) {
    const lease = await client.acquire(named.get(s.action) ?? s.scope, {
      ...terms(s),
      afterEpoch: named.get(s.after)?.epoch,
      job: s.job,
      attempt: s.attempt,
      retry: s.retry,
    });
    return keep(s.as, lease);
  },
  take: async (s, client) => keep(s.as, await client.adopt({ env: named.get(s.child).env() })),
  async watch(s, client) {
    const { scope, grant } = named.get(s.child);
    return keep(
      s.as,
      await client.adopt({ env: { PICKET_SCOPE: scope, PICKET_GRANT: grant.reveal() } }),
    );
  },
  delegate: async (s, _client, lease) => keep(s.child, await lease.delegate(s.scope, terms(s))),
  async hand_out(s, _client, lease) {
    named.set(s.child, await lease.handOut(s.scope, { ...terms(s), executor: s.executor }));
  },
  recall: (s, _client, lease) => lease.recall(named.get(s.child).epoch),
  async claim(s, client) {
    named.set(s.action, await client.claim(s.action));
  },
  propose: (s, client) =>
    client.propose(s.action, change.put(s.path, parse(s.body)), {
      reason: "story",
      waitMs: s.wait_ms,
    }),
  async get(s, client) {
    const document = await client.get(s.path);
    if (!document) return { found: false };
    return { found: true, body: stringify(document.value), revision: document.revision };
  },
  async receipt(s, client) {
    const receipt = await client.receipt(s.path, s.key);
    return { found: receipt !== undefined, revision: receipt?.revision };
  },
  put_with_token: (s, client) =>
    client.withFencingToken(BigInt(s.token)).put(s.path, parse(s.body)),
  put: (s, _client, lease) => lease.put(s.path, parse(s.body), writeOptions(s)),
  patch: (s, _client, lease) => lease.patch(s.path, parse(s.body), writeOptions(s)),
  merge: (s, _client, lease) => lease.merge(s.path, parse(s.body), writeOptions(s)),
  delete: (s, _client, lease) => lease.delete(s.path, writeOptions(s)),
  apply: (_s, _client, lease) => lease.apply(),
  release: (_s, _client, lease) => lease.release(),
  leave: (_s, _client, lease) => lease[Symbol.asyncDispose](),
  async batch(s, _client, lease) {
    const value = (w) => (w.do === "delete" ? undefined : parse(w.body));
    const writes = s.writes.map((w) => ({
      op: w.do,
      path: w.path,
      value: value(w),
      ...writeOptions(w),
    }));
    const outcome = (r) =>
      r instanceof PicketError ? r.code + (r.outcomeUnknown ? "?" : "") : r.status;
    return { outcomes: (await lease.batch(writes)).map(outcome) };
  },
  standing: (_s, _client, lease) => ({ found: !lease.signal.aborted }),
  async await_end(_s, _client, lease) {
    await ended(lease.signal);
    return { code: lease.signal.reason.code };
  },
  async effect(s, _client, lease) {
    let called = false;
    const call = async (effect) => {
      called = true;
      if (s.outcome.startsWith("failed")) effect.fail();
      if (s.outcome === "failed" || s.outcome === "broken") throw callBroke;
      if (s.outcome === "outlives_lease") await ended(effect.signal);
      return parse(s.body);
    };
    const result = await lease.effect(s.key, call, { scope: s.scope, fingerprint: s.fingerprint });
    return { called, body: stringify(result) };
  },
};

async function play(step) {
  try {
    return await steps[step.do](step, named.get(step.by), named.get(step.as));
  } catch (error) {
    if (!(error instanceof PicketError))
      return { error: error === callBroke ? "call" : error.stack };
    // Whether it still stops the work once a framework has wrapped it.
    const stop = !!stopReason(new AggregateError([new Error("a tool", { cause: error })]));
    const state = error.action?.state;
    return { ...error, error: kinds[error.name], unknown: error.outcomeUnknown, stop, state };
  }
}

createInterface({ input: process.stdin }).on("line", async (line) => {
  const step = JSON.parse(line);
  console.log(JSON.stringify({ ...(await play(step)), id: step.id }));
});
