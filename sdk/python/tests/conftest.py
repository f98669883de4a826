"""The servers are started by the Go tests in sdk/scenarios: make -C sdk test RUN=TestPython."""

import os
import secrets

import httpx
import pytest

import picket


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
