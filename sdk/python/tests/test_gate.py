"""What only the WSGI middleware has. What every gate must do is tested in sdk/scenarios."""

import itertools

import pytest

from picket.gate import _wsgi
from picket.gate._calls import Permit
from picket.gate._paths import Template
from picket.gate._permits import submit


@pytest.fixture(autouse=True)
def _wait_for_reports(monkeypatch):
    """A reply waits for its report however long that takes, so the log is complete after it."""
    monkeypatch.setattr(_wsgi, "FINISH_PATIENCE", 90)


class Gated:
    """An application behind the middleware, and the order in which things happened to its call."""

    def __init__(self, chunks, **environ):
        self.log = []

        async def permit():
            return Permit(self, "1", frozenset())

        def begin(request):
            self.scope = Template("refunds/{id}", None).scope_of(request.raw_path)
            return submit(permit())

        def app(_environ, start_response):
            start_response("200 OK", [])
            yield from chunks
            self.log.append("work ended")

        self.reply = _wsgi.wrap(begin, app)({"REQUEST_METHOD": "POST"} | environ, lambda *_: None)

    async def finish(self, _permit, outcome, _detail):
        self.log.append(outcome)

    def hang_up(self):
        chunks = iter(self.reply)
        next(chunks)
        chunks.close()
        self.reply.close()


def test_the_scope_comes_from_the_path_that_the_application_routes_by():
    call = Gated([b"ok"], SCRIPT_NAME="/refunds/17", PATH_INFO="/refunds/18")
    assert (call.scope, list(call.reply)) == ("refunds/18", [b"ok"])


def test_a_reply_is_read_to_its_end_after_the_client_has_gone():
    call = Gated([b"first", b"second", b"last"])
    call.hang_up()
    assert call.log == ["work ended", "done"]


def test_a_reply_that_never_ends_is_unknown(monkeypatch):
    monkeypatch.setattr(_wsgi, "_READ_ON_FOR", 0.01)
    call = Gated(itertools.repeat(b"more"))
    call.hang_up()
    assert call.log == ["unknown"]


def test_a_reply_that_fails_after_the_client_has_gone_is_unknown():
    call = Gated(b"x" * (1 // n) for n in (1, 0))
    with pytest.raises(ZeroDivisionError):
        call.hang_up()
    assert call.log == ["unknown"]
