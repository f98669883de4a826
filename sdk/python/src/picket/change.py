"""The requests that `Client.propose` takes. Each only describes a change, and sends nothing."""

from collections.abc import Mapping, Sequence

from . import _json
from .replies import Request

__all__ = ["delete", "field", "merge", "patch", "put"]


def _at(request: Request, revision: int | None) -> Request:
    if revision is not None:
        request["if_match"] = f'"{revision}"'
    return request


def _with_body(method: str, path: str, content_type: str, value: object) -> Request:
    body = _json.dumps(value).decode()
    return {"method": method, "path": path, "content_type": content_type, "body": body}


def put(path: str, value: object, *, if_revision: int | None = None) -> Request:
    """Create or replace a document."""
    return _at(_with_body("PUT", path, "application/json", value), if_revision)


def patch(
    path: str, operations: Sequence[Mapping[str, object]], *, if_revision: int | None = None
) -> Request:
    """Apply a JSON Patch to a document."""
    return _at(_with_body("PATCH", path, "application/json-patch+json", operations), if_revision)


def merge(path: str, changes: object, *, if_revision: int | None = None) -> Request:
    """Apply a JSON merge patch to a document."""
    return _at(_with_body("PATCH", path, "application/merge-patch+json", changes), if_revision)


def delete(path: str, *, if_revision: int | None = None) -> Request:
    """Delete a document."""
    return _at({"method": "DELETE", "path": path}, if_revision)


def field(target: str, resource: str, pointer: str, old: str | int, new: str | int) -> Request:
    """Change one field of a Kubernetes object, such as configmap/shop/limits."""
    test = {"op": "test", "path": pointer, "value": old}
    request = patch(resource, [test, {"op": "replace", "path": pointer, "value": new}])
    request["target"] = target
    return request
