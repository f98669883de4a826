"""What the kits for agent frameworks share: whether a run may take its next step.

A lease learns of a hold at its next renewal, seconds later, and an agent can call many tools in
that time. So a guard asks the authority before each step. It also remembers an error that must stop
the run, because frameworks turn a tool's error into a message for the model.

Frameworks call it from any thread, even while they block the caller's event loop, so its questions
always go through the SDK's own loop.
"""

import asyncio
import copy
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from . import aio
from ._bridge import _running_loop
from ._errors import FencedError, PicketError
from ._stop import stop_reason
from ._sync import Lease

_PAUSE_SECONDS = 0.25  # between questions that get no answer


class Authority:
    """Asks whether one grant stands. Callers that arrive together share a question."""

    def __init__(self, lease: Lease | aio.Lease) -> None:
        if isinstance(lease, Lease):
            self._lease = self._asker = lease._inner
            self._lease_loop = _running_loop()
        else:
            # Connections belong to one loop, so the questions need a transport of their own.
            self._lease, self._asker = lease, copy.copy(lease)
            self._asker._transport = copy.copy(lease._transport)
            self._lease_loop = asyncio.get_running_loop()
        self._turn = asyncio.Lock()
        self._sent = self._answered = 0
        self._refusal: tuple[str, str] | None = None

    def ask(self) -> Future[None]:
        """The result is `FencedError`, unless a question sent after this call finds the grant."""
        return asyncio.run_coroutine_threadsafe(self._ask(), _running_loop())

    def close(self) -> None:
        if self._asker is not self._lease:
            asyncio.run_coroutine_threadsafe(self._asker._transport.close(), _running_loop())

    async def _ask(self) -> None:
        too_early = self._sent
        async with self._turn:
            while not (reason := self._lease._reason or self._refusal):
                if self._answered > too_early:
                    return
                await self._ask_once()
            raise FencedError(*reason)

    async def _ask_once(self) -> None:
        self._sent += 1
        try:
            await self._asker._ask(hurried=True)
        except PicketError as error:
            if error.code not in ("unavailable", "rate_limited"):
                self._end(error.code, error.detail)
            elif time.monotonic() >= self._lease._trusted_until:
                detail = f"The lease on {self._lease.scope} was not renewed in time."
                self._end("grant_expired", f"{detail} Stop this work. {error.detail}")
            else:
                await asyncio.sleep(_PAUSE_SECONDS)
        else:
            self._answered = self._sent

    def _end(self, code: str, detail: str) -> None:
        self._refusal = (code, detail)
        with suppress(RuntimeError):  # the lease's loop has closed
            self._lease_loop.call_soon_threadsafe(self._lease._end, code, detail)


class Guard:
    """One run under a lease. A run within another also stops when that one does."""

    def __init__(self, lease: Lease | aio.Lease, within: "Guard | None" = None) -> None:
        self.authority = Authority(lease)
        self._within = within
        self._stopped: PicketError | None = None

    def note(self, error: BaseException) -> PicketError | None:
        """Stop the run if this error calls for it, and then return Picket's own error."""
        reason = stop_reason(error)
        self._stopped = self._stopped or reason
        return reason

    def check(self) -> None:
        """Return only if the next step may start."""
        with self._checking() as answer:
            answer.result()

    async def async_check(self) -> None:
        with self._checking() as answer:
            await asyncio.wrap_future(answer)

    @contextmanager
    def running(self) -> Iterator[None]:
        """End a block with what stopped the run, whatever the framework made of that error."""
        try:
            yield
        except Exception as error:
            self.note(error)
            if self._stopped in (None, error):
                raise
        finally:
            self.authority.close()
        if self._stopped:
            raise self._stopped

    @contextmanager
    def _checking(self) -> Iterator[Future[None]]:
        self._raise_if_stopped()
        answer = self.authority.ask()
        try:
            yield answer
        except FencedError as error:
            self.note(error)
        finally:
            answer.cancel()  # after Ctrl-C
        self._raise_if_stopped()  # another step may have failed during the question

    def _raise_if_stopped(self) -> None:
        if self._stopped:
            raise self._stopped
        if self._within:
            self._within._raise_if_stopped()
