// Sends a request to whichever server answers, and keeps track of what is in doubt. Most requests
// can be repeated: they read, or carry a request id, a key or a grant. The others are marked `once`.

import { setTimeout as sleep } from "node:timers/promises";
// Node's own fetch takes no CA file, and gives up on a queued acquire after five minutes.
import { Agent, buildConnector, fetch, type Response } from "undici";
import { authorization, type ClientOptions, checkOptions, servers, tls } from "./config.js";
import {
  type Doubt,
  inDoubt,
  isPassing,
  PicketError,
  RefusedError,
  refusal,
  UnreachableError,
} from "./errors.js";
import { parse, stringify } from "./json.js";

const maxReplyBytes = 16 << 20;
const maxTimerMs = 2 ** 31 - 1; // setTimeout takes a longer time for 1 ms

export interface Call {
  method: string;
  route: string;
  body?: () => string;
  headers?: Record<string, string>;
  signal?: AbortSignal | undefined;
  timeoutMs?: number;
  retryForMs?: number;
  /** How long the server may keep the request queued, and then take to have it acknowledged. */
  waitMs?: number;
  graceMs?: number;
  /** Set for a write, whose unanswered attempts the caller must hear of. */
  writes?: Doubt;
  /** Never send it again once it may have arrived. Set `writes` too. */
  once?: boolean;
}

export interface Reply<T> {
  value: T;
  etag: string;
  /** When the attempt that was answered began, by performance.now. */
  sent: number;
  /** An earlier attempt may have been applied. */
  doubt?: boolean;
}

interface Failure {
  error: PicketError;
  maybeApplied: boolean;
}

export function post(route: string, fields: object): Call {
  const body = stringify(fields);
  return { method: "POST", route, body: () => body };
}

export class Transport {
  readonly urls: readonly string[];
  readonly timeoutMs: number;
  readonly retryForMs: number;
  readonly #authorization: () => Promise<Record<string, string>>;
  readonly #agent: Agent;
  readonly #connectErrors = new WeakSet<object>();
  #preferred = 0;

  constructor(options: ClientOptions) {
    const files = ["tokenFile", "caFile", "certFile", "keyFile"] as const;
    checkOptions(options, ["url", "token", ...files, "timeoutMs", "retryForMs"]);
    this.urls = servers(options);
    this.timeoutMs = options.timeoutMs ?? 5000;
    this.retryForMs = options.retryForMs ?? 10000;
    if (!(this.timeoutMs > 0 && this.timeoutMs <= maxTimerMs && this.retryForMs >= 0)) {
      throw new RangeError(`timeoutMs must be 1 to ${maxTimerMs}, and retryForMs 0 or more`);
    }
    this.#authorization = authorization(options);
    const connect = buildConnector({ ...tls(options), timeout: this.timeoutMs });
    this.#agent = new Agent({
      headersTimeout: 0,
      bodyTimeout: 0,
      connect: (target, callback) =>
        connect(target, (...result) => {
          if (result[0]) this.#connectErrors.add(result[0]);
          callback(...result);
        }),
    });
  }

  /** Tries the servers in turn, each at least once, until one decides or time is up. */
  async send<T>(call: Call): Promise<Reply<T>> {
    call.signal?.throwIfAborted();
    const deadline = performance.now() + (call.waitMs ?? 0) + (call.retryForMs ?? this.retryForMs);
    const [first, count] = [this.#preferred, this.urls.length];
    let [pause, doubt] = [50, false];
    for (let attempts = 1; ; attempts++) {
      const index = (first + attempts - 1) % count;
      const result = await this.#attempt<T>(this.urls[index] as string, call);
      if (!("error" in result)) {
        this.#preferred = index;
        return { ...result, doubt };
      }
      doubt ||= result.maybeApplied;
      let again = isPassing(result.error) && !call.signal?.aborted;
      this.#preferred = again ? (index + 1) % count : index;
      if (doubt && call.once) again = false;
      if (again && attempts % count === 0) {
        again = performance.now() + pause < deadline && (await jitter(pause, call.signal));
        pause = Math.min(2 * pause, 1000);
      }
      if (again) continue;
      if (doubt && call.writes) throw inDoubt(result.error, call.writes);
      call.signal?.throwIfAborted();
      throw result.error;
    }
  }

  async close(): Promise<void> {
    await this.#agent.destroy();
  }

  async #attempt<T>(url: string, call: Call): Promise<Reply<T> | Failure> {
    const sent = performance.now();
    const limit = (call.timeoutMs ?? this.timeoutMs) + (call.waitMs ?? 0) + (call.graceMs ?? 0);
    const attempt = new AbortController();
    const timeUp = () => attempt.abort(new Error("no answer in time"));
    const cancel = () => attempt.abort(new Error("the call was aborted"));
    const timer = setTimeout(timeUp, Math.min(limit, maxTimerMs));
    call.signal?.addEventListener("abort", cancel);
    if (call.graceMs) this.#watch(url, attempt.signal).catch(timeUp);
    try {
      const response = await fetch(url + call.route, {
        method: call.method,
        headers: {
          ...(call.method === "POST" && { "Content-Type": "application/json" }),
          ...(await this.#authorization()),
          ...call.headers,
        },
        // As bytes, because fetch gives text a content type of its own.
        body: call.body && Buffer.from(call.body()),
        redirect: "manual",
        signal: attempt.signal,
        dispatcher: this.#agent,
      });
      return decode<T>(url, response, await readBody(response), sent);
    } catch (error) {
      if (error instanceof PicketError) return { error, maybeApplied: false };
      const cause = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
      // Only the text is kept: the cause may hold a socket, and so a request.
      const failure = new UnreachableError(
        "unavailable",
        `${url}: ${cause.message || cause.code}.`,
      );
      return { error: failure, maybeApplied: !this.#connectErrors.has(cause) };
    } finally {
      clearTimeout(timer);
      call.signal?.removeEventListener("abort", cancel);
      attempt.abort();
    }
  }

  /** Rejects once the server of a queued attempt stops answering: a paused one keeps the socket. */
  async #watch(url: string, until: AbortSignal): Promise<void> {
    for (;;) {
      await sleep(this.timeoutMs, undefined, { signal: until });
      const signal = AbortSignal.timeout(Math.ceil(this.timeoutMs));
      const options = { signal, redirect: "manual", dispatcher: this.#agent } as const;
      await readBody(await fetch(`${url}/healthz`, options));
    }
  }
}

/** Waits for up to `ms`, and says whether the signal allowed it. */
function jitter(ms: number, signal: AbortSignal | undefined): Promise<boolean> {
  return sleep((ms * (1 + Math.random())) / 2, true, { signal }).catch(() => false);
}

async function readBody(response: Response): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > maxReplyBytes) throw new Error(`the reply is over ${maxReplyBytes} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

function decode<T>(
  url: string,
  response: Response,
  body: string,
  sent: number,
): Reply<T> | Failure {
  const { status, headers } = response;
  let value: unknown;
  try {
    value = parse(body);
    if (response.ok) return { value: value as T, etag: headers.get("ETag") ?? "", sent };
  } catch {
    // It is reported below, by its status.
  }
  const { code, detail } = (value ?? {}) as { code?: unknown; detail?: unknown };
  if (typeof code === "string") {
    // Only a standby vouches that it did nothing; another server may have failed to commit.
    const maybeApplied = code === "unavailable" && !headers.has("Picket-Standby");
    return { error: refusal(code, String(detail ?? "")), maybeApplied };
  }
  const text = `${url} answered HTTP ${status}, and not as Picket does.`;
  if (status >= 300 && status < 500 && status !== 408 && status !== 429) {
    return {
      error: new RefusedError("invalid", `${text} Check the address.`),
      maybeApplied: false,
    };
  }
  return { error: new UnreachableError("unavailable", text), maybeApplied: true };
}
