"""Fenced transactions for psycopg 3."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, Unpack

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import scalar_row

from . import _bridge, _new_row, _postgres, aio
from ._grants import AcquireOptions
from ._sync import Client, Lease

__all__ = ["async_own_new", "async_transaction", "own_new", "transaction"]

_ENTER = "SELECT picket.enter(%s, %s)"
_DRAW = _new_row.draw("%s", "%s")


def _require_idle(connection: psycopg.BaseConnection[Any]) -> None:
    if connection.info.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
        raise ValueError("the connection is already in a transaction; commit or roll back first")


@contextmanager
def transaction(
    connection: psycopg.Connection[Any], lease: Lease, key: str | None = None
) -> Iterator[bool]:
    """Run a block as one transaction under the lease's grant.

    It yields False if `key` was applied before, and whatever the block does is then rolled back.
    """
    _postgres.check_key(key)
    _require_idle(connection)
    committing = False
    try:
        with connection.transaction() as current:
            # Not the connection's own cursor type, which may write the grant into the SQL text.
            with psycopg.Cursor(connection, row_factory=scalar_row) as cursor:
                cursor.execute(_postgres.GUARD, prepare=False)
                fresh = bool(cursor.execute(_ENTER, (lease.grant.reveal(), key)).fetchone())
            current.force_rollback = not fresh
            yield fresh
            with _postgres.unguarding():
                connection.execute(_postgres.UNGUARD, prepare=False)
            committing = fresh
    except Exception as error:
        broken = connection.broken
        meaning = _postgres.explain(lease._inner, error, key, broken=broken, committing=committing)
        if final := _bridge.run(meaning):
            raise final from error
        raise


@asynccontextmanager
async def async_transaction(
    connection: psycopg.AsyncConnection[Any], lease: aio.Lease, key: str | None = None
) -> AsyncIterator[bool]:
    """`transaction` for asyncio."""
    _postgres.check_key(key)
    _require_idle(connection)
    committing = False
    try:
        async with connection.transaction() as current:
            async with psycopg.AsyncCursor(connection, row_factory=scalar_row) as cursor:
                await cursor.execute(_postgres.GUARD, prepare=False)
                await cursor.execute(_ENTER, (lease.grant.reveal(), key))
                fresh = bool(await cursor.fetchone())
            current.force_rollback = not fresh
            yield fresh
            with _postgres.unguarding():
                await connection.execute(_postgres.UNGUARD, prepare=False)
            committing = fresh
    except Exception as error:
        broken = connection.broken
        if final := await _postgres.explain(
            lease, error, key, broken=broken, committing=committing
        ):
            raise final from error
        raise


@contextmanager
def own_new(
    connection: psycopg.Connection[Any],
    table: str,
    *,
    under: str,
    column: str = "id",
    owner: Client | Lease | None = None,
    **options: Unpack[AcquireOptions],
) -> Iterator[tuple[int, Lease]]:
    """Draw the next id from a table's sequence, and own the scope `under`/ID for a block.

    It yields the id and the lease. `owner` is a client, by default one made from the environment,
    or a supervising lease, which delegates the scope.
    """
    with connection.transaction(), psycopg.Cursor(connection, row_factory=scalar_row) as cursor:
        drawn = cursor.execute(_DRAW, (table, column)).fetchone()
    id = _new_row.require_id(drawn, table, column)
    with _new_row.own(id, under, owner, options) as owned:
        yield owned


@asynccontextmanager
async def async_own_new(
    connection: psycopg.AsyncConnection[Any],
    table: str,
    *,
    under: str,
    column: str = "id",
    owner: aio.Client | aio.Lease | None = None,
    **options: Unpack[AcquireOptions],
) -> AsyncIterator[tuple[int, aio.Lease]]:
    """`own_new` for asyncio."""
    async with connection.transaction():
        async with psycopg.AsyncCursor(connection, row_factory=scalar_row) as cursor:
            await cursor.execute(_DRAW, (table, column))
            drawn = await cursor.fetchone()
    id = _new_row.require_id(drawn, table, column)
    async with _new_row.async_own(id, under, owner, options) as owned:
        yield owned
