"""One set of tests for every helper. The blocking ones are wrapped to look like the others."""

import asyncio
import contextlib
import functools
import logging
import os
import pickle
import traceback
from unittest import mock

import asyncpg
import django.db
import psycopg
import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

import picket
import picket.asyncpg
import picket.django
import picket.psycopg
import picket.sqlalchemy
from picket import aio

URL = os.environ["DATABASE_URL"]
ENGINE_URL = sqlalchemy.make_url(URL).set(drivername="postgresql+psycopg")
DATABASE_ERRORS = (
    psycopg.Error,
    sqlalchemy.exc.DBAPIError,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    django.db.Error,
    picket.FencedError,  # Django's statements raise it themselves
)
HELPERS = ["psycopg", "async psycopg", "connection", "session", "async connection", "async session"]
HELPERS += ["asyncpg", "asyncpg pool", "asyncpg session", "django default", "django pool"]


class Worker:
    def __init__(self, helper, database, lease):
        self.module = picket.psycopg if "psycopg" in helper else picket.sqlalchemy
        if helper in ("asyncpg", "asyncpg pool"):
            self.module = picket.asyncpg
        self.blocking, self.database, self.lease = "async" not in helper, database, lease

    @contextlib.asynccontextmanager
    async def block(self, name, *args, **options):
        if self.blocking:
            with getattr(self.module, name)(self.database, *args, **options) as value:
                yield value
        else:
            name = name if self.module is picket.asyncpg else f"async_{name}"
            async with getattr(self.module, name)(self.database, *args, **options) as value:
                yield value

    def transaction(self, key=None):
        return self.block("transaction", self.lease, key)

    async def execute(self, sql):
        sql = sqlalchemy.text(sql) if self.module is picket.sqlalchemy else sql
        done = self.database.execute(sql)
        return done if self.blocking else await done

    async def save(self, draft, title):
        await self.execute(
            f"INSERT INTO drafts VALUES ('{draft}', '{title}') "
            "ON CONFLICT (id) DO UPDATE SET title = excluded.title"
        )


class Note(django.db.models.Model):
    class Meta:
        app_label, db_table = "tests", "notes"


class DjangoWorker(Worker):
    def __init__(self, helper, database, lease):
        self.module, self.blocking, self.database, self.lease = picket.django, True, database, lease

    @contextlib.asynccontextmanager
    async def block(self, name, *args, **options):
        call, args = (
            (picket.django.own_new, [Note]) if name == "own_new" else (picket.django.atomic, args)
        )
        with call(*args, using=self.database.alias, **options) as value:
            yield value

    async def execute(self, sql):
        with self.database.cursor() as cursor:
            cursor.execute(sql)


async def connect(helper, stack):
    if "django" in helper:
        stack.enter_context(mock.patch.dict(os.environ, DJANGO_ALLOW_ASYNC_UNSAFE="1"))
        database = django.db.connections[helper.removeprefix("django ")]
        return stack.enter_context(contextlib.closing(database))
    if helper == "psycopg":
        return stack.enter_context(contextlib.closing(psycopg.connect(URL)))
    if helper == "async psycopg":
        database = await psycopg.AsyncConnection.connect(URL)
        stack.push_async_callback(database.close)
        return database
    if helper == "asyncpg":
        database = await asyncpg.connect(URL)
        stack.push_async_callback(database.close)
        return database
    if helper == "asyncpg pool":
        pool = await stack.enter_async_context(asyncpg.create_pool(URL, min_size=1))
        return await stack.enter_async_context(pool.acquire())
    if "async" in helper:
        url = ENGINE_URL.set(drivername="postgresql+asyncpg", query={})
        engine = create_async_engine(
            url if "asyncpg" in helper else ENGINE_URL, poolclass=sqlalchemy.NullPool
        )
        opened = AsyncSession(engine) if "session" in helper else engine.connect()
        return await stack.enter_async_context(opened)
    engine = sqlalchemy.create_engine(ENGINE_URL, poolclass=sqlalchemy.NullPool)
    return stack.enter_context(Session(engine) if "session" in helper else engine.connect())


def with_every_helper(story):
    @pytest.mark.parametrize("helper", HELPERS)
    def test(helper, client, operator, name):
        async def play():
            async with contextlib.AsyncExitStack() as stack:
                # The lease is long, so that the helper and not a renewal finds out about a hold.
                if "async" in helper:
                    own = await stack.enter_async_context(aio.Client(timeout=30))
                    lease = await own.acquire(f"drafts/{name}", ttl=600)
                else:
                    lease = client.acquire(f"drafts/{name}", ttl=600)
                kind = DjangoWorker if "django" in helper else Worker
                await story(kind(helper, await connect(helper, stack), lease), operator, name)

        asyncio.run(play())

    return test


@functools.cache
def superuser():
    return psycopg.connect(os.environ["PICKET_TEST_SUPERUSER_URL"], autocommit=True)


def title(draft):
    row = superuser().execute("SELECT title FROM drafts WHERE id = %s", [draft]).fetchone()
    return row and row[0]


async def failure(worker, *steps, key=None):
    """Run the steps in one transaction, and return what it raised."""
    try:
        async with worker.transaction(key):
            for step in steps:
                if asyncio.iscoroutine(done := step()):
                    await done
    except Exception as error:
        return error
    pytest.fail("the transaction committed")


@with_every_helper
async def test_a_key_is_applied_once_and_a_hold_rejects(worker, operator, name):
    for text, expected in (("first", True), ("second", False)):
        async with worker.transaction("k") as fresh:
            assert fresh is expected
            await worker.save(name, text)

    error = await failure(worker, lambda: worker.save(name + "x", "elsewhere"))
    assert (type(error), error.code) == (picket.FencedError, "out_of_scope")
    assert worker.lease.error is None

    operator.hold(f"drafts/{name}")
    error = await failure(worker, key="k")
    assert (type(error), error.code) == (picket.FencedError, "receiver_held")
    assert not error.outcome_unknown
    assert worker.lease.ended.is_set()
    assert title(name) == "first"


@with_every_helper
async def test_a_hold_terminates_a_paused_transaction(worker, operator, name):
    save = functools.partial(worker.save, name, "late")
    error = await failure(worker, save, lambda: operator.hold(f"drafts/{name}"), save)
    assert (type(error), error.code) == (picket.FencedError, "receiver_held")
    assert not error.outcome_unknown
    assert title(name) is None


@with_every_helper
async def test_a_hold_just_before_the_commit(worker, operator, name):
    save = functools.partial(worker.save, name, "late")
    error = await failure(worker, save, lambda: operator.hold(f"drafts/{name}"))
    assert (type(error), error.code) == (picket.FencedError, "receiver_held")
    assert title(name) is None


@with_every_helper
async def test_a_connection_that_breaks_under_a_standing_lease_is_no_rejection(
    worker, operator, name
):
    end = "SELECT pg_terminate_backend(pg_backend_pid())"
    assert isinstance(await failure(worker, lambda: worker.execute(end)), DATABASE_ERRORS)
    assert worker.lease.error is None


@with_every_helper
async def test_a_connection_that_breaks_in_the_commit_is_an_unknown_outcome(worker, operator, name):
    # A held cursor is run to its end by COMMIT.
    end = "DECLARE c CURSOR WITH HOLD FOR SELECT pg_terminate_backend(pg_backend_pid())"
    error = await failure(worker, lambda: worker.execute(end), key="k")
    assert (type(error), error.key) == (picket.OutcomeUnknownError, "k")


@with_every_helper
async def test_a_rejection_by_the_commit_leaves_no_doubt(worker, operator, name):
    late = "DECLARE c CURSOR WITH HOLD FOR SELECT picket.enter('1.ended')"
    error = await failure(worker, lambda: worker.save(name, "lost"), lambda: worker.execute(late))
    assert (type(error), error.outcome_unknown) == (picket.FencedError, False)
    assert title(name) is None


@with_every_helper
async def test_a_swallowed_rejection_is_not_taken_for_a_commit(worker, operator, name):
    async def swallow():
        with contextlib.suppress(*DATABASE_ERRORS):
            await worker.save(name + "x", "elsewhere")

    error = await failure(worker, lambda: worker.save(name, "lost"), swallow)
    assert isinstance(error, picket.RefusedError)
    assert title(name) is None


@with_every_helper
async def test_a_swallowed_disconnect_is_still_the_hold(worker, operator, name):
    async def swallow():
        operator.hold(f"drafts/{name}")
        with contextlib.suppress(*DATABASE_ERRORS):
            await worker.save(name, "later")

    error = await failure(worker, lambda: worker.save(name, "late"), swallow)
    assert (type(error), error.code) == (picket.FencedError, "receiver_held")
    assert not error.outcome_unknown


@with_every_helper
async def test_a_commit_inside_the_block_commits_nothing(worker, operator, name):
    if worker.module is picket.asyncpg:
        pytest.skip("its connections have no commit()")

    async def swallow():
        with contextlib.suppress(picket.RefusedError):
            if asyncio.iscoroutine(done := worker.database.commit()):
                await done

    for commit in (worker.database.commit, swallow):
        error = await failure(worker, lambda: worker.save(name, "early"), commit, key="k")
        own = {picket.psycopg: psycopg.ProgrammingError, picket.django: django.db.ProgrammingError}
        assert isinstance(error, own.get(worker.module, picket.RefusedError))
        async with worker.transaction():
            pass  # would commit whatever was left open
        assert title(name) is None
    async with worker.transaction("k") as fresh:
        assert fresh


@with_every_helper
async def test_sql_that_ends_the_transaction_commits_nothing(worker, operator, name):
    async def swallow(sql):
        with contextlib.suppress(*DATABASE_ERRORS):
            await worker.execute(sql)

    for sql in ("COMMIT", "/* done */ END", "COMMIT AND CHAIN", "ROLLBACK", "ROLLBACK AND CHAIN"):
        for send in (worker.execute, swallow):
            end = functools.partial(send, sql)
            error = await failure(worker, lambda: worker.save(name, "early"), end, key="k")
            assert isinstance(error, picket.RefusedError), sql
            assert "committed or rolled back by itself" in error.detail
            assert title(name) is None
    async with worker.transaction("k") as fresh:
        assert fresh
        await worker.save(name, "kept")
        await worker.execute("SAVEPOINT s")
        await worker.save(name, "dropped")
        await worker.execute("ROLLBACK TO s")
    assert title(name) == "kept"


@with_every_helper
async def test_a_new_id_is_drawn_and_owned(worker, operator, name):
    ids = []
    for under in ("notes", "/notes/"):
        async with worker.block("own_new", "notes", under=under, ttl=600) as (id, worker.lease):
            async with worker.transaction():
                await worker.execute(f"INSERT INTO notes VALUES ({id}, '{name}')")
            other = functools.partial(worker.execute, f"INSERT INTO notes VALUES (-{id}, '')")
            assert (await failure(worker, other)).code == "out_of_scope"
        assert operator.scope(f"notes/{id}")["holder"] is None
        ids.append((id,))
    written = superuser().execute("SELECT id FROM notes WHERE text = %s ORDER BY id", [name])
    assert written.fetchall() == ids

    if worker.module is not picket.django:  # which takes the column from the model
        with pytest.raises(picket.RefusedError, match="text of notes has no sequence"):
            await worker.block("own_new", "notes", under="notes", column="text").__aenter__()


def test_a_supervisor_delegates_a_new_id(client, name):
    with client.own(name, supervise=True) as supervisor, psycopg.connect(URL) as database:
        with picket.psycopg.own_new(database, "notes", under=name, owner=supervisor) as (id, lease):
            assert (lease.scope, lease.parent) == (f"{name}/{id}", supervisor.epoch)


@with_every_helper
async def test_an_empty_key_is_refused(worker, operator, name):
    error = await failure(worker, key="")
    assert (type(error), error.code) == (picket.RefusedError, "invalid")


@with_every_helper
async def test_a_hold_elsewhere_leaves_the_lease_standing(worker, operator, name):
    operator.hold(f"drafts/{name}x")
    error = await failure(worker, lambda: worker.save(name + "x", "elsewhere"))
    assert (type(error), error.code) == (picket.FencedError, "receiver_held")
    assert worker.lease.error is None


def test_sqlalchemy_keeps_the_grant_out_of_the_statement(client, name):
    def check(lease, driver, factory):
        last = "SELECT query FROM pg_stat_activity WHERE pid = %s"
        (query,) = superuser().execute(last, [driver.info.backend_pid]).fetchone()
        assert "picket.enter" in query
        assert lease.grant.reveal() not in query
        assert driver.cursor_factory is factory

    async def with_asyncio(factory):
        engine = create_async_engine(ENGINE_URL, connect_args={"cursor_factory": factory})
        async with aio.own(f"drafts/{name}") as lease, engine.connect() as database:
            async with picket.sqlalchemy.async_transaction(database, lease):
                check(lease, (await database.get_raw_connection()).driver_connection, factory)
        await engine.dispose()

    asyncio.run(with_asyncio(psycopg.AsyncClientCursor))
    factory = psycopg.ClientCursor
    engine = sqlalchemy.create_engine(ENGINE_URL, connect_args={"cursor_factory": factory})
    with client.own(f"drafts/{name}") as lease, engine.connect() as database:
        with picket.sqlalchemy.transaction(database, lease):
            check(lease, database.connection.driver_connection, factory)


def test_sqlalchemy_gives_the_grant_to_no_other_driver(client, name):
    with client.own(name) as lease, sqlalchemy.create_engine("sqlite://").connect() as database:
        with pytest.raises(ValueError, match="psycopg or asyncpg"):
            picket.sqlalchemy.transaction(database, lease).__enter__()


def test_sqlalchemy_logs_and_errors_leave_out_the_grant(client, operator, name, caplog):
    caplog.set_level(logging.DEBUG, "sqlalchemy.engine")
    lease = client.acquire(f"drafts/{name}")
    operator.hold(lease.scope)
    with sqlalchemy.create_engine(ENGINE_URL).connect() as database:
        with pytest.raises(picket.FencedError) as caught:
            picket.sqlalchemy.transaction(database, lease).__enter__()
    error = caught.value
    text = repr([caplog.text, traceback.format_exception(error), pickle.dumps(error.__cause__)])
    assert "picket.enter" in caplog.text
    assert lease.grant.reveal().partition(".")[2] not in text


def test_a_transaction_that_the_helper_would_not_commit_is_refused(client, name):
    lease = client.acquire(f"drafts/{name}")
    with psycopg.connect(URL) as database:
        database.execute("SELECT 1")
        with pytest.raises(ValueError, match="already in a transaction"):
            picket.psycopg.transaction(database, lease).__enter__()
    with sqlalchemy.create_engine(ENGINE_URL, isolation_level="AUTOCOMMIT").connect() as database:
        with pytest.raises(ValueError, match="AUTOCOMMIT"):
            picket.sqlalchemy.transaction(database, lease, "k").__enter__()
    assert client.receipt(lease.scope, "k", target="shop") is None


def test_one_transaction_writes_under_two_scopes_of_a_child(client, operator, name):
    first, second = f"drafts/{name}", f"drafts/{name}x"
    supervisor = client.acquire(first, also=[second], supervise=True, ttl=600)
    child = supervisor.delegate(first, also=[second], ttl=600)
    insert = "INSERT INTO drafts VALUES (%s, 'both'), (%s, 'both')"
    with contextlib.closing(psycopg.connect(URL)) as database:
        with picket.psycopg.transaction(database, child, "k"):
            database.execute(insert, [name, name + "x"])
        assert title(name + "x") == "both"
        assert client.receipt(second, "k", target="shop").epoch == child.epoch

        with pytest.raises(picket.FencedError), picket.psycopg.transaction(database, supervisor):
            database.execute("UPDATE drafts SET title = 'never' WHERE id = %s", [name])
        supervisor.check()

        operator.hold(second)
        with pytest.raises(picket.FencedError), picket.psycopg.transaction(database, child):
            database.execute("UPDATE drafts SET title = 'late' WHERE id = %s", [name])
    assert child.ended.is_set()
    assert title(name) == "both"


def test_a_write_over_the_budget_is_final(client, name):
    insert = "INSERT INTO drafts SELECT unnest(%s::text[]), 'saved'"
    rows = [name, name + "x"]
    with client.own(f"drafts/{name}", also=[f"drafts/{name}x"], max_rows=1) as lease:
        with psycopg.connect(URL) as database:
            with pytest.raises(picket.FencedError, match="over_budget"):
                with picket.psycopg.transaction(database, lease):
                    database.execute(insert, [rows])
            with picket.psycopg.transaction(database, lease):
                database.execute(insert, [rows[:1]])
    assert [title(row) for row in rows] == ["saved", None]


def test_each_drivers_own_error_is_a_reason_to_stop(name):
    insert = f"INSERT INTO drafts VALUES ('{name}', 'no grant')"

    def with_psycopg():
        with psycopg.connect(URL) as db:
            db.execute(insert)

    def with_sqlalchemy():
        with sqlalchemy.create_engine(ENGINE_URL, poolclass=sqlalchemy.NullPool).begin() as db:
            db.execute(sqlalchemy.text(insert))

    async def with_asyncpg():
        async with asyncpg.create_pool(URL, min_size=1) as pool, asyncio.TaskGroup() as tasks:
            tasks.create_task(pool.execute(insert))

    for write in (with_psycopg, with_sqlalchemy, lambda: asyncio.run(with_asyncpg())):
        with pytest.raises((*DATABASE_ERRORS, ExceptionGroup)) as caught:
            write()
        assert picket.stop_reason(caught.value).code == "grant_required"
