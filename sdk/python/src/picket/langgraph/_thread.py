"""Owns a thread's scope for a block, and takes it again after an interrupt."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, Unpack

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.pregel import Pregel
from langgraph.types import StateSnapshot

from .. import aio
from .._errors import FencedError
from .._grants import AcquireOptions
from .._scope import segment
from .._sync import Client, Lease
from ._queued import check_queued_nodes
from ._run import Owner, Run
from ._saver import FencedSaver, epoch_of, epoch_writes

L = TypeVar("L", Lease, aio.Lease)
Graph = Pregel[Any, Any, Any, Any]


@dataclass(frozen=True)
class Thread(Generic[L]):
    """Give `config` to the graph. `lease` has the thread's scope, and those in `also`."""

    config: RunnableConfig
    lease: L


@contextmanager
def own_thread(
    graph: Graph,
    config: RunnableConfig,
    *,
    under: str = "threads",
    client: Client | None = None,
    **options: Unpack[AcquireOptions],
) -> Iterator[Thread[Lease]]:
    """Own `threads/THREAD_ID` for a block, which ends with Picket's error if the run was stopped.

    A thread that was left unfinished is taken with `after_epoch`, so the block does not start if
    anyone has owned or held its scopes since. Pass `after_epoch=None` to take it regardless.
    """
    visit = _Visit(graph, config, under, options)
    if visit.saver:
        visit.continue_from(graph.get_state(config))
    with ExitStack() as stack:
        client = client or stack.enter_context(Client())
        with visit.explaining():
            lease = writer = stack.enter_context(client.acquire(visit.scope, **visit.options))
        if lease.supervises:  # it cannot write, so the checkpoints need a child
            child = lease.delegate(visit.scope, ttl=options.get("ttl", 15))
            writer = stack.enter_context(child)
        with visit.running(client, lease, writer) as bound:
            try:
                yield Thread(bound, lease)
            except BaseException:  # also Ctrl-C, or a generator that is closed around the block
                with suppress(Exception):  # the block's own error says more
                    visit.leave()
                raise
            visit.leave()


@asynccontextmanager
async def async_own_thread(
    graph: Graph,
    config: RunnableConfig,
    *,
    under: str = "threads",
    client: aio.Client | None = None,
    **options: Unpack[AcquireOptions],
) -> AsyncIterator[Thread[aio.Lease]]:
    """`own_thread` for asyncio."""
    visit = _Visit(graph, config, under, options)
    if visit.saver:
        visit.continue_from(await graph.aget_state(config))
    async with AsyncExitStack() as stack:
        if client is None:
            client = aio.Client()
            stack.push_async_callback(client.close)
        with visit.explaining():
            lease = writer = await client.acquire(visit.scope, **visit.options)
        await stack.enter_async_context(lease)
        if lease.supervises:
            child = await lease.delegate(visit.scope, ttl=options.get("ttl", 15))
            writer = await stack.enter_async_context(child)
        with visit.running(client, lease, writer) as bound:
            try:
                yield Thread(bound, lease)
            except BaseException:  # also a cancellation
                with suppress(Exception):
                    await visit.async_leave()
                raise
            await visit.async_leave()


def saver_of(graph: Graph) -> FencedSaver | None:
    if isinstance(graph.checkpointer, FencedSaver):
        return graph.checkpointer
    if graph.checkpointer:
        raise TypeError("Wrap the graph's checkpointer: compile(checkpointer=fenced(saver))")
    return None


def latest(config: RunnableConfig) -> RunnableConfig:
    """Return the config that names the thread's latest checkpoint."""
    thread_id = config.get("configurable", {}).get("thread_id")
    if thread_id is None:
        raise ValueError('The config names no thread. Give it "configurable": {"thread_id": …}')
    return {"configurable": {"thread_id": str(thread_id), "checkpoint_ns": ""}}


class _Visit:
    """One block's use of a thread: what it asks for, and the epoch that it leaves for the next."""

    _run: Run

    def __init__(
        self, graph: Graph, config: RunnableConfig, under: str, options: AcquireOptions
    ) -> None:
        self.saver = saver_of(graph)
        check_queued_nodes(graph)
        self._latest = latest(config)
        self._thread_id: str = self._latest["configurable"]["thread_id"]
        self.scope = f"{under.removesuffix('/')}/{segment(self._thread_id)}"
        self.options = options
        # A call's callbacks replace those that the graph was given by with_config.
        callbacks = config.get("callbacks") or (graph.config or {}).get("callbacks")
        self._config: RunnableConfig = {**config, "callbacks": callbacks}

    def continue_from(self, state: StateSnapshot) -> None:
        if state.tasks:
            self.options.setdefault("after_epoch", epoch_of(state.metadata))
        if self.options.get("job") and self.options.get("after_epoch") is not None:
            self.options.setdefault("retry", True)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except FencedError as error:
            if error.code == "epoch_moved":
                error.add_note("To take this unfinished thread regardless, pass after_epoch=None.")
            raise

    @contextmanager
    def running(
        self, client: Client | aio.Client, lease: Lease | aio.Lease, writer: Lease | aio.Lease
    ) -> Iterator[RunnableConfig]:
        owner = Owner(self._thread_id, lease.scopes, client, writer)
        self._run = Run(owner, lease, None)
        try:
            with self._run.running(self._config) as config:
                yield config
        finally:
            owner.saves.close()

    def leave(self) -> None:
        if self.saver and (at := self._behind(self.saver.get_tuple(self._latest))):
            self.saver.put_writes(at, *epoch_writes(self._run.owner.epoch))

    async def async_leave(self) -> None:
        if self.saver and (at := self._behind(await self.saver.aget_tuple(self._latest))):
            await self.saver.aput_writes(at, *epoch_writes(self._run.owner.epoch))

    def _behind(self, saved: CheckpointTuple | None) -> RunnableConfig | None:
        """Return the checkpoint if this block's own grants would make the next block refuse it.

        One from before `after_epoch` keeps its epoch, since a hold may have come between.
        """
        if saved is None:
            return None
        since = self.options.get("after_epoch") or self._run.lease.epoch
        behind = since <= (epoch_of(saved.metadata) or 0) < self._run.owner.epoch
        return self._run.bind(saved.config) if behind else None
