"""Checks a plain node again once it has a thread.

Under asyncio, LangGraph calls the callbacks of all the nodes of a step, and only then queues those
that are plain functions for a pool of threads. In a wide step they can wait there for long.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.runnables.config import ensure_config, run_in_executor
from langgraph.pregel import Pregel

from ._run import is_bound, run_of


def check_queued_nodes(graph: Pregel[Any, Any, Any, Any]) -> None:
    """The nodes, and those of sub-graphs, keep the check. It does nothing in any other run."""
    for node in graph.nodes.values():
        bound: Any = node.bound
        queue = getattr(bound, "afunc", None)
        if isinstance(queue, partial) and queue.func is run_in_executor:
            executor, function, *args = queue.args
            if function is not _checked:
                bound.afunc = partial(run_in_executor, executor, _checked, function, *args)
        for inner in node.subgraphs:
            if isinstance(inner, Pregel):
                check_queued_nodes(inner)


def _checked(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if is_bound(config := ensure_config()):
        run_of(config).guard.check()
    return function(*args, **kwargs)
