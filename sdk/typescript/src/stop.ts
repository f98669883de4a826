// Finds the reason to stop in an error, however a framework or a driver has wrapped it.

import { endsWork, FencedError, PicketError, refusal } from "./errors.js";

// Knex puts the statement and a dash before the message.
const rejectionText = /(?:^| - )picket: (\w+): (.*)/s;
const denialText =
  /Policy 'picket-\w+' with binding \S+ denied request: picket: (\w+): ([^"\\\n]*)/;

/**
 * Returns the reason in `error` why the work must stop and not be retried, if it has one.
 *
 * It looks through `cause`, an `AggregateError`'s `errors` and any other property that holds errors.
 * A reason is a rejection, also in a driver's own error, or `epoch_moved`: these are a
 * `FencedError`, and are preferred. Otherwise it is an unknown outcome, or `unreconciled`.
 */
export function stopReason(error: unknown): PicketError | undefined {
  let doubt: PicketError | undefined;
  for (const each of wrapped(error)) {
    const found = each instanceof PicketError ? each : driverRejection(each);
    if (found instanceof FencedError) return found;
    if (found?.outcomeUnknown || found?.code === "unreconciled" || endsWork(found)) doubt ??= found;
  }
  return doubt;
}

/**
 * An `errorFunction` for OpenAI Agents, which otherwise asks the model to try again. Whatever has
 * a `stopReason` ends the run with it. The model is told of any other error.
 */
export function stopOnFinal(_context: unknown, error: unknown): string {
  const reason = stopReason(error);
  if (reason) throw reason;
  return `The tool failed: ${String(error)}`;
}

// Not instanceof, which fails for Node's own errors under a test runner that uses a sandbox.
function isError(value: unknown): value is Error {
  return typeof value === "object" && typeof (value as Error | null)?.message === "string";
}

/** Returns an error and all that it holds, outermost first and each once. */
export function wrapped(thrown: unknown): Set<Error> {
  const found = new Set([thrown].filter(isError));
  // The loop also visits what it adds.
  for (const error of found) {
    for (const { value } of Object.values(Object.getOwnPropertyDescriptors(error))) {
      for (const inner of [value].flat().filter(isError)) found.add(inner);
    }
  }
  return found;
}

/** Returns the refusal that PostgreSQL or Kubernetes gave, if this error of a driver is one. */
export function driverRejection(error: Error): PicketError | undefined {
  const state = "code" in error ? error.code : undefined;
  const pattern = state === "PK403" || state === "PK503" ? rejectionText : denialText;
  const [, code, detail = ""] = pattern.exec(error.message) ?? [];
  return code ? refusal(code, detail) : undefined;
}
