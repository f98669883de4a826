import type { ClientBase, Client as PgClient } from "pg";
import { RefusedError } from "./errors.js";

/**
 * Lends the connection to the work for as long as the transaction lasts. A later statement would
 * commit by itself, with no receipt, and on an exempt login with no fence.
 */
export class Loan {
  /** Whether the work ended the transaction. The connection is then closed. */
  endedEarly = false;
  readonly #connection: ClientBase;

  constructor(connection: ClientBase) {
    this.#connection = connection;
  }

  async during<T>(work: (connection: ClientBase) => T | PromiseLike<T>): Promise<T> {
    const connection = this.#connection;
    const wire = (connection as Partial<PgClient>).connection; // pg-native has none
    // Statements may be queued already, and only closing the socket keeps pg from sending them.
    const onReady = ({ status }: { status: string }) => {
      if (status !== "I") return;
      this.endedEarly = true;
      wire?.stream.destroy();
    };
    let over = false;
    const query = (...args: unknown[]) => {
      if (!over) return Reflect.apply(connection.query, connection, args);
      throw new RefusedError("invalid", "The transaction is over. Await every query in its work.");
    };
    const get = (target: ClientBase, name: PropertyKey) =>
      name === "query" ? query : Reflect.get(target, name);
    wire?.prependListener("readyForQuery", onReady);
    try {
      return await work(new Proxy(connection, { get }));
    } finally {
      over = true;
      wire?.off("readyForQuery", onReady);
    }
  }
}
