import re
from urllib.parse import quote

from ._errors import RefusedError

MAX_BYTES, MAX_SEGMENTS = 512, 16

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


def parse(scope: str) -> str:
    """Return a scope as the server writes it, or refuse it as the server would."""
    if scope == "/":
        return scope
    url_path(scope)
    path = canonical(scope)
    too_long = len(path.encode()) > MAX_BYTES or path.count("/") >= MAX_SEGMENTS
    if too_long or re.search(r"[\x00-\x1f\x7f]", path):
        limits = f"over {MAX_BYTES} bytes or {MAX_SEGMENTS} segments"
        raise RefusedError("invalid", f"scope {scope[:80]!r} has a control character, or {limits}")
    return path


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
