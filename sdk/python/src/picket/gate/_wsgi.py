import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from typing import Any
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from .._errors import PicketError
from ._calls import FINISH_PATIENCE, Begin, Permit, Request, refusal

# How long a reply is read on after its client has gone, in seconds. It occupies a thread.
_READ_ON_FOR = 10.0


def wrap(begin: Callable[[Request], Begin | None], app: WSGIApplication) -> WSGIApplication:
    def gated(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        try:
            asking = begin(_request(environ))
            permit = asking.result() if asking else None
        except PicketError as error:
            status, headers, body = refusal(error)
            start_response(f"{status.value} {status.phrase}", headers)
            return [body]
        if permit is None:
            return app(environ, start_response)
        reply = _Reply(permit, start_response)
        try:
            reply.body = app(environ, reply.start)
            reply.unread = iter(reply.body)
        except BaseException:
            reply.break_off()
            raise
        return reply

    return gated


def _request(environ: WSGIEnvironment) -> Request:
    def header(name: str) -> str:
        return str(environ.get("HTTP_" + name.upper().replace("-", "_"), ""))

    # The application routes by this alone. Under gunicorn a client can choose SCRIPT_NAME.
    path = environ.get("PATH_INFO", "")
    return Request(environ["REQUEST_METHOD"], quote(path, encoding="latin-1"), header, environ)


class _Reply:
    """An application's reply. Its permit is finished once it has been read to its end and closed.

    The chunk that completes a reply of known length is kept back until then.
    """

    def __init__(self, permit: Permit, start_response: StartResponse) -> None:
        self.body: Iterable[bytes] = ()
        self.unread: Iterator[bytes] = iter(())
        self._permit: Permit | None = permit
        self._start_response = start_response
        self._status: int | None = None
        self._left: float = float("inf")

    def start(self, status: str, headers: list[tuple[str, str]], exc_info: Any = None, /) -> Any:
        self._status = int(status[:3])
        for name, value in headers:
            if name.lower() == "content-length" and value.isdecimal():
                self._left = int(value)
        return self._start_response(status, headers, exc_info)

    def __iter__(self) -> Iterator[bytes]:
        last = b""
        try:
            for chunk in self.unread:
                self._left -= len(chunk)
                if self._left > 0:
                    yield chunk
                else:
                    last += chunk
        except GeneratorExit:  # the client has gone, and the server will call close
            raise
        except BaseException:
            self.break_off()
            raise
        self.unread = iter(())
        self.close()
        if last:
            yield last

    def break_off(self) -> None:
        self._status = None
        self.close()

    def close(self) -> None:
        permit, self._permit = self._permit, None
        if permit is None:
            return
        ended = False
        try:
            try:
                ended = self._status is not None and self._read_on()
            finally:
                if hasattr(self.body, "close"):
                    self.body.close()
        finally:
            wait([permit.finish_with(self._status if ended else None)], FINISH_PATIENCE)

    def _read_on(self) -> bool:
        """Return whether the reply ends in time. Closing it would not stop the work behind it."""
        deadline = time.monotonic() + _READ_ON_FOR
        return all(time.monotonic() < deadline for _ in self.unread)
