"""Each framework has its own environment: make -C sdk test RUN=TestKits."""

import os
import secrets

import pytest

from picket.testing import Server

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
for prefix in ("LANGSMITH", "LANGCHAIN"):
    os.environ[f"{prefix}_TRACING"] = os.environ[f"{prefix}_TRACING_V2"] = "false"


@pytest.fixture(scope="session")
def server():
    with Server() as server:
        yield server


@pytest.fixture
def name(server):
    return secrets.token_hex(6)
