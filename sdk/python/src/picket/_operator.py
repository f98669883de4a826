"""An operator's calls: stop, see, undo and resume."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Self, TypedDict, Unpack, cast

from . import replies
from ._documents import Reader
from ._errors import FinalError, OutcomeUnknownError, PicketError, RefusedError
from ._grants import SETTLE_SECONDS, milliseconds
from ._keys import new_key
from ._scope import scope_route, url_name
from ._transport import Call, ClientOptions, Transport, check_options, post

# Reading or planning over a large record of changes may take this long.
_LONG_WORK_SECONDS = 300
_UNDO_WAIT_SECONDS = 20


class Selection(TypedDict, total=False):
    """Which changes, besides a scope. A change must match all that is given."""

    epoch: int
    executor: str
    since: datetime
    target: str


class EventFilter(TypedDict, total=False):
    actor: str
    kind: str
    since: datetime
    until: datetime
    after: int
    before: int
    newest: bool
    limit: int


class UndoError(FinalError):
    """An undo was refused or failed. `undo` has the conflicts, and the receivers that are done."""

    undo: replies.Undo


class Operator(Reader):
    """A connection for staff. It takes the arguments of `Client`. Times are in seconds."""

    def __init__(
        self, url: str | Sequence[str] | None = None, **options: Unpack[ClientOptions]
    ) -> None:
        super().__init__(Transport(url, options))

    async def hold(
        self,
        scope: str | None = None,
        *,
        executor: str | None = None,
        reason: str,
        wait: float = 5,
        expect_epoch: int | None = None,
    ) -> replies.Hold:
        """End the grants that overlap a scope, or those of an executor, and allow no new one.

        It waits up to `wait` for every receiver. A partial hold is no error: check `containment`.
        """
        call = post(
            "/v1/hold",
            **_fields({"scope": scope, "executor": executor}),
            reason=reason,
            expect_epoch=expect_epoch,
            wait_ms=milliseconds("wait", wait),
            request_id=new_key(),
        )
        call.grace, call.writes = wait, (scope or "/", None)
        return cast(replies.Hold, await self._send(call))

    async def resume(
        self,
        scope: str | None = None,
        *,
        executor: str | None = None,
        reason: str,
        expect_epoch: int | None = None,
    ) -> replies.Scope:
        """Lift exactly one hold. For a scope, `expect_epoch` is its epoch as you last saw it."""
        subject = _fields({"scope": scope, "executor": executor})
        call = post("/v1/resume", **subject, reason=reason, expect_epoch=expect_epoch)
        return cast(replies.Scope, await self._decide(call, scope))

    async def activate(
        self, scope: str, waiter: str, *, reason: str, expect_epoch: int
    ) -> replies.Scope:
        """Give a scope to the waiting request with this id, and end the grants in its way."""
        fields = {"scope": scope, "waiter": waiter, "reason": reason, "expect_epoch": expect_epoch}
        return cast(replies.Scope, await self._decide(post("/v1/activate", **fields), scope))

    async def approve(
        self,
        action: str,
        scope: str,
        request: replies.Request,
        *,
        ttl: float,
        reason: str,
        follows: str | None = None,
    ) -> replies.Approval:
        """Approve one exact request, which one worker may claim within `ttl`."""
        fields = {"action": action, "scope": scope, "request": request, "follows": follows}
        call = post("/v1/approvals", **fields, ttl_ms=milliseconds("ttl", ttl), reason=reason)
        return cast(replies.Approval, await self._decide(call, scope))

    async def proposals(
        self, scope: str | None = None, *, after: str | None = None, limit: int | None = None
    ) -> replies.ApprovalList:
        """Return a page of the proposals that wait for a decision."""
        query = _fields({"state": "proposed", "scope": scope, "after": after, "limit": limit})
        return cast(
            replies.ApprovalList, await self._send(Call("GET", "/v1/approvals", query=query))
        )

    async def preview(self, action: str) -> replies.Preview:
        """Show what an action would change now, with the digest and epoch for approving it."""
        call = Call("GET", f"/v1/approvals/{url_name(action)}/preview", grace=SETTLE_SECONDS)
        return cast(replies.Preview, await self._send(call))

    async def approve_proposal(
        self,
        action: str,
        digest: str,
        *,
        ttl: float,
        reason: str,
        activate: bool = False,
        expect_epoch: int | None = None,
        expect_revision: int | None = None,
    ) -> replies.Approval:
        """Approve the proposal whose digest you were shown. `activate` also grants it its scope."""
        call = post(
            f"/v1/approvals/{url_name(action)}/approve",
            digest=digest,
            ttl_ms=milliseconds("ttl", ttl),
            reason=reason,
            activate=activate,
            expect_epoch=expect_epoch,
            expect_revision=expect_revision,
        )
        call.grace, call.writes = _LONG_WORK_SECONDS, ("/", None)  # rows are applied at once
        return cast(replies.Approval, await self._send(call))

    async def decline(self, action: str, *, reason: str) -> replies.Approval:
        """Decline a proposal. Its proposer sees the reason."""
        call = post(f"/v1/approvals/{url_name(action)}/decline", reason=reason)
        return cast(replies.Approval, await self._decide(call, None))

    async def action(self, action: str) -> replies.Approval:
        """Describe an action."""
        call = Call("GET", f"/v1/approvals/{url_name(action)}")
        return cast(replies.Approval, await self._send(call))

    async def resolve_effect(
        self, id: str, outcome: Literal["done", "failed"], *, reason: str, result: object = None
    ) -> replies.Effect:
        """Settle an unknown effect, such as one in a hold's `outstanding`."""
        route = f"/v1/effects/{url_name(id)}/resolve"
        call = post(route, outcome=outcome, reason=reason, result=result)
        return cast(replies.Effect, await self._decide(call, None))

    async def scope(self, scope: str = "/") -> replies.Scope:
        """Return a scope's state, epoch, holder, waiters and holds."""
        return cast(replies.Scope, await self._send(Call("GET", scope_route(scope))))

    async def changes(
        self,
        scope: str | None = None,
        *,
        after: str | None = None,
        limit: int | None = None,
        wait: float = 0,
        **selection: Unpack[Selection],
    ) -> replies.ChangeList:
        """Return a page of what grants have changed. While `more`, pass `next` as `after`."""
        check_options(selection, Selection)
        query = _fields({"scope": scope, "after": after or None, "limit": limit, **selection})
        call = _waiting_read("/v1/changes", query, wait)
        call.grace = _LONG_WORK_SECONDS
        return cast(replies.ChangeList, await self._send(call))

    async def undo(
        self,
        scope: str | None = None,
        *,
        apply: bool = False,
        reason: str | None = None,
        plan: str | None = None,
        skip_conflicts: bool = False,
        **selection: Unpack[Selection],
    ) -> replies.Undo:
        """Plan an undo, or with `apply` take the changes back, and wait for the end.

        With the `plan` of an earlier reply, it changes nothing if there is now anything else to
        take back. One that is refused or fails raises `UndoError`.
        """
        check_options(selection, Selection)
        call = post(
            "/v1/undo",
            **_fields({"scope": scope, "plan": plan, **selection}),
            apply=apply,
            reason=reason,
            skip_conflicts=skip_conflicts,
            request_id=new_key(),
            wait_ms=0,
        )
        call.grace, call.writes = _LONG_WORK_SECONDS, (scope or "/", None) if apply else None
        undo: replies.Undo = await self._send(call)
        while undo["state"] == "running":
            undo = await self._follow_undo(undo["id"], apply)
        if "code" in undo:
            error = UndoError(undo["code"], undo.get("detail", ""), undo["state"] == "failed")
            error.undo = undo
            raise error
        return undo

    async def events(
        self, scope: str | None = None, *, wait: float = 0, **filters: Unpack[EventFilter]
    ) -> replies.EventList:
        """Return a page of evidence. To follow it, pass `next` as `after`, and `wait`."""
        check_options(filters, EventFilter)
        call = _waiting_read("/v1/events", _fields({"scope": scope, **filters}), wait)
        return cast(replies.EventList, await self._send(call))

    async def close(self) -> None:
        """Close the connections."""
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"<Operator {','.join(self._transport.urls)}>"

    async def _send(self, call: Call) -> Any:
        return (await self._transport.send(call)).value

    async def _decide(self, call: Call, scope: str | None) -> Any:
        """Send a decision that has no request id, and so must not be repeated."""
        call.once, call.grace, call.writes = True, SETTLE_SECONDS, (scope or "/", None)
        return await self._send(call)

    async def _follow_undo(self, id: str, applying: bool) -> replies.Undo:
        call = _waiting_read(f"/v1/undo/{url_name(id)}", {}, _UNDO_WAIT_SECONDS)
        try:
            return cast(replies.Undo, await self._send(call))
        except PicketError as error:
            if not applying:
                raise
            advice = "Each receiver ends wholly undone or untouched. Run the same undo again."
            detail = f"{error.detail} {advice}"
            raise OutcomeUnknownError("unavailable", detail, True) from None


def _waiting_read(route: str, query: Mapping[str, Any], wait: float) -> Call:
    return Call("GET", route, query={**query, "wait_ms": milliseconds("wait", wait)}, grace=wait)


def _fields(given: Mapping[str, object]) -> dict[str, Any]:
    """Leave out what is None, and write times as the API takes them."""
    fields: dict[str, Any] = {}
    for name, value in given.items():
        # The server takes these for "not given", and an undo would then select more than was meant.
        if value == "" or (name == "epoch" and value == 0):
            raise RefusedError("invalid", f"{name} is empty. Give one, or leave it out.")
        if isinstance(value, datetime):
            fields[name] = value.astimezone().isoformat()  # a naive time is local, as in Python
        elif value is not None:
            fields[name] = value
    return fields
