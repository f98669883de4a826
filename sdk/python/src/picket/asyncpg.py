"""Fenced transactions for asyncpg, which always binds on the server and ignores PGOPTIONS."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Unpack

import asyncpg

from . import _new_row, _postgres, aio
from ._grants import AcquireOptions

__all__ = ["own_new", "transaction"]


def _broken(connection: asyncpg.Connection) -> bool:
    try:
        return bool(connection.is_closed())
    except asyncpg.InterfaceError:  # a pool takes a connection back as soon as it breaks
        return True


@asynccontextmanager
async def transaction(
    connection: asyncpg.Connection, lease: aio.Lease, key: str | None = None
) -> AsyncIterator[bool]:
    """Run a block as one transaction under the lease's grant.

    It yields False if `key` was applied before, and whatever the block does is then rolled back.
    """
    _postgres.check_key(key)
    if connection.is_in_transaction():
        raise ValueError("the connection is already in a transaction; commit or roll back first")
    current, committing = connection.transaction(), False
    try:
        await current.start()
        try:
            await connection.execute(_postgres.GUARD)
            enter = "SELECT picket.enter($1, $2)"
            fresh = await connection.fetchval(enter, lease.grant.reveal(), key)
            yield fresh
            with _postgres.unguarding():
                await connection.execute(_postgres.UNGUARD)
        except BaseException:
            with suppress(Exception):  # the first error says more
                await current.rollback()
            raise
        committing = fresh
        await (current.commit() if fresh else current.rollback())
    except Exception as error:
        if final := await _postgres.explain(
            lease, error, key, broken=_broken(connection), committing=committing
        ):
            raise final from error
        raise


@asynccontextmanager
async def own_new(
    connection: asyncpg.Connection | asyncpg.Pool,
    table: str,
    *,
    under: str,
    column: str = "id",
    owner: aio.Client | aio.Lease | None = None,
    **options: Unpack[AcquireOptions],
) -> AsyncIterator[tuple[int, aio.Lease]]:
    """Draw the next id from a table's sequence, and own the scope `under`/ID for a block.

    It yields the id and the lease. `owner` is a client, by default one made from the environment,
    or a supervising lease, which delegates the scope.
    """
    drawn = await connection.fetchval(_new_row.draw("$1", "$2"), table, column)
    id = _new_row.require_id(drawn, table, column)
    async with _new_row.async_own(id, under, owner, options) as owned:
        yield owned
