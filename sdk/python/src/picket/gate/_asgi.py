import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any
from urllib.parse import quote

from .._errors import PicketError
from ._calls import FINISH_PATIENCE, Begin, Permit, Request, refusal

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
# Frameworks each have their own types for the three arguments.
App = Callable[[Any, Any, Any], Awaitable[None]]

# How long the end of a reply waits for the application to return, in seconds.
_RETURN_PATIENCE = 0.05


def wrap(begin: Callable[[Request], Begin | None], app: App) -> App:
    async def gated(scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await app(scope, receive, send)
        try:
            asking = begin(_request(scope))
            permit = await _await_permit(asking) if asking else None
        except PicketError as error:
            return await _refuse(scope, send, error)
        if permit is None:
            return await app(scope, receive, send)
        reply = _Reply(send)
        try:
            await app(scope, receive, reply.send)
            if scope["type"] == "websocket":  # its one permit has lasted as long as the connection
                reply.status, reply.complete = 101, True
        except asyncio.CancelledError:  # a thread that it was waiting for may still be running
            reply.complete = False
            raise
        finally:
            await reply.end(permit)
        return None

    return gated


def _request(scope: Message) -> Request:
    def header(name: str) -> str:
        values = [value for key, value in scope["headers"] if key.lower() == name.encode()]
        return b", ".join(values).decode("latin-1")

    raw = scope.get("raw_path")
    path = quote(raw.partition(b"?")[0], safe="/%") if raw else quote(scope["path"])
    return Request(scope.get("method", "WEBSOCKET"), path, header, scope)


async def _await_permit(asking: Begin) -> Permit:
    def unused(_: object) -> None:
        if not asking.exception():
            asking.result().finish("failed", "The request was cancelled before the call was made.")

    try:
        return await asyncio.shield(asyncio.wrap_future(asking))
    except asyncio.CancelledError:
        asking.add_done_callback(unused)
        raise


async def _refuse(scope: Message, send: Send, error: PicketError) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})  # the server answers 403
        return
    status, headers, body = refusal(error)
    encoded = [(name.encode(), value.encode()) for name, value in headers]
    await send({"type": "http.response.start", "status": status.value, "headers": encoded})
    await send({"type": "http.response.body", "body": body})


class _Reply:
    """Notes a reply's status, and keeps back its last message until the permit is finished.

    An application may go on after its reply, as with background tasks. Its permit then stays open,
    and the message is sent without waiting for that.
    """

    def __init__(self, send: Send) -> None:
        self.status: int | None = None
        self.complete = False
        self._send = send
        self._returned = asyncio.Event()
        self._finished = asyncio.Event()
        self._last: asyncio.Task[None] | None = None

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
        elif message["type"].startswith("http.response.") and not message.get("more_body"):
            self.complete = self.status is not None
            if message["type"] == "http.response.body":
                self._last = asyncio.create_task(self._send_last(message))
                return
        if self._last:  # trailers follow it
            await self._last
        await self._send(message)

    async def end(self, permit: Permit) -> None:
        self._returned.set()
        try:
            report = permit.finish_with(self.status if self.complete else None)
            await asyncio.wait([asyncio.wrap_future(report)], timeout=FINISH_PATIENCE)
        finally:
            self._finished.set()
        if self._last:
            await self._last

    async def _send_last(self, message: Message) -> None:
        try:
            await asyncio.wait_for(self._returned.wait(), _RETURN_PATIENCE)
            await self._finished.wait()
        except TimeoutError:
            pass
        await self._send(message)
