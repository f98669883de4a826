"""Calls to services that cannot enforce a fence. They are tracked, and never fenced."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from ._errors import FencedError, OutcomeUnknownError, PicketError, RefusedError, in_doubt
from ._grants import explain_old_server
from ._keys import new_key
from ._scope import canonical, url_name
from ._transport import Reply, post

if TYPE_CHECKING:
    from ._lease import Lease


class Effect:
    """Make the call only if `needed`, pass it `key`, and set `result` to what it returned.

    If it is not needed, an earlier attempt made it and `result` is that attempt's. `carried` says
    that an earlier attempt may have made it, and the policy trusts the service to deduplicate.
    """

    def __init__(self, record: Mapping[str, Any]) -> None:
        self.id: str = record["id"]
        self.key: str = record["key"]
        self.scope: str = record["scope"]
        self.needed: bool = record["state"] == "open"
        self.carried: bool = record.get("carried", False)
        self.result: Any = record.get("result")
        self._failed = False
        self._process = os.getpid()

    def fail(self) -> None:
        """Record that this call certainly did not happen, so that it may be made again.

        A carried effect stays unknown even so, and its block raises `OutcomeUnknownError`.
        """
        self._failed = True

    def __repr__(self) -> str:
        return f"<Effect {self.key!r} needed={self.needed}>"

    def _outcome(self, ok: bool) -> str:
        if self._failed:
            return "unknown" if self.carried else "failed"
        return "done" if ok else "unknown"


@contextmanager
def earlier_doubt_raised(effect: Effect) -> Iterator[None]:
    """Keep a caller who has failed a carried effect from going on as if no call had been made."""

    def check(cause: Exception | None) -> None:
        if effect.needed and effect.carried and effect._failed:
            detail = "This attempt did not make the call, but an earlier one may have."
            raise OutcomeUnknownError(
                "unreconciled", detail, True, effect.scope, effect.key
            ) from cause

    try:
        yield
    except FencedError:
        raise
    except Exception as error:
        check(error)
        raise
    check(None)


class Effects:
    """The effects that one process has under way with one lease."""

    def __init__(self, lease: "Lease") -> None:
        self._lease = lease
        self._running: set[tuple[str, str]] = set()  # each is named by its scope and key
        self._unanswered: dict[tuple[str, str], str] = {}  # request ids, by effect

    async def begin(
        self, key: str, description: str, scope: str | None, fingerprint: str | None
    ) -> Effect:
        self._lease.check()
        for option, value in (("scope", scope), ("fingerprint", fingerprint)):
            if value == "":
                raise RefusedError("invalid", f"The effect's {option} is empty. Give one, or None.")
        name = (canonical(scope or self._lease.scope), key)
        if name in self._running:
            raise RefusedError("unreconciled", f"Effect {key!r} is unfinished under this lease.")
        self._running.add(name)
        try:
            reply = await self._send_begin(name, description=description, fingerprint=fingerprint)
        except RefusedError as error:
            raise explain_old_server(error) from None
        finally:
            self._running.discard(name)
        if (state := reply.value["state"]) not in ("open", "done"):
            raise RefusedError("unreconciled", f"Effect {key!r} is {state}; resolve it.")
        effect = Effect(reply.value)
        if effect.needed:
            self._running.add(name)
            if lost := self._lease.error:  # nothing downstream would stop the call
                effect.fail()
                await self.finish(effect, False)
                raise lost
        return effect

    async def finish(self, effect: Effect, ok: bool) -> None:
        """Report how the block ended. `ok` says that it raised nothing."""
        # A child that was forked inside the block leaves it too, while its parent makes the call.
        if not effect.needed or effect._process != os.getpid():
            return
        outcome = effect._outcome(ok)
        if not ok:
            # The block's exception is the one to raise. Unreported, the effect ends as unknown.
            with suppress(PicketError):
                await self._report(effect, outcome, None)
            return
        try:
            await self._report(effect, outcome, effect.result)
        except (TypeError, ValueError, RefusedError):
            # A result that cannot be stored must not lose the outcome.
            await self._report(effect, outcome, None)
            raise

    async def _send_begin(self, name: tuple[str, str], **more: object) -> Reply:
        # The id is kept until a begin succeeds. One whose reply was lost may have opened the
        # effect, and only the same id can then make the call.
        request_id = self._unanswered.setdefault(name, new_key())
        (scope, key), send = name, self._lease._send
        fields = {"scope": scope, "grant": self._lease.grant.reveal(), "key": key, **more}
        try:
            reply = await send(post("/v1/effects", **fields, request_id=request_id), scope)
        except RefusedError as error:
            if 'unknown field "request_id"' not in error.detail:
                raise
            # An older server refuses the field, and takes every caller for the first.
            reply = await send(post("/v1/effects", **fields), scope)
        del self._unanswered[name]
        return reply

    async def _report(self, effect: Effect, outcome: str, result: object) -> None:
        route = f"/v1/effects/{url_name(effect.id)}/finish"
        call = post(route, grant=self._lease.grant.reveal(), outcome=outcome, result=result)
        try:
            record = (await self._lease._transport.send(call)).value
            if record["state"] != outcome:
                raise FencedError(
                    "stale_or_unknown_epoch",
                    "The grant ended during the call, so the report decides nothing.",
                )
        except PicketError as error:
            if error.code in ("too_large", "invalid"):
                raise
            raise in_doubt(error, effect.scope, effect.key) from None
        self._running.discard((effect.scope, effect.key))
