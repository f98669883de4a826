"""Takes and finishes permits. It runs on the package's own loop, which no request can cancel."""

import asyncio
import itertools
import logging
import os
import random
import re
import socket
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from .. import _bridge
from .._errors import FENCED_CODES, FencedError, PicketError, UnreachableError
from .._keys import new_key
from .._transport import Call, Transport, post

T = TypeVar("T")

# The calls that are under way, or whose end the authority has yet to hear of.
_MAX_UNREPORTED = 10_000
_MAX_TEXT_BYTES = 512
_GRANT = re.compile(r"[1-9][0-9]{0,15}\.[!-~]{1,200}")

log = logging.getLogger("picket.gate")


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _bridge._running_loop())


def _clip(text: str) -> str:
    return text.encode(errors="replace")[:_MAX_TEXT_BYTES].decode(errors="ignore")


class Permits:
    """The permits of one process. A forked worker needs its own."""

    def __init__(self, transport: Transport, target: str, instance: str | None) -> None:
        self.pid = os.getpid()
        self._transport = transport
        self._target = target
        self._instance = instance or f"{socket.gethostname()}:{self.pid}"
        # It begins the id of each permit, which tells this process's from a predecessor's.
        self._run = new_key() + "."
        self._count = itertools.count(1)
        self._unreported: set[str] = set()
        self._closing = False
        self._predecessor = submit(self._persist("look for earlier permits", self._settle))

    async def begin(self, grant: str, scope: str, executor: str | None, description: str) -> str:
        """Return the permit's id, or raise an error that is fit to be shown to the worker."""
        if not _GRANT.fullmatch(grant):
            raise FencedError(
                "grant_required",
                f"This call to {self._target} needs a grant on {scope}, in the header Picket-Grant."
                " Under picket run it is in PICKET_GRANT.",
            )
        if self._closing or len(self._unreported) >= _MAX_UNREPORTED:
            why = "is shutting down" if self._closing else "has too many calls under way"
            raise UnreachableError(
                "unavailable" if self._closing else "rate_limited",
                f"The gate {self._target} {why}, so the call was not made. Try again later.",
            )
        permit = f"{self._run}{next(self._count):09}"
        call = post(
            "/v1/permits",
            id=permit,
            target=self._target,
            instance=self._instance,
            grant=grant,
            scope=scope,
            executor=executor,
            description=_clip(description),
        )
        call.writes = (permit, None)
        self._unreported.add(permit)
        try:
            reply = (await self._transport.send(call)).value
            if not (isinstance(reply, dict) and reply.get("id") == permit):
                raise PicketError("invalid", "The reply to a request for a permit is not Picket's.")
        except PicketError as error:
            if error.outcome_unknown:  # the authority may have recorded the permit, or may yet
                submit(self.finish(permit, "failed", "The gate got no permit, and made no call."))
            else:
                self._unreported.discard(permit)
            raise self._refusal(error) from None
        return permit

    async def finish(self, permit: str, outcome: str, detail: str) -> None:
        await self._persist(f"finish {permit}", lambda: self._report(permit, outcome, detail))
        self._unreported.discard(permit)

    async def close(self, timeout: float) -> int:
        """Wait for the calls under way, and return how many permits are left open."""
        self._closing = True
        self._predecessor.cancel()
        deadline = asyncio.get_running_loop().time() + timeout
        while self._unreported and asyncio.get_running_loop().time() < deadline:
            await asyncio.sleep(0.02)
        await self._transport.close()
        return len(self._unreported)

    def _refusal(self, error: PicketError) -> PicketError:
        """Pass on what concerns the grant. Any other fault is the gate's own, and is logged."""
        if error.code in FENCED_CODES or error.code in ("receiver_sealed", "rate_limited"):
            return error
        if error.code == "too_large":  # too many unfinished permits, which passes as calls end
            return UnreachableError("rate_limited", error.detail)
        log.error("%s cannot take a permit: %s: %s", self._target, error.code, error.detail)
        return UnreachableError(
            "unavailable",
            f"The gate {self._target} could not get a permit from Picket ({error.code}), so the"
            " call was not made. The gate's log says why. Try again later.",
        )

    async def _report(self, permit: str, outcome: str, detail: str) -> None:
        try:
            await self._transport.send(
                post(f"/v1/permits/{permit}/finish", outcome=outcome, detail=detail)
            )
        except PicketError as error:
            if (outcome, error.code) != ("unknown", "key_reused"):  # its true outcome came first
                raise

    async def _settle(self) -> None:
        """Report as unknown what an earlier process of this instance left open."""
        query = {"target": self._target, "instance": self._instance, "state": "open"}
        while True:
            page = (await self._transport.send(Call("GET", "/v1/permits", query=query))).value
            for permit in page["permits"]:
                if not permit["id"].startswith(self._run):
                    detail = "The gate stopped during this call, and was started again."
                    await self._report(permit["id"], "unknown", detail)
                    log.warning("an earlier process left the permit %s unfinished", permit["id"])
            if not page.get("next"):
                return
            query["after"] = page["next"]

    async def _persist(self, what: str, attempt: Callable[[], Awaitable[None]]) -> None:
        """Try until it succeeds or is refused for good."""
        for tries in itertools.count():
            try:
                await attempt()
                return
            except PicketError as error:
                # A token that has expired may be replaced in its file.
                again = error.code in ("unavailable", "rate_limited", "unauthenticated")
                if tries == 0 or not again:
                    log.warning("%s cannot %s: %s", self._target, what, error)
                if not again:
                    return
            await asyncio.sleep(random.uniform(0.5, 1.5))
