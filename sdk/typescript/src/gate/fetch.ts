import { setImmediate } from "node:timers/promises";
import { PicketError } from "../errors.js";
import { type Permit, refusal } from "./permit.js";

/** How much of a body is taken ahead of its reader, so that a short call ends without one. */
const aheadBytes = 64 << 10;

/** Runs a handler under the permit that `asking` gives, which lasts until the body has ended. */
export async function serveFetch(
  asking: Promise<Permit | undefined>,
  request: Request,
  handle: () => Response | Promise<Response>,
): Promise<Response> {
  let permit: Permit | undefined;
  try {
    permit = await asking;
  } catch (error) {
    if (!(error instanceof PicketError)) throw error;
    const { body, ...init } = refusal(error);
    return new Response(body, init);
  }
  if (!permit) return handle();
  try {
    const response = await handle();
    // A handler that fails after its client has gone may have given up on work that goes on.
    if (request.signal.aborted && response.status >= 500) await permit.breakOff();
    if (response.body) return new Response(watch(response.body, response.status, permit), response);
    await permit.finishWith(response.status);
    return response;
  } catch (error) {
    await permit.breakOff();
    throw error;
  }
}

function watch(body: ReadableStream<Uint8Array>, status: number, permit: Permit) {
  const reader = body.getReader();
  let cutOff = false;
  const read = async () => {
    try {
      const next = await reader.read();
      if (next.done && !cutOff) await permit.finishWith(status);
      return next.value;
    } catch (error) {
      await permit.breakOff();
      throw error;
    }
  };
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const chunk = await read();
        if (chunk) controller.enqueue(chunk);
        else controller.close();
      },
      // Cancelling the body would not say that the work behind it has stopped, so it is read on.
      cancel(reason) {
        const drain = async () => {
          while (!permit.overdue && (await read())) await setImmediate();
          cutOff = true; // a read that is waiting will now end as if the body had
          await reader.cancel(reason);
        };
        drain().catch(() => {}); // read has reported it
      },
    },
    new ByteLengthQueuingStrategy({ highWaterMark: aheadBytes }),
  );
}
