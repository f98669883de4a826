"""The built-in documents. Every write has a key, so repeating it changes nothing twice."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from . import _json
from ._errors import RefusedError
from ._keys import new_key
from ._scope import url_path
from ._transport import Call, Reply, Transport


@dataclass(frozen=True)
class Document:
    value: Any
    revision: int


@dataclass(frozen=True)
class Written:
    status: Literal["applied", "already_applied"]
    revision: int
    key: str


@dataclass(frozen=True)
class Receipt:
    """Proof that the write with this key was applied."""

    path: str
    key: str
    executor: str
    time: datetime
    epoch: int | None
    revision: int | None


async def _find(transport: Transport, call: Call) -> Reply | None:
    try:
        return await transport.send(call)
    except RefusedError as error:
        if error.code != "not_found":
            raise
        return None


def _header(name: str, value: str) -> bytes:
    # HTTP would trim the spaces, and so make two keys one.
    if not value or re.search(r"[\x00-\x1f\x7f]|^ | $", value):
        raise RefusedError("invalid", f"{name} is empty, or has a control character or outer space")
    return value.encode()


def _revision(revision: int | None) -> str | None:
    return None if revision is None else f'"{revision}"'


class Reader:
    """What needs no grant."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def get(self, path: str) -> Document | None:
        """Return a document, or None if there is none."""
        reply = await _find(self._transport, Call("GET", "/v1/documents" + url_path(path)))
        if reply is None:
            return None
        return Document(reply.value, int(reply.etag.removeprefix("W/").strip('"')))

    async def receipt(self, path: str, key: str, *, target: str | None = None) -> Receipt | None:
        """Look up a write by its key. At a target, `path` is the scope of the grant."""
        query = {"path": path, "key": key} | ({"target": target} if target else {})
        reply = await _find(self._transport, Call("GET", "/v1/receipts", query=query))
        if reply is None:
            return None
        found = reply.value
        return Receipt(
            path=found["path"],
            key=found["key"],
            executor=found["executor"],
            time=datetime.fromisoformat(found["time"]),
            epoch=found.get("epoch"),
            revision=found.get("revision"),
        )


class Documents(Reader):
    """Writes under a grant, or under another lock service's token."""

    def __init__(self, transport: Transport, header: str, proof: str) -> None:
        super().__init__(transport)
        self._proof = {header: _header(header, proof)}

    async def put(
        self,
        path: str,
        value: object,
        *,
        key: str | None = None,
        if_revision: int | None = None,
        if_absent: bool = False,
    ) -> Written:
        """Create or replace a document."""
        body, match = _json.dumps(value), _revision(if_revision)
        return await self._write("PUT", path, "application/json", body, key, match, if_absent)

    async def patch(
        self,
        path: str,
        operations: Sequence[Mapping[str, object]],
        *,
        key: str | None = None,
        if_revision: int | None = None,
    ) -> Written:
        """Apply a JSON Patch."""
        body, match = _json.dumps(operations), _revision(if_revision)
        return await self._write("PATCH", path, "application/json-patch+json", body, key, match)

    async def merge(
        self, path: str, changes: object, *, key: str | None = None, if_revision: int | None = None
    ) -> Written:
        """Apply a JSON merge patch."""
        body, match = _json.dumps(changes), _revision(if_revision)
        return await self._write("PATCH", path, "application/merge-patch+json", body, key, match)

    async def delete(
        self, path: str, *, key: str | None = None, if_revision: int | None = None
    ) -> Written:
        """Delete a document."""
        return await self._write("DELETE", path, None, b"", key, _revision(if_revision))

    async def _write(
        self,
        method: str,
        path: str,
        content_type: str | None,
        body: bytes,
        key: str | None,
        if_match: str | None,
        if_absent: bool = False,
    ) -> Written:
        key = new_key() if key is None else key
        given = {
            "Content-Type": content_type,
            "Idempotency-Key": key,
            "If-Match": if_match,
            "If-None-Match": "*" if if_absent else None,
        }
        headers = {name: _header(name, text) for name, text in given.items() if text is not None}
        call = Call(method, "/v1/documents" + url_path(path), lambda: body, headers | self._proof)
        call.writes = (path, key)
        written = (await self._send(call)).value
        return Written(written["status"], written["revision"], key)

    async def _send(self, call: Call) -> Reply:
        return await self._transport.send(call)
