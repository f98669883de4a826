import re
from urllib.parse import quote

from ._errors import RefusedError

_RESERVED = re.compile(r"[%/\x00-\x1f\x7f]")


def segment(value: str | int) -> str:
    """Turn any value into exactly one scope segment, as a target does with a column's value."""
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise TypeError(f"segment takes text or an integer, not {type(value).__name__}")
    text = value if isinstance(value, str) else str(value)
    if text in (".", ".."):
        return "%2E" * len(text)
    return _RESERVED.sub(lambda match: f"%{ord(match[0]):02X}", text) or "%"


def canonical(scope: str) -> str:
    """Return a valid scope as the server writes it."""
    return scope.removeprefix("/").removesuffix("/") or "/"


def covers(scope: str, path: str) -> bool:
    return scope == "/" or f"{canonical(path)}/".startswith(f"{scope}/")


def url_path(path: str) -> str:
    """Return a scope as the end of a route, refusing those that a URL would turn into others."""
    parts = path.removeprefix("/").removesuffix("/").split("/")
    if any(part in ("", ".", "..") for part in parts):
        raise RefusedError("invalid", f'path {path!r} has an empty, "." or ".." segment')
    return "/" + "/".join(quote(part, safe="") for part in parts)


def scope_route(scope: str) -> str:
    return "/v1/scopes" + ("" if scope == "/" else url_path(scope))


def url_name(name: str) -> str:
    """Return a name as one part of a route, refusing those that would make it another route."""
    if name in ("", ".", ".."):
        raise RefusedError("invalid", f"{name!r} is not a name")
    return quote(name, safe="")
