// The service of gates_test.go, in JavaScript: node service.mjs node|express|fetch TARGET PORT
import { existsSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { Gate } from "../../typescript/dist/gate/index.js";

const [form, target, port] = process.argv.slice(2);
const gate = new Gate(target, {
  scope: `${target}/{id}`,
  path: "/v1/refunds/{id}",
  passReads: true,
  settled: [503],
  instance: "only",
  timeoutMs: 60000,
  retryForMs: 0,
});

async function waitFor(path) {
  while (path && !existsSync(path)) await sleep(10);
}

async function begin(url) {
  const query = Object.fromEntries(new URLSearchParams(url.slice(url.indexOf("?"))));
  writeFileSync(query.began, "");
  if (query.crash) throw new Error("asked to crash");
  await waitFor(query.until);
  return { status: 200, ...query };
}

async function nodeHandler(request, response) {
  const query = await begin(request.url);
  response.writeHead(Number(query.status)).write("first\n");
  await waitFor(query.stream);
  response.end("last\n");
  await waitFor(query.after);
}

async function fetchHandler(request) {
  const query = await begin(request.url);
  async function* body() {
    yield Buffer.from("first\n");
    await waitFor(query.stream);
    yield Buffer.from("last\n");
  }
  return new Response(ReadableStream.from(body()), { status: Number(query.status) });
}

const listeners = {
  node() {
    const gated = gate.node(nodeHandler);
    return (request, response) => gated(request, response).catch(() => response.destroy());
  },
  express: async () => (await import("express")).default().use(gate.middleware, nodeHandler),
  fetch: async () =>
    (await import("@hono/node-server")).getRequestListener(gate.fetch(fetchHandler)),
};
createServer(await listeners[form]()).listen(port, "127.0.0.1");
