import atexit
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Unpack
from wsgiref.types import WSGIApplication

from .._errors import FencedError
from .._transport import ClientOptions, Transport
from . import _asgi, _wsgi
from ._calls import Begin, Permit, Request
from ._paths import Template
from ._permits import Permits, log, submit

# Takes the ASGI scope or the WSGI environ.
Reader = Callable[[Mapping[str, Any]], str]

# With these headers a GET can become a write.
_NOT_READS = ("upgrade", "x-http-method-override", "x-http-method", "x-method-override")


class Gate:
    """The gate of one target. Its identity has the role gate, and comes from the environment.

    `scope` is what a call's grant must cover: a scope, a template such as `refunds/{id}`, or a
    function. `path` says where the template's values are, as in `/v1/refunds/{id}`. `pass_reads`
    lets GET, HEAD and OPTIONS through without a grant. `settled` lists statuses that would be
    unknown, such as 202, after which this service does nothing more. `executor` says who the caller
    has proved to be. `instance` names this process, and by default is its host and process id.
    """

    def __init__(
        self,
        target: str,
        *,
        scope: str | Reader,
        path: str | None = None,
        pass_reads: bool = False,
        settled: Collection[int] = (),
        executor: Reader | None = None,
        instance: str | None = None,
        url: str | Sequence[str] | None = None,
        **options: Unpack[ClientOptions],
    ) -> None:
        if callable(scope) and path is not None:
            raise ValueError("give a function as scope, or a template and a path, but not both")
        self._scope = scope if callable(scope) else Template(scope, path)
        self._target = target
        self._pass_reads = pass_reads
        self._settled = frozenset(settled)
        self._executor = executor
        transport = Transport(url, options)
        self._start: Callable[[], Permits] = lambda: Permits(transport, target, instance)
        self._permits = self._start()
        atexit.register(self.close)

    def asgi(self, app: _asgi.App) -> _asgi.App:
        """Return the application behind this gate. It also suits Starlette's `add_middleware`."""
        return _asgi.wrap(self._begin, app)

    def wsgi(self, app: WSGIApplication) -> WSGIApplication:
        """Return the application behind this gate."""
        return _wsgi.wrap(self._begin, app)

    def close(self, timeout: float = 5) -> None:
        """Refuse new calls, and wait for those under way to be reported. It runs at exit too."""
        atexit.unregister(self.close)
        if self._permits.pid == os.getpid() and (
            left := submit(self._permits.close(timeout)).result()
        ):
            log.error("%s left %d permits open; see: picket permit list", self._target, left)

    def _begin(self, request: Request) -> Begin | None:
        """Start asking for a permit, or return None for a read that passes."""
        reads = request.method in ("GET", "HEAD", "OPTIONS")
        if self._pass_reads and reads and not any(map(request.header, _NOT_READS)):
            return None
        if isinstance(self._scope, Template):
            scope = self._scope.scope_of(request.raw_path)
        else:
            scope = self._scope(request.source)
        executor = self._executor(request.source) if self._executor else None
        if self._executor and not executor:
            raise FencedError(
                "executor_mismatch",
                f"The gate {self._target} does not know who is calling, so it cannot tell that the"
                " grant is theirs.",
            )
        if self._permits.pid != os.getpid():
            self._permits = self._start()
        permits, grant = self._permits, request.header("picket-grant")

        async def begin() -> Permit:
            # The description leaves out the query, where a secret may be.
            description = f"{request.method} {request.raw_path}"
            permit = await permits.begin(grant, scope, executor, description)
            return Permit(permits, permit, self._settled)

        return submit(begin())
