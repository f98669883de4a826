"""Makes the target's protections match those that the applied migrations declare."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote
from weakref import WeakKeyDictionary

from django.core.management import CommandError
from django.db import connections, router
from django.db.migrations.loader import MigrationLoader

from .. import _bridge
from .._errors import PicketError
from .._sync import Client
from .._transport import Call, post
from . import _settings
from ._connections import has_fence, send
from .operations import DECLARATION, ProtectRest

# Tables are named as Picket names them.
_NAMES = """SELECT ARRAY(SELECT format('%I.%I', nspname, relname)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p'))"""
_NAME = """SELECT format('%%I.%%I', nspname, relname)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = %s::regclass"""

# The tables that each connection had before the migrate that is running.
_tables_before: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()


def before(using: str, **_signal: object) -> None:
    connection = connections[using]
    # A test database is not the one that TARGET names.
    if _settings.of(using).target and not _settings.was_redirected(connection):
        _tables_before[connection] = _tables(connection)


def after(using: str, verbosity: int, stdout: Any = None, **_signal: object) -> None:
    """Django sends this signal once for each app, and also after a flush."""
    connection, target = connections[using], _settings.of(using).target
    tables = _tables_before.pop(connection, None)
    if tables is None or not target or not (requests := declared(connection)):
        return
    try:
        if not has_fence(connection):
            raise ValueError(f"this database has no fence; run: picket target add {target} URL")
        with Client(timeout=120) as client:
            count = apply(client, target, requests, gone=tables - _tables(connection))
    except (PicketError, ValueError) as error:
        raise CommandError(
            f"The migrations were applied, but not their protections: {error}\n"
            "Run migrate again once that is mended, with an operator's token in PICKET_TOKEN."
        ) from error
    if verbosity:
        print(f"Picket protects {count} tables of the target {target}.", file=stdout)


def _tables(connection: Any) -> set[str]:
    return set(send(connection, _NAMES))


def declared(connection: Any) -> list[dict[str, object]]:
    """Return the requests to protect: first the models, and then the other tables."""
    settings = _settings.of(connection.alias)
    marked = settings.marked
    if marked is None and settings.mark:
        marked = [send(connection, "SELECT session_user::text")]
    logins = {"exempt": settings.exempt or None, "exempt_marked": marked or None}
    loader = MigrationLoader(connection)
    applied = sorted(loader.graph.nodes.keys() & loader.applied_migrations.keys())
    rest = {
        operation.schema: {"resource": f"{operation.schema}.*", **operation.request}
        for app, name in applied
        for operation in loader.graph.nodes[app, name].operations
        if isinstance(operation, ProtectRest) and router.allow_migrate(connection.alias, app)
    }
    models = _models(connection, loader.project_state(applied))
    return [request | logins for request in (*models, *rest.values())]


def _models(connection: Any, state: Any) -> Iterator[dict[str, object]]:
    for (app, name), model_state in state.models.items():
        if request := model_state.options.get(DECLARATION):
            model = state.apps.get_model(app, name)
            if router.allow_migrate_model(connection.alias, model):
                table = connection.ops.quote_name(model._meta.db_table)
                yield {"resource": send(connection, _NAME, table), **request}


def apply(client: Client, target: str, requests: list[dict[str, object]], gone: set[str]) -> int:
    """Protect, and then unprotect the names that are gone, so that a renamed table stays fenced."""
    route = f"/v1/targets/{quote(target, safe='')}"
    for request in requests:
        call(client, post(f"{route}/protect", **request))
    protected = {p["resource"] for p in call(client, Call("GET", route))["protections"]}
    for resource in sorted(protected & gone):
        call(client, post(f"{route}/unprotect", resource=resource))
    return len(protected - gone)


def call(client: Client, request: Call) -> Any:
    """Send one of the requests for staff, which the client has no method for."""
    return _bridge.run(client._inner._transport.send(request)).value
