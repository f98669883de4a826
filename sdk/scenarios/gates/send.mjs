// Sends a grant to three servers that repeat what they saw: node send.mjs NAMED SECOND OTHER
import assert from "node:assert/strict";
import { fetchWithGrant } from "../../typescript/dist/gate/index.js";
import { Client, FencedError } from "../../typescript/dist/index.js";

const [named, second, other] = process.argv.slice(2);
const client = new Client();
const lease = await client.acquire("sent/node", { ttlMs: 600000 });
const send = fetchWithGrant(lease, [named, `${second}/`]);
const seen = async (input) => (await send(input, { method: "POST" })).text();

for (const input of [named, new URL(second), new Request(named)]) {
  assert.equal(await seen(input), lease.grant.reveal());
}
for (const url of [other, `${other}?to=${named}`]) assert.equal(await seen(url), "");
assert.equal((await send(`${named}?to=${other}`, { redirect: "follow" })).status, 307);
await assert.rejects(
  send(`${named}/held`),
  (error) => error instanceof FencedError && error.detail === "An operator said stop.",
);
assert.equal((await send(`${other}/held`)).status, 403);
for (const bad of [[], "billing.internal", "https://a/v1", "https://me:pw@a", "https://*.a"]) {
  assert.throws(() => fetchWithGrant(lease, bad), TypeError);
}
await client.close();
