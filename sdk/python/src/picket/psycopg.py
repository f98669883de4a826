"""Fenced transactions for psycopg 3."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import scalar_row

from . import _bridge, _postgres, aio
from ._sync import Lease

__all__ = ["async_transaction", "transaction"]

_ENTER = "SELECT picket.enter(%s, %s)"


def _require_idle(connection: psycopg.BaseConnection[Any]) -> None:
    if connection.info.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
        raise ValueError("the connection is already in a transaction; commit or roll back first")


def _require_healthy(connection: psycopg.BaseConnection[Any]) -> None:
    if connection.info.transaction_status in (TransactionStatus.INERROR, TransactionStatus.UNKNOWN):
        raise _postgres.aborted()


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
                fresh = bool(cursor.execute(_ENTER, (lease.grant.reveal(), key)).fetchone())
            current.force_rollback = not fresh
            yield fresh
            _require_healthy(connection)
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
                await cursor.execute(_ENTER, (lease.grant.reveal(), key))
                fresh = bool(await cursor.fetchone())
            current.force_rollback = not fresh
            yield fresh
            _require_healthy(connection)
            committing = fresh
    except Exception as error:
        broken = connection.broken
        if final := await _postgres.explain(
            lease, error, key, broken=broken, committing=committing
        ):
            raise final from error
        raise
