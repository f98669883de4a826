"""What a node or a tool calls while the graph runs."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from typing import Unpack

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config

from .. import aio
from .._grants import DelegateOptions
from .._sync import Lease
from ._run import Run, run_of


def current_lease() -> Lease:
    """Return the lease of `own_thread`, or in a delegated sub-graph its child."""
    lease = run_of(get_config()).lease
    if not isinstance(lease, Lease):
        raise TypeError("Under async_own_thread, use current_aio_lease and async_delegate.")
    return lease


def current_aio_lease() -> aio.Lease:
    """`current_lease` under `async_own_thread`."""
    lease = run_of(get_config()).lease
    if not isinstance(lease, aio.Lease):
        raise TypeError("Under own_thread, use current_lease and delegate.")
    return lease


@contextmanager
def delegate(scope: str, **options: Unpack[DelegateOptions]) -> Iterator[RunnableConfig]:
    """Take part of a supervising thread's scopes, and yield the config for a sub-graph."""
    with current_lease().delegate(scope, **options) as child, _running(child) as config:
        yield config


@asynccontextmanager
async def async_delegate(
    scope: str, **options: Unpack[DelegateOptions]
) -> AsyncIterator[RunnableConfig]:
    """`delegate` under `async_own_thread`."""
    async with await current_aio_lease().delegate(scope, **options) as child:
        with _running(child) as config:
            yield config


def _running(child: Lease | aio.Lease) -> AbstractContextManager[RunnableConfig]:
    config = get_config()
    parent = run_of(config)
    parent.owner.saw(child.epoch)
    return Run(parent.owner, child, parent).running(config)
