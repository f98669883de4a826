"""The servers are started by the Go tests in sdk/scenarios: make -C sdk test RUN=TestPython."""

import os
import secrets

import django
import httpx
import pytest
from django.conf import settings
from psycopg import IsolationLevel
from psycopg.conninfo import conninfo_to_dict

import picket


def django_database(url="DATABASE_URL", mark=None, **options):
    given = conninfo_to_dict(os.environ[url])
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": given.pop("dbname"),
        "OPTIONS": given | options,
        "PICKET": {"MARK": mark},
    }


settings.configure(
    INSTALLED_APPS=["picket.django"],
    DATABASES={
        "default": django_database(),
        "pool": django_database(pool={"min_size": 1}),
        "binding": django_database(server_side_binding=True, prepare_threshold=0),
        "serializable": django_database(isolation_level=IsolationLevel.SERIALIZABLE),
        "marked": django_database(mark="connection", options="-c work_mem=5MB"),
        "marked pool": django_database(mark="connection", pool={"min_size": 1}),
        "pgbouncer": django_database("PICKET_TEST_POOLER_URL"),
        "marked pgbouncer": django_database("PICKET_TEST_POOLER_URL", mark="transaction"),
        "misconfigured": django_database("PICKET_TEST_POOLER_URL", mark="connection"),
        "sqlite": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"},
    },
)
django.setup()


class Operator:
    def __init__(self):
        headers = {"Authorization": f"Bearer {os.environ['PICKET_TEST_ADMIN_TOKEN']}"}
        self.http = httpx.Client(
            base_url=os.environ["PICKET_URL"], headers=headers, timeout=90, trust_env=False
        )

    def hold(self, scope):
        request = {"scope": scope, "reason": "test", "wait_ms": 60000}
        assert self.http.post("/v1/hold", json=request).json()["containment"] == "full"

    def scope(self, scope):
        return self.http.get(f"/v1/scopes/{scope}").raise_for_status().json()


@pytest.fixture(scope="session")
def operator():
    return Operator()


@pytest.fixture
def client():
    with picket.Client(timeout=30, retry_for=60) as client:
        yield client


@pytest.fixture
def name():
    return secrets.token_hex(6)
