"""Owns the scope of a row whose id has just been drawn from its table's sequence."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from typing import Any

from . import aio
from ._errors import RefusedError
from ._sync import Client, Lease


def draw(table: str, column: str) -> str:
    """Return the statement that draws an id, given the driver's two placeholders."""
    return f"SELECT nextval(pg_get_serial_sequence({table}, {column}))"


def require_id(drawn: int | None, table: str, column: str) -> int:
    if drawn is None:
        detail = f"The column {column} of {table} has no sequence. Name a serial or identity one."
        raise RefusedError("invalid", detail)
    return drawn


def _scope(under: str, id: int) -> str:
    return f"{under.removesuffix('/')}/{id}"


@contextmanager
def own(
    id: int, under: str, owner: Client | Lease | None, options: Any
) -> Iterator[tuple[int, Lease]]:
    with ExitStack() as stack:
        owner = owner or stack.enter_context(Client())
        take = owner.delegate if isinstance(owner, Lease) else owner.acquire
        with take(_scope(under, id), **options) as lease:
            yield id, lease


@asynccontextmanager
async def async_own(
    id: int, under: str, owner: aio.Client | aio.Lease | None, options: Any
) -> AsyncIterator[tuple[int, aio.Lease]]:
    async with AsyncExitStack() as stack:
        if owner is None:
            owner = aio.Client()
            stack.push_async_callback(owner.close)
        take = owner.delegate if isinstance(owner, aio.Lease) else owner.acquire
        async with await take(_scope(under, id), **options) as lease:
            yield id, lease
