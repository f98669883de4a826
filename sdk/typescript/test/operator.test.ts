import { afterAll, expect, test } from "vitest";
import { Client, Operator, UndoError } from "../src/index.js";
import { env, failure, unique } from "./support.js";

const client = new Client({ timeoutMs: 30000 });
const staff = new Operator({ token: env("PICKET_TEST_ADMIN_TOKEN"), timeoutMs: 30000 });
afterAll(() => Promise.all([client.close(), staff.close()]));

const reason = "A test";
const putting = (path: string) => ({
  method: "PUT",
  path,
  content_type: "application/json",
  body: "45",
});

test("an incident is stopped, seen, undone and resumed", async () => {
  const scope = unique();
  const lease = await client.acquire(scope);
  await lease.batch([0, 1, 2, 3, 4].map((n) => ({ op: "put", path: `${scope}/${n}`, value: n })));

  const hold = await staff.hold(scope, { reason, waitMs: 60000 });
  expect(hold).toMatchObject({ containment: "full", ended_grants: 1 });
  const selected = { scope, epoch: hold.epoch, since: new Date(Date.now() - 3600000) };
  const first = await staff.changes({ ...selected, limit: 3 });
  const rest = await staff.changes({ ...selected, after: first.next });
  expect([first.more, rest.more]).toEqual([true, false]);
  expect([...first.changes, ...rest.changes].map((c) => c.new?.body).join("")).toBe("01234");

  const { plan, state } = await staff.undo(selected);
  expect([state, (await staff.get(`${scope}/4`))?.value]).toEqual(["planned", 4]);
  expect((await staff.undo({ ...selected, apply: true, plan, reason })).state).toBe("done");
  expect(await staff.get(`${scope}/4`)).toBeUndefined();

  await expect(staff.resume(scope, { reason, expectEpoch: hold.epoch })).rejects.toThrow(
    "epoch_moved",
  );
  const expectEpoch = (await staff.scope(scope)).epoch;
  expect((await staff.resume(scope, { reason, expectEpoch })).state).toBe("vacant");
  const { events } = await staff.events({ scope, kind: "resumed", newest: true, limit: 1 });
  expect(events).toMatchObject([{ reason }]);
});

test("a refused undo comes with its conflicts", async () => {
  const scope = unique();
  for (const value of [1, 2]) await client.own(scope, (lease) => lease.put(scope, value));
  const epoch = (await staff.changes({ scope })).changes[0].epoch;
  const error = await failure(staff.undo({ scope, epoch, apply: true, reason }));
  expect(error).toBeInstanceOf(UndoError);
  expect([error.code, error.undo.parts[0].conflict_count]).toEqual(["precondition_failed", 1]);
  for (const widening of [{ executor: "" }, { epoch: 0 }, { exector: "b" }]) {
    await expect(staff.undo({ scope, apply: true, reason, ...widening })).rejects.toThrow(
      /is empty|exector/,
    );
  }
  expect((await staff.get(scope))?.value).toBe(2);
});

test("an approved action is activated", async () => {
  const scope = unique();
  await staff.approve(scope, scope, putting(scope), { ttlMs: 600000, reason });
  const working = client.own(await client.claim(scope), (lease) => lease.apply(), {
    waitMs: 60000,
  });
  await expect
    .poll(async () => (await staff.scope(scope)).waiters, { timeout: 60000 })
    .toHaveLength(1);
  const { waiters, epoch } = await staff.scope(scope);
  await staff.activate(scope, waiters[0].id, { reason, expectEpoch: epoch });
  await working;
  expect((await staff.action(scope)).state).toBe("applied");
});

test("a proposal is approved by its digest, or declined", async () => {
  const [scope, yes, no] = [unique(), unique(), unique()];
  for (const action of [yes, no]) {
    await fetch(`${env("PICKET_URL")}/v1/proposals`, {
      method: "POST",
      headers: { Authorization: `Bearer ${env("PICKET_TOKEN")}` },
      body: JSON.stringify({ action, scope, request: putting(scope), reason }),
    });
  }
  expect((await staff.proposals({ scope })).approvals).toHaveLength(2);

  const { approval, epoch, revision, proposed } = await staff.preview(yes);
  expect(proposed).toBe("45");
  const terms = {
    ttlMs: 600000,
    reason,
    activate: true,
    expectEpoch: epoch,
    expectRevision: revision,
  };
  await expect(staff.approveProposal(yes, "0".repeat(64), terms)).rejects.toThrow(
    "request_mismatch",
  );
  expect(await staff.approveProposal(yes, approval.digest, terms)).toHaveProperty("activated_by");
  expect(await staff.decline(no, { reason })).toMatchObject({
    state: "declined",
    decision: reason,
  });
});

test("an effect that a hold left unknown is resolved", async () => {
  const lease = await client.acquire(unique());
  const hold = () => staff.hold(lease.scope, { reason, waitMs: 60000 });
  await failure(lease.effect("pay", () => hold().then(() => 1)));
  const [{ id }] = (await staff.scope(lease.scope)).outstanding;
  expect((await staff.resolveEffect(id, "done", { reason, result: 7 })).result).toBe(7);
});
