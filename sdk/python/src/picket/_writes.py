from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from . import _json


@dataclass(frozen=True)
class Write:
    """One write of a batch. Its four makers take the arguments of the lease's methods."""

    method: str
    path: str
    content_type: str | None
    body: str
    key: str | None = None
    if_match: str | None = None
    if_absent: bool = False

    @classmethod
    def put(
        cls,
        path: str,
        value: object,
        *,
        key: str | None = None,
        if_revision: int | None = None,
        if_absent: bool = False,
    ) -> Self:
        """Create or replace a document."""
        return cls("PUT", path, "application/json", _text(value), key, _tag(if_revision), if_absent)

    @classmethod
    def patch(
        cls,
        path: str,
        operations: Sequence[Mapping[str, object]],
        *,
        key: str | None = None,
        if_revision: int | None = None,
    ) -> Self:
        """Apply a JSON Patch."""
        kind = "application/json-patch+json"
        return cls("PATCH", path, kind, _text(operations), key, _tag(if_revision))

    @classmethod
    def merge(
        cls, path: str, changes: object, *, key: str | None = None, if_revision: int | None = None
    ) -> Self:
        """Apply a JSON merge patch."""
        kind = "application/merge-patch+json"
        return cls("PATCH", path, kind, _text(changes), key, _tag(if_revision))

    @classmethod
    def delete(cls, path: str, *, key: str | None = None, if_revision: int | None = None) -> Self:
        """Delete a document."""
        return cls("DELETE", path, None, "", key, _tag(if_revision))


def _text(value: object) -> str:
    return _json.dumps(value).decode()


def _tag(revision: int | None) -> str | None:
    return None if revision is None else f'"{revision}"'
