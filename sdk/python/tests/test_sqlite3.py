import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

import picket
from picket import _bridge
from picket._transport import post
from picket.sqlite3 import apply, request, savepoint, transaction
from picket.testing import Server

TABLES = ("drafts", "stock", "watched")
INSERT = "INSERT INTO drafts VALUES (?, 1)"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("sqlite") / "shöp.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        for table in TABLES:
            db.execute(f"CREATE TABLE {table} (id TEXT PRIMARY KEY, n INTEGER)")
    return path


@pytest.fixture(scope="module")
def server(path):
    with Server() as server:
        for table in ("drafts", "stock"):
            server.protect(f"sqlite:{path}", table, table + "/{id}")
        fields = {"resource": "watched", "scope": "watched/{id}", "mode": "observe"}
        observe = post("/v1/targets/test-1/protect", **fields)
        _bridge.run(server.operator._inner._transport.send(observe))
        yield server


@pytest.fixture
def db(server, path):
    with closing(sqlite3.connect(path, timeout=60)) as db:
        yield db
        assert not db.in_transaction
        assert db.execute("SELECT count(*) FROM picket_session").fetchone() == (0,)


def stored(db, id, table="drafts"):
    return [n for (n,) in db.execute(f"SELECT n FROM {table} WHERE id = ?", (id,))]


def write(db, lease, statement, *arguments, **options):
    with transaction(db, lease, **options) as fresh:
        db.execute(statement, arguments)
    return fresh


@pytest.mark.parametrize(
    ("how", "code"),
    [
        ("hold", "receiver_held"),
        ("supersede", "stale_or_unknown_epoch"),
        ("expire", "stale_or_unknown_epoch"),
    ],
)
def test_a_write_passes_until_the_grant_ends_and_its_rejection_is_evidence(
    server, db, name, how, code
):
    lease = server.client().acquire(f"drafts/{name}")
    assert write(db, lease, INSERT, name)
    getattr(server, how)(lease.scope)
    with pytest.raises(picket.FencedError, match=code):
        write(db, lease, "UPDATE drafts SET n = 2 WHERE id = ?", name)
    assert stored(db, name) == [1]
    event = {"seq": 0}
    while "target" not in event:  # a renewal may be rejected too
        page = server.operator.events(
            lease.scope, kind="rejected", after=event["seq"], limit=1, wait=60
        )
        [event] = page["events"]
    assert event["code"] == code


def test_a_write_without_the_helper_has_a_reason_to_stop(db, name):
    with pytest.raises(sqlite3.IntegrityError) as caught, db:
        db.execute(INSERT, (name,))
    assert picket.stop_reason(caught.value).code == "grant_required"


def test_rows_and_scopes_beyond_the_grant_undo_the_whole_block(server, db, name):
    odd = f"{name}/é%"
    lease = server.client().acquire(f"drafts/{picket.segment(odd)}", also=[f"stock/{name}"])

    def move(to):
        with transaction(db, lease):
            db.execute(INSERT, (odd,))
            db.execute("INSERT INTO stock VALUES (?, 1)", (to,))

    with pytest.raises(picket.FencedError, match="out_of_scope"):
        move("another")
    assert stored(db, odd) == []
    move(name)
    with pytest.raises(picket.FencedError, match="out_of_scope"):
        write(db, lease, INSERT, name, scopes=["drafts"])
    with pytest.raises(picket.FencedError, match="out_of_scope"):
        write(db, lease, "DELETE FROM stock WHERE id = ?", name, scopes=[lease.scope])
    assert stored(db, odd) + stored(db, name, "stock") == [1, 1]


def test_a_key_is_applied_once_also_by_a_successor(server, db, name):
    add = "INSERT INTO drafts VALUES (?, 1) ON CONFLICT DO UPDATE SET n = n + 1"
    lease = server.client().acquire(f"drafts/{name}")
    assert write(db, lease, add, name, key="k", payload="+1")
    successor = server.supersede(lease.scope)
    assert not write(db, successor, add, name, key="k", payload="+1")
    with pytest.raises(picket.RefusedError, match="key_reused"):
        write(db, successor, add, name, key="k", payload="+2")
    with pytest.raises(picket.FencedError):  # the grant is checked before the receipt
        write(db, lease, add, name, key="k", payload="+1")
    assert stored(db, name) == [1]
    assert successor.receipt(lease.scope, "k", target="test-1").epoch == lease.epoch


def test_a_wrong_secret_and_a_lifetime_that_ends_in_the_block_are_rejected(server, db, name):
    lease = server.client().acquire(f"drafts/{name}", lifetime=600)
    guess = {"PICKET_SCOPE": lease.scope, "PICKET_GRANT": f"{lease.epoch}.guess"}
    with pytest.raises(picket.FencedError, match="inactive_grant"):
        write(db, server.client().adopt(guess), INSERT, name)
    with mock.patch("picket.sqlite3._attempt.datetime", wraps=datetime) as clock:
        clock.now.side_effect = [datetime.now(UTC), datetime.now(UTC) + timedelta(hours=1)]
        with pytest.raises(picket.FencedError, match="grant_expired"):
            write(db, lease, INSERT, name)
    assert write(db, lease, INSERT, name)


def test_a_copy_is_sealed_also_with_the_same_inode_number(server, db, path, tmp_path, name):
    lease = server.client().acquire(f"drafts/{name}")
    db.execute("VACUUM INTO ?", (str(tmp_path / "copy.db"),))
    moved = shutil.move(tmp_path / "copy.db", tmp_path / "moved.db")
    with closing(sqlite3.connect(moved)) as copy:
        with pytest.raises(picket.UnreachableError, match="receiver_sealed"):
            write(copy, lease, INSERT, name)
        if copy.execute("SELECT file_born FROM picket_state").fetchone() != (0,):
            with copy:
                copy.execute("UPDATE picket_state SET file_number = ?", (moved.stat().st_ino,))
            with pytest.raises(picket.UnreachableError, match="receiver_sealed"):
                write(copy, lease, INSERT, name)
    assert write(db, lease, INSERT, name)


def test_a_savepoint_joins_the_callers_transaction_whatever_its_factories(server, db, name):
    lease = server.client().acquire(f"drafts/{name}")
    db.row_factory, db.text_factory = (lambda _cursor, row: {"row": row}), bytes
    db.execute("BEGIN")
    with pytest.raises(ValueError, match="already in a transaction"):
        write(db, lease, INSERT, name)
    with savepoint(db, lease):
        db.execute(INSERT, (name,))
    with pytest.raises(sqlite3.IntegrityError, match="UNIQUE"), savepoint(db, lease):
        db.execute(INSERT, (name,))
    with pytest.raises(sqlite3.IntegrityError, match="grant_required"):
        db.execute("DELETE FROM drafts WHERE id = ?", (name,))
    db.commit()
    assert db.text_factory is bytes
    db.row_factory = None
    assert stored(db, name) == [1]


@pytest.mark.parametrize("end", ["commit", "rollback"])
def test_a_block_that_ends_the_transaction_leaves_the_tables_closed(server, db, name, end):
    with pytest.raises(picket.OutcomeUnknownError, match="ended inside the block"):
        with transaction(db, server.client().acquire(f"drafts/{name}")):
            getattr(db, end)()
    with pytest.raises(sqlite3.IntegrityError, match="grant_required"), db:
        db.execute(INSERT, (name,))


def test_a_busy_file_or_one_without_a_fence_is_no_permission(server, db, path, name):
    lease = server.client().acquire(f"drafts/{name}")
    with closing(sqlite3.connect(path, timeout=0)) as other, transaction(db, lease):
        with pytest.raises(picket.UnreachableError, match="locked"):
            write(other, lease, INSERT, name)
    with closing(sqlite3.connect(":memory:")) as plain:
        with pytest.raises(picket.UnreachableError, match="picket target add"):
            write(plain, lease, "SELECT 1")


def test_an_observed_table_lets_a_stale_write_through(server, db, name):
    lease = server.client().acquire(f"watched/{name}")
    server.expire(lease.scope)  # unlike a release, it returns only once the file knows
    assert write(db, lease, "INSERT INTO watched VALUES (?, 1)", name)
    assert server.operator.events(kind="would_reject", wait=60)["events"]


def test_an_approved_statement_is_all_that_its_grant_allows(server, db, name):
    scope, staff, client = f"drafts/{name}", server.operator, server.client()

    def activated(action, rows):
        approved = request("test-1", scope, INSERT + ";", [name], rows=rows)
        staff.approve(action, scope, approved, ttl=600, reason="Agreed")
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(client.acquire, client.claim(action), wait=90)
            while not (state := staff.scope(scope))["waiters"]:
                assert not waiting.done()
            staff.activate(
                scope, state["waiters"][0]["id"], reason="Go", expect_epoch=state["epoch"]
            )
        return waiting.result()

    with activated(name, rows=1) as lease:
        with pytest.raises(picket.FencedError, match="request_mismatch"):
            write(db, lease, INSERT, name)
        with pytest.raises(picket.FencedError, match="request_mismatch"):
            apply(db, lease, request("test-1", scope, "DELETE FROM drafts"))
        assert [apply(db, lease), apply(db, lease)] == [True, False]
    assert stored(db, name) == [1]

    with client.own(scope, wait=90) as lease:
        write(db, lease, "DELETE FROM drafts WHERE id = ?", name)
    with pytest.raises(picket.RefusedError, match="must change 2 rows and would change 1"):
        apply(db, activated(name + "-twice", rows=2))
    assert stored(db, name) == []
