"""Sends a request to whichever server answers, and keeps track of what is in doubt.

Most requests can be repeated: they read, or carry a request id, a key or a grant. The others are
marked `once`.
"""

import asyncio
import os
import random
import re
import ssl
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import httpx

from . import _json
from ._errors import PicketError, RefusedError, UnreachableError, in_doubt, refusal

_MAX_REPLY_BYTES = 16 << 20


class ClientOptions(TypedDict, total=False):
    """Times are in seconds."""

    token: str
    token_file: str | os.PathLike[str]
    ca_file: str | os.PathLike[str]
    cert_file: str | os.PathLike[str]
    key_file: str | os.PathLike[str]
    timeout: float
    retry_for: float


@dataclass(repr=False)
class Call:
    method: str
    route: str
    body: Callable[[], bytes] | None = None
    headers: Mapping[str, bytes] = field(default_factory=dict)
    query: Mapping[str, str | int] | None = None
    timeout: float | None = None
    retry_for: float | None = None
    # How long the server may keep the request queued, and then take to have it acknowledged.
    wait: float = 0
    grace: float = 0
    # The path and key of a write, whose unanswered attempts the caller must hear of.
    writes: tuple[str, str | None] | None = None
    # Never send it again once it may have arrived. Set `writes` too.
    once: bool = False


@dataclass(repr=False)
class Reply:
    value: Any
    etag: str
    sent: float  # when the attempt that was answered began, by time.monotonic
    doubt: bool = False  # an earlier attempt may have been applied


@dataclass
class _Failure:
    error: PicketError
    maybe_applied: bool = False


def post(route: str, **fields: object) -> Call:
    """Return a call whose body has the fields that are not None."""
    body = _json.dumps({name: value for name, value in fields.items() if value is not None})
    return Call("POST", route, lambda: body)


def _servers(url: str | Sequence[str] | None) -> list[httpx.URL]:
    if url is None:
        url = os.environ.get("PICKET_URL") or "http://127.0.0.1:7411"
    texts = [text.strip() for text in (url.split(",") if isinstance(url, str) else url)]
    try:
        servers = [httpx.URL(text) for text in texts if text]
    except httpx.InvalidURL:
        servers = []
    if not servers or not all(
        s.scheme in ("http", "https") and s.host and not (s.userinfo or s.query or s.fragment)
        for s in servers
    ):
        raise ValueError("url (PICKET_URL) must list addresses like https://HOST:PORT, no password")
    return servers


def _token_source(options: ClientOptions) -> str | Path | None:
    if "token" in options and "token_file" in options:
        raise ValueError("give token or token_file, not both")
    if "token" in options:
        return options["token"]
    if "token_file" in options:
        return Path(options["token_file"])
    if token := os.environ.get("PICKET_TOKEN"):
        return token
    if name := os.environ.get("PICKET_TOKEN_FILE"):
        return Path(name)
    if options.get("cert_file") or os.environ.get("PICKET_CERT_FILE"):
        return None
    raise ValueError("no token: set PICKET_TOKEN or PICKET_TOKEN_FILE, or pass token or token_file")


def _tls(options: ClientOptions, needed: bool) -> ssl.SSLContext:
    if not needed:  # loading the system's roots is slow; this context trusts nobody
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    ca_file = options.get("ca_file") or os.environ.get("PICKET_CA_FILE") or None
    cert_file = options.get("cert_file") or os.environ.get("PICKET_CERT_FILE")
    key_file = options.get("key_file") or os.environ.get("PICKET_KEY_FILE") or None
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise ValueError(f"cannot use ca_file {ca_file}: {error}") from None
    if cert_file:
        try:
            context.load_cert_chain(cert_file, key_file)
        except OSError as error:
            raise ValueError(f"cannot use cert_file {cert_file} and its key: {error}") from None
    return context


def check_options(options: Mapping[str, object], known: type) -> None:
    """Refuse a misspelt option, which could be the one that keeps the work safe."""
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"unknown option {min(unknown)!r}")


class Transport:
    def __init__(self, url: str | Sequence[str] | None, options: ClientOptions) -> None:
        check_options(options, ClientOptions)
        servers = _servers(url)
        self.urls = [str(server).rstrip("/") for server in servers]
        self.timeout = options.get("timeout", 5.0)
        self.retry_for = options.get("retry_for", 10.0)
        if not (self.timeout > 0 and self.retry_for >= 0):
            raise ValueError("timeout must be above 0 seconds, and retry_for 0 or more")
        self._token = _token_source(options)
        self._tls = _tls(options, any(server.scheme == "https" for server in servers))
        self._use_proxy = any(s.host not in ("localhost", "127.0.0.1", "::1") for s in servers)
        self._preferred = 0
        self._pool: tuple[asyncio.AbstractEventLoop, httpx.AsyncClient] | None = None

    async def send(self, call: Call) -> Reply:
        """Try the servers in turn, each at least once, until one decides or time is up."""
        retry_for = self.retry_for if call.retry_for is None else call.retry_for
        deadline = time.monotonic() + call.wait + retry_for
        first, attempts, pause, doubt = self._preferred, 0, 0.05, False
        while True:
            index = (first + attempts) % len(self.urls)
            attempts += 1
            result = await self._attempt(self.urls[index], call)
            if isinstance(result, Reply):
                self._preferred, result.doubt = index, doubt
                return result
            doubt = doubt or result.maybe_applied
            if result.error.code not in ("unavailable", "rate_limited"):
                self._preferred = index
                break
            self._preferred = (index + 1) % len(self.urls)
            if doubt and call.once:
                break
            if attempts % len(self.urls) == 0:
                if time.monotonic() + pause >= deadline:
                    break
                await asyncio.sleep(random.uniform(pause / 2, pause))
                pause = min(2 * pause, 1.0)
        raise in_doubt(result.error, *call.writes) if doubt and call.writes else result.error

    async def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool and pool[0] is asyncio.get_running_loop():
            await pool[1].aclose()

    def _http(self) -> httpx.AsyncClient:
        # Connections belong to one loop; another asyncio.run, or a fork, needs its own.
        loop, pool = asyncio.get_running_loop(), self._pool
        if pool is None or pool[0] is not loop:
            # With a cap on connections, queued acquires could starve the renewals.
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
            http = httpx.AsyncClient(
                verify=self._tls, trust_env=self._use_proxy, limits=limits, timeout=None
            )
            self._pool = pool = (loop, http)
        return pool[1]

    def _authorization(self) -> dict[str, bytes]:
        """Read a token file on every attempt, so that it can be rotated."""
        if (source := self._token) is None:
            return {}
        try:
            token = (source.read_text("latin-1") if isinstance(source, Path) else source).strip()
        except OSError as error:
            raise RefusedError("unauthenticated", f"cannot read the token file: {error}") from None
        if not re.fullmatch(r"[!-~]+", token):
            raise RefusedError("unauthenticated", "the token must be one word of printable ASCII")
        return {"Authorization": b"Bearer " + token.encode()}

    async def _attempt(self, url: str, call: Call) -> Reply | _Failure:
        limit, sent, connected = call.timeout or self.timeout, time.monotonic(), False

        async def trace(event: str, _info: object) -> None:
            nonlocal connected
            connected = connected or event.endswith("send_request_headers.started")

        try:
            async with asyncio.timeout(call.wait + call.grace + limit) as timer:
                watch = asyncio.create_task(self._watch(url, timer)) if call.grace else None
                try:
                    response, body = await self._exchange(url, call, trace)
                finally:
                    if watch:
                        watch.cancel()
        except RefusedError as error:
            return _Failure(error)
        except (httpx.RequestError, OSError) as error:  # TimeoutError is an OSError
            # Only the text is kept: httpx's exceptions hold the request, and so the token.
            cause = "no answer in time" if isinstance(error, TimeoutError) else repr(error)
            return _Failure(UnreachableError("unavailable", f"{url}: {cause}."), connected)
        return _decode(url, response, body, sent)

    async def _exchange(
        self, url: str, call: Call, trace: Callable[[str, object], Awaitable[None]]
    ) -> tuple[httpx.Response, bytes]:
        headers = {**self._authorization(), **call.headers}
        if call.method == "POST":
            headers["Content-Type"] = b"application/json"
        async with self._http().stream(
            call.method,
            url + call.route,
            params=call.query,
            headers=[(name.encode(), value) for name, value in headers.items()],
            content=call.body() if call.body else None,
            extensions={"trace": trace},
        ) as response:
            body = bytearray()
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > _MAX_REPLY_BYTES:
                    raise httpx.DecodingError(f"the reply is over {_MAX_REPLY_BYTES} bytes")
            return response, bytes(body)

    async def _watch(self, url: str, timer: asyncio.Timeout) -> None:
        """End a queued attempt once its server stops answering: a paused one keeps the socket."""
        try:
            while True:
                await asyncio.sleep(self.timeout)
                await self._http().get(url + "/healthz", timeout=self.timeout)
        except httpx.RequestError:
            if not timer.expired():
                timer.reschedule(0)


def _decode(url: str, response: httpx.Response, body: bytes, sent: float) -> Reply | _Failure:
    status = response.status_code
    try:
        value = _json.loads(body)
    except (ValueError, ArithmeticError):
        value = None
    else:
        if response.is_success:
            return Reply(value, response.headers.get("ETag", ""), sent)
    if isinstance(value, dict) and isinstance(code := value.get("code"), str):
        # Only a standby vouches that it did nothing; another server may have failed to commit.
        doubt = code == "unavailable" and "Picket-Standby" not in response.headers
        return _Failure(refusal(code, str(value.get("detail", ""))), doubt)
    detail = f"{url} answered HTTP {status}, and not as Picket does."
    if 300 <= status < 500 and status not in (408, 429):
        return _Failure(RefusedError("invalid", detail + " Check the address."))
    return _Failure(UnreachableError("unavailable", detail), True)
