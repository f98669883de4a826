"""Proposes a request, waits for a person, and applies it once."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING, cast

from ._errors import (
    FencedError,
    FinalError,
    PicketError,
    RefusedError,
    UnreachableError,
    in_doubt,
)
from ._grants import SETTLE_SECONDS, milliseconds
from ._transport import Call, post
from .replies import Approval, Request

if TYPE_CHECKING:
    from ._client import Client
    from ._lease import Lease

_FINISHED = ("applied", "not_applied", "expired", "declined")
_UNUSED = ("approved", "claimed")
_PASSING = ("unavailable", "rate_limited", "scope_busy")
# The longest that the server waits for an action's state, and for a grant.
_ACTION_WAIT, _GRANT_WAIT = 60, 3600
# Only the proposer can claim, so one request id serves, and gets the claim back after a crash.
_CLAIM = "proposer"


class ProposalError(FinalError):
    """A proposal was not applied. `action` has its `state`, and in `decision` the reason given.

    The code is `not_approved` if it was declined, withdrawn or undecided or has expired,
    `precondition_failed` if it was approved and could not be applied, and `unreconciled` if an
    operator must find out.
    """

    action: Approval


def _refusal(action: Approval, failure: PicketError | None = None) -> ProposalError:
    name, state, code = action["action"], action["state"], "not_approved"
    by, decision, how = action.get("resolved_by"), action.get("decision"), action.get("detail")
    if state in ("unknown", "active"):
        code = "unreconciled"
        detail = (
            f"Action {name} is {state}: {how or 'its end is not recorded yet'}. "
            "Do not propose it again until an operator has looked."
        )
    elif state not in _FINISHED:
        detail = (
            f"Action {name} is still {state}, and the wait has ended. "
            "Make the same call again to go on waiting."
        )
    elif state == "expired":
        detail = f"Action {name} has expired: {how}."
    elif state == "declined":
        detail = f"{by} declined action {name}: {decision}"
    elif by:
        detail = f"{by} closed action {name} as not applied: {decision}"
    else:
        code, detail = "precondition_failed", f"Action {name} was approved, and not applied: {how}"
    if failure and failure.code != code:
        detail += f" Applying it failed: {failure}"
    error = ProposalError(code, detail, code == "unreconciled")
    error.action = action
    return error


class Proposal:
    """One call of `Client.propose`."""

    def __init__(self, client: "Client", name: str, wait: float | None) -> None:
        self._client, self._name = client, name
        seconds = float("inf") if wait is None else milliseconds("wait", wait) / 1000
        self._deadline = time.monotonic() + seconds

    async def run(
        self, request: Request, reason: str, scope: str | None, follows: str | None
    ) -> Approval:
        if request.get("target") and request["method"] not in ("PATCH", "ROWS"):
            raise RefusedError("invalid", "propose can apply only documents, fields and rows")
        if request.get("target") and scope is None:
            raise RefusedError("invalid", "a request for a target needs scope")
        call = post(
            "/v1/proposals",
            action=self._name,
            scope=request["path"] if scope is None else scope,
            request=request,
            reason=reason,
            follows=follows,
        )
        call.grace = SETTLE_SECONDS
        action = await self._send(call)
        while action["state"] != "applied":
            try:
                action = await self._advance(action)
            except PicketError as error:
                # A person may take days, so the wait outlasts an outage.
                if isinstance(error, FinalError) or error.code not in _PASSING or self._left < 1:
                    raise
                await asyncio.sleep(1)
        return action

    @property
    def _left(self) -> float:
        return max(0, self._deadline - time.monotonic())

    async def _advance(self, action: Approval) -> Approval:
        state = action["state"]
        if state in _UNUSED and action["request"]["method"] != "ROWS":  # the server applies rows
            return await self._claim_and_apply(action)
        if state in _FINISHED or state == "unknown" or self._left == 0:
            raise _refusal(action)
        return await self._await_change(state, self._left)

    async def _claim_and_apply(self, action: Approval) -> Approval:
        try:
            claim = await self._client.claim(self._name, request_id=_CLAIM)
            lease = await self._client.acquire(claim, wait=min(self._left, _GRANT_WAIT))
        except PicketError as error:
            # It may have been withdrawn, or another process of this worker may have its grant.
            with suppress(PicketError):
                if (now := await self._await_change("claimed", 0))["state"] not in _UNUSED:
                    return now
            if error.code in _PASSING and error.code != "scope_busy":
                # A claim whose reply was lost has applied nothing, and is safe to repeat.
                raise UnreachableError(error.code, error.detail) from error
            raise
        failure = None
        try:
            await self._apply(lease, action)
        except PicketError as error:
            failure = error
        finally:
            await lease.release()
        return await self._outcome(failure)

    async def _apply(self, lease: "Lease", action: Approval) -> None:
        if not action["request"].get("target"):
            await lease.apply()
            return
        route = f"/v1/approvals/{self._name}/send"
        call = post(route, scope=lease.scope, grant=lease.grant.reveal())
        call.grace = SETTLE_SECONDS
        await self._client._transport.send(call)

    async def _outcome(self, failure: PicketError | None) -> Approval:
        """Ask what became of the action. The receipt decides, not the reply to the write."""
        try:
            action = await self._await_change("active", _ACTION_WAIT)
        except PicketError as error:
            raise in_doubt(error, self._name, None) from error
        if action["state"] == "applied":
            return action
        if isinstance(failure, FencedError) and action["state"] == "not_applied":
            raise FencedError(failure.code, failure.detail)
        raise _refusal(action, failure) from failure

    async def _await_change(self, state: str, wait: float) -> Approval:
        wait = min(wait, _ACTION_WAIT)
        query: dict[str, str | int] = {"while": state, "wait_ms": milliseconds("wait", wait)}
        return await self._send(Call("GET", f"/v1/approvals/{self._name}", query=query, wait=wait))

    async def _send(self, call: Call) -> Approval:
        return cast(Approval, (await self._client._transport.send(call)).value)
