"""What the ASGI and WSGI middleware share."""

import json
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from .._errors import FENCED_CODES, PicketError
from ._permits import Permits, submit

# The longest that a reply waits for the authority to hear that its call has ended, in seconds. A
# worker that has its reply can then hand its scope over at once.
FINISH_PATIENCE = 1.0


@dataclass(repr=False)
class Request:
    method: str
    raw_path: str  # not yet decoded
    header: Callable[[str], str]  # takes a name in lower case
    source: Mapping[str, Any]


@dataclass
class Permit:
    permits: Permits
    id: str
    settled: frozenset[int]

    def finish(self, outcome: str, detail: str) -> Future[None]:
        return submit(self.permits.finish(self.id, outcome, detail))

    def finish_with(self, status: int | None) -> Future[None]:
        """Report a call by the status of its reply, which is None if it broke off."""
        if status is None:
            return self.finish("unknown", "The reply broke off.")
        # The service has only accepted the work, or something has stopped waiting for it.
        may_go_on = (status in (202, 408) or status >= 502) and status not in self.settled
        outcome = "unknown" if may_go_on else "failed" if status >= 400 else "done"
        return self.finish(outcome, f"HTTP {status}")


Begin = Future[Permit]


def refusal(error: PicketError) -> tuple[HTTPStatus, list[tuple[str, str]], bytes]:
    """Return the reply that Picket's API would give."""
    others = {"invalid": 400, "rate_limited": 429}
    status = HTTPStatus(403 if error.code in FENCED_CODES else others.get(error.code, 503))
    problem = {
        "type": f"urn:picket:{error.code}",
        "title": status.phrase,
        "status": status.value,
        "detail": error.detail,
        "code": error.code,
        "retryable": error.code in ("unavailable", "rate_limited"),
    }
    body = json.dumps(problem).encode()
    headers = [
        ("content-type", "application/problem+json"),
        ("content-length", str(len(body))),
        ("picket-refusal", error.code),
    ]
    return status, headers, body
