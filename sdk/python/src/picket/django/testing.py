"""Runs a project's tests against a Picket of their own, with the fence or without it."""

import functools
import os
import shutil
import subprocess
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from types import MethodType
from typing import Any, ParamSpec
from unittest import SkipTest, mock
from urllib.parse import quote, urlencode

from django.core.management import CommandError
from django.db import connections
from django.db.models.signals import post_migrate
from django.test.runner import DiscoverRunner, ParallelTestSuite

from .._scope import url_path
from .._sync import Client
from .._transport import Call, post
from ..testing._process import Process
from . import _migrate, _settings
from ._connections import driver, has_fence, send

__all__ = ["Runner", "held", "installation", "needs_fence"]

P = ParamSpec("P")

_ADMIN_TOKEN = "PICKET_TEST_ADMIN_TOKEN"


class Runner(DiscoverRunner):
    """A TEST_RUNNER that runs the suite inside `installation`, and adds --no-fence."""

    def __init__(self, *, fence: bool = True, **options: Any) -> None:
        super().__init__(**options)
        self.fence = fence

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        about = "Leaves Picket's fence out of the test databases."
        parser.add_argument("--no-fence", action="store_false", dest="fence", help=about)

    def run_suite(self, suite: Any, **options: Any) -> Any:
        if isinstance(suite, ParallelTestSuite):
            # Each process has its own database, and must not meet the others' leases and holds.
            suite.run_subsuite = MethodType(functools.partial(_run_in_worker, self.fence), suite)
            return super().run_suite(suite, **options)
        with installation(fence=self.fence):
            return super().run_suite(suite, **options)


def _run_in_worker(fence: bool, work: Any) -> Any:
    with installation(fence=fence):
        return ParallelTestSuite.run_subsuite(work)


@contextmanager
def installation(*, fence: bool = True) -> Iterator[None]:
    """Run a temporary Picket for a block, and point PICKET_URL and PICKET_TOKEN at it.

    With `fence`, each test database that has a TARGET is protected as its migrations declare.
    """
    if not shutil.which("picket"):
        raise CommandError("The tests need the program picket, which is not in PATH.")
    tested = [c for c in connections.all() if _is_tested(c)]
    with ExitStack() as stack:
        # The developer's own settings could name a real installation.
        others = {name: v for name, v in os.environ.items() if not name.startswith("PICKET_")}
        stack.enter_context(mock.patch.dict(os.environ, others, clear=True))
        for connection in tested:  # with --keepdb the database outlives this installation
            _uninstall(connection)
            stack.callback(_uninstall, connection)
        server = stack.enter_context(closing(Process()))
        os.environ.update({"PICKET_URL": server.url, _ADMIN_TOKEN: server.admin_token})
        with _admin() as admin:
            worker = _migrate.call(admin, post("/v1/tokens", name="tests", roles=["worker"]))
            os.environ["PICKET_TOKEN"] = worker["token"]
            for connection in tested if fence else ():
                target = str(_settings.of(connection.alias).target)
                _migrate.call(admin, post("/v1/targets", name=target, url=_url(connection)))
                _migrate.Declared(connection, target).apply(admin)
        post_migrate.connect(_forget_receipts)
        stack.callback(post_migrate.disconnect, _forget_receipts)
        yield


@contextmanager
def held(scope: str) -> Iterator[None]:
    """Hold a scope for a block, as an operator would. It returns once the hold is installed."""
    with _admin() as admin:
        _migrate.call(admin, post("/v1/hold", scope=scope, reason="A test", wait_ms=60_000))
        try:
            yield
        finally:
            state = _migrate.call(admin, Call("GET", "/v1/scopes" + url_path(scope).rstrip("/")))
            resume = post("/v1/resume", scope=scope, reason="A test", expect_epoch=state["epoch"])
            _migrate.call(admin, resume)


def needs_fence(test: Callable[P, None]) -> Callable[P, None]:
    """Skip a test unless it meets the fence, which takes a TransactionTestCase."""

    @functools.wraps(test)
    def run(*arguments: P.args, **options: P.kwargs) -> None:
        tested = [c for c in connections.all(initialized_only=True) if _is_tested(c)]
        if any(connection.in_atomic_block for connection in tested):
            raise TypeError("a TestCase never meets the fence; use TransactionTestCase")
        if not any(has_fence(connection) for connection in tested):
            raise SkipTest("needs Picket's fence")
        test(*arguments, **options)

    return run


def _is_tested(connection: Any) -> bool:
    """Django makes a test database only for the aliases that the tests use."""
    target, mirror = (
        _settings.of(connection.alias).target,
        connection.settings_dict["TEST"]["MIRROR"],
    )
    return bool(target) and not mirror and _settings.was_redirected(connection)


def _admin() -> Client:
    if _ADMIN_TOKEN not in os.environ:
        raise RuntimeError("this needs picket.django.testing's Runner or installation()")
    return Client(token=os.environ[_ADMIN_TOKEN], timeout=120)


def _url(connection: Any) -> str:
    info = driver(connection).info
    tls = ("sslmode", "sslrootcert", "sslcert", "sslkey")
    options = {name: value for name, value in info.get_parameters().items() if name in tls}
    login = f"{quote(info.user, safe='')}:{quote(info.password, safe='')}"
    query = urlencode({"host": info.host, "port": info.port, **options})
    return f"postgres://{login}@/{quote(info.dbname, safe='')}?{query}"


def _uninstall(connection: Any) -> None:
    if has_fence(connection):
        uninstall = ["picket", "target", "uninstall", "--url-env", "URL"]
        env = {**os.environ, "URL": _url(connection)}
        subprocess.run(uninstall, env=env, stdout=subprocess.DEVNULL, check=True)


def _forget_receipts(using: str, **_signal: object) -> None:
    """Django sends this signal when it has emptied the tables after a test."""
    if _is_tested(connection := connections[using]) and has_fence(connection):
        send(connection, "DELETE FROM picket.receipts")
