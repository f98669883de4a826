"""An interrupt that waits for a proposal, so that no lease is kept while a person decides."""

import asyncio
from contextlib import AsyncExitStack, ExitStack
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import WRITES_IDX_MAP, CheckpointTuple
from langgraph.config import get_config
from langgraph.types import interrupt

from .. import aio
from .._bridge import run as run_blocking
from .._errors import BusyError, RefusedError
from .._proposals import ProposalError
from .._scope import canonical, covers
from .._sync import Client
from ..replies import Approval, Request
from ._run import Run, run_of
from ._thread import Graph, latest, saver_of

# The interrupt's value has the arguments of `Client.propose` under this key.
_KEY = "picket_proposal"
_UNDER_WAY = ("proposed", "approved", "claimed", "active")


def propose(
    action: str,
    request: Request,
    *,
    reason: str,
    scope: str | None = None,
    follows: str | None = None,
) -> Approval:
    """In a node: propose a request, and interrupt the graph until it is applied or refused.

    Like `Client.propose` it raises `ProposalError` if it was not applied. LangGraph runs the node
    again from its start, and the request must then be the same.
    """
    run = run_of(get_config())
    client = run.owner.client
    if not isinstance(client, Client):
        raise TypeError("Under async_own_thread, use async_propose.")
    proposal = _describe(run, action, request, reason, scope, follows)
    run.guard.check()
    while not (applied := run_blocking(_try(client._inner, proposal))):
        interrupt({_KEY: proposal})
    return applied


async def async_propose(
    action: str,
    request: Request,
    *,
    reason: str,
    scope: str | None = None,
    follows: str | None = None,
) -> Approval:
    """`propose` under `async_own_thread`."""
    run = run_of(get_config())
    client = run.owner.client
    if not isinstance(client, aio.Client):
        raise TypeError("Under own_thread, use propose.")
    proposal = _describe(run, action, request, reason, scope, follows)
    await run.guard.async_check()
    while not (applied := await _try(client, proposal)):
        interrupt({_KEY: proposal})
    return applied


def wait_for_proposals(
    graph: Graph, config: RunnableConfig, *, wait: float | None = None, client: Client | None = None
) -> bool:
    """Wait for the proposals that have interrupted a thread, and apply those that are approved.

    It returns whether there were any. If so, go on with `graph.invoke(None, thread.config)`.
    """
    saver = saver_of(graph)
    proposals = _awaited(saver.get_tuple(latest(config)) if saver else None)
    with ExitStack() as stack:
        client = client or stack.enter_context(Client())
        run_blocking(_settle(client._inner, proposals, wait))
    return bool(proposals)


async def async_wait_for_proposals(
    graph: Graph,
    config: RunnableConfig,
    *,
    wait: float | None = None,
    client: aio.Client | None = None,
) -> bool:
    """`wait_for_proposals` for asyncio."""
    saver = saver_of(graph)
    proposals = _awaited(await saver.aget_tuple(latest(config)) if saver else None)
    async with AsyncExitStack() as stack:
        if client is None:
            client = aio.Client()
            stack.push_async_callback(client.close)
        await _settle(client, proposals, wait)
    return bool(proposals)


def _describe(
    run: Run, action: str, request: Request, reason: str, scope: str | None, follows: str | None
) -> dict[str, Any]:
    wanted = canonical(request["path"] if scope is None else scope)
    for owned in run.owner.scopes:
        if covers(owned, wanted) or covers(wanted, owned):
            raise RefusedError(
                "invalid",
                f"Action {action} is for {wanted}, and the thread owns {owned}. A proposal is "
                "applied under a grant of its own, so keep its scope apart from the thread's.",
            )
    return {
        "action": action,
        "request": request,
        "reason": reason,
        "scope": scope,
        "follows": follows,
    }


async def _try(client: aio.Client, proposal: dict[str, Any]) -> Approval | None:
    """Take the proposal as far as it goes without waiting, and return it if it is applied."""
    try:
        return await client.propose(**proposal, wait=0)
    except BusyError:  # it is approved, and waits for an operator's activation
        return None
    except ProposalError as error:
        if error.action["state"] in _UNDER_WAY:
            return None
        raise


def _awaited(saved: CheckpointTuple | None) -> list[dict[str, Any]]:
    writes = (saved.pending_writes if saved else None) or []
    # A task that has finished keeps its interrupt. Only its ordinary writes tell it apart.
    finished = {task for task, channel, _ in writes if channel not in WRITES_IDX_MAP}
    values = [
        each.value
        for task, channel, interrupts in writes
        if channel == "__interrupt__" and task not in finished
        for each in interrupts
    ]
    return [value[_KEY] for value in values if isinstance(value, dict) and _KEY in value]


async def _settle(client: aio.Client, proposals: list[dict[str, Any]], wait: float | None) -> None:
    waits = [client.propose(**proposal, wait=wait) for proposal in proposals]
    for outcome in await asyncio.gather(*waits, return_exceptions=True):
        # The node learns of a refusal when it proposes again.
        refused = isinstance(outcome, ProposalError) and outcome.action["state"] not in _UNDER_WAY
        if isinstance(outcome, BaseException) and not refused:
            raise outcome
