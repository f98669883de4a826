import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { RefusedError } from "./errors.js";

export interface ClientOptions {
  /** One address or several. Default: PICKET_URL, else http://127.0.0.1:7411. */
  url?: string | readonly string[];
  /** Default: PICKET_TOKEN. */
  token?: string;
  /** Read for every attempt, so that it can be rotated. Default: PICKET_TOKEN_FILE. */
  tokenFile?: string;
  /** PEM certificates to trust instead of the usual ones. Default: PICKET_CA_FILE. */
  caFile?: string;
  /** A client certificate. Default: PICKET_CERT_FILE. */
  certFile?: string;
  /** Its key. Default: PICKET_KEY_FILE. */
  keyFile?: string;
  /** The limit on one attempt. Default: 5000. */
  timeoutMs?: number;
  /** How long a call goes on trying. Default: 10000. */
  retryForMs?: number;
}

/** Refuses a misspelt option, which could be the one that keeps the work safe. */
export function checkOptions<T extends object>(options: T, known: readonly (keyof T)[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name as keyof T));
  if (unknown) throw new TypeError(`unknown option ${unknown}; there are ${known.join(", ")}`);
}

export function servers({ url }: ClientOptions): string[] {
  const given = url ?? (process.env.PICKET_URL || "http://127.0.0.1:7411");
  const texts = (typeof given === "string" ? given.split(",") : given)
    .map((text) => text.trim())
    .filter(Boolean);
  if (!texts.length || !texts.every((t) => /^https?:\/\/[^@?#]+$/i.test(t) && URL.canParse(t))) {
    throw new TypeError("url (PICKET_URL) must list addresses like https://HOST:PORT, no password");
  }
  return texts.map((text) => new URL(text).href.replace(/\/$/, ""));
}

export function tls(options: ClientOptions): Record<"ca" | "cert" | "key", Buffer | undefined> {
  const read = (file: string | undefined) => (file ? readFileSync(file) : undefined);
  return {
    ca: read(options.caFile ?? process.env.PICKET_CA_FILE),
    cert: read(options.certFile ?? process.env.PICKET_CERT_FILE),
    key: read(options.keyFile ?? process.env.PICKET_KEY_FILE),
  };
}

/** Returns a function, where no inspection finds the token. */
export function authorization(options: ClientOptions): () => Promise<Record<string, string>> {
  let { token, tokenFile } = options;
  if (token !== undefined && tokenFile !== undefined) {
    throw new TypeError("give token or tokenFile, not both");
  }
  if (token === undefined && tokenFile === undefined) {
    token = process.env.PICKET_TOKEN || undefined;
    tokenFile = process.env.PICKET_TOKEN_FILE;
  }
  if (token === undefined && !tokenFile) {
    if (options.certFile ?? process.env.PICKET_CERT_FILE) return async () => ({});
    throw new TypeError(
      "no token: set PICKET_TOKEN or PICKET_TOKEN_FILE, or pass one as an option",
    );
  }
  return async () => {
    const text = (token ?? (await readToken(tokenFile ?? ""))).trim();
    if (!/^[!-~]+$/.test(text)) {
      throw new RefusedError("unauthenticated", "the token must be one word of printable ASCII");
    }
    return { Authorization: `Bearer ${text}` };
  };
}

async function readToken(file: string): Promise<string> {
  try {
    return await readFile(file, "utf8");
  } catch (error) {
    throw new RefusedError("unauthenticated", `cannot read the token file: ${String(error)}`);
  }
}
