import math
import os
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Self, Unpack

from . import _json
from ._documents import Documents, Reader
from ._errors import FencedError, RefusedError
from ._keys import new_key
from ._lease import AcquireOptions, Claim, Lease
from ._secret import Secret
from ._transport import Call, ClientOptions, Transport, check_options, post

# How long an acquire may take beyond its wait, while the witness and the targets acknowledge.
_SETTLE_SECONDS = 10


def _milliseconds(name: str, seconds: float) -> int:
    if not 0 <= seconds < math.inf:
        raise RefusedError("invalid", f"{name} must be a finite number of seconds, 0 or more")
    return math.ceil(seconds * 1000)


def _acquire_call(scope: str | Claim, options: AcquireOptions) -> Call:
    check_options(options, AcquireOptions)
    fields: dict[str, object] = {"scope": scope, "request_id": new_key()}
    if isinstance(scope, Claim):
        fields |= {"scope": scope.scope, "claim": scope.secret.reveal()}
    for name in ("ttl", "lifetime"):
        if name in options:
            # To the server 0 means the default, which for a lifetime is no end at all.
            fields[f"{name}_ms"] = max(1, _milliseconds(name, options[name]))
    for option in ("after_epoch", "job", "attempt"):
        if (value := options.get(option)) is not None:
            fields[option] = value
    wait = _milliseconds("wait", options.get("wait", 0)) / 1000
    until = time.monotonic() + wait

    def body() -> bytes:
        left = max(0, until - time.monotonic())
        return _json.dumps(fields | {"wait_ms": _milliseconds("wait", left)})

    return Call("POST", "/v1/acquire", body, wait=wait, grace=_SETTLE_SECONDS)


class Client(Reader):
    """A worker's connection to one installation. `url` is one address or several."""

    def __init__(
        self, url: str | Sequence[str] | None = None, **options: Unpack[ClientOptions]
    ) -> None:
        super().__init__(Transport(url, options))
        self._leases: set[Lease] = set()

    async def acquire(self, scope: str | Claim, **options: Unpack[AcquireOptions]) -> Lease:
        """Take a scope, and renew its lease until it is released or lost."""
        reply = await self._transport.send(_acquire_call(scope, options))
        given, claim = reply.value, scope if isinstance(scope, Claim) else None
        lease = self._new_lease(given["scope"], given["epoch"], given["grant"], claim)
        try:
            await lease._start(reply)
        except BaseException:
            await lease.release()
            raise
        return lease

    @asynccontextmanager
    async def own(
        self, scope: str | Claim, **options: Unpack[AcquireOptions]
    ) -> AsyncIterator[Lease]:
        """Own a scope for a block, which raises `FencedError` if the lease was lost within it."""
        async with await self.acquire(scope, **options) as lease:
            yield lease

    async def adopt(self) -> Lease:
        """Use the grant of the `picket run` that started this process, which keeps the lease."""
        scope, grant = os.environ.get("PICKET_SCOPE"), os.environ.get("PICKET_GRANT", "")
        match = re.fullmatch(r"([1-9][0-9]{0,15})\.[!-~]+", grant)
        if not scope or not match:
            raise FencedError(
                "grant_required",
                "PICKET_SCOPE and PICKET_GRANT name no grant; use: picket run SCOPE -- COMMAND",
            )
        lease = self._new_lease(scope, int(match[1]), grant)
        try:
            await lease._adopt()
        except BaseException:
            await lease.release()
            raise
        return lease

    async def claim(self, action: str, *, request_id: str | None = None) -> Claim:
        """Claim an approved action. The same `request_id` returns the claim after a restart."""
        request_id = request_id or new_key()
        call = post("/v1/claims", action=action, request_id=request_id)
        call.writes = (action, request_id)
        given = (await self._transport.send(call)).value
        return Claim(action, given["scope"], given["request"], Secret(given["claim"]))

    def with_fencing_token(self, token: int) -> Documents:
        """Write with another lock service's token, where the policy's rule is `highest`."""
        return Documents(self._transport, "Picket-Fencing-Token", f"{token:d}")

    async def close(self) -> None:
        """Release the leases that still stand, and close the connections."""
        for lease in list(self._leases):
            await lease.release()
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"<Client {','.join(self._transport.urls)}>"

    def _new_lease(self, scope: str, epoch: int, grant: str, claim: Claim | None = None) -> Lease:
        lease = Lease(self._transport, scope, epoch, Secret(grant), claim)
        self._leases.add(lease)
        lease._on_end.append(lambda: self._leases.discard(lease))
        return lease


@asynccontextmanager
async def own(scope: str | Claim, **options: Unpack[AcquireOptions]) -> AsyncIterator[Lease]:
    """`Client.own`, with a client made from the environment."""
    async with Client() as client, client.own(scope, **options) as lease:
        yield lease


@asynccontextmanager
async def adopt() -> AsyncIterator[Lease]:
    """`Client.adopt` for a block, with a client made from the environment."""
    async with Client() as client, await client.adopt() as lease:
        yield lease
