// The servers are started by the Go tests in sdk/scenarios: make -C sdk test RUN=TestTypeScript.

import { randomUUID } from "node:crypto";
import { expect } from "vitest";

export function env(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; run: make -C sdk test`);
  return value;
}

export const unique = () => randomUUID();

async function asOperator(route: string, body?: object) {
  const response = await fetch(env("PICKET_URL") + route, {
    method: body ? "POST" : "GET",
    headers: {
      Authorization: `Bearer ${env("PICKET_TEST_ADMIN_TOKEN")}`,
      "Content-Type": "application/json",
    },
    body: JSON.stringify(body),
  });
  return response.json();
}

export const scopeState = (scope: string) => asOperator(`/v1/scopes/${scope}`);

export async function hold(scope: string) {
  const held = await asOperator("/v1/hold", { scope, reason: "test", wait_ms: 60000 });
  expect(held.containment).toBe("full");
}

export const failure = (promise: Promise<unknown>) =>
  promise.then(
    () => expect.unreachable("it succeeded"),
    (error) => error,
  );
