// The built-in documents. Every write has a key, so repeating it changes nothing twice.

import { checkOptions } from "./config.js";
import { inDoubt, PicketError, RefusedError, refusal } from "./errors.js";
import { settleMs } from "./grants.js";
import { stringify } from "./json.js";
import { newKey } from "./keys.js";
import { urlPath } from "./scope.js";
import type { Secret } from "./secret.js";
import { type Call, post, type Reply, type Transport } from "./transport.js";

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

/** One write of a batch. `value` is the document, the JSON Patch or the merge patch. */
export type Write = Omit<WriteOptions, "signal"> & { path: string } & (
    | { op: "put" | "merge"; value: unknown }
    | { op: "patch"; value: readonly PatchOperation[] }
    | { op: "delete"; value?: undefined }
  );

interface BatchResult {
  written?: Written;
  problem?: { code: string; detail: string };
}

const forms = {
  put: { method: "PUT", content_type: "application/json" },
  patch: { method: "PATCH", content_type: "application/json-patch+json" },
  merge: { method: "PATCH", content_type: "application/merge-patch+json" },
};

function requestFor(op: Write["op"], path: string, value?: unknown): WriteRequest {
  if (op === "delete") return { method: "DELETE", path };
  if (!Object.hasOwn(forms, op)) throw new TypeError(`op must be put, patch, merge or delete`);
  return { ...forms[op], path, body: stringify(value) };
}

/** Adds the key and the preconditions, as an item of a batch has them. */
function withOptions(
  request: WriteRequest,
  { key = newKey(), ifRevision, ifAbsent }: WriteOptions,
) {
  // In a batch that would be no key, and a retry would apply the write twice.
  if (!key) throw new RefusedError("invalid", "The key is empty. Name the write, or omit it.");
  const if_match = ifRevision === undefined ? request.if_match : `"${ifRevision}"`;
  return { ...request, key, if_match, if_none_match: ifAbsent ? "*" : undefined };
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
  readonly #proof: { grant?: string; fencing_token?: bigint };

  /** @internal `proof` is a grant, or a fencing token. */
  constructor(transport: Transport, proof: Secret | bigint) {
    super(transport);
    this.#transport = transport;
    this.#proof = typeof proof === "bigint" ? { fencing_token: proof } : { grant: proof.reveal() };
  }

  /** Creates or replaces a document. */
  async put(path: string, value: unknown, options?: WriteOptions): Promise<Written> {
    return this.write(requestFor("put", path, value), options);
  }

  /** Applies a JSON Patch. */
  async patch(
    path: string,
    operations: readonly PatchOperation[],
    options?: WriteOptions,
  ): Promise<Written> {
    return this.write(requestFor("patch", path, operations), options);
  }

  /** Applies a JSON merge patch. */
  async merge(path: string, changes: unknown, options?: WriteOptions): Promise<Written> {
    return this.write(requestFor("merge", path, changes), options);
  }

  /** Deletes a document. */
  async delete(path: string, options?: WriteOptions): Promise<Written> {
    return this.write(requestFor("delete", path), options);
  }

  /**
   * Sends up to 1,000 writes in one request, and returns the result or the error of each. They are
   * applied in order, and one's refusal undoes no other. It rejects only if none of them can have
   * been applied.
   */
  async batch(
    writes: readonly Write[],
    { signal }: CallOptions = {},
  ): Promise<(Written | PicketError)[]> {
    const items = writes.map((write) => {
      checkOptions(write, ["op", "path", "value", "key", "ifRevision", "ifAbsent"]);
      return {
        ...withOptions(requestFor(write.op, write.path, write.value), write),
        ...this.#proof,
      };
    });
    if (!items[0]) return [];
    const { path: first } = items[0];
    const call = { ...post("/v1/batch", { writes: items }), graceMs: settleMs, signal };
    const { value, doubt } = await this.#transport
      .send<{ results: BatchResult[] }>({ ...call, writes: { path: first } })
      .catch((error: unknown) => {
        if (!(error instanceof PicketError)) throw error;
        if (!error.outcomeUnknown) throw this.explain(error, first);
        return {
          value: { results: items.map((): BatchResult => ({ problem: error })) },
          doubt: true,
        };
      });
    return items.map(({ path, key }, i) => {
      const { written, problem } = value.results[i] ?? {};
      if (written) return { status: written.status, revision: written.revision, key };
      const { code = "unavailable", detail = "The reply has no result for it." } = problem ?? {};
      const error = refusal(code, detail);
      const unknown = doubt || code === "unavailable";
      return this.explain(unknown ? inDoubt(error, { path, key }) : error, path);
    });
  }

  protected async write(request: WriteRequest, options: WriteOptions = {}): Promise<Written> {
    checkOptions(options, ["key", "ifRevision", "ifAbsent", "signal"]);
    const { method, path, body, key, ...rest } = withOptions(request, options);
    const headers: Record<string, string> = {};
    for (const [name, value] of Object.entries({
      "Content-Type": rest.content_type,
      "Idempotency-Key": key,
      "If-Match": rest.if_match,
      "If-None-Match": rest.if_none_match,
      "Picket-Grant": this.#proof.grant,
      "Picket-Fencing-Token": this.#proof.fencing_token?.toString(),
    })) {
      if (value !== undefined) headers[name] = header(name, value);
    }
    const route = `/v1/documents${urlPath(path)}`;
    const call: Call = { method, route, headers, signal: options.signal, writes: { path, key } };
    if (body) call.body = () => body;
    const { value } = await this.send<Written>(call);
    return { status: value.status, revision: value.revision, key };
  }

  protected async send<T>(call: Call, path = call.writes?.path): Promise<Reply<T>> {
    try {
      return await this.#transport.send<T>(call);
    } catch (error) {
      throw error instanceof PicketError ? this.explain(error, path) : error;
    }
  }

  /** @internal A lease learns from a receiver's error here. */
  explain(error: PicketError, _path?: string): PicketError {
    return error;
  }
}
