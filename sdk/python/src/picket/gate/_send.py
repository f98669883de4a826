"""The worker's side: sends a grant to named services, and to no others."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

import httpx

from .. import _lease, _sync
from .._errors import FENCED_CODES, FencedError

HEADER = "Picket-Grant"
REFUSAL = "Picket-Refusal"

Lease = _sync.Lease | _lease.Lease
Origin = tuple[str, str, int | None]
Http = TypeVar("Http", bound=httpx.Client | httpx.AsyncClient)


def origin(url: str | httpx.URL) -> Origin:
    parsed = httpx.URL(url)
    return parsed.scheme, parsed.host, parsed.port


def origins(services: Sequence[str]) -> frozenset[Origin]:
    if not services:
        raise ValueError("name the services that may see the grant, like https://billing.internal")
    for service in services:
        scheme, _, rest = service.removesuffix("/").partition("://")
        if scheme not in ("http", "https") or not rest or any(c in rest for c in "/@?#*"):
            # The text is not repeated, since it may hold a password.
            raise ValueError("a service is https://HOST or http://HOST:PORT, with no path or user")
    return frozenset(map(origin, services))


def rejection(code: str, body: bytes) -> FencedError:
    detail = "The service rejected the grant. Stop this work."
    with suppress(ValueError, LookupError, TypeError):  # the reply to a HEAD has no body
        detail = str(json.loads(body)["detail"])
    return FencedError(code, detail)


def send_grant(http: Http, lease: Lease, *services: str) -> Http:
    """Make an httpx client send the lease's grant to the named services, and return that client.

    A service is a scheme, a host and a port, as in `https://billing.internal`. Once a redirect has
    led to another, the grant is no longer sent. A rejection of the grant raises `FencedError`.
    """
    named = origins(services)
    if any(getattr(hook, "sends_grant", False) for hook in http.event_hooks["request"]):
        raise ValueError("this client already sends a grant; use a client for each lease")

    def add(request: httpx.Request) -> None:
        # A redirect inherits both the headers and the extensions of the request before it.
        here = origin(request.url)
        if request.extensions.setdefault("picket_origin", here) == here and here in named:
            request.headers[HEADER] = lease.grant.reveal()
        else:
            request.extensions["picket_origin"] = None
            request.headers.pop(HEADER, None)

    def rejected(response: httpx.Response) -> bool:
        # Off the request again, so that neither a log of it nor `next_request` shows the grant.
        sent = response.request.headers.pop(HEADER, None)
        return sent is not None and response.headers.get(REFUSAL) in FENCED_CODES

    def check(response: httpx.Response) -> None:
        if rejected(response):
            raise rejection(response.headers[REFUSAL], response.read())

    async def add_async(request: httpx.Request) -> None:
        add(request)

    async def check_async(response: httpx.Response) -> None:
        if rejected(response):
            raise rejection(response.headers[REFUSAL], await response.aread())

    before, after = (add, check) if isinstance(http, httpx.Client) else (add_async, check_async)
    vars(before)["sends_grant"] = True
    http.event_hooks["request"].append(before)
    http.event_hooks["response"].insert(0, after)
    return http
