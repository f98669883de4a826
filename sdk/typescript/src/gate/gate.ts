import type { IncomingMessage, ServerResponse } from "node:http";
import type { ClientOptions } from "../config.js";
import { FencedError } from "../errors.js";
import { Transport } from "../transport.js";
import { serveFetch } from "./fetch.js";
import { serveNode } from "./node.js";
import { scopeFromPath } from "./paths.js";
import { Permit } from "./permit.js";
import { Permits } from "./permits.js";

type AnyRequest = IncomingMessage | Request;

export interface GateOptions<R extends AnyRequest = AnyRequest> extends ClientOptions {
  /** What a call's grant must cover: a scope, a template such as `refunds/{id}`, or a function. */
  scope: string | ((request: R) => string);
  /** Where the template's values are, as in `/v1/refunds/{id}`. Default: the template. */
  path?: string;
  /** Lets GET, HEAD and OPTIONS through without a grant. */
  passReads?: boolean;
  /** Statuses that would be unknown, such as 202, after which this service does nothing more. */
  settled?: readonly number[];
  /** Says who the caller has proved to be. The grant must then be theirs. */
  executor?: (request: R) => string | undefined;
  /** Names this process. Default: its host and process id. */
  instance?: string;
  /** After this long a call is unknown, until it ends. Default: five minutes. */
  callTimeoutMs?: number;
}

/** With these headers a GET can become a write. */
const notReads = ["upgrade", "x-http-method-override", "x-http-method", "x-method-override"];

/** The gate of one target. Its identity has the role gate, and comes from the environment. */
export class Gate<R extends AnyRequest = AnyRequest> implements AsyncDisposable {
  readonly #target: string;
  readonly #permits: Permits;
  readonly #scopeOf: (request: R, rawPath: string) => string;
  readonly #executorOf: GateOptions<R>["executor"];
  readonly #passReads: boolean;
  readonly #settled: readonly number[];
  readonly #callTimeoutMs: number;

  constructor(target: string, options: GateOptions<R>) {
    const { scope, path, passReads, settled, executor, instance, callTimeoutMs, ...rest } = options;
    if (typeof scope === "string") {
      const fromPath = scopeFromPath(scope, path);
      this.#scopeOf = (_, rawPath) => fromPath(rawPath);
    } else if (typeof scope === "function" && path === undefined) {
      this.#scopeOf = (request) => scope(request);
    } else {
      throw new TypeError("scope must be a scope, a template, or a function that has no path");
    }
    this.#callTimeoutMs = callTimeoutMs ?? 300000;
    if (!(this.#callTimeoutMs > 0 && this.#callTimeoutMs < 2 ** 31)) {
      throw new RangeError(`callTimeoutMs must be 1 to ${2 ** 31 - 1}`);
    }
    this.#target = target;
    this.#executorOf = executor;
    this.#passReads = passReads ?? false;
    this.#settled = settled ?? [];
    this.#permits = new Permits(new Transport(rest), target, instance);
  }

  /** Returns a handler for `http.createServer`, behind this gate. */
  node<In extends IncomingMessage, Out extends ServerResponse>(
    handler: (request: In, response: Out) => unknown,
  ): (request: In, response: Out) => Promise<void> {
    return (request, response) =>
      serveNode(this.#beginNode(request), response, () => handler(request, response));
  }

  /** Middleware for Express and Connect. A call counts as ended when its response is. */
  readonly middleware = (
    request: IncomingMessage,
    response: ServerResponse,
    next: (error?: unknown) => void,
  ): void => {
    serveNode(this.#beginNode(request), response, () => next()).catch(next);
  };

  /** Returns a fetch-style handler, behind this gate. */
  fetch<In extends Request, Rest extends unknown[]>(
    handler: (request: In, ...rest: Rest) => Response | Promise<Response>,
  ): (request: In, ...rest: Rest) => Promise<Response> {
    return (request, ...rest) => {
      const path = new URL(request.url).pathname;
      const asking = this.#begin(request, path, (name) => request.headers.get(name));
      return serveFetch(asking, request, () => handler(request, ...rest));
    };
  }

  /** Refuses new calls, and waits for those under way. It rejects if permits are left open. */
  async close({ timeoutMs = 5000 } = {}): Promise<void> {
    const left = await this.#permits.close(timeoutMs);
    if (left) throw new Error(`${this.#target} left ${left} permits open; see: picket permit list`);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #beginNode(request: IncomingMessage & { originalUrl?: string }) {
    // Express takes the prefix under which a handler is mounted off the url.
    const path = (request.originalUrl ?? request.url ?? "").replace(/\?.*/s, "");
    return this.#begin(request, path, (name) => request.headers[name]?.toString());
  }

  /** Resolves to no permit for a read that passes. */
  async #begin(request: AnyRequest, rawPath: string, header: (name: string) => unknown) {
    const reads = ["GET", "HEAD", "OPTIONS"].includes(request.method ?? "");
    if (this.#passReads && reads && !notReads.some(header)) return undefined;
    const scope = this.#scopeOf(request as R, rawPath);
    const executor = this.#executorOf?.(request as R);
    if (this.#executorOf && !executor) {
      throw new FencedError(
        "executor_mismatch",
        `The gate ${this.#target} does not know who is calling, so it cannot tell that the grant ` +
          "is theirs.",
      );
    }
    const grant = String(header("picket-grant"));
    // The description leaves out the query, where a secret may be.
    const description = `${request.method} ${rawPath}`;
    const id = await this.#permits.begin({ grant, scope, executor, description });
    return new Permit(this.#permits, id, this.#settled, this.#callTimeoutMs);
  }
}
