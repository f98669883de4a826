"""Ends a run of OpenAI Agents when its lease is lost, or a tool meets an error that must stop it.

with picket.own("orders/8") as lease, guard(lease, agent):
    result = Runner.run_sync(agent, "Charge for order 8")
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from agents import (
    Agent,
    AgentHooks,
    ApplyPatchTool,
    FunctionTool,
    RunContextWrapper,
    ShellTool,
    Tool,
)
from agents.lifecycle import AgentHooksBase
from agents.tool import (
    ToolErrorFunction,
    resolve_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)

from . import aio
from ._guard import Guard
from ._sync import Lease

__all__ = ["guard"]

_current: ContextVar[Guard | None] = ContextVar("picket_guard", default=None)


@contextmanager
def guard(lease: Lease | aio.Lease, *agents: Agent[Any]) -> Iterator[None]:
    """Ask the authority before each tool and model call that these agents make within the block.

    It covers the agents that they hand off to or use as tools. The block ends with Picket's own
    error, even if the framework wrapped it or told the model. Each agent keeps a hook afterwards,
    which does nothing outside such a block.
    """
    if not agents:
        raise TypeError("guard needs the agent that the run starts with: guard(lease, agent)")
    seen: set[int] = set()
    for agent in agents:
        _equip(agent, seen)
    run = Guard(lease, within=_current.get())
    token = _current.set(run)
    try:
        with run.running():
            yield
    finally:
        _current.reset(token)


# A run's own hooks do not reach an agent that is used as a tool, so each agent gets them.
def _equip(agent: Agent[Any], seen: set[int]) -> None:
    if id(agent) in seen:
        return
    seen.add(id(agent))
    if not isinstance(agent.hooks, _Hooks):
        agent.hooks = _Hooks(agent.hooks or AgentHooks())
    for tool in agent.tools:
        _equip_tool(tool, seen)
    for handoff in agent.handoffs:
        if isinstance(handoff, Agent):
            _equip(handoff, seen)
        elif (ref := _private(handoff, "_agent_ref")) and isinstance(target := ref(), Agent):
            _equip(target, seen)


def _equip_tool(tool: Tool, seen: set[int]) -> None:
    if isinstance(tool, ShellTool) and tool.executor and not isinstance(tool.executor, _Watched):
        tool.executor = _Watched(tool.executor)
    if isinstance(tool, ApplyPatchTool) and not isinstance(tool.editor, _WatchedEditor):
        tool.editor = _WatchedEditor(tool.editor)
    if not isinstance(tool, FunctionTool):
        return
    # A tool without a failure function ends its run with the error, where the guard finds it.
    explain = resolve_function_tool_failure_error_function(tool)
    if explain and not isinstance(explain, _StopOrExplain):
        set_function_tool_failure_error_function(tool, _StopOrExplain(explain))
    if isinstance(inner := _private(tool, "_agent_instance"), Agent):
        _equip(inner, seen)


def _private(link: object, name: str) -> Any:
    """The framework has no public way from a tool or a handoff to the agent behind it."""
    if not hasattr(link, name):
        raise RuntimeError(
            f"This version of OpenAI Agents no longer has {type(link).__name__}.{name}, so the "
            "guard cannot reach every agent. Upgrade picket-client, or use openai-agents 0.10.5."
        )
    return getattr(link, name)


class _StopOrExplain:
    """Lets the tool's own failure function tell the model only of errors that need not stop it."""

    def __init__(self, explain: ToolErrorFunction) -> None:
        self._explain = explain

    def __call__(self, context: RunContextWrapper[Any], error: Exception) -> Any:
        if (run := _current.get()) and (reason := run.note(error)):
            raise reason
        return self._explain(context, error)


class _Watched:
    """Shows the guard the errors of a shell or an editor, which have no failure function."""

    def __init__(self, own: Callable[..., Any]) -> None:
        self._own = own

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_own"), name)

    async def __call__(self, *args: Any) -> Any:
        try:
            result = self._own(*args)
            return await result if inspect.isawaitable(result) else result
        except Exception as error:
            if run := _current.get():
                run.note(error)
            raise


class _WatchedEditor:
    def __init__(self, own: object) -> None:
        self._own = own

    def __getattr__(self, name: str) -> Any:
        member = getattr(object.__getattribute__(self, "_own"), name)
        return _Watched(member) if name in ("create_file", "update_file", "delete_file") else member


async def _check() -> None:
    if run := _current.get():
        await run.async_check()


class _Hooks(AgentHooksBase[Any, Agent[Any]]):
    """Runs the agent's own hooks first, since they may take long."""

    def __init__(self, own: AgentHooksBase[Any, Agent[Any]]) -> None:
        self._own = own

    def __getattr__(self, name: str) -> Any:
        """Keep what the user's hooks have collected within reach as `agent.hooks.NAME`."""
        return getattr(object.__getattribute__(self, "_own"), name)

    async def on_llm_start(self, *args: Any, **kwargs: Any) -> None:
        await self._own.on_llm_start(*args, **kwargs)
        await _check()

    async def on_tool_start(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool
    ) -> None:
        await self._own.on_tool_start(context, agent, tool)
        _equip_tool(tool, set())  # an MCP server's tools are made during the run
        await _check()

    async def on_handoff(
        self, context: RunContextWrapper[Any], agent: Agent[Any], source: Agent[Any]
    ) -> None:
        await self._own.on_handoff(context, agent=agent, source=source)
        _equip(agent, set())  # a handoff may choose its agent during the run

    async def on_start(self, *args: Any, **kwargs: Any) -> None:
        await self._own.on_start(*args, **kwargs)

    async def on_end(self, *args: Any, **kwargs: Any) -> None:
        await self._own.on_end(*args, **kwargs)

    async def on_llm_end(self, *args: Any, **kwargs: Any) -> None:
        await self._own.on_llm_end(*args, **kwargs)

    async def on_tool_end(self, *args: Any, **kwargs: Any) -> None:
        await self._own.on_tool_end(*args, **kwargs)
