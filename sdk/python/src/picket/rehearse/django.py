"""Rehearsals for Django."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Unpack

from django.db import transaction
from django.views.decorators.debug import sensitive_variables

from .._secret import Secret
from .._sync import Client
from ..django._atomic import _require_unspoilt
from ..django._connections import send
from . import _statements
from ._rehearsal import Rehearsal, RehearsalOptions, granted

__all__ = ["rehearse"]


@contextmanager
def rehearse(
    scope: str,
    *,
    target: str,
    using: str | None = None,
    client: Client | None = None,
    **options: Unpack[RehearsalOptions],
) -> Iterator[Rehearsal]:
    """Run a block in place of `transaction.atomic`, and keep the rows that it would change.

    The block is rolled back, so its `on_commit` callbacks never run. `client` is by default one
    made from the environment.
    """
    connection = transaction.get_connection(using)
    if not connection.get_autocommit():
        raise ValueError(
            "the connection is already in a transaction; a rehearsal must be the outermost atomic "
            "block, so use non_atomic_requests for a view and TransactionTestCase for a test"
        )
    with granted(client, scope, target, options) as (rehearsal, grant):
        with transaction.atomic(connection.alias):
            _run(_statements.begin, connection, grant)
            yield rehearsal
            _require_unspoilt(connection)
            _run(_statements.keep, connection, grant)
            connection.set_rollback(True)


@sensitive_variables()  # Django's error reports show the variables of each frame
def _run(step: Any, connection: Any, grant: Secret) -> None:
    step(partial(send, connection), grant)
