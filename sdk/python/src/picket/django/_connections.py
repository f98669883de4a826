"""Tells PostgreSQL whose connection this is: the application's, or that of a `picket run`.

The application's carry the mark `picket.unfenced`. Those under `picket run` carry its grant, and
never the mark. Neither is ever SET for a session, which PgBouncer would hand to its next client.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError
from django.views.decorators.debug import sensitive_variables
from psycopg.pq import TransactionStatus
from psycopg.rows import scalar_row

from .. import _postgres
from . import _settings

# Other statements are left outside a transaction, where some of them must run.
_WRITE = re.compile(
    r"(?:\s|--[^\n]*|/\*.*?\*/)*+(?:insert|update|delete|merge|truncate|with|call|do)\b",
    re.IGNORECASE | re.DOTALL,
)


def driver(connection: Any) -> psycopg.Connection[Any]:
    """Return the open psycopg connection behind one of Django's."""
    connection.ensure_connection()
    if not isinstance(connection.connection, psycopg.Connection):
        raise ImproperlyConfigured(
            f"The database {connection.alias!r} must be PostgreSQL with psycopg 3. "
            "psycopg2 would write the grant into the SQL text, and so into PostgreSQL's log."
        )
    return connection.connection


def send(connection: Any, statement: str, *values: object) -> Any:
    """Run a statement, and return its first value. Django's cursors would log the parameters,
    and by default write them into the SQL text."""
    with connection.wrap_database_errors:
        with psycopg.Cursor(driver(connection), row_factory=scalar_row) as cursor:
            cursor.execute(statement, values or None, prepare=False)
            return cursor.fetchone() if cursor.description else None


def has_fence(connection: Any) -> bool:
    fenced = "SELECT pg_catalog.to_regnamespace('picket') IS NOT NULL"
    return connection.vendor == "postgresql" and bool(send(connection, fenced))


def set_startup_options(alias: str, entry: dict[str, Any]) -> None:
    mark, options = _settings.of(alias).mark, entry["OPTIONS"]
    if os.environ.get("PICKET_GRANT"):
        if mark == "transaction":  # PgBouncer refuses the grant in PGOPTIONS, which this overrides
            entry["OPTIONS"] = {"options": "", **options}
    elif mark == "connection":
        # Aliases may share one dict of options, so it is copied.
        entry["OPTIONS"] = {**options, "options": f"{_startup(entry)} -c picket.unfenced=on"}


def _startup(entry: dict[str, Any]) -> str:
    return str(entry["OPTIONS"].get("options", os.environ.get("PGOPTIONS", "")))


def watch(connection: Any, **_signal: object) -> None:
    """Put `_execute` around every statement of a connection."""
    # Django's execute_wrapper() removes the last of the list when its block ends.
    if connection.vendor == "postgresql" and _execute not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, _execute)


def _execute(execute: Callable[..., Any], sql: Any, params: Any, many: bool, context: Any) -> Any:
    try:
        with _introduced(context["connection"], sql):
            return execute(sql, params, many, context)
    except DatabaseError as error:
        if rejection := _postgres.rejection(error):
            raise rejection from error
        raise


@contextmanager
def _introduced(connection: Any, sql: Any) -> Iterator[None]:
    """Begin each transaction with the mark or the grant, unless the connection started with it."""
    introduce = _introduction(connection)
    if not introduce or driver(connection).info.transaction_status != TransactionStatus.IDLE:
        yield
    elif not connection.autocommit:
        introduce(connection)
        yield
    elif isinstance(sql, str) and not _WRITE.match(sql):
        yield
    else:
        with connection.wrap_database_errors, driver(connection).transaction():
            introduce(connection)
            yield


def _introduction(connection: Any) -> Callable[[Any], None] | None:
    if grant := os.environ.get("PICKET_GRANT"):
        return None if grant in _startup(connection.settings_dict) else _present_grant
    return _mark if _settings.of(connection.alias).mark == "transaction" else None


def _mark(connection: Any) -> None:
    send(connection, "SET LOCAL picket.unfenced = on")


@sensitive_variables()
def _present_grant(connection: Any) -> None:
    present = "SELECT pg_catalog.set_config('picket.current_grant', %s, true) IS NULL"
    send(connection, present, os.environ["PICKET_GRANT"])
