"""A checkpointer that saves only for the run that owns the thread, and records that run's epoch."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)

from .._errors import FencedError
from .._guard import Authority
from ._run import Run, require_callbacks, run_of

# A checkpoint's metadata has the epoch under which it was saved. A later run that leaves the thread
# at the same checkpoint adds its epoch as a pending write of this name, which reads fold back in.
EPOCH = "picket_epoch"


def fenced(saver: BaseCheckpointSaver[Any]) -> BaseCheckpointSaver[Any]:
    """Wrap a checkpointer, so that it asks the authority before it saves anything."""
    return saver if isinstance(saver, FencedSaver) else FencedSaver(saver)


def epoch_of(metadata: CheckpointMetadata | None) -> int | None:
    return cast("dict[str, int]", metadata or {}).get(EPOCH)


def epoch_writes(epoch: int) -> tuple[Sequence[tuple[str, int]], str]:
    """Return the writes and the task's id that record an epoch beside a checkpoint."""
    return [(EPOCH, epoch)], f"{EPOCH}-{epoch}"


class FencedSaver(BaseCheckpointSaver[Any]):
    def __init__(self, inner: BaseCheckpointSaver[Any]) -> None:
        super().__init__(serde=inner.serde)
        self._inner = inner

    def get_next_version(self, current: Any, channel: None) -> Any:
        return self._inner.get_next_version(current, channel)

    def with_allowlist(self, extra_allowlist: Collection[tuple[str, ...]]) -> "FencedSaver":
        return FencedSaver(self._inner.with_allowlist(extra_allowlist))

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        require_callbacks(config)
        saved = self._inner.get_tuple(config)
        return _fold_epochs(saved) if saved else None

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        require_callbacks(config)
        saved = await self._inner.aget_tuple(config)
        return _fold_epochs(saved) if saved else None

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        return map(_fold_epochs, self._inner.list(config, **options))

    async def alist(
        self, config: RunnableConfig | None, **options: Any
    ) -> AsyncIterator[CheckpointTuple]:
        async for saved in self._inner.alist(config, **options):
            yield _fold_epochs(saved)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        run = _permit(config)
        metadata = _with_epoch(metadata, run.owner.epoch)
        return run.bind(self._inner.put(config, checkpoint, metadata, new_versions))

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        run = await _async_permit(config)
        metadata = _with_epoch(metadata, run.owner.epoch)
        return run.bind(await self._inner.aput(config, checkpoint, metadata, new_versions))

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        _permit(config)
        self._inner.put_writes(config, writes, task_id, task_path)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        await _async_permit(config)
        await self._inner.aput_writes(config, writes, task_id, task_path)

    def delete_thread(self, thread_id: str) -> None:
        raise NotImplementedError("Delete with the saver that you wrapped, inside own_thread.")

    async def adelete_thread(self, thread_id: str) -> None:
        self.delete_thread(thread_id)


# A run that a tool's error has stopped may still save, so that its finished nodes are not repeated.
def _permit(config: RunnableConfig) -> Run:
    run = run_of(config)
    for authority in _authorities(run, config):
        authority.ask().result()
    return run


async def _async_permit(config: RunnableConfig) -> Run:
    run = run_of(config)
    for authority in _authorities(run, config):
        await asyncio.wrap_future(authority.ask())
    return run


def _authorities(run: Run, config: RunnableConfig) -> list[Authority]:
    thread_id, owned = str(config["configurable"].get("thread_id")), run.owner.thread_id
    if thread_id != owned:
        raise FencedError("out_of_scope", f"This run owns thread {owned!r}, not {thread_id!r}.")
    if run.lease is run.owner.writer:
        return [run.owner.saves]
    return [run.owner.saves, run.guard.authority]  # a sub-graph may have been recalled alone


def _with_epoch(metadata: CheckpointMetadata, epoch: int) -> CheckpointMetadata:
    return cast(CheckpointMetadata, {**metadata, EPOCH: epoch})


def _fold_epochs(saved: CheckpointTuple) -> CheckpointTuple:
    writes = saved.pending_writes or []
    epochs = [value for _, channel, value in writes if channel == EPOCH]
    if not epochs:
        return saved
    return saved._replace(
        metadata=_with_epoch(saved.metadata, max(epoch_of(saved.metadata) or 0, *epochs)),
        pending_writes=[write for write in writes if write[1] != EPOCH],
    )
