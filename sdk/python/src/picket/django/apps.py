"""Connects Picket to Django's connections and to its migrate command."""

from django.apps import AppConfig
from django.db import connections
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate

from . import _connections, _migrate, _settings


class PicketConfig(AppConfig):
    name = "picket.django"
    label = "picket"

    def ready(self) -> None:
        for alias in connections:
            _settings.load(alias, connections.settings[alias])
            _connections.set_startup_options(alias, connections.settings[alias])
        connection_created.connect(_connections.watch)
        post_migrate.connect(_migrate.after_migrate)
