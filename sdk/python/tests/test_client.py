import asyncio
import contextlib
import logging
import os
import pickle
import subprocess
import sys
import time
import traceback
from pathlib import Path
from unittest import mock

import pytest

import picket
from picket import aio


def test_a_block_releases_whatever_it_raises(client, operator, name):
    with pytest.raises(ZeroDivisionError), client.own(name):
        1 / 0  # noqa: B018
    assert operator.scope(name)["state"] == "vacant"


@pytest.mark.parametrize("raised", [None, ConnectionError("a framework would retry this")])
def test_a_swallowed_rejection_still_ends_the_block(client, operator, name, raised):
    def work():
        with client.own(name) as lease:
            lease.put(name, 1)
            operator.hold(name)
            with contextlib.suppress(picket.FencedError):
                lease.put(name, 2)
            if raised:
                raise raised

    with pytest.raises(picket.FencedError, match="receiver_held") as caught:
        work()
    assert caught.value.__cause__ is raised
    assert client.get(name).value == 1


@pytest.mark.parametrize("raised", [None, ConnectionError("a framework would retry this")])
@pytest.mark.parametrize("style", ["threads", "asyncio", "adopted"])
def test_a_hold_that_no_renewal_saw_ends_the_block(
    client, operator, name, monkeypatch, style, raised
):
    def work():
        operator.hold(name)
        if raised:
            raise raised

    async def with_asyncio():
        async with aio.own(name, ttl=600):
            work()

    def block():
        if style == "asyncio":
            return asyncio.run(with_asyncio())
        if style == "adopted":
            monkeypatch.setenv("PICKET_SCOPE", name)
            monkeypatch.setenv("PICKET_GRANT", client.acquire(name).grant.reveal())
        with client.adopt() if style == "adopted" else client.own(name, ttl=600):
            return work()

    with pytest.raises(picket.FencedError, match="receiver_held") as caught:
        block()
    assert caught.value.__cause__ is raised


def test_a_superseded_block_does_not_end_well(client, name):
    with pytest.raises(picket.FencedError, match="stale_or_unknown_epoch"):
        with client.own(name, ttl=600, job=name, attempt=1):
            client.acquire(name, job=name, attempt=2)


def test_after_a_pause_the_loss_shows_before_any_timer_runs(name):
    async def work():
        async with aio.Client() as client:
            lease = await client.acquire(name, ttl=600)
            lease.check()
            # The term passes while the loop gets no turn, as in a pause.
            with mock.patch("picket._lease.time") as clock:
                clock.monotonic.return_value = time.monotonic() + 600
                return lease.error

    assert asyncio.run(work()).code == "grant_expired"


def test_a_cancelled_wait_leaves_the_queue(client, operator, name):
    async def queue_is(length):
        async with asyncio.timeout(90):
            while len(operator.scope(name)["waiters"]) != length:
                await asyncio.sleep(0.01)

    async def work():
        async with aio.Client() as other:
            waiting = asyncio.create_task(other.acquire(name, wait=600))
            await queue_is(1)
            waiting.cancel()
            await queue_is(0)

    with client.own(name):
        asyncio.run(work())
    assert operator.scope(name)["state"] == "vacant"


def test_closing_a_client_releases_its_leases(operator, name):
    with picket.Client() as client:
        lease = client.acquire(name, ttl=600)
        assert operator.scope(name)["state"] == "open"
    assert lease.ended.is_set()
    assert operator.scope(name)["state"] == "vacant"


def test_the_grant_of_picket_run_is_adopted_and_not_released(client, name):
    script = """
import os, picket
for value in (1, 2):
    with picket.adopt() as lease:
        assert lease.epoch == int(os.environ["PICKET_EPOCH"])
        lease.put(lease.scope, value)
"""
    command = [os.environ["PICKET_TEST_BINARY"], "run", name, "--", sys.executable, "-c", script]
    subprocess.run(command, check=True, timeout=90)
    assert client.get(name) == picket.Document(2, 2)


def test_an_adopted_lease_learns_of_a_hold(client, operator, name, monkeypatch):
    with pytest.raises(picket.FencedError, match="picket run"):
        client.adopt()
    monkeypatch.setenv("PICKET_SCOPE", name)
    monkeypatch.setenv("PICKET_GRANT", client.acquire(name).grant.reveal())
    adopted = client.adopt()
    adopted.check()
    operator.hold(name)
    assert adopted.ended.wait(90)
    assert adopted.error.code == "receiver_held"


@pytest.mark.parametrize("result", [object(), "x" * 20000], ids=["not JSON", "too large"])
def test_a_result_that_cannot_be_stored_does_not_lose_the_outcome(client, name, result):
    with client.own(name) as lease:
        with pytest.raises((TypeError, picket.RefusedError)), lease.effect("pay") as effect:
            effect.result = result
    with client.own(name) as lease, lease.effect("pay") as effect:
        assert not effect.needed


def test_an_unfinished_effect_is_not_begun_twice(client, name):
    with client.own(name) as lease, lease.effect("pay") as effect:
        assert effect.needed
        with pytest.raises(picket.RefusedError, match="unreconciled"), lease.effect("pay"):
            pytest.fail("the call was made twice")


def test_secrets_stay_out_of_text_logs_and_pickles(client, name, caplog):
    caplog.set_level(logging.DEBUG)
    with client.own(name) as lease:
        lease.put(name, 1)
    with pytest.raises(picket.FencedError) as caught:
        lease.put(name, 2)
    error = caught.value
    shown = [client, vars(client), lease, vars(lease), f"{lease.grant}", error, caplog.text]
    text = repr([*shown, pickle.dumps(error), traceback.format_exception(error)])
    assert "/v1/documents" in caplog.text
    assert lease.grant.reveal().partition(".")[2] not in text
    assert os.environ["PICKET_TOKEN"] not in text
    with pytest.raises(TypeError, match="must not be stored"):
        pickle.dumps(lease.grant)


def test_a_token_file_is_read_for_every_call(tmp_path, name):
    file = tmp_path / "token"
    with picket.Client(token_file=file) as client:
        with pytest.raises(picket.RefusedError, match="cannot read the token file"):
            client.get(name)
        for wrong in ("wrong", "two\nlines"):
            file.write_text(wrong)
            with pytest.raises(picket.RefusedError, match="unauthenticated") as caught:
                client.get(name)
            assert "lines" not in str(caught.value)
        file.write_text(os.environ["PICKET_TOKEN"] + "\n")
        assert client.get(name) is None


def test_tls_needs_the_ca_and_shows_the_certificate(name):
    url, folder = os.environ["PICKET_TEST_TLS_URL"], Path(os.environ["PICKET_TEST_TLS_DIR"])
    identity = {"cert_file": folder / "cert.pem", "key_file": folder / "key.pem"}
    with picket.Client(url, ca_file=folder / "cert.pem", **identity) as client:
        assert client.get(name) is None
    with picket.Client(url, retry_for=0, timeout=30, **identity) as client:
        with pytest.raises(picket.UnreachableError, match="CERTIFICATE_VERIFY_FAILED"):
            client.with_fencing_token(1).put(name, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"url": "127.0.0.1:7411"}, "must list addresses"),
        ({"url": "http://me:hunter2@127.0.0.1"}, "no password"),
        ({"url": []}, "must list addresses"),
        ({"token": "a", "token_file": "b"}, "not both"),
        ({"timeout": 0}, "timeout must be above 0"),
        ({"url": "https://127.0.0.1", "ca_file": "absent.pem"}, "ca_file absent.pem"),
    ],
)
def test_a_bad_setting_is_named(options, message):
    with pytest.raises(ValueError, match=message) as caught:
        picket.Client(**options)
    assert "hunter2" not in str(caught.value)


def test_a_bad_option_acquires_nothing(client, operator, name):
    with pytest.raises(TypeError, match="afterepoch"):
        client.acquire(name, afterepoch=1)
    with pytest.raises(picket.RefusedError, match="wait must be"):
        client.acquire(name, wait=float("nan"))
    with pytest.raises(picket.RefusedError, match="ttl"):
        client.acquire(name, ttl=0)
    for rows in (0, -1, 0.5, True):
        with pytest.raises(picket.RefusedError, match="max_rows must be"):
            client.acquire(name, max_rows=rows)
    assert operator.scope(name)["state"] == "vacant"


def test_only_the_first_adoption_keeps_a_child(client, operator, name, monkeypatch):
    with client.own(name, supervise=True) as supervisor:
        child = supervisor.hand_out(name, ttl=600)
        assert child.grant.reveal() not in repr(child)
        for variable, text in child.env().items():
            monkeypatch.setenv(variable, text)
        with client.adopt() as kept:
            with client.adopt():  # as a subprocess would
                pass
            kept.put(name, 1)
        assert operator.scope(name)["holder"]["epoch"] == supervisor.epoch


def test_a_block_under_a_child_learns_that_its_parent_was_released(client, name):
    supervisor = client.acquire(name, supervise=True)
    with pytest.raises(picket.FencedError, match="with its parent"), supervisor.delegate(name):
        supervisor.release()


def test_one_scope_is_not_taken_for_a_list_of_letters(client, name):
    with pytest.raises(picket.RefusedError, match="list of scopes"):
        client.acquire(name, also="stock")
