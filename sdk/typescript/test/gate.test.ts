// What only the fetch-style middleware has. What every gate must do is tested in sdk/scenarios.

import { setImmediate } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { serveFetch } from "../src/gate/fetch.js";
import { Permit } from "../src/gate/permit.js";
import type { Permits } from "../src/gate/permits.js";

test.each([
  ["its client hangs up", ["unknown"]],
  ["its body ends", ["unknown", "done"]],
])("an overdue call is reported truly when %s", async (event, expected) => {
  const reports: string[] = [];
  const finish = async (_id: string, outcome: string) => void reports.push(outcome);
  const permit = new Permit({ finish } as unknown as Permits, "1", [], 1);
  const cancel = vi.fn();
  let end = () => {};
  const body = new ReadableStream({
    start(controller) {
      end = () => controller.close();
    },
    cancel,
  });
  const request = new Request("http://localhost/");
  const response = await serveFetch(Promise.resolve(permit), request, () => new Response(body));
  await vi.waitUntil(() => permit.overdue, 60000);
  if (event === "its body ends") {
    end();
    await response.text();
  } else {
    await response.body?.cancel();
    await vi.waitUntil(() => cancel.mock.calls.length, 60000);
  }
  await setImmediate();
  expect(reports).toEqual(expected);
});
