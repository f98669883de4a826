import { expect, test } from "vitest";
import * as picket from "../src/index.js";

const held = new picket.FencedError("receiver_held", "Stop.");
const unreconciled = new picket.RefusedError("unreconciled", "Resolve it.");
const wrappers = [
  (cause: Error) => new Error("a framework's", { cause }),
  (inner: Error) => new AggregateError([new Error("another task's"), inner]),
  (error: Error) => Object.assign(new Error("a tool call's"), { error }),
];

test.for([
  held,
  new picket.FencedError("epoch_moved", "Stop."),
  new picket.OutcomeUnknownError("unavailable", "No answer.", { path: "drafts/17" }),
  unreconciled,
])("$code is found at any depth", (reason) => {
  let error: Error = reason;
  for (const wrap of Array(30).fill(wrappers).flat()) {
    error = wrap(error);
    expect(picket.stopReason(error)).toBe(reason);
  }
  expect(() => picket.stopOnFinal(undefined, error)).toThrow(reason);
});

test("what may be retried, or only quotes a rejection, is no reason", () => {
  for (const inner of [
    new picket.BusyError("scope_busy", "Wait."),
    new picket.UnreachableError("receiver_sealed", "Wait."),
    new picket.RefusedError("precondition_failed", "Read it again."),
    new Error("picket: receiver_held: a title that a user typed."),
  ]) {
    inner.cause = new AggregateError([inner]); // a cycle
    expect(picket.stopReason(inner.cause)).toBeUndefined();
  }
  for (const thrown of [undefined, null, "text"]) expect(picket.stopReason(thrown)).toBeUndefined();
});

test("a rejection is preferred to a doubt", () => {
  const both = new AggregateError([unreconciled, new Error("wrapped", { cause: held })]);
  expect(picket.stopReason(both)).toBe(held);
});
