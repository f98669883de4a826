// Plays the steps of sdk/scenarios with the built package.

import { once } from "node:events";
import { createInterface } from "node:readline";
import { Client, PicketError, segment } from "../dist/index.js";
import { parse, stringify } from "../dist/json.js";

const kinds = {
  FencedError: "fenced",
  BusyError: "busy",
  UnreachableError: "unreachable",
  OutcomeUnknownError: "unknown",
  RefusedError: "refused",
};
const named = new Map();
const callBroke = new Error("the outside call broke");
const ended = (signal) => signal.aborted || once(signal, "abort");
const writeOptions = (s) => ({ key: s.key, ifRevision: s.if_revision, ifAbsent: s.if_absent });

const steps = {
  connect({ by, url, token, timeout_ms, retry_for_ms }) {
    named.set(by, new Client({ url, token, timeoutMs: timeout_ms, retryForMs: retry_for_ms }));
  },
  close: (_s, client) => client.close(),
  segment: (s) => ({ body: segment(s.body) }),
  async acquire(s, client) {
    const lease = await client.acquire(named.get(s.action) ?? s.scope, {
      ttlMs: s.ttl_ms,
      waitMs: s.wait_ms,
      lifetimeMs: s.lifetime_ms,
      afterEpoch: named.get(s.after)?.epoch,
      job: s.job,
      attempt: s.attempt,
    });
    named.set(s.as, lease);
    return { carried: lease.carried };
  },
  async claim(s, client) {
    named.set(s.action, await client.claim(s.action));
  },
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
  standing: (_s, _client, lease) => ({ found: !lease.signal.aborted }),
  async await_end(_s, _client, lease) {
    await ended(lease.signal);
    return { code: lease.signal.reason.code };
  },
  async effect(s, _client, lease) {
    let called = false;
    const result = await lease.effect(s.key, async (effect) => {
      called = true;
      if (s.outcome === "failed") effect.fail();
      if (s.outcome === "failed" || s.outcome === "broken") throw callBroke;
      if (s.outcome === "outlives_lease") await ended(effect.signal);
      return parse(s.body);
    });
    return { called, body: stringify(result) };
  },
};

async function play(step) {
  try {
    return await steps[step.do](step, named.get(step.by), named.get(step.as));
  } catch (error) {
    if (!(error instanceof PicketError))
      return { error: error === callBroke ? "call" : error.stack };
    return { ...error, error: kinds[error.name], unknown: error.outcomeUnknown };
  }
}

createInterface({ input: process.stdin }).on("line", async (line) => {
  const step = JSON.parse(line);
  console.log(JSON.stringify({ ...(await play(step)), id: step.id }));
});
