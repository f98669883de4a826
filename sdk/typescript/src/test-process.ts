// Runs `picket test-server`, which answers each line of JSON with another.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { refusal } from "./errors.js";

const closeMs = 60000;

export class TestProcess {
  readonly #child = spawn(process.env.PICKET_TEST_BINARY || "picket", ["test-server"]);
  readonly #lines = createInterface({ input: this.#child.stdout })[Symbol.asyncIterator]();
  /** Settles when the process has ended, with the reason if it failed. */
  readonly #ended: Promise<string | undefined>;

  constructor() {
    let log = "";
    this.#child.stderr.on("data", (text) => {
      log = (log + text).slice(-4096);
    });
    this.#child.stdin.on("error", () => {}); // the missing reply reports it
    this.#ended = new Promise((resolve) => {
      const advice = "Put the program picket in PATH, or name it in PICKET_TEST_BINARY.";
      this.#child.on("error", (error) => resolve(`${error.message}. ${advice}`));
      this.#child.on("close", (code) => resolve(code === 0 ? undefined : log.trim() || "killed"));
    });
  }

  /** Returns the next line. Calls are answered in order. */
  async read<T>(): Promise<T> {
    const line = await Promise.race([this.#lines.next(), this.#ended.then(() => undefined)]);
    if (line && !line.done) return JSON.parse(line.value);
    throw new Error(`picket test-server is not running: ${(await this.#ended) ?? "it was closed"}`);
  }

  async order<T>(order: object): Promise<T> {
    this.#child.stdin.write(`${JSON.stringify(order)}\n`);
    const reply = await this.read<{ result: T } | { code: string; detail: string }>();
    if ("code" in reply) throw refusal(reply.code, reply.detail);
    return reply.result;
  }

  async close(): Promise<void> {
    this.#child.stdin.end();
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), closeMs);
    const failure = await this.#ended;
    clearTimeout(timer);
    if (failure) throw new Error(`picket test-server failed: ${failure}`);
  }
}
