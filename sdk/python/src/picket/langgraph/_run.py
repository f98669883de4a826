"""Ties a graph's nodes and checkpoints to a lease, through the config that the graph is given."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, Callbacks
from langchain_core.runnables import RunnableConfig

from .. import aio
from .._errors import FencedError
from .._guard import Authority, Guard
from .._keys import new_key
from .._sync import Client, Lease

# LangGraph streams and logs configs, so a config holds only the name of its run.
_RUN_KEY = "__picket_run"
_runs: dict[str, "Run"] = {}


class Owner:
    """What a thread's run shares with the sub-graphs that it delegates to."""

    def __init__(
        self,
        thread_id: str,
        scopes: tuple[str, ...],
        client: Client | aio.Client,
        writer: Lease | aio.Lease,
    ) -> None:
        self.thread_id = thread_id
        self.scopes = scopes
        self.client = client
        self.writer = writer  # the lease that covers the thread's checkpoints
        self.saves = Authority(writer)
        # The newest epoch among its grants. Any later one is a stranger's or a hold's.
        self.epoch = writer.epoch
        self._lock = threading.Lock()

    def saw(self, epoch: int) -> None:
        with self._lock:
            self.epoch = max(self.epoch, epoch)


class Run(BaseCallbackHandler):
    """A graph's run under one lease. LangGraph calls it before each node, tool and chat model."""

    raise_error = True
    ignore_llm = True  # or it would be called for every streamed token

    def __init__(self, owner: Owner, lease: Lease | aio.Lease, within: "Run | None") -> None:
        self.owner = owner
        self.lease = lease
        self.guard: Guard = Guard(lease, within.guard if within else None)
        self._within = within
        self._name = new_key()
        self._callbacks: Callbacks = None

    @contextmanager
    def running(self, config: RunnableConfig) -> Iterator[RunnableConfig]:
        """Yield `config` as that of this run."""
        callbacks = config.get("callbacks") or []
        if isinstance(callbacks, list):
            self._callbacks = [*callbacks, self]
        else:
            self._callbacks = callbacks.copy()
            if self._within:  # a sub-graph's errors are for the node that called it to decide
                self._callbacks.remove_handler(self._within)
            self._callbacks.add_handler(self)
        _runs[self._name] = self
        try:
            with self.guard.running():
                yield self.bind(config)
        finally:
            del _runs[self._name]

    def bind(self, config: RunnableConfig) -> RunnableConfig:
        configurable = {**config.get("configurable", {}), _RUN_KEY: self._name}
        return {**config, "callbacks": self._callbacks, "configurable": configurable}

    def on_chain_start(self, *_args: Any, tags: list[str] | None = None, **_kwargs: Any) -> None:
        # A node's later steps only record its result and choose the next node.
        if not any(tag.startswith("seq:step:") and tag != "seq:step:1" for tag in tags or ()):
            self.guard.check()

    def on_tool_start(self, *_args: Any, **_kwargs: Any) -> None:
        self.guard.check()

    def on_chat_model_start(self, *_args: Any, **_kwargs: Any) -> None:
        self.guard.check()

    def on_chain_error(self, error: BaseException, **_kwargs: Any) -> None:
        self.guard.note(error)

    def on_tool_error(self, error: BaseException, **_kwargs: Any) -> None:
        self.guard.note(error)


def is_bound(config: RunnableConfig) -> bool:
    return _RUN_KEY in config.get("configurable", {})


def run_of(config: RunnableConfig) -> Run:
    if run := _runs.get(config.get("configurable", {}).get(_RUN_KEY, "")):
        return run
    raise FencedError(
        "grant_required",
        "This run does not own its thread. Call the graph inside the block of own_thread, "
        "and give it thread.config.",
    )


def require_callbacks(config: RunnableConfig) -> None:
    """Refuse a run's config whose callbacks were replaced, since no node would be checked."""
    if not is_bound(config):
        return
    callbacks = config.get("callbacks") or []
    if run_of(config) not in (callbacks if isinstance(callbacks, list) else callbacks.handlers):
        raise TypeError("The callbacks of thread.config were replaced. Give yours to own_thread.")
