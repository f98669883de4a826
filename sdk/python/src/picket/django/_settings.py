"""Reads the key PICKET of each entry in DATABASES."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ImproperlyConfigured


@dataclass(frozen=True)
class Database:
    name: object = None  # NAME when the process started
    target: str | None = None
    mark: str | None = None
    marked: list[str] | None = None
    exempt: list[str] | None = None


_databases: dict[str, Database] = {}


def load(alias: str, entry: Mapping[str, Any]) -> None:
    given, where = entry.get("PICKET", {}), f"DATABASES[{alias!r}]['PICKET']"
    if not isinstance(given, dict) or given.keys() - {"TARGET", "MARK", "MARKED", "EXEMPT"}:
        raise ImproperlyConfigured(f"{where} is a dict with TARGET, MARK, MARKED or EXEMPT.")
    if (given.get("MARK") or None) not in (None, "connection", "transaction"):
        raise ImproperlyConfigured(f"{where}['MARK'] must be 'connection', 'transaction' or None.")
    for key in ("MARKED", "EXEMPT"):
        if not isinstance(given.get(key, []), list | tuple):
            raise ImproperlyConfigured(f"{where}[{key!r}] must be a list of logins.")
    if "sqlite" in entry["ENGINE"]:  # settings are often shared with SQLite for development
        given = {}
    _databases[alias] = Database(entry["NAME"], **{k.lower(): v for k, v in given.items()})


def of(alias: str) -> Database:
    return _databases.get(alias, Database())


def was_redirected(connection: Any) -> bool:
    """Whether the connection leads to another database than at first, as it does in tests."""
    first = _databases.get(connection.alias)
    return first is not None and first.name != connection.settings_dict["NAME"]
