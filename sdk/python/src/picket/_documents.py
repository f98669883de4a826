"""The built-in documents. Every write has a key, so repeating it changes nothing twice."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from ._errors import PicketError, RefusedError, in_doubt, refusal
from ._grants import SETTLE_SECONDS
from ._keys import new_key
from ._scope import url_path
from ._secret import Secret
from ._transport import Call, Reply, Transport, post
from ._writes import Write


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

    def __init__(self, transport: Transport, proof: Secret | int) -> None:
        """`proof` is a grant, or a fencing token."""
        super().__init__(transport)
        self._proof = proof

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
        write = Write.put(path, value, key=key, if_revision=if_revision, if_absent=if_absent)
        return await self._write(write)

    async def patch(
        self,
        path: str,
        operations: Sequence[Mapping[str, object]],
        *,
        key: str | None = None,
        if_revision: int | None = None,
    ) -> Written:
        """Apply a JSON Patch."""
        return await self._write(Write.patch(path, operations, key=key, if_revision=if_revision))

    async def merge(
        self, path: str, changes: object, *, key: str | None = None, if_revision: int | None = None
    ) -> Written:
        """Apply a JSON merge patch."""
        return await self._write(Write.merge(path, changes, key=key, if_revision=if_revision))

    async def delete(
        self, path: str, *, key: str | None = None, if_revision: int | None = None
    ) -> Written:
        """Delete a document."""
        return await self._write(Write.delete(path, key=key, if_revision=if_revision))

    async def batch(self, writes: Iterable[Write]) -> list[Written | PicketError]:
        """Send up to 1,000 writes in one request, and return the result or the error of each.

        They are applied in order, and one's refusal undoes no other. It raises only if none of
        them can have been applied.
        """
        keyed = [(write, _key(write)) for write in writes]
        if not keyed:
            return []
        call = post("/v1/batch", writes=[self._batch_item(write, key) for write, key in keyed])
        call.grace, call.writes = SETTLE_SECONDS, (keyed[0][0].path, None)
        try:
            reply = await self._transport.send(call)
            results, doubt = reply.value["results"], reply.doubt
        except PicketError as error:
            if not error.outcome_unknown:
                raise self._explain(error, keyed[0][0].path) from None
            results = [{"problem": {"code": error.code, "detail": error.detail}}] * len(keyed)
            doubt = True
        return [
            self._batch_result(result, write.path, key, doubt)
            for result, (write, key) in zip(results, keyed, strict=True)
        ]

    def _batch_item(self, write: Write, key: str) -> dict[str, object]:
        proof = self._proof
        item = {
            "method": write.method,
            "path": write.path,
            "content_type": write.content_type,
            "body": write.body,
            "key": key,
            "if_match": write.if_match,
            "if_none_match": "*" if write.if_absent else None,
            **(
                {"grant": proof.reveal()} if isinstance(proof, Secret) else {"fencing_token": proof}
            ),
        }
        return {name: value for name, value in item.items() if value is not None}

    def _batch_result(
        self, result: Mapping[str, Any], path: str, key: str, doubt: bool
    ) -> Written | PicketError:
        if written := result.get("written"):
            return Written(written["status"], written["revision"], key)
        error = refusal(result["problem"]["code"], result["problem"]["detail"])
        if doubt or error.code == "unavailable":
            error = in_doubt(error, path, key)
        return self._explain(error, path)

    async def _write(self, write: Write) -> Written:
        key, proof = _key(write), self._proof
        given = {
            "Content-Type": write.content_type,
            "Idempotency-Key": key,
            "If-Match": write.if_match,
            "If-None-Match": "*" if write.if_absent else None,
            "Picket-Grant": proof.reveal() if isinstance(proof, Secret) else None,
            "Picket-Fencing-Token": None if isinstance(proof, Secret) else f"{proof:d}",
        }
        headers = {name: _header(name, text) for name, text in given.items() if text is not None}
        route = "/v1/documents" + url_path(write.path)
        call = Call(write.method, route, write.body.encode, headers, writes=(write.path, key))
        written = (await self._send(call)).value
        return Written(written["status"], written["revision"], key)

    async def _send(self, call: Call, path: str | None = None) -> Reply:
        try:
            return await self._transport.send(call)
        except PicketError as error:
            raise self._explain(error, call.writes[0] if call.writes else path) from None

    def _explain(self, error: PicketError, path: str | None = None) -> PicketError:
        """A lease learns from a receiver's error here."""
        return error


def _key(write: Write) -> str:
    if write.key == "":  # in a batch that would be no key, and a retry would apply the write twice
        raise RefusedError("invalid", "The key is empty. Give a name for the write, or None.")
    return write.key or new_key()
