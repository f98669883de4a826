"""A lease that was taken before a fork. Each script runs in a process of its own."""

import subprocess
import sys

PRELUDE = """
import asyncio, os, sys, time
import picket
from picket import aio
scope = sys.argv[1]
client = picket.Client(timeout=30)
operator = picket.Operator(token=os.environ["PICKET_TEST_ADMIN_TOKEN"], timeout=30)

def until(condition):
    while not condition():
        time.sleep(0.02)
"""


def run(script, scope):
    command = [sys.executable, "-W", "ignore", "-c", PRELUDE + script, scope]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_it_works_in_the_child_beyond_its_term_and_the_childs_exit_releases_nothing(name):
    script = """
with client, client.own(scope, ttl=4) as lease, lease.effect("parent's") as effect:
    term_ends = time.monotonic() + 4
    if os.fork() == 0:
        until(lambda: time.monotonic() > term_ends)
        lease.check()
        with lease.effect("child's"):
            lease.put(scope, "the child's")
        with client.own(scope + "-own") as own:
            own.put(own.scope, 1)
        sys.exit(0)  # through every block above
    assert os.wait()[1] == 0
    assert [each["state"] for each in operator.scope(scope)["outstanding"]] == ["open"]
    assert lease.put(scope, "the parent's").revision == 2
assert picket.Client().acquire(scope)
"""
    run(script, name)


def test_the_child_learns_of_a_hold(name):
    script = """
lease = client.acquire(scope, ttl=600)
if os.fork() == 0:
    assert lease.error is None
    operator.hold(scope, reason="test")
    assert lease.ended.wait(60) and lease.error.code == "receiver_held"
    sys.exit(0)
assert os.wait()[1] == 0
"""
    run(script, name)


def test_an_asyncio_lease_says_whose_it_is(name):
    script = """
import multiprocessing

async def in_child(client, lease):
    assert f"belongs to process {os.getppid()}" in lease.error.detail
    async with lease, client:
        await lease.put(scope, 1)

async def main():
    async with aio.Client(timeout=30) as client, client.own(scope, ttl=600) as lease:
        work = lambda: asyncio.run(in_child(client, lease))
        child = multiprocessing.get_context("fork").Process(target=work)
        child.start()
        await asyncio.to_thread(child.join)
        assert child.exitcode == 0
        assert (await lease.put(scope, 2)).revision == 2

asyncio.run(main())
"""
    run(script, name)
