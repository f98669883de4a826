"""The fixture, as the author of an agent would use it."""

import asyncio
import os
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import psycopg
import pytest

import picket
from picket import aio
from picket.psycopg import transaction
from picket.testing import Server

CODES = {
    "hold": "receiver_held",
    "supersede": "stale_or_unknown_epoch",
    "expire": "stale_or_unknown_epoch",
}
EVENTS = {"hold": "held", "supersede": "activated", "expire": "expired"}


@pytest.mark.parametrize("how", CODES)
def test_an_agent_is_interrupted_at_the_chosen_step(picket_server, how):
    bystander = picket_server.client("other").acquire("stock", ttl=600)
    stop = picket_server.at_step(3, how, "drafts/17")

    def agent():
        with picket.own("drafts/17", ttl=3600) as lease:
            for n in range(1, 6):
                stop.before(lease.put)("drafts/17", n)

    with pytest.raises(picket.FencedError, match=CODES[how]):
        agent()
    assert (stop.steps, stop.happened) == (3, True)
    assert picket_server.operator.get("drafts/17").value == 2
    assert picket_server.operator.events("drafts/17", kind=EVENTS[how])["events"]
    bystander.put("stock", 1)


def test_an_asynchronous_tool_is_a_step_and_the_scope_can_be_resumed(picket_server):
    stop = picket_server.at_step(2, "hold", "drafts")

    async def agent():
        async with aio.own("drafts/17") as lease:
            tool = stop.before(lease.put)
            await tool("drafts/17", 1)
            await tool("drafts/17", 2)

    with pytest.raises(picket.FencedError, match="receiver_held"):
        asyncio.run(agent())
    picket_server.resume("drafts")
    asyncio.run(agent())
    assert picket_server.operator.get("drafts/17").revision == 3


def test_a_test_that_interrupted_nothing_fails_and_the_environment_returns(monkeypatch):
    monkeypatch.setenv("PICKET_GRANT", "1.real")
    before = dict(os.environ)
    server = Server()
    assert "PICKET_GRANT" not in os.environ
    for act in (server.expire, server.supersede):
        with pytest.raises(picket.RefusedError, match="No grant"):
            act("drafts/17")
    server.client().acquire("drafts/17")
    server.supersede("drafts/17").put("drafts/17", "the successor's")
    server.at_step(2, "hold", "drafts").step()
    with pytest.raises(
        AssertionError, match="after 1 steps, so it was never interrupted at step 2"
    ):
        server.close()
    assert os.environ == before


def test_one_database_is_protected_by_one_server_after_another(name):
    superuser = os.environ["PICKET_TEST_SUPERUSER_URL"]
    with psycopg.connect(superuser, autocommit=True) as db:
        db.execute(f"CREATE DATABASE d{name}")
    url = urlsplit(superuser)._replace(path=f"/d{name}").geturl()
    with psycopg.connect(url, autocommit=True) as db:
        db.execute(
            "CREATE TABLE drafts (id int PRIMARY KEY, n int); INSERT INTO drafts VALUES (17, 0)"
        )
        for how, code in CODES.items():
            with Server() as server:
                server.protect(url, "public.drafts", "drafts/{id}")
                lease = server.client().acquire("drafts/17", ttl=600)
                with transaction(db, lease):
                    db.execute("UPDATE drafts SET n = n + 1")
                getattr(server, how)("drafts/17")
                with pytest.raises(picket.FencedError, match=code), transaction(db, lease):
                    db.execute("UPDATE drafts SET n = n + 100")
        assert db.execute("UPDATE drafts SET n = n + 1 RETURNING n").fetchone() == (4,)


def test_a_relative_path_is_in_the_tests_own_folder(picket_server, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect("shop.db")) as db:
        db.execute("CREATE TABLE drafts (id TEXT PRIMARY KEY NOT NULL)")
        picket_server.protect("sqlite:shop.db", "drafts", "drafts/{id}")
        with pytest.raises(sqlite3.IntegrityError, match="grant_required"):
            db.execute("INSERT INTO drafts VALUES ('17')")


def test_a_missing_program_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PICKET_TEST_BINARY", str(tmp_path / "picket"))
    with pytest.raises(RuntimeError, match="Put the program picket in PATH"):
        Server()
