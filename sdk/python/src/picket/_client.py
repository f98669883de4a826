import operator
import os
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Self, Unpack

from ._documents import Documents, Reader
from ._errors import FencedError
from ._grants import AcquireOptions, Claim, ask_for_grant
from ._keys import new_key
from ._lease import Lease
from ._proposals import Proposal
from ._secret import Secret
from ._transport import ClientOptions, Transport, check_options, post
from .replies import Approval, Request


class Client(Reader):
    """A worker's connection to one installation. `url` is one address or several."""

    def __init__(
        self, url: str | Sequence[str] | None = None, **options: Unpack[ClientOptions]
    ) -> None:
        super().__init__(Transport(url, options))
        self._leases: set[Lease] = set()

    async def acquire(self, scope: str | Claim, **options: Unpack[AcquireOptions]) -> Lease:
        """Take a scope, and renew its lease until it is released or lost."""
        check_options(options, AcquireOptions)
        claim = scope if isinstance(scope, Claim) else None
        fields = (
            {"scope": claim.scope, "claim": claim.secret.reveal()} if claim else {"scope": scope}
        )
        reply = await ask_for_grant(self._transport, "/v1/acquire", fields, options)
        given = reply.value
        lease = self._new_lease(given["scope"], given["epoch"], given["grant"], claim)
        async with lease._released_on_failure():
            await lease._start(reply)
        return lease

    @asynccontextmanager
    async def own(
        self, scope: str | Claim, **options: Unpack[AcquireOptions]
    ) -> AsyncIterator[Lease]:
        """Own a scope for a block, which raises `FencedError` if the lease was lost within it."""
        async with await self.acquire(scope, **options) as lease:
            yield lease

    async def adopt(self, env: Mapping[str, str] | None = None) -> Lease:
        """Use the grant that this process was started with, or the one in `env`.

        That of a `picket run` is only watched. A child from `Lease.hand_out` is renewed and
        released here; PICKET_KEEP is then removed from the process's environment, so that later
        calls and subprocesses only watch it.
        """
        env = os.environ if env is None else env
        scope, grant = env.get("PICKET_SCOPE"), env.get("PICKET_GRANT", "")
        match = re.fullmatch(r"([1-9][0-9]{0,15})\.[!-~]+", grant)
        if not scope or not match:
            raise FencedError(
                "grant_required",
                "PICKET_SCOPE and PICKET_GRANT name no grant; use: picket run SCOPE -- COMMAND",
            )
        lease = self._new_lease(scope, int(match[1]), grant)
        async with lease._released_on_failure():
            if env.get("PICKET_KEEP") != match[1]:
                await lease._adopt()
            else:
                await lease._start(await lease._ask(hurried=False))
                if env is os.environ:
                    os.environ.pop("PICKET_KEEP", None)
        return lease

    async def claim(self, action: str, *, request_id: str | None = None) -> Claim:
        """Claim an approved action. The same `request_id` returns the claim after a restart."""
        request_id = request_id or new_key()
        call = post("/v1/claims", action=action, request_id=request_id)
        call.writes = (action, request_id)
        given = (await self._transport.send(call)).value
        return Claim(action, given["scope"], given["request"], Secret(given["claim"]))

    async def propose(
        self,
        action: str,
        request: Request,
        *,
        reason: str,
        scope: str | None = None,
        wait: float | None = None,
        follows: str | None = None,
    ) -> Approval:
        """Propose a request from `picket.change`, wait for a person, and apply it once.

        It raises `ProposalError` if the request is not applied, also when `wait` seconds have
        passed. The proposal then stays, and the same call goes on where it was.
        """
        return await Proposal(self, action, wait).run(request, reason, scope, follows)

    def with_fencing_token(self, token: int) -> Documents:
        """Write with another lock service's token, where the policy's rule is `highest`."""
        return Documents(self._transport, operator.index(token))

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
async def adopt(env: Mapping[str, str] | None = None) -> AsyncIterator[Lease]:
    """`Client.adopt` for a block, with a client made from the environment."""
    async with Client() as client, await client.adopt(env) as lease:
        yield lease
