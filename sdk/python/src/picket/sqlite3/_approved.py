"""Approved requests: one statement, applied once."""

import json
import sqlite3
from collections.abc import Mapping, Sequence

from .. import aio, replies
from .._errors import RefusedError
from .._sync import Lease
from ._attempt import Attempt
from ._tables import Tables
from ._transaction import Change


def request(
    target: str,
    scope: str,
    sql: str,
    args: Sequence[str | float | None] = (),
    *,
    rows: int | None = None,
) -> replies.Request:
    """Return the request that allows one INSERT, UPDATE, DELETE or REPLACE, for approval.

    `rows` is how many rows it must change.
    """
    statement = {"sql": sql, "args": args} | ({} if rows is None else {"rows": rows})
    body = json.dumps(statement, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
    return replies.Request(
        target=target, method="EXEC", path=scope, content_type="application/json", body=body
    )


def apply(
    connection: sqlite3.Connection,
    lease: Lease | aio.Lease,
    approved: Mapping[str, object] | None = None,
) -> bool:
    """Run an approved request, by default that of the lease's claim, and commit.

    It returns False if the action was applied before.
    """
    inner = lease._inner if isinstance(lease, Lease) else lease
    if approved is None and inner._claim:
        approved = inner._claim.request
    if not approved or approved.get("method") != "EXEC":
        raise RefusedError("invalid", "apply needs a lease acquired with a claim on a statement")
    # The file stores no empty field.
    exact = {name: value for name, value in approved.items() if value}
    body = str(exact.get("body", ""))
    attempt = Attempt(lease, None, body, [str(exact.get("path", ""))], exact)
    with Change(connection, attempt).committed() as fresh:
        if fresh:  # so these are the bytes that the server checked when they were approved
            _execute(connection, body)
    inner._applied = True
    return fresh


def _execute(connection: sqlite3.Connection, body: str) -> None:
    statement = {name.lower(): value for name, value in json.loads(body).items()}
    connection.execute(statement["sql"].rstrip("; \t\r\n"), statement.get("args") or ()).fetchall()
    [(changed,)] = Tables(connection).run("SELECT changes()")
    if (rows := statement.get("rows")) not in (None, changed):
        detail = f"The approved statement must change {rows} rows and would change {changed}."
        raise RefusedError("precondition_failed", f"{detail} Nothing was changed.")
