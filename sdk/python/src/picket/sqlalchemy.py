"""Fenced transactions for SQLAlchemy 2 on PostgreSQL, with a Connection or a Session."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, PoolProxiedConnection, event, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from . import _bridge, _postgres, aio
from ._errors import PicketError, RefusedError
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


@contextmanager
def _server_binding(connection: Connection) -> Iterator[None]:
    """Keep the grant out of the SQL text, which PostgreSQL logs with a failed statement."""
    name = connection.dialect.driver
    if name == "asyncpg":  # it has no other way
        yield
        return
    if name != "psycopg":
        raise ValueError(
            f"the driver {name} may write the grant into the SQL text, and so into "
            "PostgreSQL's log; use psycopg or asyncpg, as in postgresql+psycopg://"
        )
    import psycopg

    driver: Any = connection.connection.driver_connection
    usual = driver.cursor_factory
    driver.cursor_factory = psycopg.AsyncCursor if connection.dialect.is_async else psycopg.Cursor
    try:
        yield
    finally:
        driver.cursor_factory = usual


def _refuse_commit(connection: Connection) -> None:
    # SQLAlchemy sends no ROLLBACK after a failed commit, so the work would go out with the next.
    connection.invalidate()
    raise RefusedError(
        "invalid", "The block must not commit, so its work was undone. It is committed as it ends."
    )


class _Block:
    """Watches the connection while the caller's code has it."""

    def __init__(self) -> None:
        self.committing = False
        self._disconnected = False
        self._watched: tuple[Connection, PoolProxiedConnection] | None = None

    def enter(self, target: Connection | Session, grant: Secret, key: str | None) -> bool:
        connection = target.connection() if isinstance(target, Session) else target
        with _server_binding(connection):
            if getattr(connection.connection.dbapi_connection, "autocommit", False):
                raise ValueError(
                    "a fenced transaction cannot run at the AUTOCOMMIT isolation level"
                )
            values = {"grant": _Unlogged(grant.reveal()), "key": key}
            fresh = bool(connection.scalar(text("SELECT picket.enter(:grant, :key)"), values))
        event.listen(connection, "commit", _refuse_commit)
        self._watched = (connection, connection.connection)
        return fresh

    def prepare(self, target: Connection | Session, active: bool) -> None:
        if not active or (self._watched and not self._watched[1].is_valid):
            detail = "The transaction ended inside the block, so nothing was committed."
            raise RefusedError("invalid", detail)
        if isinstance(target, Session):
            target.flush()
        try:
            target.execute(text("SELECT 1"))
        except DBAPIError as error:
            if _postgres.sqlstate(error.orig) == "25P02":  # in_failed_sql_transaction
                raise _postgres.aborted() from None
            raise
        self.committing = True

    def leave(self) -> None:
        if self._watched:
            connection, pooled = self._watched
            event.remove(connection, "commit", _refuse_commit)
            self._disconnected = not pooled.is_valid  # the block may have caught the error
            if connection.invalidated and not connection.in_transaction():
                connection.rollback()  # sends nothing; a refused commit blocks the next begin

    async def explain(
        self, lease: aio.Lease, error: Exception, key: str | None
    ) -> PicketError | None:
        broken = self._disconnected or (
            isinstance(error, DBAPIError) and error.connection_invalidated
        )
        return await _postgres.explain(lease, error, key, broken=broken, committing=self.committing)


@contextmanager
def transaction(
    target: Connection | Session, lease: Lease, key: str | None = None
) -> Iterator[bool]:
    """Run a block as one transaction under the lease's grant, in place of `target.begin()`.

    It yields False if `key` was applied before, and whatever the block does is then rolled back.
    """
    _postgres.check_key(key)
    block = _Block()
    try:
        with target.begin() as current:
            try:
                fresh = block.enter(target, lease.grant, key)
                yield fresh
                if fresh:
                    block.prepare(target, current.is_active)
                elif current.is_active:
                    current.rollback()
            finally:
                block.leave()
    except Exception as error:
        if final := _bridge.run(block.explain(lease._inner, error, key)):
            raise final from error
        raise


@asynccontextmanager
async def async_transaction(
    target: AsyncConnection | AsyncSession, lease: aio.Lease, key: str | None = None
) -> AsyncIterator[bool]:
    """`transaction` for asyncio."""
    _postgres.check_key(key)
    block = _Block()
    try:
        async with target.begin() as current:
            try:
                fresh = await target.run_sync(block.enter, lease.grant, key)
                yield fresh
                if fresh:
                    await target.run_sync(block.prepare, current.is_active)
                elif current.is_active:
                    await current.rollback()
            finally:
                block.leave()
    except Exception as error:
        if final := await block.explain(lease, error, key):
            raise final from error
        raise
