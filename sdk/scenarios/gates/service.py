"""The service of gates_test.go, in Python: service.py asgi|wsgi TARGET PORT"""

import asyncio
import socketserver
import sys
import time
from pathlib import Path
from urllib.parse import parse_qsl
from wsgiref.simple_server import WSGIServer, make_server

from picket.gate import Gate

form, target, port = sys.argv[1:]
gate = Gate(
    target,
    scope=target + "/{id}",
    path="/v1/refunds/{id}",
    pass_reads=True,
    settled=[503],
    instance="only",
    timeout=60,
    retry_for=0,
)


def wait_for(path):
    while path and not Path(path).exists():
        time.sleep(0.01)


async def asgi(scope, _receive, send):
    query = dict(parse_qsl(scope["query_string"].decode()))
    Path(query["began"]).touch()
    if "crash" in query:
        raise RuntimeError("asked to crash")
    await asyncio.to_thread(wait_for, query.get("until"))
    await send({"type": "http.response.start", "status": int(query.get("status", 200))})
    await send({"type": "http.response.body", "body": b"first\n", "more_body": True})
    await asyncio.to_thread(wait_for, query.get("stream"))
    await send({"type": "http.response.body", "body": b"last\n"})
    await asyncio.to_thread(wait_for, query.get("after"))


def wsgi(environ, start_response):
    query = dict(parse_qsl(environ["QUERY_STRING"]))
    Path(query["began"]).touch()
    if "crash" in query:
        raise RuntimeError("asked to crash")
    wait_for(query.get("until"))
    start_response(f"{query.get('status', 200)} Status", [("Content-Length", "11")])
    yield b"first\n"
    wait_for(query.get("stream"))
    yield b"last\n"


class Threads(socketserver.ThreadingMixIn, WSGIServer):
    pass


if form == "asgi":
    import uvicorn

    uvicorn.run(gate.asgi(asgi), port=int(port), lifespan="off", log_level="warning")
else:
    make_server("127.0.0.1", int(port), gate.wsgi(wsgi), Threads).serve_forever()
