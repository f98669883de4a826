"""Fenced transactions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Unpack

from django.core import mail
from django.db import router, transaction
from django.db.models import Max
from django.views.decorators.debug import sensitive_variables

from .. import _bridge, _new_row, _postgres
from .._errors import RefusedError
from .._grants import AcquireOptions
from .._sync import Client, Lease
from . import _settings
from ._connections import driver, has_fence, send


@contextmanager
def atomic(lease: Lease, key: str | None = None, *, using: str | None = None) -> Iterator[bool]:
    """Run a block as one transaction under the lease's grant, in place of `transaction.atomic`.

    It yields False if `key` was applied before, and whatever the block does is then rolled back.
    """
    _postgres.check_key(key)
    connection = transaction.get_connection(using)
    # TestCase marks the blocks that it opens, and Django's own durable=True reads that mark too.
    in_test_case = connection.in_atomic_block and connection.atomic_blocks[-1]._from_testcase
    if not in_test_case and not connection.get_autocommit():
        raise ValueError(
            "the connection is already in a transaction; picket.django.atomic must be the "
            "outermost atomic block, so under ATOMIC_REQUESTS give its view non_atomic_requests"
        )
    # TestCase never commits, so at the lease's end Picket would terminate its connection.
    stand_in = in_test_case or (_is_test_database(connection) and not has_fence(connection))
    with _checked(connection, lease) if stand_in else _fenced(connection, lease, key) as fresh:
        yield fresh


def _is_test_database(connection: Any) -> bool:
    # Every test runner makes mail.outbox, through setup_test_environment.
    return hasattr(mail, "outbox") and _settings.was_redirected(connection)


@contextmanager
def _fenced(connection: Any, lease: Lease, key: str | None) -> Iterator[bool]:
    raw, committing, committed = driver(connection), False, list[bool]()
    try:
        with transaction.atomic(connection.alias):
            connection.on_commit(lambda: committed.append(True))
            send(connection, _postgres.GUARD)
            fresh = _enter(connection, lease, key)
            yield fresh
            if fresh:
                _require_unspoilt(connection)
                with _postgres.unguarding():
                    send(connection, _postgres.UNGUARD)
            connection.set_rollback(not fresh)
            committing = fresh
    except Exception as error:
        if committed:  # one of the block's on_commit callbacks raised it
            raise
        why = _postgres.explain(lease._inner, error, key, broken=raw.closed, committing=committing)
        if final := _bridge.run(why):
            raise final from error
        raise


@sensitive_variables()  # Django's error reports show the variables of each frame
def _enter(connection: Any, lease: Lease, key: str | None) -> bool:
    return bool(send(connection, "SELECT picket.enter(%s, %s)", lease.grant.reveal(), key))


@contextmanager
def _checked(connection: Any, lease: Lease) -> Iterator[bool]:
    """Stand in for the fence in a test: roll back if the server says that the lease has ended."""

    def check() -> None:
        if lost := _bridge.run(lease._inner._confirm()):
            raise lost

    check()
    with transaction.atomic(connection.alias):
        yield True
        check()
        _require_unspoilt(connection)


def _require_unspoilt(connection: Any) -> None:
    if connection.needs_rollback:  # Django would roll back, and raise nothing
        detail = "The block caught a database error or asked for a rollback; nothing was committed."
        raise RefusedError("invalid", detail)


@contextmanager
def own_new(
    model: Any,
    *,
    under: str,
    using: str | None = None,
    owner: Client | Lease | None = None,
    **options: Unpack[AcquireOptions],
) -> Iterator[tuple[int, Lease]]:
    """Draw a model's next primary key, and own the scope `under`/ID for a block.

    It yields the id and the lease. `owner` is a client, by default one made from the environment,
    or a supervising lease, which delegates the scope.
    """
    connection = transaction.get_connection(using or router.db_for_write(model))
    with _new_row.own(_draw(connection, model), under, owner, options) as owned:
        yield owned


def _draw(connection: Any, model: Any) -> int:
    if connection.vendor != "postgresql" and _is_test_database(connection):
        rows = model._base_manager.using(connection.alias)
        return int(rows.aggregate(last=Max("pk", default=0))["last"]) + 1
    key = model._meta.pk
    while key.remote_field and key.remote_field.parent_link:  # a child has its parent's id
        key = key.target_field
    table = key.model._meta.db_table
    driver(connection)  # refuses another kind of database
    with connection.cursor() as cursor:
        cursor.execute(_new_row.draw("%s", "%s"), [connection.ops.quote_name(table), key.column])
        return _new_row.require_id(cursor.fetchone()[0], table, key.column)
