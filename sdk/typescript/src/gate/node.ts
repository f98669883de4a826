import type { ServerResponse } from "node:http";
import { PicketError } from "../errors.js";
import { type Permit, refusal, within } from "./permit.js";

/** How long the end of a reply waits for its handler to return. */
const returnPatienceMs = 50;

/**
 * Runs a handler under the permit that `asking` gives. The call has ended once the handler has both
 * returned and ended its response. The client's hanging up says nothing of that.
 */
export async function serveNode(
  asking: Promise<Permit | undefined>,
  response: ServerResponse,
  handle: () => unknown,
): Promise<void> {
  let permit: Permit | undefined;
  try {
    permit = await asking;
  } catch (error) {
    if (!(error instanceof PicketError)) throw error;
    const { status, headers, body } = refusal(error);
    response.writeHead(status, headers).end(body);
    return;
  }
  if (!permit) return void (await handle());
  // A handler that begins now would wait for ever for the request's body.
  if (response.destroyed || response.writableEnded) {
    return permit.finish("failed", "The request had ended before the call was made.");
  }
  // It runs in a later turn, when the response's end has been taken over.
  const handled = Promise.resolve().then(handle);
  finishAtEnd(permit, response, handled);
  try {
    await handled;
  } catch (error) {
    await permit.breakOff();
    throw error;
  }
}

/** Keeps back the end of the response until the permit is finished, unless the handler goes on. */
function finishAtEnd(permit: Permit, response: ServerResponse, handled: Promise<unknown>): void {
  const end = response.end;
  let ending = false;
  response.end = (...args: unknown[]) => {
    if (ending) return response;
    ending = true;
    // Frameworks look at headersSent to see whether a request has its answer.
    if (!response.headersSent) response.writeHead(response.statusCode);
    const finished = handled.then(
      () => permit.finishWith(response.statusCode),
      () => permit.breakOff(),
    );
    within(returnPatienceMs, handled)
      .then((returned) => (returned ? finished : undefined))
      .then(() => {
        response.end = end;
        Reflect.apply(end, response, args);
      })
      .catch((error) => response.destroy(error));
    return response;
  };
}
