// JSON that keeps every number's value. Node 20 gives a reviver no source text and a replacer no
// raw output, so a number that a double would change travels as a marked string.

import { randomUUID } from "node:crypto";

const numberPattern = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;
const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** A JSON number that neither `number` nor `bigint` holds as it is written. */
export class ExactNumber {
  readonly text: string;

  constructor(text: string) {
    if (!numberPattern.test(text)) throw new TypeError(`${text} is not a JSON number`);
    this.text = text;
  }

  toString(): string {
    return this.text;
  }
}

/** Returns the same text for all the ways of writing one value. */
function canonical(text: string): string | undefined {
  const match = numberPattern.exec(text);
  if (!match) return undefined;
  const [, sign, whole = "", fraction = "", exponent = "0"] = match;
  const digits = (whole + fraction).replace(/^0+/, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  if (end === 0) return "0";
  return `${sign}${digits.slice(0, end)}e${Number(exponent) - fraction.length + digits.length}`;
}

const isInteger = (text: string) => /^-?\d+$/.test(text);

function fitsNumber(text: string): boolean {
  const near = Number(text);
  return isInteger(text) ? Number.isSafeInteger(near) : canonical(String(near)) === canonical(text);
}

export function parse(text: string): unknown {
  const plain: unknown = JSON.parse(text); // so the pattern below only ever sees valid JSON
  const mark = randomUUID();
  const marked = text.replace(stringOrNumber, (token) =>
    token.startsWith('"') || fitsNumber(token) ? token : `"${mark}${token}"`,
  );
  if (marked.length === text.length) return plain;
  return JSON.parse(marked, (_key, value: unknown) => {
    if (typeof value !== "string" || !value.startsWith(mark)) return value;
    const number = value.slice(mark.length);
    return isInteger(number) ? BigInt(number) : new ExactNumber(number);
  });
}

export function stringify(value: unknown): string {
  const mark = randomUUID();
  const text: string | undefined = JSON.stringify(value, (_key, item: unknown) => {
    if (typeof item === "number" && !Number.isFinite(item)) {
      throw new TypeError(`${item} is not a JSON number`);
    }
    return typeof item === "bigint" || item instanceof ExactNumber ? `${mark}${item}` : item;
  });
  if (text === undefined) throw new TypeError(`${typeof value} is not JSON`);
  return text.includes(mark) ? text.replace(new RegExp(`"${mark}([^"]*)"`, "g"), "$1") : text;
}
