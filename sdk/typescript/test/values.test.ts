import { expect, test, vi } from "vitest";
import * as picket from "../src/index.js";
import { parse, stringify } from "../src/json.js";
import { newKey } from "../src/keys.js";

const { ExactNumber, segment } = picket;

test.each([
  ["0.1", 0.1],
  ["1.50e2", 150],
  ["0.0", 0],
  ["9007199254740991", 9007199254740991],
  ["9007199254740992", 9007199254740992n],
  ["9007199254740993.0", new ExactNumber("9007199254740993.0")],
  ["1e400", new ExactNumber("1e400")],
  ["-1e-400", new ExactNumber("-1e-400")],
  ['"\\"9007199254740993\\\\"', '"9007199254740993\\'],
])("JSON keeps the value of %s", (text, value) => {
  expect(parse(text)).toStrictEqual(value);
  expect(parse(stringify([value]))).toStrictEqual([value]);
});

test("JSON keeps a key named __proto__, and a megabyte of escapes", () => {
  const text = `{"__proto__":{"n":9007199254740993},"text":"${"\\n".repeat(1 << 19)}"}`;
  expect(stringify(parse(text)) === text).toBe(true);
});

test.each([[undefined], [{ n: Number.NaN }], [[Infinity]]])("%o is not JSON", (value) => {
  expect(() => stringify(value)).toThrow(/not.* JSON/);
});

test("segment takes only what a target would spell alike", () => {
  expect([segment(17), segment(9007199254740993n)]).toEqual(["17", "9007199254740993"]);
  for (const value of [undefined, null, 1.5, 2 ** 53]) {
    expect(() => segment(value as never)).toThrow(/safe integer/);
  }
});

test("frameworks are told to stop only by what is final", () => {
  const busy = new picket.BusyError("scope_busy", "Wait.");
  expect(picket.stopOnFinal(undefined, busy)).toContain("scope_busy");
  expect(busy).not.toHaveProperty("status");
  for (const [Kind, status] of [
    [picket.FencedError, 403],
    [picket.OutcomeUnknownError, 409],
  ] as const) {
    const error = new Kind("code", "Stop.");
    expect(error.status).toBe(status);
    expect(() => picket.stopOnFinal(undefined, error)).toThrow(error);
  }
});

test("keys rise with time, and differ within an instant", () => {
  const now = vi.spyOn(Date, "now");
  const keys = [15, 16, 2 ** 44, 2 ** 44].map((ms) => {
    now.mockReturnValue(ms);
    return newKey();
  });
  now.mockRestore();
  expect(keys.toSorted().slice(0, 2)).toEqual(keys.slice(0, 2));
  expect(new Set(keys).size).toBe(4);
});
