"""The fence's tables in a user's file. The server defines them in internal/target/sqlite/layout."""

import json
import sqlite3
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from .._errors import UnreachableError
from .._scope import MAX_SEGMENTS, covers, segment
from . import _file

_VERSION = 1
_KEPT_REJECTIONS = 4096


@dataclass(frozen=True)
class State:
    sealed: bool
    held: bool
    entry: dict[str, Any] | None  # the open grant with the epoch that was asked for


class Tables:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def run(self, statement: str, *arguments: object) -> list[Any]:
        """Return a statement's rows as tuples of text and numbers, whatever the factories."""
        connection = self.connection
        factory, connection.text_factory = connection.text_factory, str
        try:
            cursor = connection.cursor()
            cursor.row_factory = None
            return cursor.execute(statement, arguments).fetchall()
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.ProgrammingError):  # such as a closed connection
                raise
            detail = f"Cannot use the fence in this SQLite file: {error}."
            if "no such table" in detail:
                detail += " Add the file with: picket target add NAME sqlite:PATH"
            raise UnreachableError("unavailable", detail) from error
        finally:
            connection.text_factory = factory

    def close_session(self) -> None:
        """Close the protected tables. It takes the write lock even when it deletes nothing."""
        self.run("DELETE FROM main.picket_session")

    def open_session(self, epoch: int, scopes: Iterable[str], observed_code: str) -> None:
        """Let this transaction's statements pass the triggers, for rows in the scopes."""
        for scope in scopes:
            values = [_column_value(part) for part in scope.split("/") if part]
            unused = [None] * (MAX_SEGMENTS - len(values))
            row = (epoch, scope, observed_code, len(values), *values, *unused)
            self.run(f"INSERT INTO main.picket_session VALUES ({marks(row)})", *row)

    def read(self, epoch: int, scopes: Sequence[str]) -> State:
        versions = self.run("SELECT version FROM main.picket_state")
        if versions != [(_VERSION,)]:
            detail = f"The picket_ tables do not have version {_VERSION}. Upgrade picket-client."
            raise UnreachableError("unavailable", detail)
        [(seal, number, born)] = self.run(
            "SELECT seal, file_number, file_born FROM main.picket_state"
        )
        [(path,)] = self.run("SELECT CAST(file AS BLOB) FROM pragma_database_list WHERE seq = 0")
        try:
            copied = not _file.is_same(path, number, born)
        except OSError as error:
            raise UnreachableError("unavailable", f"Cannot identify the file: {error}") from None
        covering = {each for scope in scopes for each in _lineage(scope)}
        holds = f"SELECT 1 FROM main.picket_holds WHERE scope IN ({marks(covering)})"
        entries = self.run("SELECT entry FROM main.picket_grants WHERE epoch = ?", epoch)
        entry = json.loads(entries[0][0]) if entries else None
        return State(bool(seal) or copied, bool(self.run(holds, *covering)), entry)

    def modes(self, scopes: Sequence[str]) -> set[str]:
        """Return the modes of the protected tables that can have rows in the scopes."""
        protections = self.run("SELECT prefix, mode FROM main.picket_protections")
        return {
            mode
            for prefix, mode in protections
            if any(covers(prefix, scope) or covers(scope, prefix) for scope in scopes)
        }

    def record_rejection(self, code: str, epoch: int, scope: str) -> None:
        # The time is the server's cursor, so it must rise even if the clock does not.
        self.run(
            "INSERT INTO main.picket_rejections (time, code, epoch, scope, resource, observed) "
            "SELECT max(?, coalesce((SELECT time + 1 FROM main.picket_rejections "
            "ORDER BY seq DESC LIMIT 1), 0)), ?, ?, ?, '', 0",
            *(now(), code, epoch, scope),
        )
        self.run(
            "DELETE FROM main.picket_rejections "
            "WHERE seq <= (SELECT max(seq) FROM main.picket_rejections) - ?",
            _KEPT_REJECTIONS,
        )


def now() -> int:
    """The tables keep times in Unix microseconds."""
    return time.time_ns() // 1000


def marks(values: Iterable[object]) -> str:
    return ", ".join("?" for _ in values)


def _lineage(scope: str) -> list[str]:
    parts = scope.split("/")
    return ["/", *("/".join(parts[: i + 1]) for i in range(len(parts)))]


def _column_value(part: str) -> str | bytes:
    """Return what a column holds if `segment` gives this part. Bytes equal no text."""
    value = "" if part == segment("") else unquote(part)
    return value if segment(value) == part else part.encode()
