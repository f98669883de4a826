// The built-in documents. Every write has a key, so repeating it changes nothing twice.

import { checkOptions } from "./config.js";
import { RefusedError } from "./errors.js";
import { stringify } from "./json.js";
import { newKey } from "./keys.js";
import { urlPath } from "./scope.js";
import type { Call, Reply, Transport } from "./transport.js";

export interface Document<T = unknown> {
  value: T;
  revision: number;
}

export interface Written {
  status: "applied" | "already_applied";
  revision: number;
  key: string;
}

/** Proof that the write with this key was applied. */
export interface Receipt {
  path: string;
  key: string;
  executor: string;
  time: string;
  epoch?: number;
  revision?: number;
}

export interface CallOptions {
  signal?: AbortSignal;
}

export interface WriteOptions extends CallOptions {
  /** Names the write, so that it is applied once even across restarts of the worker. */
  key?: string;
  ifRevision?: number;
  ifAbsent?: boolean;
}

export type PatchOperation =
  | { op: "add" | "replace" | "test"; path: string; value: unknown }
  | { op: "remove"; path: string }
  | { op: "move" | "copy"; path: string; from: string };

/** A write as an approver saw it. */
export interface WriteRequest {
  target?: string;
  method: string;
  path: string;
  content_type?: string;
  if_match?: string;
  body?: string;
}

function header(name: string, value: string): string {
  // HTTP would trim the spaces, and so make two keys one.
  if (!value || /[\p{Cc}\p{Surrogate}]|^ | $/u.test(value)) {
    throw new RefusedError(
      "invalid",
      `${name} is empty, or has a control character or outer space`,
    );
  }
  return Buffer.from(value).toString("latin1"); // fetch sends each character as one byte
}

/** What needs no grant. */
export class Reader {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Returns a document, or undefined if there is none. */
  async get<T = unknown>(
    path: string,
    options: CallOptions = {},
  ): Promise<Document<T> | undefined> {
    const reply = await this.#find<T>(`/v1/documents${urlPath(path)}`, options);
    return reply && { value: reply.value, revision: Number(/\d+/.exec(reply.etag)?.[0]) };
  }

  /** Looks up a write by its key. At a target, `path` is the scope of the grant. */
  async receipt(
    path: string,
    key: string,
    options: CallOptions & { target?: string } = {},
  ): Promise<Receipt | undefined> {
    checkOptions(options, ["target", "signal"]);
    const query = new URLSearchParams({ path, key });
    if (options.target) query.set("target", options.target);
    return (await this.#find<Receipt>(`/v1/receipts?${query}`, options))?.value;
  }

  async #find<T>(route: string, { signal }: CallOptions): Promise<Reply<T> | undefined> {
    try {
      return await this.#transport.send<T>({ method: "GET", route, signal });
    } catch (error) {
      if (error instanceof RefusedError && error.code === "not_found") return undefined;
      throw error;
    }
  }
}

/** Writes under a grant, or under another lock service's token. */
export class Documents extends Reader {
  readonly #transport: Transport;
  readonly #proof: Record<string, string>;

  constructor(transport: Transport, name: string, proof: string) {
    super(transport);
    this.#transport = transport;
    this.#proof = { [name]: header(name, proof) };
  }

  /** Creates or replaces a document. */
  async put(path: string, value: unknown, options?: WriteOptions): Promise<Written> {
    const content_type = "application/json";
    return this.write({ method: "PUT", path, content_type, body: stringify(value) }, options);
  }

  /** Applies a JSON Patch. */
  async patch(
    path: string,
    operations: readonly PatchOperation[],
    options?: WriteOptions,
  ): Promise<Written> {
    const content_type = "application/json-patch+json";
    return this.write(
      { method: "PATCH", path, content_type, body: stringify(operations) },
      options,
    );
  }

  /** Applies a JSON merge patch. */
  async merge(path: string, changes: unknown, options?: WriteOptions): Promise<Written> {
    const content_type = "application/merge-patch+json";
    return this.write({ method: "PATCH", path, content_type, body: stringify(changes) }, options);
  }

  /** Deletes a document. */
  async delete(path: string, options?: WriteOptions): Promise<Written> {
    return this.write({ method: "DELETE", path }, options);
  }

  protected async write(request: WriteRequest, options: WriteOptions = {}): Promise<Written> {
    checkOptions(options, ["key", "ifRevision", "ifAbsent", "signal"]);
    const { key = newKey(), ifRevision, ifAbsent, signal } = options;
    const { method, path, body } = request;
    const headers = { ...this.#proof };
    for (const [name, value] of Object.entries({
      "Content-Type": request.content_type,
      "Idempotency-Key": key,
      "If-Match": ifRevision === undefined ? request.if_match : `"${ifRevision}"`,
      "If-None-Match": ifAbsent ? "*" : undefined,
    })) {
      if (value !== undefined) headers[name] = header(name, value);
    }
    const route = `/v1/documents${urlPath(path)}`;
    const call: Call = { method, route, headers, signal, writes: { path, key } };
    if (body) call.body = () => body;
    const { value } = await this.send<Written>(call);
    return { status: value.status, revision: value.revision, key };
  }

  protected send<T>(call: Call): Promise<Reply<T>> {
    return this.#transport.send<T>(call);
  }
}
