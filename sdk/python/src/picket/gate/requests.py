"""Sends a grant with the library requests."""

from typing import Any

import requests

from .._errors import FENCED_CODES
from ._send import HEADER, REFUSAL, Lease, origin, origins, rejection

__all__ = ["Session"]


class Session(requests.Session):
    """A session that sends the lease's grant to the named services, as `send_grant` does."""

    def __init__(self, lease: Lease, *services: str) -> None:
        super().__init__()
        self._grant = lease.grant
        self._services = origins(services)

    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        prepared = super().prepare_request(request)
        if origin(prepared.url or "") in self._services:
            prepared.headers[HEADER] = self._grant.reveal()
        return prepared

    def rebuild_auth(
        self, prepared_request: requests.PreparedRequest, response: requests.Response
    ) -> None:
        """Runs for each redirect, whose request is a copy of the one before."""
        super().rebuild_auth(prepared_request, response)
        if origin(prepared_request.url or "") != origin(response.url):
            prepared_request.headers.pop(HEADER, None)

    def send(self, request: requests.PreparedRequest, **kwargs: Any) -> requests.Response:
        response = super().send(request, **kwargs)
        if HEADER in response.request.headers and response.headers.get(REFUSAL) in FENCED_CODES:
            raise rejection(response.headers[REFUSAL], response.content)
        return response
