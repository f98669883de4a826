"""Keeps a grant, and ends once it cannot be sure of it.

The server starts a term when it answers, which is after the request was sent. Counting the term
from the send, on a monotonic clock, therefore ends it here no later than there. An ended lease
stays ended. Its writes are still sent, because the receiver decides them and keeps the evidence.
"""

import asyncio
import logging
import math
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, Self, Unpack

from ._credentials import Credential
from ._documents import Documents, Written
from ._effect import Effect, Effects, earlier_doubt_raised
from ._errors import FencedError, PicketError, RefusedError, UnreachableError
from ._grants import (
    SETTLE_SECONDS,
    Child,
    Claim,
    DelegateOptions,
    ask_for_grant,
    explain_old_server,
)
from ._scope import covers, scope_route
from ._secret import Secret
from ._transport import Call, Reply, Transport, check_options, post
from ._writes import Write

_log = logging.getLogger("picket")

# The other rejections refuse one request and leave the grant standing.
_ENDING_CODES = ("receiver_held", "stale_or_unknown_epoch", "inactive_grant", "grant_expired")
_TRUSTED_SHARE = 0.95  # of a term; the rest allows for clocks that run at different rates
_LONGEST_INTERVAL = 5.0  # a hold is noticed within this many seconds, however long the lease
_DEFAULT_TERM, _ADOPTED_INTERVAL = 15.0, 1.0

# A forked child keeps its parent's tasks alive: collecting one would close the parent's requests.
_inherited: list[object] = []


class Lease(Documents):
    """A grant on a scope. `ended` is set when it is lost or released, and `error` says which."""

    def __init__(
        self,
        transport: Transport,
        scope: str,
        epoch: int,
        grant: Secret,
        claim: Claim | None = None,
    ) -> None:
        super().__init__(transport, grant)
        self.scope = scope
        self.epoch = epoch
        self.grant = grant
        self.scopes: tuple[str, ...] = (scope,)
        self.supervises = False
        self.parent: int | None = None
        self.retry_of: int | None = None
        self.carried: tuple[str, ...] = ()
        self.ended = asyncio.Event()
        self._claim = claim
        self._on_end: list[Callable[[], object]] = []
        self._reason: tuple[str, str] | None = None
        self._process = os.getpid()  # the one that renews or watches it
        self._owner: int | None = None  # the process that releases it; none if adopted
        self._adopted = self._applied = False
        self._keeper: asyncio.Task[None] | None = None
        self._parent: Lease | None = None
        self._children: set[Lease] = set()  # those that stand, and that this process keeps
        self._effects = Effects(self)
        self._ttl = self._renew_at = self._trusted_until = self._lifetime_ends = math.inf
        self._adopted_ttl = math.inf  # the grant's own lease, if it is only watched
        self._last_failure = ""

    @property
    def error(self) -> FencedError | None:
        """Why the lease ended, or None while it stands."""
        # The clock is read here too: after a pause, the caller may run before the timers do.
        now = time.monotonic()
        if self._process != os.getpid():
            self._end(
                "grant_required",
                f"The lease on {self.scope} belongs to process {self._process}, from which this "
                "one was forked. To watch it here, pass its scope and grant to adopt.",
            )
        elif self._parent and (lost := self._parent.error):
            self._end_with_parent(lost.code, lost.detail)
        elif now >= self._lifetime_ends:
            self._end("grant_expired", f"The lifetime of the grant on {self.scope} has ended.")
        elif now >= self._trusted_until:
            self._end(
                "grant_expired",
                f"The lease on {self.scope} (epoch {self.epoch}) was not renewed in time. "
                f"Stop this work and do not retry.{self._last_failure}",
            )
        return FencedError(*self._reason) if self._reason else None

    def check(self) -> None:
        """Raise `FencedError` if the lease has ended. Passing is a hint, and not a fence."""
        if error := self.error:
            raise error

    async def release(self) -> None:
        """Give up the scope. If no server answers, the lease runs out by itself."""
        # The server ends children with their parent, but an adopted parent's grant stays open.
        left_open = list(self._children) if self._adopted else []
        if self.error is None:
            self._end("released", f"The lease on {self.scope} was released.")
        for child in left_open:
            await child.release()
        owner, self._owner = self._owner, None
        if owner != os.getpid():
            return
        call = post("/v1/release", scope=self.scope, grant=self.grant.reveal())
        call.retry_for = min(1.0, self._transport.retry_for)
        call.writes = (self.scope, None)
        try:
            await self._transport.send(call)
        except FencedError as error:
            # The grant was lost, unless an attempt that got no answer is what ended it.
            if not error.outcome_unknown and self._reason and self._reason[0] == "released":
                self._reason = (error.code, error.detail)
        except PicketError as error:
            _log.warning("%r stays taken until its lease runs out: %s", self.scope, error.detail)

    async def delegate(self, scope: str, **options: Unpack[DelegateOptions]) -> "Lease":
        """Take part of a supervising lease's scopes as a child, which ends with its parent."""
        reply = await self._delegate({"scope": scope}, options)
        given = reply.value
        child = Lease(self._transport, given["scope"], given["epoch"], Secret(given["grant"]))
        child._parent = self
        self._children.add(child)
        child._on_end.append(lambda: self._children.discard(child))
        async with child._released_on_failure():
            await child._start(reply)
        return child

    async def hand_out(
        self, scope: str, *, executor: str | None = None, **options: Unpack[DelegateOptions]
    ) -> Child:
        """Delegate a child for another process, which must `adopt` it within its `ttl`.

        It is neither renewed nor released here. `executor` names the worker's token that will use
        it, by default this one.
        """
        fields = {"scope": scope} if executor is None else {"scope": scope, "executor": executor}
        given = (await self._delegate(fields, options)).value
        return Child(given["scope"], given["epoch"], Secret(given["grant"]))

    async def recall(self, epoch: int) -> None:
        """End the descendant with this epoch. Recalling one that has ended succeeds."""
        call = post("/v1/recall", scope=self.scope, grant=self.grant.reveal(), child=epoch)
        try:
            await self._send(call)
        except RefusedError as error:
            raise explain_old_server(error) from None
        for child in [child for child in self._descendants() if child.epoch == epoch]:
            detail = f"The grant on {child.scope} was recalled. Stop this work and do not retry."
            child._end("stale_or_unknown_epoch", detail)

    async def apply(self) -> Written:
        """Send the approved request of the claim that this lease was acquired with."""
        if self._claim is None or self._claim.request.get("target"):
            raise RefusedError("invalid", "apply needs a lease acquired with a claim on a document")
        request = self._claim.request
        write = Write(
            request["method"],
            request["path"],
            request.get("content_type"),
            request.get("body", ""),
            self._claim.action,
            request.get("if_match"),
        )
        written = await self._write(write)
        self._applied = True
        return written

    @asynccontextmanager
    async def effect(
        self,
        key: str,
        description: str = "",
        *,
        scope: str | None = None,
        fingerprint: str | None = None,
    ) -> AsyncIterator[Effect]:
        """Record an outside call before the block, and its outcome after.

        An exception leaves the outcome unknown, unless `Effect.fail` was called. Keys are compared
        within `scope`, which by default is the lease's first. `fingerprint` is text that stands
        for the call's request: the same key with another one is refused with `key_reused`.
        """
        effect, ok = await self._effects.begin(key, description, scope, fingerprint), False
        with earlier_doubt_raised(effect):
            try:
                yield effect
                ok = True
            finally:
                await self._effects.finish(effect, ok)

    async def credentials(self) -> list[Credential]:
        """Return fresh credentials for the Kubernetes targets at which the grant is open."""
        call = post("/v1/credentials", scope=self.scope, grant=self.grant.reveal())
        call.grace = SETTLE_SECONDS
        return [Credential._parse(given) for given in (await self._send(call)).value["credentials"]]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _kind: object, raised: BaseException | None, _trace: object) -> None:
        try:
            if self._adopted:  # it sends no release, whose rejection would tell of a loss
                await self._confirm()
        finally:
            await self.release()
        lost = None if self._applied else self.error
        if lost is None or lost.code == "released" or self._process != os.getpid():
            return
        # A framework may have swallowed or wrapped the rejection, and would retry anything else.
        if raised is None or (isinstance(raised, Exception) and not _is_final(raised)):
            raise lost from raised

    def __repr__(self) -> str:
        return f"<Lease {self.scope!r} epoch={self.epoch}>"

    async def _delegate(self, fields: Mapping[str, str], options: DelegateOptions) -> Reply:
        check_options(options, DelegateOptions)
        self.check()
        # A rejection may be about the child alone, so it does not end this lease.
        fields = {**fields, "grant": self.grant.reveal()}
        return await ask_for_grant(self._transport, "/v1/delegate", fields, options)

    def _descendants(self) -> Iterator["Lease"]:
        for child in self._children:
            yield child
            yield from child._descendants()

    def _explain(self, error: PicketError, path: str | None = None) -> PicketError:
        """Learn from a receiver's error, and make it final if the lease has ended."""
        elsewhere = error.code == "receiver_held" and not self._covers(path)
        if error.code in _ENDING_CODES and not elsewhere:
            self._end(error.code, error.detail)
        undecided = error.outcome_unknown or isinstance(error, UnreachableError)
        if undecided and not isinstance(error, FencedError) and (lost := self.error):
            return FencedError(lost.code, lost.detail, error.outcome_unknown, error.path, error.key)
        return error

    async def _held_somewhere(self, error: PicketError) -> None:
        """End the lease for a hold on an unnamed path, unless the authority says that it stands."""
        await self._confirm()
        if self._last_failure:
            self._end(error.code, error.detail)

    def _covers(self, path: str | None) -> bool:
        return path is None or any(covers(scope, path) for scope in self.scopes)

    def _end(self, code: str, detail: str) -> None:
        if self._reason:
            return
        self._reason = (code, detail)
        if self._keeper and self._process == os.getpid():
            self._keeper.cancel()
        self.ended.set()
        for callback in self._on_end:
            callback()
        for child in list(self._children):
            child._end_with_parent(code, detail)

    def _end_with_parent(self, code: str, detail: str) -> None:
        # A release is a loss to the child, which did not ask for it.
        code = "stale_or_unknown_epoch" if code == "released" else code
        self._end(code, f"The grant on {self.scope} ended with its parent. {detail}")

    @asynccontextmanager
    async def _released_on_failure(self) -> AsyncIterator[None]:
        try:
            yield
        except BaseException:
            await self.release()
            raise

    def _describe(self, grant: Mapping[str, Any]) -> None:
        """Copy what a reply, or a scope's holder, says about the grant."""
        self.scopes = (self.scope, *grant.get("also", ()))
        self.supervises = grant.get("supervise", False)
        self.parent, self.retry_of = grant.get("parent"), grant.get("retry_of", self.retry_of)

    async def _start(self, reply: Reply) -> None:
        self._owner = os.getpid()
        self._describe(reply.value)
        self.carried = tuple(effect["key"] for effect in reply.value.get("carried", ()))
        self._trust(reply)
        if time.monotonic() >= self._renew_at:  # the wait in the queue used up the first term
            self._trust(await self._ask(hurried=False))
        self._keeper = asyncio.create_task(self._keep())

    async def _adopt(self) -> None:
        self._adopted = True
        self._trust(await self._ask(hurried=False))
        self._keeper = asyncio.create_task(self._keep())

    async def _adopt_after_fork(self) -> None:
        """Watch the grant in a forked child, while the parent goes on renewing it."""
        self._adopted, self._ttl, answer = True, max(self._ttl, _DEFAULT_TERM), None
        if self._reason is None:
            try:
                answer = await self._ask(hurried=True)
            except PicketError as error:
                failure = error
        if self._process == os.getpid():  # another thread was first
            return
        _inherited.append(self._keeper)
        self._process, self._keeper, self._effects = os.getpid(), None, Effects(self)
        self._parent, self._children = None, set()  # the authority will tell of the family's end
        if answer:
            self._trust(answer)
        elif self._reason is None:
            self._note_failure(failure)
        self._keeper = asyncio.create_task(self._keep())

    def _trust(self, reply: Reply) -> None:
        if self._adopted:
            self._adopted_ttl = reply.value.get("ttl_ms", _DEFAULT_TERM * 1000) / 1000
            # A pause of this process does not cost the grant, so a short lease is trusted longer.
            self._ttl, interval = max(self._adopted_ttl, _DEFAULT_TERM), _ADOPTED_INTERVAL
        else:
            self._ttl = reply.value["ttl_ms"] / 1000
            interval = min(self._ttl / 3, _LONGEST_INTERVAL)
        if "remaining_ms" in reply.value:
            remaining = reply.value["remaining_ms"] / 1000
            self._lifetime_ends = reply.sent + remaining
            interval = min(interval, max(remaining / 2, 0.05))
        self._trusted_until = reply.sent + self._ttl * _TRUSTED_SHARE
        self._renew_at = reply.sent + interval

    async def _ask(self, *, hurried: bool) -> Reply:
        """Renew the grant. An adopted one is only looked at, so that it dies with picket run."""
        if self._adopted:
            call = Call("GET", scope_route(self.scope))
        else:
            call = post("/v1/renew", scope=self.scope, grant=self.grant.reveal())
        if hurried:  # one silent server must leave time to ask the next
            call.timeout, call.retry_for = min(self._transport.timeout, self._ttl / 4), 0
        reply = await self._transport.send(call)
        if not isinstance(reply.value, dict) or "epoch" not in reply.value:
            raise UnreachableError("unavailable", "The reply is not Picket's.")
        if self._adopted:
            reply.value = self._find_holder(reply.value)
            self._describe(reply.value)
        return reply

    def _find_holder(self, state: Mapping[str, Any]) -> Mapping[str, Any]:
        # A supervisor that has delegated the whole scope is open, though it is not the holder.
        holders: list[Mapping[str, Any]] = [state["holder"] or {}, *state.get("supervisors", ())]
        for holder in holders:
            if holder.get("epoch") == self.epoch:
                return holder
        code = "receiver_held" if state["state"] == "held" else "stale_or_unknown_epoch"
        raise FencedError(code, f"The grant on {self.scope} has ended. Stop this work.")

    async def _keep(self) -> None:
        while self.error is None:
            left = min(self._trusted_until, self._lifetime_ends) - time.monotonic()
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await asyncio.sleep(self._renew_at - time.monotonic())
                    await self._confirm()

    async def _confirm(self) -> FencedError | None:
        """Ask the authority now, and return why the lease has ended if it has."""
        if self.error is None:
            try:
                reply = await self._ask(hurried=True)
            except PicketError as error:
                self._note_failure(error)
            else:
                if self.error is None:
                    self._trust(reply)
                    self._last_failure = ""
        return self.error

    def _note_failure(self, error: PicketError) -> None:
        if error.code not in ("unavailable", "rate_limited"):
            self._end(error.code, error.detail)
        now = time.monotonic()
        self._last_failure = f" The last attempt: {error.detail}"
        self._renew_at = now + min(self._ttl / 20, 0.25)
        self._trusted_until = min(self._trusted_until, now + self._adopted_ttl)


def _is_final(error: BaseException) -> bool:
    return isinstance(error, PicketError) and (
        error.outcome_unknown or isinstance(error, FencedError)
    )
