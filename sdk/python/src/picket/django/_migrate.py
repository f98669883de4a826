"""Makes a target's protections match those that the applied migrations declare."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from django.apps import apps
from django.core.management import CommandError
from django.db import connections, router
from django.db.migrations.loader import MigrationLoader

from .. import _bridge
from .._errors import PicketError, RefusedError
from .._sync import Client
from .._transport import Call, post
from . import _settings
from ._connections import has_fence, send
from .operations import DECLARATION, ProtectRest

# True of a table's name once the table is renamed, dropped, or dropped and made again.
_LOST_ITS_TRIGGERS = """SELECT NOT EXISTS (SELECT FROM pg_trigger t JOIN pg_proc f ON f.oid = tgfoid
    WHERE tgrelid = to_regclass(%s) AND pronamespace = 'picket'::regnamespace)"""


def after_migrate(sender: Any, using: str, verbosity: int, **signal: Any) -> None:
    # Django sends the signal for each app that has models, and with no plan after a flush.
    last = [app for app in apps.get_app_configs() if app.models_module][-1]
    if sender is not last or "plan" not in signal:
        return
    connection, target = connections[using], _settings.of(using).target
    if not target or _settings.was_redirected(connection):  # TARGET is not a test database
        return
    declared = Declared(connection, target)
    if not declared.models and not declared.rest:
        return
    try:
        if not has_fence(connection):
            raise ValueError(f"this database has no fence; run: picket target add {target} URL")
        with Client(timeout=300) as client:
            report = declared.apply(client)
    except (PicketError, ValueError) as error:
        raise CommandError(
            f"The migrations were applied, but not their protections: {error}\n"
            "Mend that and run migrate again, with an admin's token in PICKET_TOKEN."
        ) from error
    if verbosity:
        signal["stdout"].write("\n".join(report) + "\n")


class Declared:
    """The protections that one database's applied migrations declare, as requests to Picket."""

    def __init__(self, connection: Any, target: str) -> None:
        self._connection, self._target = connection, target
        self._route = f"/v1/targets/{quote(target, safe='')}"
        self._report: list[str] = []
        loader = MigrationLoader(connection)
        applied = sorted(loader.graph.nodes.keys() & loader.applied_migrations.keys())
        self.models = dict(self._models(loader.project_state(applied)))
        self.rest = {
            f"{operation.schema}.*": operation.request
            for app, name in applied
            for operation in loader.graph.nodes[app, name].operations
            if isinstance(operation, ProtectRest) and router.allow_migrate(connection.alias, app)
        }

    def _models(self, state: Any) -> Iterator[tuple[str, dict[str, object]]]:
        for (app, name), model_state in state.models.items():
            if request := model_state.options.get(DECLARATION):
                model = state.apps.get_model(app, name)
                if router.allow_migrate_model(self._connection.alias, model):
                    yield self._resource(model._meta.db_table), request

    def _resource(self, table: str) -> str:
        """Name a table with its schema, since Picket's login may have another search path."""
        identify = "SELECT (pg_identify_object('pg_class'::regclass, %s::regclass, 0)).identity"
        return str(send(self._connection, identify, self._connection.ops.quote_name(table)))

    def apply(self, client: Client) -> list[str]:
        """Send the requests, and return the lines to show. It can be repeated after a failure."""
        settings = _settings.of(self._connection.alias)
        marked = settings.marked
        if marked is None and settings.mark:
            marked = [send(self._connection, "SELECT session_user::text")]
        logins = {"exempt": settings.exempt, "exempt_marked": marked}
        for resource, request in self.models.items():
            self._protect(client, resource, **request, **logins)
        for resource in self._protected(client):
            if send(self._connection, _LOST_ITS_TRIGGERS, resource):
                self._follow(client, resource)
        for tables, request in self.rest.items():
            self._protect(client, tables, **request, **logins)
        total = (
            f"Picket protects {len(self._protected(client))} tables of the target {self._target}."
        )
        return [*dict.fromkeys(self._report), total]

    def _follow(self, client: Client, resource: str) -> None:
        """Repair a protection, which follows a rename, or remove it if Picket finds no table."""
        try:
            self._protect(client, resource)
        except RefusedError as error:
            if "there is no table" not in error.detail:
                raise
            call(client, post(f"{self._route}/unprotect", resource=resource))

    def _protect(self, client: Client, resource: str, **fields: object) -> None:
        reply = call(client, post(f"{self._route}/protect", resource=resource, **fields))
        self._report += [f"Picket removed from {what}" for what in reply.get("removed", ())]
        self._report += [
            f"Picket warns of {w.get('resource')}: {w['detail']} {w.get('fix', '')}".rstrip()
            for w in reply.get("warnings", ())
            if w["check"] != "renamed"  # which _follow mends
        ]

    def _protected(self, client: Client) -> list[str]:
        return [p["resource"] for p in call(client, Call("GET", self._route))["protections"]]


def call(client: Client, request: Call) -> Any:
    """Send one of the requests for staff, which the client has no method for."""
    return _bridge.run(client._inner._transport.send(request)).value
