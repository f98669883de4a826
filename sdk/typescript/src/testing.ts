/**
 * A real server for your tests, which can hold, supersede or expire a lease at a chosen step.
 *
 * @module
 */

import { Client } from "./client.js";
import { checkOptions } from "./config.js";
import { Child } from "./grants.js";
import type { Lease } from "./lease.js";
import { Operator } from "./operator.js";
import type { Hold } from "./replies.js";
import { Secret } from "./secret.js";
import { TestProcess } from "./test-process.js";

const reason = "A test";
const patienceMs = 60000;
// The developer's own settings could name a real installation, or a grant there.
const settings = [
  "TOKEN_FILE",
  "CA_FILE",
  "CERT_FILE",
  "KEY_FILE",
  "SCOPE",
  "EPOCH",
  "GRANT",
  "KEEP",
];

type Hook = (close: () => Promise<void>) => unknown;
type Environment = Record<string, string | undefined>;
type Counted<T> = [T] extends [AsyncGenerator] ? T : Promise<Awaited<T>>;

/** What node:test or Vitest passes to a test. */
export type TestContext = { after: Hook } | { onTestFinished: Hook };

/**
 * Starts a scratch Picket. Until it is closed, PICKET_URL and PICKET_TOKEN point at it. Given a
 * test's context, it closes when that test ends.
 */
export async function startServer(test?: TestContext): Promise<TestServer> {
  const child = new TestProcess();
  const { url, token } = await child.read<{ url: string; token: string }>();
  const cleared = Object.fromEntries(settings.map((name) => [`PICKET_${name}`, undefined]));
  const agent = await child.order<string>({ do: "token", worker: "agent" });
  const before = setEnvironment({ ...cleared, PICKET_URL: url, PICKET_TOKEN: agent });
  const server = new TestServer(child, url, token, before);
  if (test && "after" in test) test.after(() => server.close());
  else test?.onTestFinished(() => server.close());
  return server;
}

export class TestServer implements AsyncDisposable {
  readonly url: string;
  /** Has every role but worker. */
  readonly adminToken: string;
  readonly operator: Operator;
  readonly #process: TestProcess;
  readonly #environment: Environment;
  readonly #clients: Client[] = [];
  readonly #interruptions: Interruption[] = [];
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(child: TestProcess, url: string, token: string, environment: Environment) {
    this.url = url;
    this.adminToken = token;
    this.operator = new Operator({ url, token, timeoutMs: patienceMs });
    this.#process = child;
    this.#environment = environment;
  }

  /** Returns the token of the worker with this name, which is made on its first use. */
  token(worker = "agent"): Promise<string> {
    return this.#process.order({ do: "token", worker });
  }

  /** Returns the variables with which another process is that worker. */
  async env(worker = "agent"): Promise<Record<string, string>> {
    return { PICKET_URL: this.url, PICKET_TOKEN: await this.token(worker) };
  }

  /** Returns a client of that worker, which is closed with the server. */
  async client(worker = "agent"): Promise<Client> {
    const token = await this.token(worker);
    const client = new Client({ url: this.url, token, timeoutMs: patienceMs });
    this.#clients.push(client);
    return client;
  }

  /** Adds a database as a target and protects a table, until the server is closed. */
  async protect(
    url: string,
    table: string,
    scope: string,
    options: { exempt?: readonly string[]; record?: boolean; applyUrl?: string } = {},
  ): Promise<void> {
    checkOptions(options, ["exempt", "record", "applyUrl"]);
    const { applyUrl, ...rest } = options;
    const protection = { resource: table, scope, ...rest };
    const folder = process.cwd();
    await this.#process.order({ do: "protect", url, apply_url: applyUrl, protection, folder });
  }

  /** Holds a scope, and returns once every receiver has acknowledged. */
  async hold(scope: string): Promise<Hold> {
    const hold = await this.operator.hold(scope, { reason, waitMs: patienceMs });
    if (hold.containment === "full") return hold;
    throw new Error(`The hold on ${scope} is partial: ${JSON.stringify(hold.targets)}`);
  }

  /** Lifts the hold on a scope. */
  async resume(scope: string): Promise<void> {
    const { epoch } = await this.operator.scope(scope);
    await this.operator.resume(scope, { reason, expectEpoch: epoch });
  }

  /** Takes a scope from its owner, and returns the lease of the worker "successor". */
  async supersede(scope: string): Promise<Lease> {
    type Granted = { scope: string; epoch: number; grant: string };
    const given = await this.#process.order<Granted>({ do: "supersede", scope });
    const env = new Child({ ...given, grant: new Secret(given.grant) }).env();
    return (await this.client("successor")).adopt({ env });
  }

  /** Lets the lease of a scope's holder run out now, and returns once the targets know. */
  async expire(scope: string): Promise<void> {
    await this.#process.order({ do: "expire", scope });
  }

  /**
   * Arranges to hold, supersede or expire a scope just before a step, counted from 1. If that has
   * not happened when the server is closed, `close` rejects.
   */
  atStep(step: number, how: "hold" | "supersede" | "expire", scope: string): Interruption {
    if (!["hold", "supersede", "expire"].includes(how)) {
      throw new TypeError(`how must be "hold", "supersede" or "expire", not "${how}"`);
    }
    const interruption = new Interruption(step, () => this[how](scope));
    this.#interruptions.push(interruption);
    return interruption;
  }

  /** Stops the server, takes its fences out and restores the environment. */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #close(): Promise<void> {
    setEnvironment(this.#environment);
    await Promise.all([this.operator, ...this.#clients].map((client) => client.close()));
    await this.#process.close();
    for (const interruption of this.#interruptions) await interruption.requireHappened();
  }
}

/** Counts an agent's steps, and acts once, just before the chosen one. */
export class Interruption {
  steps = 0;
  happened = false;
  readonly #chosen: number;
  readonly #act: () => Promise<unknown>;
  #acting: Promise<unknown> | undefined;

  /** @internal */
  constructor(chosen: number, act: () => Promise<unknown>) {
    if (!(Number.isInteger(chosen) && chosen >= 1)) throw new RangeError("steps count from 1");
    this.#chosen = chosen;
    this.#act = act;
  }

  /** Counts a step that is about to begin. A later step waits for the interruption too. */
  async step(): Promise<void> {
    if (++this.steps === this.#chosen) this.#acting = this.#act();
    if (!this.#acting) return;
    await this.#acting;
    this.happened = true;
  }

  /** Wraps a function, such as a tool or a node, so that each call of it is a step. */
  before<A extends unknown[], T>(work: (...args: A) => T): (...args: A) => Counted<T> {
    const step = () => this.step();
    async function plain(...args: A) {
      await step();
      return await work(...args);
    }
    async function* streaming(...args: A): AsyncGenerator {
      await step();
      return yield* work(...args) as AsyncGenerator;
    }
    // Frameworks iterate over a tool that is a generator, and name a tool after its function.
    const counted = work.constructor === streaming.constructor ? streaming : plain;
    Object.defineProperty(counted, "name", { value: work.name });
    return counted as (...args: A) => Counted<T>;
  }

  /** @internal Also reports a failed interruption, which the agent may have swallowed. */
  async requireHappened(): Promise<void> {
    if (this.#acting) return void (await this.#acting);
    const never = `so it was never interrupted at step ${this.#chosen}`;
    throw new Error(`The test ended after ${this.steps} steps, ${never}.`);
  }
}

/** Sets variables, removes those that are undefined, and returns what they were. */
function setEnvironment(values: Environment): Environment {
  const before: Environment = {};
  for (const [name, value] of Object.entries(values)) {
    before[name] = process.env[name];
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
  return before;
}
