import { randomBytes } from "node:crypto";

/** A write's key or a request's id. They rise with time, so they are stored side by side. */
export function newKey(): string {
  return Date.now().toString(16).padStart(12, "0") + randomBytes(10).toString("hex");
}
