import os
import pickle
import typing
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx
import pytest

import picket
from picket import Write, replies


@pytest.fixture
def staff():
    with picket.Operator(token=os.environ["PICKET_TEST_ADMIN_TOKEN"], timeout=30) as operator:
        yield operator


def test_an_incident_is_stopped_seen_undone_and_resumed(client, staff, name):
    lease = client.acquire(name)
    results = lease.batch(Write.put(f"{name}/{n}", n) for n in range(5))
    assert [result.status for result in results] == ["applied"] * 5

    hold = staff.hold(name, reason="Wrong", wait=60)
    assert (hold["containment"], hold["ended_grants"]) == ("full", 1)
    since = datetime.now(UTC) - timedelta(hours=1)
    first = staff.changes(name, epoch=hold["epoch"], since=since, limit=3)
    rest = staff.changes(name, epoch=hold["epoch"], since=since, after=first["next"])
    assert (first["more"], rest["more"]) == (True, False)
    assert [c["new"]["body"] for c in first["changes"] + rest["changes"]] == list("01234")

    plan = staff.undo(name)
    assert (plan["state"], staff.get(f"{name}/4").value) == ("planned", 4)
    assert staff.undo(name, apply=True, plan=plan["plan"], reason="Wrong")["state"] == "done"
    assert staff.get(f"{name}/4") is None

    with pytest.raises(picket.FencedError, match="epoch_moved"):
        staff.resume(name, reason="Found", expect_epoch=hold["epoch"])
    seen = staff.scope(name)["epoch"]
    assert staff.resume(name, reason="Found", expect_epoch=seen)["state"] == "vacant"
    [last] = staff.events(name, newest=True, limit=1, kind="resumed")["events"]
    assert last["reason"] == "Found"


def test_a_refused_undo_comes_with_its_conflicts(client, staff, name):
    for value in (1, 2):
        with client.own(name) as lease:
            lease.put(name, value)
    first = staff.changes(name)["changes"][0]["epoch"]
    with pytest.raises(picket.UndoError, match="precondition_failed") as caught:
        staff.undo(name, epoch=first, apply=True, reason="Wrong")
    assert pickle.loads(pickle.dumps(caught.value)).undo["parts"][0]["conflict_count"] == 1
    for widening in ({"executor": ""}, {"epoch": 0}):
        with pytest.raises(picket.RefusedError, match="is empty"):
            staff.undo(name, apply=True, reason="Wrong", **widening)
    with pytest.raises(TypeError, match="exector"):
        staff.undo(name, apply=True, reason="Wrong", exector="b")
    assert staff.get(name).value == 2


def test_an_approved_action_is_activated(client, staff, name):
    request = {"method": "PUT", "path": name, "content_type": "application/json", "body": "45"}
    assert staff.approve(name, name, request, ttl=600, reason="Agreed")["state"] == "approved"

    def work():
        with client.own(client.claim(name), wait=90) as lease:
            lease.apply()

    with ThreadPoolExecutor() as pool:
        working = pool.submit(work)
        while not (state := staff.scope(name))["waiters"]:
            assert not working.done()
        staff.activate(name, state["waiters"][0]["id"], reason="Go", expect_epoch=state["epoch"])
        working.result()
    assert (staff.action(name)["state"], staff.get(name).value) == ("applied", 45)


def test_a_proposal_is_approved_by_its_digest_or_declined(staff, name):
    headers = {"Authorization": f"Bearer {os.environ['PICKET_TOKEN']}"}
    request = {"method": "PUT", "path": name, "content_type": "application/json", "body": "45"}
    for action in (f"{name}-yes", f"{name}-no"):
        proposal = {"action": action, "scope": name, "request": request, "reason": "More"}
        url = os.environ["PICKET_URL"] + "/v1/proposals"
        httpx.post(
            url, json=proposal, headers=headers, timeout=90, trust_env=False
        ).raise_for_status()
    assert len(staff.proposals(name)["approvals"]) == 2

    shown = staff.preview(f"{name}-yes")
    assert shown["proposed"] == "45"
    with pytest.raises(picket.FencedError, match="request_mismatch"):
        staff.approve_proposal(f"{name}-yes", "0" * 64, ttl=600, reason="Fine")
    approved = staff.approve_proposal(
        f"{name}-yes",
        shown["approval"]["digest"],
        ttl=600,
        reason="Fine",
        activate=True,
        expect_epoch=shown["epoch"],
        expect_revision=shown["revision"],
    )
    assert (approved["state"], "activated_by" in approved) == ("approved", True)
    declined = staff.decline(f"{name}-no", reason="Twice")
    assert (declined["state"], declined["decision"]) == ("declined", "Twice")


def test_an_effect_that_a_hold_left_unknown_is_resolved(client, staff, name):
    with pytest.raises(picket.FencedError), client.acquire(name).effect("pay"):
        [effect] = staff.hold(name, reason="Wrong", wait=60)["outstanding"]
    assert staff.resolve_effect(effect["id"], "done", reason="Seen", result=7)["result"] == 7


def test_the_types_name_only_fields_that_the_api_has():
    described = httpx.get(os.environ["PICKET_URL"] + "/openapi.json", timeout=90, trust_env=False)
    schemas = described.json()["components"]["schemas"]
    types = {name: kind for name, kind in vars(replies).items() if typing.is_typeddict(kind)}
    assert "Hold" in types
    for name, kind in types.items():
        assert kind.__annotations__.keys() <= schemas[name]["properties"].keys(), name
