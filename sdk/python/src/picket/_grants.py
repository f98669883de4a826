"""Asks for a grant, by an acquire or a delegation."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypedDict

from . import _json
from ._errors import PicketError, RefusedError
from ._keys import new_key
from ._scope import canonical
from ._secret import Secret
from ._transport import Call, Reply, Transport, post

# How long a request may take beyond its wait, while the witness and the targets acknowledge.
SETTLE_SECONDS = 10
_TOO_OLD = ("The body has this unknown field", "There is no such route")


class DelegateOptions(TypedDict, total=False):
    """Times are in seconds."""

    ttl: float
    wait: float
    lifetime: float
    also: Sequence[str]
    supervise: bool
    max_rows: int | None


class AcquireOptions(TypedDict, total=False):
    """Times are in seconds."""

    ttl: float
    wait: float
    lifetime: float
    after_epoch: int | None
    job: str
    attempt: int
    retry: bool
    also: Sequence[str]
    supervise: bool
    max_rows: int | None


@dataclass(frozen=True)
class Claim:
    """One worker's right to ask for the grant of an approved action."""

    action: str
    scope: str
    request: Mapping[str, str]
    secret: Secret


@dataclass(frozen=True)
class Child:
    """A grant for another process, from `Lease.hand_out`."""

    scope: str
    epoch: int
    grant: Secret

    def env(self) -> dict[str, str]:
        """Return the variables with which `adopt` takes the child. They hold its secret."""
        return {
            "PICKET_SCOPE": self.scope,
            "PICKET_EPOCH": str(self.epoch),
            "PICKET_GRANT": self.grant.reveal(),
            "PICKET_KEEP": str(self.epoch),
        }


def milliseconds(name: str, seconds: float) -> int:
    if not 0 <= seconds < math.inf:
        raise RefusedError("invalid", f"{name} must be a finite number of seconds, 0 or more")
    return math.ceil(seconds * 1000)


def _call(route: str, given: Mapping[str, object], options: Mapping[str, Any]) -> Call:
    fields = {**given, "request_id": new_key()}
    for name in ("ttl", "lifetime"):
        if name in options:
            # To the server 0 means the default, which for a lifetime is no end at all.
            fields[f"{name}_ms"] = max(1, milliseconds(name, options[name]))
    fields |= {
        n: options[n] for n in ("after_epoch", "job", "attempt") if options.get(n) is not None
    }
    if (rows := options.get("max_rows")) is not None:
        if type(rows) is not int or rows < 1:  # to the server 0 means no budget at all
            raise RefusedError("invalid", "max_rows must be a whole number, 1 or more")
        fields["max_rows"] = rows
    # An older server refuses these fields even when they are false.
    fields |= {name: options[name] for name in ("supervise", "retry") if options.get(name)}
    wait = milliseconds("wait", options.get("wait", 0)) / 1000
    until = time.monotonic() + wait

    def body() -> bytes:
        left = max(0, until - time.monotonic())
        return _json.dumps(fields | {"wait_ms": milliseconds("wait", left)})

    return Call("POST", route, body, wait=wait, grace=SETTLE_SECONDS)


async def ask_for_grant(
    transport: Transport, route: str, fields: Mapping[str, object], options: Mapping[str, Any]
) -> Reply:
    """Send the request, and return a reply that grants every scope that it named."""
    if isinstance(options.get("also"), str):
        raise RefusedError("invalid", 'also must be a list of scopes, such as ["stock/9"]')
    if also := list(options.get("also") or ()):
        fields = {**fields, "also": also}
    try:
        reply = await transport.send(_call(route, fields, options))
    except RefusedError as error:
        raise explain_old_server(error) from None
    given = reply.value
    if also and given.get("also") != [canonical(scope) for scope in also]:
        with suppress(PicketError):  # the lease then runs out by itself
            await transport.send(post("/v1/release", scope=given["scope"], grant=given["grant"]))
        raise RefusedError(
            "invalid",
            f"The server did not grant {', '.join(also)}, so its grant is not used. "
            "It may be too old for several scopes; upgrade it.",
        )
    return reply


def explain_old_server(error: RefusedError) -> RefusedError:
    """Reword the refusal of a server that lacks a field or a route."""
    if not error.detail.startswith(_TOO_OLD):
        return error
    advice = "The server is too old for this request; upgrade it."
    return RefusedError("invalid", f"{advice} It said: {error.detail}")
