"""The servers are started by the Go tests in sdk/scenarios: make -C sdk test RUN=TestRehearsals."""

import asyncio
import contextlib
import os
import secrets

import asyncpg
import django
import psycopg
import pytest
import sqlalchemy
from django.conf import settings
from django.db import models, transaction
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

import picket
import picket.rehearse.asyncpg
import picket.rehearse.django
import picket.rehearse.psycopg
import picket.rehearse.sqlalchemy

URL = os.environ["DATABASE_URL"]
ENGINE_URL = sqlalchemy.make_url(URL).set(drivername="postgresql+psycopg")
given = conninfo_to_dict(URL)
settings.configure(
    INSTALLED_APPS=["picket.django"],
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": given.pop("dbname"),
            "OPTIONS": given,
        }
    },
)
django.setup()


class DjangoDraft(models.Model):
    store = models.TextField()
    quantity = models.IntegerField()

    class Meta:
        app_label, db_table = "shop", "drafts"


class Base(DeclarativeBase):
    pass


class Draft(Base):
    __tablename__ = "drafts"
    id: Mapped[int] = mapped_column(primary_key=True)
    store: Mapped[str]
    quantity: Mapped[int]


@pytest.fixture
def store():
    return secrets.token_hex(6)


def quantities(store):
    with psycopg.connect(URL) as connection:
        rows = connection.execute("SELECT quantity FROM drafts WHERE store = %s", [store])
        return [quantity for (quantity,) in rows]


def insert(store, count=1):
    return (
        f"INSERT INTO drafts (store, quantity) SELECT '{store}', 7 FROM generate_series(1, {count})"
    )


def with_psycopg(scope, *statements):
    with psycopg.connect(URL, prepare_threshold=None) as connection:
        with picket.rehearse.psycopg.rehearse(connection, scope, target="shop") as rehearsal:
            for statement in statements:
                connection.execute(statement)
    return rehearsal


def with_sqlalchemy(scope, *statements):
    with sqlalchemy.create_engine(ENGINE_URL, poolclass=sqlalchemy.NullPool).connect() as db:
        with picket.rehearse.sqlalchemy.rehearse(db, scope, target="shop") as rehearsal:
            for statement in statements:
                db.exec_driver_sql(statement)
    return rehearsal


def with_django(scope, *statements):
    with picket.rehearse.django.rehearse(scope, target="shop") as rehearsal:
        with django.db.connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
    return rehearsal


async def with_async_psycopg(scope, *statements):
    async with await psycopg.AsyncConnection.connect(URL, prepare_threshold=None) as db:
        async with picket.rehearse.psycopg.async_rehearse(db, scope, target="shop") as rehearsal:
            for statement in statements:
                await db.execute(statement)
    return rehearsal


async def with_async_session(scope, *statements):
    async with AsyncSession(create_async_engine(ENGINE_URL, poolclass=sqlalchemy.NullPool)) as db:
        async with picket.rehearse.sqlalchemy.async_rehearse(db, scope, target="shop") as rehearsal:
            for statement in statements:
                await db.execute(sqlalchemy.text(statement))
    return rehearsal


async def with_asyncpg(scope, *statements):
    db = await asyncpg.connect(URL, statement_cache_size=0)
    try:
        async with picket.rehearse.asyncpg.rehearse(db, scope, target="shop") as rehearsal:
            for statement in statements:
                await db.execute(statement)
    finally:
        await db.close()
    return rehearsal


def settled(result):
    return asyncio.run(result) if asyncio.iscoroutine(result) else result


BLOCKS = [with_psycopg, with_sqlalchemy, with_django]
BLOCKS += [with_async_psycopg, with_async_session, with_asyncpg]


@pytest.mark.parametrize("block", BLOCKS)
def test_rows_are_applied_only_when_they_are_approved(block, store):
    rehearsal = settled(block(f"drafts/{store}", insert(store), "INSERT INTO log VALUES ('x')"))
    [row] = settled(rehearsal.changes())
    assert (row["op"], row["old"], row["new"]["quantity"]) == ("insert", None, "7")
    assert [(c["resource"], c["inserts"]) for c in rehearsal.counts] == [("public.drafts", 1)]
    assert (rehearsal.unshown, rehearsal.sequences) == (["public.log"], ["public.drafts_id_seq"])
    assert quantities(store) == []
    assert settled(rehearsal.propose(f"yes-{store}", reason="r", wait=60))["state"] == "applied"
    assert quantities(store) == [7]


@pytest.mark.parametrize("block", BLOCKS)
def test_a_block_that_fails_keeps_nothing_and_frees_its_scope(block, store):
    scope = f"drafts/{store}"
    with pytest.raises(picket.RefusedError, match="cannot commit"):
        settled(block(scope, insert(store), "COMMIT"))
    with pytest.raises(picket.RefusedError, match="ended its transaction"):
        settled(block(scope, insert(store), "ROLLBACK"))
    with pytest.raises(picket.FencedError, match="out_of_scope"):
        settled(block(scope, insert("another")))
    assert quantities(store) == []


def test_a_declined_proposal_raises_with_the_reason(store):
    rehearsal = with_psycopg(f"drafts/{store}", insert(store, 1200))
    assert len({row["key"]["id"] for row in rehearsal.changes()}) == 1200
    with pytest.raises(picket.ProposalError, match="too many"):
        rehearsal.propose(f"no-{store}", reason="r", wait=60)
    assert quantities(store) == []


def test_to_a_session_the_block_was_rolled_back(store):
    with Session(sqlalchemy.create_engine(ENGINE_URL, poolclass=sqlalchemy.NullPool)) as session:
        commits = []
        sqlalchemy.event.listen(session, "after_commit", commits.append)
        with picket.rehearse.sqlalchemy.rehearse(session, f"drafts/{store}", target="shop") as r:
            session.add(draft := Draft(store=store, quantity=3))
        assert (draft in session, commits) == (False, [])
        with pytest.raises(picket.RefusedError, match="cannot commit"):
            with picket.rehearse.sqlalchemy.rehearse(session, f"drafts/{store}", target="shop"):
                session.commit()
    r.propose(f"yes-{store}", reason="r", wait=60)
    assert quantities(store) == [3]


def test_to_django_the_block_was_rolled_back(store):
    commits = []
    with picket.rehearse.django.rehearse(f"drafts/{store}", target="shop") as rehearsal:
        draft = DjangoDraft.objects.create(store=store, quantity=1)
        with contextlib.suppress(KeyError), transaction.atomic():
            DjangoDraft.objects.create(store=store, quantity=99)
            raise KeyError
        draft.quantity = 2
        draft.save()
        transaction.on_commit(lambda: commits.append(True))
        with pytest.raises(picket.RefusedError, match="only after its block"):
            _ = rehearsal.counts
    assert (commits, quantities(store)) == ([], [])
    rehearsal.propose(f"yes-{store}", reason="r", wait=60)
    assert quantities(store) == [2]
