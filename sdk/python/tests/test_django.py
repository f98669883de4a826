"""What is particular to Django. test_postgres.py also runs its stories through `atomic`."""

import contextlib
import os
import subprocess
import sys

import psycopg
import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import IntegrityError, OperationalError, connections, models, transaction
from django.test.utils import CaptureQueriesContext
from django.views.debug import ExceptionReporter

import picket
from picket.django import _settings, atomic

MARKED = ["marked", "marked pool", "marked pgbouncer"]
ALIASES = ["default", "pool", "binding", "serializable", "pgbouncer", *MARKED]


class Shared(models.Model):
    id = models.TextField(primary_key=True)
    title = models.TextField()

    class Meta:
        app_label, db_table = "tests", "shared"


@pytest.fixture(autouse=True)
def _close_connections():
    yield
    connections.close_all()


def save(alias, id, title="saved"):
    Shared(id, title).save(using=alias)


def title(id):
    return Shared.objects.filter(id=id).values_list("title", flat=True).first()


@contextlib.contextmanager
def rejected(code):
    with pytest.raises(picket.FencedError) as caught:
        yield caught
    assert caught.value.code == code


@pytest.mark.parametrize("alias", ALIASES)
def test_a_block_is_fenced_whatever_the_options(alias, client, operator, name):
    lease = client.acquire(f"shared/{name}", ttl=600)
    for text in ("first", "second"):
        with atomic(lease, "k", using=alias):
            save(alias, name, text)
    with rejected("out_of_scope"), atomic(lease, using=alias):
        save(alias, name + "x")
    with rejected("receiver_held"), atomic(lease, using=alias):
        save(alias, name, "late")
        operator.hold(lease.scope)
        save(alias, name, "later")
    assert (title(name), title(name + "x")) == ("first", None)
    assert Shared.objects.using(alias).filter(id=name).exists()  # the connection is usable again


@pytest.mark.parametrize("alias", ALIASES)
def test_the_grant_is_in_no_statement_log_or_report(alias, client, operator, name):
    connection, lease = connections[alias], client.acquire(f"shared/{name}", ttl=600)
    last = "SELECT query FROM pg_stat_activity WHERE query LIKE 'SELECT picket.enter(%'"
    with psycopg.connect(os.environ["PICKET_TEST_SUPERUSER_URL"]) as superuser:
        with CaptureQueriesContext(connection) as log, atomic(lease, using=alias):
            running = superuser.execute(last).fetchall()
    operator.hold(lease.scope)
    with rejected("receiver_held") as caught, atomic(lease, using=alias):
        pass
    report = ExceptionReporter(None, caught.type, caught.value, caught.tb)
    frames = [
        report.filter.get_traceback_frame_variables(None, f["tb"].tb_frame)
        for f in report.get_traceback_frames()
    ]
    assert running
    assert lease.grant.reveal().partition(".")[2] not in repr(
        [running, log.captured_queries, frames]
    )


@pytest.mark.parametrize("alias", MARKED)
def test_only_the_marked_write_without_a_grant(alias, name):
    save(alias, name, "alone")
    with transaction.atomic(alias):
        with contextlib.suppress(IntegrityError), transaction.atomic(alias):
            Shared.objects.using(alias).create(id=name)
        save(alias, name, "after a savepoint")
    with connections[alias].cursor() as cursor:
        cursor.execute(
            "/* tag */ -- note\n update shared SET title = title || '!' WHERE id = %s", [name]
        )
        cursor.execute("VACUUM shared")  # which no transaction may surround
    # PgBouncer has one server connection, so a mark that stayed on it would show here.
    for unmarked in ("default", "pgbouncer"):
        with rejected("grant_required"):
            save(unmarked, name)
    assert title(name) == "after a savepoint!"


def test_the_mark_keeps_other_options_and_never_passes_pgbouncer_for_a_session():
    with connections["marked"].cursor() as cursor:
        assert cursor.execute("SHOW work_mem").fetchone() == ("5MB",)
    with pytest.raises(OperationalError, match="unsupported startup parameter"):
        connections["misconfigured"].ensure_connection()


def test_under_picket_run_the_grant_replaces_the_mark(name):
    agent = f"""
import conftest, test_django as t
for alias in ["default", *t.MARKED]:
    t.save(alias, "{name}", alias)
    with t.transaction.atomic(alias):
        t.save(alias, "{name}", alias)
    with t.rejected("out_of_scope"):
        t.save(alias, "{name}x")
    with t.connections[alias].cursor() as cursor:
        cursor.execute("SELECT current_setting('picket.unfenced', true)")
        assert cursor.fetchone()[0] != "on"
"""
    run = [os.environ["PICKET_TEST_BINARY"], "run", f"shared/{name}", "--"]
    subprocess.run([*run, sys.executable, "-c", agent], cwd=os.path.dirname(__file__), check=True)
    assert (title(name), title(name + "x")) == (MARKED[-1], None)


def test_inner_blocks_are_savepoints_and_callbacks_follow_the_commit(client, name):
    lease, called = client.acquire(f"shared/{name}"), []
    for attempt in (1, 2):
        with atomic(lease, "k"):
            save("default", name, "kept")
            with contextlib.suppress(picket.FencedError), transaction.atomic():
                save("default", name, "dropped")
                save("default", name + "x")
            transaction.on_commit(lambda attempt=attempt: called.append(attempt))
    assert (title(name), called) == ("kept", [1])


def test_a_rollback_that_django_would_hide_is_an_error(client, name):
    lease = client.acquire(f"shared/{name}")

    @atomic(lease)
    def work():
        save("default", name)
        transaction.set_rollback(True)

    with pytest.raises(picket.RefusedError, match="nothing was committed"):
        work()
    assert title(name) is None


def test_a_block_that_could_not_be_fenced_is_refused(client, name):
    lease = client.acquire(f"shared/{name}")
    for outer in (transaction.atomic(), atomic(lease)):
        with outer, pytest.raises(ValueError, match="already in a transaction"):
            atomic(lease).__enter__()
    with pytest.raises(ImproperlyConfigured, match="PostgreSQL with psycopg 3"):
        atomic(lease, using="sqlite").__enter__()


@pytest.mark.parametrize("given", ["shop", {"TARGETS": "shop"}, {"MARK": True}, {"EXEMPT": "cron"}])
def test_a_mistake_in_the_settings_is_named(given):
    with pytest.raises(ImproperlyConfigured, match=r"DATABASES\['other'\]\['PICKET'\]"):
        _settings.load("other", {"ENGINE": "postgresql", "NAME": "shop", "PICKET": given})
