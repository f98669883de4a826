"""The client for threads. It has no logic of its own: each call runs its asyncio twin."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Self, Unpack

from . import _documents, aio
from ._bridge import blocking, call, run
from ._effect import Effect, earlier_doubt_raised
from ._errors import FencedError
from ._grants import AcquireOptions, Claim, DelegateOptions
from ._transport import ClientOptions


class _Reader:
    get = blocking(_documents.Reader.get)
    receipt = blocking(_documents.Reader.receipt)


class Documents(_Reader):
    """Writes under a grant, or under another lock service's token."""

    def __init__(self, inner: aio.Documents) -> None:
        self._documents = inner

    @property
    def _inner(self) -> aio.Documents:
        return self._documents

    put = blocking(aio.Documents.put)
    patch = blocking(aio.Documents.patch)
    merge = blocking(aio.Documents.merge)
    delete = blocking(aio.Documents.delete)
    batch = blocking(aio.Documents.batch)


class Lease(Documents):
    """A grant on a scope. `ended` is set when it is lost or released, and `error` says which.

    In a forked child it watches the grant, as after `adopt`, and never releases it.
    """

    def __init__(self, inner: aio.Lease) -> None:
        super().__init__(inner)
        self._lease = inner
        self.scope = inner.scope
        self.epoch = inner.epoch
        self.grant = inner.grant
        self.scopes = inner.scopes
        self.supervises = inner.supervises
        self.parent = inner.parent
        self.retry_of = inner.retry_of
        self.carried = inner.carried
        self._ended = threading.Event()
        inner._on_end.append(self._ended.set)
        if inner.ended.is_set():
            self._ended.set()

    @property
    def _inner(self) -> aio.Lease:
        self._follow_fork()
        return self._lease

    @property
    def ended(self) -> threading.Event:
        """Set when the lease is lost or released."""
        self._follow_fork()
        return self._ended

    def _follow_fork(self) -> None:
        if self._lease._process != os.getpid():
            run(self._lease._adopt_after_fork())

    release = blocking(aio.Lease.release)
    apply = blocking(aio.Lease.apply)
    hand_out = blocking(aio.Lease.hand_out)
    recall = blocking(aio.Lease.recall)
    credentials = blocking(aio.Lease.credentials)

    def delegate(self, scope: str, **options: Unpack[DelegateOptions]) -> "Lease":
        """Take part of a supervising lease's scopes as a child, which ends with its parent."""
        return Lease(run(self._inner.delegate(scope, **options)))

    @property
    def error(self) -> FencedError | None:
        """Why the lease ended, or None while it stands."""
        inner = self._inner
        return call(lambda: inner.error)

    def check(self) -> None:
        """Raise `FencedError` if the lease has ended. Passing is a hint, and not a fence."""
        call(self._inner.check)

    @contextmanager
    def effect(
        self,
        key: str,
        description: str = "",
        *,
        scope: str | None = None,
        fingerprint: str | None = None,
    ) -> Iterator[Effect]:
        """Record an outside call before the block, and its outcome after.

        An exception leaves the outcome unknown, unless `Effect.fail` was called. Keys are compared
        within `scope`, which by default is the lease's first. `fingerprint` is text that stands
        for the call's request: the same key with another one is refused with `key_reused`.
        """
        effects = self._inner._effects
        effect, ok = run(effects.begin(key, description, scope, fingerprint)), False
        with earlier_doubt_raised(effect):
            try:
                yield effect
                ok = True
            finally:
                run(effects.finish(effect, ok))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, raised: BaseException | None, trace: object) -> None:
        run(self._inner.__aexit__(kind, raised, trace))

    def __repr__(self) -> str:
        return repr(self._lease)


class _Connection(_Reader):
    _inner: aio.Client | aio.Operator

    def close(self) -> None:
        """Release any leases that still stand, and close the connections."""
        run(self._inner.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return repr(self._inner)


class Client(_Connection):
    """A worker's connection to one installation. Threads may share it, and it survives a fork."""

    _inner: aio.Client

    def __init__(
        self, url: str | Sequence[str] | None = None, **options: Unpack[ClientOptions]
    ) -> None:
        self._inner = aio.Client(url, **options)

    claim = blocking(aio.Client.claim)
    propose = blocking(aio.Client.propose)

    def acquire(self, scope: str | Claim, **options: Unpack[AcquireOptions]) -> Lease:
        """Take a scope, and renew its lease until it is released or lost."""
        return Lease(run(self._inner.acquire(scope, **options)))

    @contextmanager
    def own(self, scope: str | Claim, **options: Unpack[AcquireOptions]) -> Iterator[Lease]:
        """Own a scope for a block, which raises `FencedError` if the lease was lost within it."""
        with self.acquire(scope, **options) as lease:
            yield lease

    def adopt(self, env: Mapping[str, str] | None = None) -> Lease:
        """Use the grant that this process was started with; see `picket.aio.Client.adopt`."""
        return Lease(run(self._inner.adopt(env)))

    def with_fencing_token(self, token: int) -> Documents:
        """Write with another lock service's token, where the policy's rule is `highest`."""
        return Documents(self._inner.with_fencing_token(token))


class Operator(_Connection):
    """A connection for staff. It takes the arguments of `Client`, and threads may share it."""

    _inner: aio.Operator

    def __init__(
        self, url: str | Sequence[str] | None = None, **options: Unpack[ClientOptions]
    ) -> None:
        self._inner = aio.Operator(url, **options)

    hold = blocking(aio.Operator.hold)
    resume = blocking(aio.Operator.resume)
    activate = blocking(aio.Operator.activate)
    approve = blocking(aio.Operator.approve)
    proposals = blocking(aio.Operator.proposals)
    preview = blocking(aio.Operator.preview)
    approve_proposal = blocking(aio.Operator.approve_proposal)
    decline = blocking(aio.Operator.decline)
    action = blocking(aio.Operator.action)
    resolve_effect = blocking(aio.Operator.resolve_effect)
    scope = blocking(aio.Operator.scope)
    changes = blocking(aio.Operator.changes)
    undo = blocking(aio.Operator.undo)
    events = blocking(aio.Operator.events)


@contextmanager
def own(scope: str | Claim, **options: Unpack[AcquireOptions]) -> Iterator[Lease]:
    """`Client.own`, with a client made from the environment."""
    with Client() as client, client.own(scope, **options) as lease:
        yield lease


@contextmanager
def adopt(env: Mapping[str, str] | None = None) -> Iterator[Lease]:
    """`Client.adopt` for a block, with a client made from the environment."""
    with Client() as client, client.adopt(env) as lease:
        yield lease
