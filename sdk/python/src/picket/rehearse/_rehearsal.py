"""A rehearsal's grant and its result, whichever driver runs the transaction."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from .. import _bridge, _postgres, aio
from .._errors import FencedError, PicketError, RefusedError
from .._grants import ask_for_grant
from .._secret import Secret
from .._sync import Client
from .._transport import Call, check_options, post
from ..replies import Approval, Request

# How long the server may take to read a rehearsal's rows.
_READ_SECONDS = 60


class RehearsalOptions(TypedDict, total=False):
    """Times are in seconds. The lifetime is a minute unless it is given, and ten at most."""

    also: Sequence[str]
    wait: float
    lifetime: float


class RowCount(TypedDict):
    target: str
    resource: str
    inserts: int
    updates: int
    deletes: int


class RowChange(TypedDict):
    """What the block did to one row, on the whole. A row maps columns to their text or None."""

    resource: str
    scope: str
    op: Literal["insert", "update", "delete"]
    key: dict[str, str | None]
    old: dict[str, str | None] | None
    new: dict[str, str | None] | None
    columns: list[str]


class _Page(TypedDict):
    counts: list[RowCount]
    unshown: list[str]
    sequences: list[str]
    request: Request
    changes: list[RowChange]
    next: NotRequired[str]


@dataclass
class _State:
    client: aio.Client | None
    target: str
    scope: str
    epoch: int
    grant: Secret
    page: _Page | None = None


def _connected(client: aio.Client | None) -> AbstractAsyncContextManager[aio.Client]:
    return nullcontext(client) if client else aio.Client()


async def _read(client: aio.Client, state: _State, after: str, limit: int) -> _Page:
    query: dict[str, str | int] = {"target": state.target, "after": after, "limit": limit}
    call = Call("GET", f"/v1/rehearsals/{state.epoch}", query=query, grace=_READ_SECONDS)
    page: _Page = (await client._transport.send(call)).value
    return page


class _Result:
    def __init__(self, state: _State) -> None:
        self._state = state

    def _page(self) -> _Page:
        if self._state.page is None:
            raise RefusedError(
                "invalid", "A rehearsal has a result only after its block has ended."
            )
        return self._state.page

    @property
    def counts(self) -> list[RowCount]:
        """How many rows of each table the block would change. It is empty if there are none."""
        return self._page()["counts"]

    @property
    def unshown(self) -> list[str]:
        """The tables without a record that the block may have written. That is not proposed."""
        return self._page()["unshown"]

    @property
    def sequences(self) -> list[str]:
        """The sequences that the block used. The numbers that it drew stay drawn."""
        return self._page()["sequences"]

    @property
    def request(self) -> Request:
        """The request that stands for the rows in a proposal."""
        return self._page()["request"]


class AsyncRehearsal(_Result):
    """What a block would have changed. It is filled in when the block ends."""

    async def changes(self) -> list[RowChange]:
        """Return every row, as it is and as it would be."""
        page = self._page()
        changes = list(page["changes"])
        async with _connected(self._state.client) as client:
            while "next" in page:
                page = await _read(client, self._state, page["next"], 1000)
                changes += page["changes"]
        return changes

    async def propose(
        self, action: str, *, reason: str, wait: float | None = None, follows: str | None = None
    ) -> Approval:
        """Propose the rows, and return once a person has approved them and they are applied.

        It raises as `Client.propose` does, with the approver's reason if they are declined.
        """
        async with _connected(self._state.client) as client:
            scope = self._state.scope
            return await client.propose(
                action, self.request, reason=reason, scope=scope, wait=wait, follows=follows
            )


class Rehearsal(_Result):
    """`AsyncRehearsal` for threads."""

    def __init__(self, state: _State) -> None:
        super().__init__(state)
        self._inner = AsyncRehearsal(state)

    changes = _bridge.blocking(AsyncRehearsal.changes)
    propose = _bridge.blocking(AsyncRehearsal.propose)


async def _begin(
    given: aio.Client | None, scope: str, target: str, options: RehearsalOptions
) -> _State:
    check_options(options, RehearsalOptions)
    async with _connected(given) as client:
        fields = {"scope": scope, "target": target}
        lease = (await ask_for_grant(client._transport, "/v1/rehearsals", fields, options)).value
    return _State(given, target, lease["scope"], lease["epoch"], Secret(lease["grant"]))


async def _end(state: _State, raised: BaseException | None) -> PicketError | None:
    """Release the grant, and read the result. Return an error to raise in place of `raised`."""
    lost = None
    async with _connected(state.client) as client:
        try:
            release = post("/v1/release", scope=state.scope, grant=state.grant.reveal())
            await client._transport.send(release)
        except PicketError as error:  # otherwise the grant runs out by itself
            lost = error if isinstance(error, FencedError) else None
        if raised is None:
            state.page = await _read(client, state, "0", 100)
    if not isinstance(raised, Exception) or isinstance(raised, PicketError):
        return None
    # The end of a grant shows in the database as a broken connection.
    return _postgres.rejection(raised) or lost


@asynccontextmanager
async def async_granted(
    client: aio.Client | None, scope: str, target: str, options: RehearsalOptions
) -> AsyncIterator[tuple[AsyncRehearsal, Secret]]:
    state = await _begin(client, scope, target, options)
    try:
        yield AsyncRehearsal(state), state.grant
    except BaseException as error:
        if final := await _end(state, error):
            raise final from error
        raise
    await _end(state, None)


@contextmanager
def granted(
    client: Client | None, scope: str, target: str, options: RehearsalOptions
) -> Iterator[tuple[Rehearsal, Secret]]:
    state = _bridge.run(_begin(client._inner if client else None, scope, target, options))
    try:
        yield Rehearsal(state), state.grant
    except BaseException as error:
        if final := _bridge.run(_end(state, error)):
            raise final from error
        raise
    _bridge.run(_end(state, None))
