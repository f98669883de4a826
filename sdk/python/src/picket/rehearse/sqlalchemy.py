"""Rehearsals for SQLAlchemy 2 on PostgreSQL, with a Connection or a Session."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from sqlalchemy import Connection, text
from sqlalchemy.orm import Session

from .. import aio
from .._secret import Secret
from .._sync import Client
from ..sqlalchemy import _server_binding, _Unlogged
from . import _statements
from ._rehearsal import AsyncRehearsal, Rehearsal, RehearsalOptions, async_granted, granted

if TYPE_CHECKING:  # importing these needs greenlet
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession

__all__ = ["async_rehearse", "rehearse"]


def _send(database: Connection | Session, statement: str, *values: str) -> Any:
    connection = database.connection() if isinstance(database, Session) else database
    if getattr(connection.connection.dbapi_connection, "autocommit", False):
        raise ValueError("a rehearsal cannot run at the AUTOCOMMIT isolation level")
    named = {f"v{i + 1}": _Unlogged(value) for i, value in enumerate(values)}
    with _server_binding(connection):
        result = connection.execute(text(_statements.numbered(statement, ":v{}")), named)
        return result.scalar() if result.returns_rows else None


def _begin(database: Connection | Session, grant: Secret) -> None:
    _statements.begin(partial(_send, database), grant)


def _keep(database: Connection | Session, grant: Secret, active: bool) -> None:
    if not active:
        raise _statements.ended_early()
    if isinstance(database, Session):
        database.flush()
    _statements.keep(partial(_send, database), grant)


@contextmanager
def rehearse(
    database: Connection | Session,
    scope: str,
    *,
    target: str,
    client: Client | None = None,
    **options: Unpack[RehearsalOptions],
) -> Iterator[Rehearsal]:
    """Run a block in place of `database.begin()`, and keep the rows that it would change.

    The block is flushed and rolled back. `client` is by default one made from the environment.
    """
    with granted(client, scope, target, options) as (rehearsal, grant):
        with database.begin() as current:
            _begin(database, grant)
            yield rehearsal
            _keep(database, grant, current.is_active)
            current.rollback()


@asynccontextmanager
async def async_rehearse(
    database: AsyncConnection | AsyncSession,
    scope: str,
    *,
    target: str,
    client: aio.Client | None = None,
    **options: Unpack[RehearsalOptions],
) -> AsyncIterator[AsyncRehearsal]:
    """`rehearse` for asyncio."""
    async with async_granted(client, scope, target, options) as (rehearsal, grant):
        async with database.begin() as current:
            await database.run_sync(_begin, grant)
            yield rehearsal
            await database.run_sync(_keep, grant, current.is_active)
            await current.rollback()
