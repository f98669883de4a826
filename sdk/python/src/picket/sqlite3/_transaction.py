import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress

from .. import aio
from .._errors import FencedError, OutcomeUnknownError, PicketError
from .._stop import driver_rejection
from .._sync import Lease
from ._attempt import Attempt
from ._tables import Tables


def transaction(
    connection: sqlite3.Connection,
    lease: Lease | aio.Lease,
    key: str | None = None,
    *,
    payload: str = "",
    scopes: Sequence[str] | None = None,
) -> AbstractContextManager[bool]:
    """Run a block as one transaction under the lease's grant. The block must not commit.

    It yields False if `key` was applied before, and whatever the block does is then rolled back.
    The same key with another `payload` or other `scopes` is refused. Rows outside `scopes`, by
    default the lease's, are rejected.
    """
    return Change(connection, Attempt(lease, key, payload, scopes)).committed()


def savepoint(
    connection: sqlite3.Connection,
    lease: Lease | aio.Lease,
    key: str | None = None,
    *,
    payload: str = "",
    scopes: Sequence[str] | None = None,
) -> AbstractContextManager[bool]:
    """`transaction` inside a transaction of your own, which you then commit.

    An exception undoes only the block. A rejection is not recorded: your rollback would erase it.
    """
    if not connection.in_transaction:
        raise ValueError("the connection is in no transaction; begin one, or use transaction")
    return Change(connection, Attempt(lease, key, payload, scopes)).checked()


class Change:
    """Runs a caller's block under an attempt."""

    def __init__(self, connection: sqlite3.Connection, attempt: Attempt) -> None:
        self._tables, self._attempt = Tables(connection), attempt
        self._rejected: PicketError | None = None  # by this file, and not by some other receiver

    @contextmanager
    def committed(self) -> Iterator[bool]:
        tables, attempt = self._tables, self._attempt
        if tables.connection.in_transaction:
            raise ValueError("the connection is already in a transaction; commit, or use savepoint")
        tables.run("BEGIN IMMEDIATE")
        try:
            with self.checked() as fresh:
                yield fresh
            tables.connection.execute("COMMIT")
        except PicketError as error:
            if error is self._rejected:
                # The block is undone, so the record is all that commits. The rejection stands
                # without it.
                with suppress(PicketError):
                    tables.record_rejection(error.code, attempt.epoch, attempt.scopes[0])
                    tables.run("COMMIT")
            raise
        finally:
            self._roll_back()

    @contextmanager
    def checked(self) -> Iterator[bool]:
        tables, attempt = self._tables, self._attempt
        tables.close_session()  # the lock comes first: a snapshot from before a hold cannot get it
        state = tables.read(attempt.epoch, attempt.scopes)
        entry, observed = state.entry or {}, ""
        if rejection := attempt.rejection(state):
            entry, observed = {"scope": attempt.scopes[0]}, self._observe(rejection)
        elif attempt.request:
            attempt.key = entry["action"]
        fresh = not attempt.has_receipt(tables, entry)
        with self._session(observed, keep=fresh):
            if fresh:  # first, so that it goes too if SQLite rolls back by itself in the block
                attempt.keep_receipt(tables, entry)
            yield fresh
            if not observed and (rejection := attempt.rejection(state)):  # the lifetime has ended
                raise self._reject(rejection)

    def _observe(self, rejection: PicketError) -> str:
        """Raise a rejection, unless every table in the scopes is only observed. Return its code."""
        modes = self._tables.modes(self._attempt.scopes)
        if not modes and rejection.code == "stale_or_unknown_epoch":
            detail = f"No protected table of this file has rows in {self._attempt.scopes[0]}"
            advice = "so no grant there is open in it. See: picket protect"
            rejection = FencedError(rejection.code, f"{detail}, {advice}")
        if modes != {"observe"} or self._attempt.request:
            raise self._reject(rejection)
        return rejection.code

    def _reject(self, rejection: PicketError) -> PicketError:
        self._rejected = rejection
        return rejection

    @contextmanager
    def _session(self, observed: str, *, keep: bool) -> Iterator[None]:
        """Open the protected tables for a block, and close them whatever happens."""
        self._tables.run("SAVEPOINT picket")
        try:
            self._tables.open_session(self._attempt.epoch, self._attempt.scopes, observed)
            yield
        except BaseException as error:
            self._end_session(keep=False, raised=error)
            if isinstance(error, sqlite3.Error) and (rejection := driver_rejection(error)):
                raise self._reject(rejection) from error
            raise
        self._end_session(keep=keep)

    def _end_session(self, *, keep: bool, raised: BaseException | None = None) -> None:
        tables = self._tables
        try:
            if keep:
                tables.close_session()
            else:
                tables.run("ROLLBACK TO picket")
            tables.run("RELEASE picket")
        except PicketError:
            self._roll_back()
            # A commit left the protected tables open. If this fails, the server's next poll
            # closes them.
            with suppress(PicketError):
                tables.run("BEGIN IMMEDIATE")
                tables.close_session()
                tables.run("COMMIT")
            self._roll_back()
            if raised and not isinstance(raised, Exception):  # such as KeyboardInterrupt
                return
            detail = (
                "The transaction ended inside the block, by a commit or a rollback. Do not use "
                "either there, nor executescript or `with connection`."
            )
            scope, key = self._attempt.scopes[0], self._attempt.key
            raise OutcomeUnknownError("invalid", detail, True, scope, key) from raised

    def _roll_back(self) -> None:
        if self._tables.connection.in_transaction:
            self._tables.run("ROLLBACK")
