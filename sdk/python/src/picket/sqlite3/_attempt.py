"""One fenced change: the check that every receiver makes, and the change's receipt."""

import hashlib
import hmac
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from .. import aio
from .._errors import FencedError, PicketError, RefusedError, UnreachableError
from .._scope import covers, parse
from .._sync import Lease
from ._tables import State, Tables, marks, now

_MAX_KEY_BYTES, _MAX_SCOPES = 256, 32
_STOP = "Stop this work and do not retry."

Entry = Mapping[str, Any]


class Attempt:
    def __init__(
        self,
        lease: Lease | aio.Lease,
        key: str | None,
        payload: str,
        scopes: Sequence[str] | None,
        request: Mapping[str, object] | None = None,
    ) -> None:
        if key is not None and not 0 < len(key.encode()) <= _MAX_KEY_BYTES:
            raise RefusedError("invalid", f"The key must have 1 to {_MAX_KEY_BYTES} bytes.")
        scopes = lease.scopes if scopes is None else scopes
        if isinstance(scopes, str) or not 0 < len(scopes) <= _MAX_SCOPES:
            raise RefusedError("invalid", f"scopes must be a list of 1 to {_MAX_SCOPES} scopes")
        if lease.supervises:
            detail = "A supervising grant cannot write. Delegate the scope, and use the child."
            raise FencedError("out_of_scope", detail)
        self.epoch, self.key, self.request = lease.epoch, key, request
        self.scopes = list(dict.fromkeys(map(parse, scopes)))
        self._secret_hash = _sha256(lease.grant.reveal().partition(".")[2])
        self._digest = _sha256("".join(f"{scope}\n" for scope in sorted(self.scopes)) + payload)

    def rejection(self, state: State) -> PicketError | None:
        """Return the first reason against the change, in the order of docs/concepts.md."""
        entry, where = state.entry, ", ".join(self.scopes)
        if state.sealed:
            detail = "The file is sealed or is a copy, and accepts no write until it is admitted."
            return UnreachableError("receiver_sealed", detail)
        if state.held:
            return FencedError("receiver_held", f"An operator's hold covers {where}. {_STOP}")
        if entry is None:
            detail = f"No grant with epoch {self.epoch} is open. {_STOP}"
            return FencedError("stale_or_unknown_epoch", detail)
        if not hmac.compare_digest(self._secret_hash, entry["secret_hash"]):
            detail = f"This is not the grant that was issued for epoch {self.epoch}. {_STOP}"
            return FencedError("inactive_grant", detail)
        granted = _scopes_of(entry)
        if not all(any(covers(wide, scope) for wide in granted) for scope in self.scopes):
            detail = f"The grant covers {', '.join(granted)}, not {where}."
            return FencedError("out_of_scope", f"{detail} Acquire a scope that covers the write.")
        if "not_after" in entry and datetime.now(UTC) >= datetime.fromisoformat(entry["not_after"]):
            detail = f"The lifetime of the grant on {granted[0]} ended at {entry['not_after']}."
            return FencedError("grant_expired", f"{detail} {_STOP}")
        if entry.get("request") != self.request:
            if "request" in entry:
                detail = f"This grant allows only the request approved as {entry['action']!r}."
            else:
                detail = "This grant is not that of an approved action. Acquire with its claim."
            return FencedError("request_mismatch", detail)
        return None

    def has_receipt(self, tables: Tables, entry: Entry) -> bool:
        """It looks under the change's own scopes too, for a successor with another grant."""
        if self.key is None:
            return False
        under = self._receipt_scopes(entry)
        found = tables.run(
            "SELECT digest, scope FROM main.picket_receipts WHERE action = ? AND "
            f"((key = ? AND scope IN ({marks(under)})) "
            f"OR (key = ? AND write_scope IN ({marks(self.scopes)})))",
            *(entry.get("action", ""), self.key, *under, self.key, *self.scopes),
        )
        if found and all(digest != self._digest for digest, _ in found):
            detail = f"Key {self.key!r} was already used in {found[0][1]} for a different change."
            raise RefusedError("key_reused", f"{detail} Use a new key for a new change.")
        return bool(found)

    def keep_receipt(self, tables: Tables, entry: Entry) -> None:
        if self.key is None:
            return
        time = now()
        for scope in self._receipt_scopes(entry):
            written = scope if scope in self.scopes else self.scopes[0]
            row = (self.key, scope, entry.get("action", ""), written, self.epoch)
            row_end = (entry.get("executor", ""), time, self._digest)
            tables.run(
                f"INSERT INTO main.picket_receipts VALUES ({marks(row + row_end)})", *row, *row_end
            )

    def _receipt_scopes(self, entry: Entry) -> list[str]:
        return sorted({*_scopes_of(entry), *self.scopes[1:]})


def _scopes_of(entry: Entry) -> list[str]:
    return [entry["scope"], *entry.get("also", ())]


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
