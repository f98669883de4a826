"""Fenced transactions for SQLAlchemy 2 on PostgreSQL, with a Connection or a Session."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Unpack

from sqlalchemy import Connection, PoolProxiedConnection, event, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from . import _bridge, _new_row, _postgres, aio
from ._errors import PicketError, RefusedError
from ._grants import AcquireOptions
from ._secret import Secret
from ._sync import Client, Lease

if TYPE_CHECKING:  # importing these needs greenlet
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession

__all__ = ["async_own_new", "async_transaction", "own_new", "transaction"]

_DRAW = text(_new_row.draw(":table", ":column"))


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
    raise _postgres.ended_early()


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
            connection.execute(text(_postgres.GUARD))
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
        with _postgres.unguarding():
            target.execute(text(_postgres.UNGUARD))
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


def _draw(target: Connection | Session, table: str, column: str) -> int | None:
    """Leave the target in no transaction if it was in none, so that a fenced one can follow."""
    with nullcontext() if target.in_transaction() else target.begin():
        drawn: int | None = target.scalar(_DRAW, {"table": table, "column": column})
    return drawn


@contextmanager
def own_new(
    target: Connection | Session,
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
    drawn = _draw(target, table, column)
    id = _new_row.require_id(drawn, table, column)
    with _new_row.own(id, under, owner, options) as owned:
        yield owned


@asynccontextmanager
async def async_own_new(
    target: AsyncConnection | AsyncSession,
    table: str,
    *,
    under: str,
    column: str = "id",
    owner: aio.Client | aio.Lease | None = None,
    **options: Unpack[AcquireOptions],
) -> AsyncIterator[tuple[int, aio.Lease]]:
    """`own_new` for asyncio."""
    drawn = await target.run_sync(_draw, table, column)
    id = _new_row.require_id(drawn, table, column)
    async with _new_row.async_own(id, under, owner, options) as owned:
        yield owned
