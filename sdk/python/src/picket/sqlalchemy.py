"""Fenced transactions for SQLAlchemy 2 on PostgreSQL, with a Connection or a Session."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING

from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from . import _bridge, _postgres, aio
from ._secret import Secret
from ._sync import Lease

if TYPE_CHECKING:  # importing these needs greenlet
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession

__all__ = ["async_transaction", "transaction"]


class _Unlogged(str):
    """SQLAlchemy puts the repr of each parameter in its log, and the parameter in its errors."""

    def __repr__(self) -> str:
        return "[secret]"

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, ("[secret]",)


def _enter(target: Connection | Session, grant: Secret, key: str | None) -> bool:
    connection = target.connection() if isinstance(target, Session) else target
    if getattr(connection.connection.dbapi_connection, "autocommit", False):
        raise ValueError("a fenced transaction cannot run at the AUTOCOMMIT isolation level")
    values = {"grant": _Unlogged(grant.reveal()), "key": key}
    return bool(connection.scalar(text("SELECT picket.enter(:grant, :key)"), values))


def _prepare(target: Connection | Session) -> None:
    if isinstance(target, Session):
        target.flush()
    try:
        target.execute(text("SELECT 1"))
    except DBAPIError as error:
        if _postgres.sqlstate(error.orig) == "25P02":  # in_failed_sql_transaction
            raise _postgres.aborted() from None
        raise


def _broken(error: Exception) -> bool:
    return isinstance(error, DBAPIError) and error.connection_invalidated


@contextmanager
def transaction(
    target: Connection | Session, lease: Lease, key: str | None = None
) -> Iterator[bool]:
    """Run a block as one transaction under the lease's grant, in place of `target.begin()`.

    It yields False if `key` was applied before, and whatever the block does is then rolled back.
    """
    committing = False
    try:
        with target.begin() as current:
            fresh = _enter(target, lease.grant, key)
            yield fresh
            if fresh:
                _prepare(target)
                committing = True
            else:
                current.rollback()
    except Exception as error:
        broken = _broken(error)
        meaning = _postgres.explain(lease._inner, error, key, broken=broken, committing=committing)
        if final := _bridge.run(meaning):
            raise final from error
        raise


@asynccontextmanager
async def async_transaction(
    target: AsyncConnection | AsyncSession, lease: aio.Lease, key: str | None = None
) -> AsyncIterator[bool]:
    """`transaction` for asyncio."""
    committing = False
    try:
        async with target.begin() as current:
            fresh = await target.run_sync(_enter, lease.grant, key)
            yield fresh
            if fresh:
                await target.run_sync(_prepare)
                committing = True
            else:
                await current.rollback()
    except Exception as error:
        broken = _broken(error)
        if final := await _postgres.explain(
            lease, error, key, broken=broken, committing=committing
        ):
            raise final from error
        raise
