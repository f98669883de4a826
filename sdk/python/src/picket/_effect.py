"""Calls to services that cannot enforce a fence. They are tracked, and never fenced."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from ._errors import FencedError, PicketError, RefusedError, in_doubt
from ._secret import Secret
from ._transport import Transport, post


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

    def fail(self) -> None:
        """Record that the call certainly did not happen, so that it may be made again."""
        self._failed = True

    def __repr__(self) -> str:
        return f"<Effect {self.key!r} needed={self.needed}>"


async def finish(transport: Transport, grant: Secret, effect: Effect, ok: bool) -> bool:
    """Report how the block ended, and return whether that was recorded."""
    outcome = "failed" if effect._failed else "done" if ok else "unknown"

    async def report(result: object) -> None:
        route = f"/v1/effects/{quote(effect.id, safe='')}/finish"
        call = post(route, grant=grant.reveal(), outcome=outcome, result=result)
        try:
            record = (await transport.send(call)).value
            if record["state"] != outcome:
                raise FencedError(
                    "stale_or_unknown_epoch",
                    "The grant ended during the call, so the report decides nothing.",
                )
        except PicketError as error:
            if error.code in ("too_large", "invalid"):
                raise
            raise in_doubt(error, effect.scope, effect.key) from None

    if not ok:
        # The block's exception is the one to raise. Unreported, the effect ends as unknown.
        with suppress(PicketError):
            await report(None)
            return True
        return False
    try:
        await report(effect.result)
    except (TypeError, ValueError, RefusedError):
        await report(None)  # a result that cannot be stored must not lose the outcome
        raise
    return True
