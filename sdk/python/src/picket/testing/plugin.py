"""The pytest plugin, which pytest loads by itself once the package is installed."""

from collections.abc import Iterator

import pytest

from ._server import Server


@pytest.fixture
def picket_server() -> Iterator[Server]:
    """A new Picket server for one test. PICKET_URL and PICKET_TOKEN point at it meanwhile."""
    with Server() as server:
        yield server
