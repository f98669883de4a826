"""Rehearsals for asyncpg."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Unpack

import asyncpg

from .. import aio
from . import _statements
from ._rehearsal import AsyncRehearsal, RehearsalOptions, async_granted

__all__ = ["rehearse"]


@asynccontextmanager
async def rehearse(
    connection: asyncpg.Connection,
    scope: str,
    *,
    target: str,
    client: aio.Client | None = None,
    **options: Unpack[RehearsalOptions],
) -> AsyncIterator[AsyncRehearsal]:
    """Run a block as one transaction that cannot commit, and keep the rows that it would change.

    `client` is by default one made from the environment.
    """

    async def send(statement: str, *values: str) -> Any:
        return await connection.fetchval(_statements.numbered(statement, "${}"), *values)

    if connection.is_in_transaction():
        raise ValueError("the connection is already in a transaction; commit or roll back first")
    async with async_granted(client, scope, target, options) as (rehearsal, grant):
        current = connection.transaction()
        await current.start()
        try:
            await _statements.async_begin(send, grant)
            yield rehearsal
            await _statements.async_keep(send, grant)
        finally:
            with suppress(Exception):  # the first error says more
                await current.rollback()
