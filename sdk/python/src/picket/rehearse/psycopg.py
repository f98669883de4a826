"""Rehearsals for psycopg 3."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, Unpack

import psycopg
from psycopg.rows import scalar_row

from .. import aio
from .._sync import Client
from ..psycopg import _require_idle
from . import _statements
from ._rehearsal import AsyncRehearsal, Rehearsal, RehearsalOptions, async_granted, granted

__all__ = ["async_rehearse", "rehearse"]


@contextmanager
def rehearse(
    connection: psycopg.Connection[Any],
    scope: str,
    *,
    target: str,
    client: Client | None = None,
    **options: Unpack[RehearsalOptions],
) -> Iterator[Rehearsal]:
    """Run a block as one transaction that cannot commit, and keep the rows that it would change.

    `client` is by default one made from the environment.
    """

    def send(statement: str, *values: str) -> Any:
        # Not the connection's own cursor type, which may write the grant into the SQL text.
        with psycopg.Cursor(connection, row_factory=scalar_row) as cursor:
            cursor.execute(statement, values or None, prepare=False)
            return cursor.fetchone() if cursor.description else None

    _require_idle(connection)
    with granted(client, scope, target, options) as (rehearsal, grant):
        with connection.transaction(force_rollback=True):
            _statements.begin(send, grant)
            yield rehearsal
            _statements.keep(send, grant)


@asynccontextmanager
async def async_rehearse(
    connection: psycopg.AsyncConnection[Any],
    scope: str,
    *,
    target: str,
    client: aio.Client | None = None,
    **options: Unpack[RehearsalOptions],
) -> AsyncIterator[AsyncRehearsal]:
    """`rehearse` for asyncio."""

    async def send(statement: str, *values: str) -> Any:
        async with psycopg.AsyncCursor(connection, row_factory=scalar_row) as cursor:
            await cursor.execute(statement, values or None, prepare=False)
            return await cursor.fetchone() if cursor.description else None

    _require_idle(connection)
    async with async_granted(client, scope, target, options) as (rehearsal, grant):
        async with connection.transaction(force_rollback=True):
            await _statements.async_begin(send, grant)
            yield rehearsal
            await _statements.async_keep(send, grant)
