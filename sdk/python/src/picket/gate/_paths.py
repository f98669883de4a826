"""Finds a call's scope in its path. Go's and TypeScript's gates follow the same rules."""

import re
import unicodedata
from urllib.parse import unquote

from .._errors import RefusedError
from .._scope import canonical

# A decoded segment that some servers drop, trim, split or decode again. The service might then act
# on another resource than the one that the gate has checked.
_AMBIGUOUS = re.compile(r"\A[. ]*\Z|\A | \Z|[/\\;%?#\x00-\x1f\x7f\ud800-\udfff]")


def _parts(name: str, text: str) -> list[str]:
    parts = canonical(text).split("/")
    if not all(re.fullmatch(r"\{[^{}]+\}|(?!\.\.?\Z)[^{}]+", part) for part in parts):
        raise ValueError(f"{name} {text!r} is not of the form refunds or refunds/{{id}}")
    return parts


def _plain(raw: str) -> str:
    segment = unquote(raw, errors="surrogateescape")
    if _AMBIGUOUS.search(unicodedata.normalize("NFKC", segment)):
        raise RefusedError(
            "invalid",
            f"The path has the segment {raw[:100]!r}, which a service could read in more than one"
            " way, so the call was not made. A segment must not be empty or only dots, begin or"
            " end with a space, or hold any of / \\ ; % ? #.",
        )
    return segment


class Template:
    def __init__(self, scope: str, path: str | None) -> None:
        self._scope = [] if scope == "/" else _parts("scope", scope)
        self._names = [part for part in self._scope if part.startswith("{")]
        self._path = self._scope if path is None else _parts("path", path)
        if path is not None and not self._names:
            raise ValueError(f"the scope {scope} takes no value from the path; leave path out")
        for name in self._names:
            if self._path.count(name) != 1:
                raise ValueError(f"the scope has {name}, so the path must have it exactly once")

    def scope_of(self, raw_path: str) -> str:
        """Stop at the first name without a value, so that less in the path needs a wider grant."""
        values = self._values(raw_path) if self._names else {}
        scope = []
        for part in self._scope:
            if part in self._names and part not in values:
                break
            scope.append(values.get(part, part))
        return "/".join(scope) or "/"

    def _values(self, raw_path: str) -> dict[str, str]:
        raws = raw_path.removesuffix("/").split("/")
        segments = [_plain(raw) for raw in (raws if raws[0] else raws[1:])]
        values = {}
        for part, segment in zip(self._path, segments, strict=False):
            if part.startswith("{"):
                values[part] = segment
            elif part != segment:
                break
        return values
