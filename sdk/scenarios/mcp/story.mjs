// Plays one story against picket mcp with the official client: node story.mjs REVISION [URL]
// Without a URL it starts the server as the manual's configuration does.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [revision, url] = process.argv.slice(2);
const { env } = process;
const root = `${url ? "http" : "stdio"}/${revision}`;
const path = `${root}/17`;

function transport() {
  if (url) {
    const headers = { Authorization: `Bearer ${env.PICKET_TEST_SECRET}` };
    return new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });
  }
  const manual = readFileSync(new URL("../../../docs/mcp.md", import.meta.url), "utf8");
  const { args } = JSON.parse(manual.match(/```json\n(.*?)```/s)[1]).mcpServers.picket;
  return new StdioClientTransport({
    command: env.PICKET_TEST_BINARY,
    args,
    env: { PICKET_URL: env.PICKET_URL, PICKET_TOKEN: env.PICKET_TOKEN },
  });
}

function operator(...args) {
  const options = { env: { ...env, PICKET_TOKEN: env.PICKET_TEST_ADMIN_TOKEN } };
  return JSON.parse(execFileSync(env.PICKET_TEST_BINARY, [...args, "--json"], options));
}

async function call(name, args) {
  const result = await client.callTool({ name, arguments: args });
  assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
  return { ...result.structuredContent, isError: result.isError ?? false };
}

async function take(scope) {
  let reply = await call("take_scope", { scope });
  while (reply.status === "waiting") reply = await call("wait_for_scope", { handle: reply.handle });
  return reply;
}

const mode = revision === "2025-11-25" ? "legacy" : { pin: revision };
const client = new Client({ name: "story", version: "1" }, { versionNegotiation: { mode } });
await client.connect(transport());
assert.equal(client.getNegotiatedProtocolVersion(), revision);
const { tools } = await client.listTools();
assert.equal(tools.find((tool) => tool.name === "read_document").annotations.readOnlyHint, true);

const { handle } = await take(path);
const body = '{"id":9007199254740993}';
assert.equal((await call("write_document", { handle, path, key: "a", body })).status, "applied");
const began = await call("begin_effect", { handle, key: "mail", description: "Send the draft" });
assert.equal(began.make_call, true);
const finished = await call("finish_effect", { handle, effect: began.effect, outcome: "done" });
assert.equal(finished.state, "done");

operator("hold", path, "--reason", "test", "--wait", "1m");
const late = await call("write_document", { handle, path, key: "b", body: "{}" });
assert.deepEqual([late.isError, late.code, late.stop], [true, "receiver_held", true]);
assert.equal((await call("read_document", { path })).body, body);
assert.equal((await call("get_receipt", { path, key: "a" })).applied, true);

operator("resume", path, "--reason", "test");
const again = await take(path);
assert.deepEqual([again.isError, again.code, again.stop], [true, "epoch_moved", true]);

assert.equal((await take(`${root}/kept`)).status, "owned");
await client.close();
