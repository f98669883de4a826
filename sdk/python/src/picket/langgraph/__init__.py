"""Runs a LangGraph thread under a lease. After a hold no node starts and no checkpoint is saved.

graph = builder.compile(checkpointer=fenced(InMemorySaver()))
with own_thread(graph, {"configurable": {"thread_id": "17"}}) as thread:
    graph.invoke(question, thread.config)
"""

from ._nodes import async_delegate, current_aio_lease, current_lease, delegate
from ._proposals import async_propose, async_wait_for_proposals, propose, wait_for_proposals
from ._saver import fenced
from ._thread import Thread, async_own_thread, own_thread

__all__ = [
    "Thread",
    "async_delegate",
    "async_own_thread",
    "async_propose",
    "async_wait_for_proposals",
    "current_aio_lease",
    "current_lease",
    "delegate",
    "fenced",
    "own_thread",
    "propose",
    "wait_for_proposals",
]
