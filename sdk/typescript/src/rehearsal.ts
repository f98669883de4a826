// A rehearsal's grant and its result, whichever driver runs the transaction.

import type { Client } from "./client.js";
import { checkOptions } from "./config.js";
import type { CallOptions, WriteRequest } from "./documents.js";
import { FencedError, PicketError } from "./errors.js";
import { askForGrant } from "./grants.js";
import type { ProposeOptions } from "./proposals.js";
import type { Approval, Row } from "./replies.js";
import type { Secret } from "./secret.js";
import { post } from "./transport.js";

// How long the server may take to read a rehearsal's rows.
const readMs = 60000;

export interface RehearsalOptions extends CallOptions {
  /** The database's name in Picket. */
  target: string;
  /** Up to 31 more scopes. */
  also?: readonly string[];
  /** How long to queue for a busy scope. Default: 0. */
  waitMs?: number;
  /** How long the work may take, up to 600000. Default: 60000. */
  lifetimeMs?: number;
}

export interface RowCount {
  target: string;
  resource: string;
  inserts: number;
  updates: number;
  deletes: number;
}

/** What the work did to one row, on the whole. */
export interface RowChange {
  resource: string;
  scope: string;
  op: "insert" | "update" | "delete";
  key: Row;
  old: Row | null;
  new: Row | null;
  columns: string[];
}

interface Page {
  scopes: [string, ...string[]];
  counts: RowCount[];
  unshown: string[];
  sequences: string[];
  request: WriteRequest & { target: string };
  changes: RowChange[];
  next?: string;
}

async function read(client: Client, epoch: string, query: Record<string, string>, o: CallOptions) {
  const route = `/v1/rehearsals/${epoch}?${new URLSearchParams(query)}`;
  const call = { method: "GET", route, graceMs: readMs, signal: o.signal };
  return (await client.transport.send<Page>(call)).value;
}

/** What some work would have changed. */
export class Rehearsal {
  /** How many rows of each table. It is empty if there are none. */
  readonly counts: readonly RowCount[];
  /** The tables without a record that the work may have written. That is not proposed. */
  readonly unshown: readonly string[];
  /** The sequences that the work used. The numbers that it drew stay drawn. */
  readonly sequences: readonly string[];
  readonly #client: Client;
  readonly #first: Page;

  /** @internal */
  constructor(client: Client, first: Page) {
    ({ counts: this.counts, unshown: this.unshown, sequences: this.sequences } = first);
    this.#client = client;
    this.#first = first;
  }

  /** Returns every row, as it is and as it would be. */
  async changes(options: CallOptions = {}): Promise<RowChange[]> {
    const { target, path } = this.#first.request;
    const changes = [...this.#first.changes];
    for (let after = this.#first.next; after; ) {
      const page = await read(this.#client, path, { target, after, limit: "1000" }, options);
      changes.push(...page.changes);
      after = page.next;
    }
    return changes;
  }

  /**
   * Proposes the rows, and resolves once a person has approved them and they are applied. It rejects
   * as `Client.propose` does, with the approver's reason if they are declined.
   */
  propose(action: string, options: Omit<ProposeOptions, "scope">): Promise<Approval> {
    const { request, scopes } = this.#first;
    return this.#client.propose(action, request, { ...options, scope: scopes[0] });
  }
}

/** Gives `run` a rehearsal's grant, releases that, and reads the rows that `run` has kept. */
export async function underRehearsal(
  client: Client,
  scope: string,
  options: RehearsalOptions,
  run: (grant: Secret) => Promise<void>,
): Promise<Rehearsal> {
  checkOptions(options, ["target", "also", "waitMs", "lifetimeMs", "signal"]);
  const { target } = options;
  const { held } = await askForGrant(
    client.transport,
    "/v1/rehearsals",
    { scope, target },
    options,
  );
  // If this fails for any other reason than that the grant has ended, it runs out by itself.
  const release = () =>
    client.transport.send(post("/v1/release", { scope, grant: held.grant.reveal() })).then(
      () => undefined,
      (error) => (error instanceof FencedError ? error : undefined),
    );
  try {
    await run(held.grant);
  } catch (error) {
    // The end of a grant shows in the database as a broken connection.
    const lost = await release();
    throw lost && !(error instanceof PicketError) ? Object.assign(lost, { cause: error }) : error;
  }
  await release();
  return new Rehearsal(client, await read(client, String(held.epoch), { target }, options));
}
