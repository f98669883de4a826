import asyncio
from types import SimpleNamespace

import pytest
from agents import (
    Agent,
    AgentHooks,
    ApplyPatchTool,
    FunctionTool,
    Handoff,
    Model,
    ModelResponse,
    Runner,
    ShellTool,
    Usage,
    UserError,
    function_tool,
    handoff,
)
from openai.types.responses import (
    Response,
    ResponseCompletedEvent,
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseOutputText,
)

import picket
from picket import aio
from picket.openai_agents import guard

OTHER_CALLS = {
    "shell": {"type": "shell_call", "action": {"commands": ["true"]}},
    "patch": {"type": "apply_patch_call", "operation": {"type": "delete_file", "path": "a"}},
}


def call(name, call_id):
    if name in OTHER_CALLS:
        return {"id": call_id, "call_id": call_id, "status": "completed", **OTHER_CALLS[name]}
    arguments = '{"input": "Go"}' if name == "helper" else "{}"
    return ResponseFunctionToolCall(
        type="function_call", name=name, call_id=call_id, arguments=arguments
    )


class Script(Model):
    """Calls the named tools in each turn, and then answers."""

    def __init__(self, *turns):
        self.turns, self.inputs = list(turns), []

    async def get_response(self, system_instructions, input, *_args, **_options):
        self.inputs.append(input)
        if not self.turns:
            text = ResponseOutputText(type="output_text", text="Done", annotations=[])
            fields = {"id": "m", "role": "assistant", "status": "completed", "type": "message"}
            return ModelResponse([ResponseOutputMessage(content=[text], **fields)], Usage(), None)
        turn = self.turns.pop(0)
        calls = [
            call(name, f"{id(self)}-{len(self.inputs)}-{i}")
            for i, name in enumerate(turn() if callable(turn) else turn)
        ]
        return ModelResponse(calls, Usage(), None)

    async def stream_response(self, *args, **options):
        output = (await self.get_response(*args, **options)).output
        response = Response.model_construct(id="r", output=output, usage=None)
        yield ResponseCompletedEvent.model_construct(type="response.completed", response=response)


def recording(ran, **options):
    return function_tool(lambda: ran.append("send"), name_override="send", **options)


def reached(way, inner):
    """Return the agent that a run starts with, so that it comes to `inner` in this way."""
    if way == "tool":
        tools = [inner.as_tool("helper", "Helps"), *inner.tools]
        return Agent("outer", model=Script(["helper"], ["send"]), tools=tools)
    if way == "handoff":
        return Agent("outer", model=Script(["transfer_to_inner"]), handoffs=[handoff(inner)])
    if way == "chosen handoff":

        async def choose(_context, _arguments):
            return inner

        chosen = Handoff("choose", "Chooses", {}, choose, "inner")
        return Agent("outer", model=Script(["choose"]), handoffs=[chosen])
    return inner


async def run(agent, streamed):
    if not streamed:
        return await Runner.run(agent, "Go")
    result = Runner.run_streamed(agent, "Go")
    async for _ in result.stream_events():
        pass
    return result


def guarded(scope, agent, streamed=False):
    async def main():
        async with aio.own(scope) as lease:
            with guard(lease, agent):
                return await run(agent, streamed)

    return asyncio.run(main())


WAYS = ["itself", "tool", "handoff", "chosen handoff"]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("way", WAYS)
def test_no_tool_runs_after_a_hold(server, name, way, streamed):
    def hold_while_thinking():
        server.hold(name)
        return ["send", "send"]

    ran, model = [], Script(["send", "send"], hold_while_thinking, ["send"])
    agent = reached(way, Agent("inner", model=model, tools=[recording(ran)]))
    with pytest.raises(picket.FencedError, match="receiver_held"):
        guarded(name, agent, streamed)
    assert ran == ["send", "send"]
    assert len(model.inputs) == 2


def test_the_model_is_not_called_after_a_hold(server, name):
    model = Script(["hold"])
    hold = function_tool(lambda: str(server.hold(name)), name_override="hold")
    with pytest.raises(picket.FencedError, match="receiver_held"):
        guarded(name, Agent("inner", model=model, tools=[hold]))
    assert len(model.inputs) == 1


def charging(lease, ran, **options):
    def charge():
        with lease.effect("charge"):
            ran.append("charge")
            raise TimeoutError("The bank did not answer")

    return function_tool(charge, **options)


@pytest.mark.parametrize("way", WAYS)
def test_an_unreconciled_effect_is_not_left_to_the_model(name, way):
    ran, model = [], Script(["charge"], ["charge"], ["send"])
    with picket.own(name) as lease:
        inner = Agent("inner", model=model, tools=[charging(lease, ran), recording(ran)])
        agent = reached(way, inner)
        with pytest.raises(picket.RefusedError, match="unreconciled"), guard(lease, agent):
            Runner.run_sync(agent, "Go")
    assert ran == ["charge"]
    assert "The bank did not answer" in str(model.inputs[1])


@pytest.mark.parametrize("kind", OTHER_CALLS)
def test_a_rejection_in_a_shell_or_patch_tool_ends_the_run(name, kind):
    def work(_request):
        lease.put(paths.pop(0), 1)
        return "Written"

    paths, model = [name, "other", name], Script([kind], [kind, kind])
    tools = [ShellTool(executor=work), ApplyPatchTool(SimpleNamespace(delete_file=work))]
    agent = Agent("inner", model=model, tools=tools)
    with picket.own(name) as lease:
        with pytest.raises(picket.FencedError, match="out_of_scope"), guard(lease, agent):
            Runner.run_sync(agent, "Go")
    assert paths == [name]
    assert "Written" in str(model.inputs[-1])


@pytest.mark.parametrize("code", ["unreconciled", "out_of_scope"])
def test_stop_on_final_ends_a_run_without_the_guard(name, code):
    ran, stops = [], {"failure_error_function": picket.stop_on_final}
    with picket.own(name) as lease:
        stray = function_tool(lambda: lease.put("other", 1), name_override="charge", **stops)
        tool = charging(lease, ran, **stops) if code == "unreconciled" else stray
        inner = Agent("inner", model=Script(["charge"], ["charge"]), tools=[tool])
        tools = [inner.as_tool("helper", "Helps", **stops), recording(ran)]
        with pytest.raises(UserError) as raised:
            Runner.run_sync(Agent("outer", model=Script(["helper"], ["send"]), tools=tools), "Go")
    assert picket.stop_reason(raised.value).code == code
    assert "send" not in ran


def test_a_run_that_is_not_stopped_keeps_its_hooks_and_failure_functions(server, name):
    class Hooks(AgentHooks):
        started = 0

        async def on_tool_start(self, context, agent, tool):
            self.started += 1

    broken = function_tool(
        lambda: 1 / 0, name_override="broken", failure_error_function=lambda *_: "Mine"
    )
    ran = []
    agent = Agent("inner", tools=[broken, recording(ran)], hooks=Hooks())
    for _ in range(2):
        agent.model = Script(["broken", "send"])
        assert guarded(name, agent).final_output == "Done"
        assert "Mine" in str(agent.model.inputs[1])
    server.hold(name)
    agent.model = Script(["send"])
    assert Runner.run_sync(agent, "Outside any guard").final_output == "Done"
    assert (len(ran), agent.hooks.started) == (3, 5)


def test_runs_that_share_an_agent_are_stopped_apart(server, name):
    ran = []
    agent = Agent("shared", tools=[recording(ran)])

    async def one(scope, both):
        async with aio.own(scope) as lease:
            with guard(lease, agent):
                await both.wait()
                if scope.endswith("held"):
                    server.hold(scope)
                await Runner.run(agent.clone(model=Script(["send"])), "Go")

    async def main():
        both = asyncio.Barrier(2)
        runs = [one(f"{name}/held", both), one(f"{name}/free", both)]
        return await asyncio.gather(*runs, return_exceptions=True)

    held, free = asyncio.run(main())
    assert (held.code, free, ran) == ("receiver_held", None, ["send"])


@pytest.mark.parametrize(
    ("way", "kind", "private"),
    [("tool", FunctionTool, "_agent_instance"), ("handoff", Handoff, "_agent_ref")],
)
def test_nothing_runs_if_the_framework_no_longer_shows_its_agents(
    monkeypatch, name, way, kind, private
):
    ran = []
    agent = reached(way, Agent("inner", model=Script(["send"]), tools=[recording(ran)]))
    monkeypatch.delattr(kind, private)
    for link in [*agent.tools, *agent.handoffs]:
        vars(link).pop(private, None)
    with pytest.raises(RuntimeError, match=f"no longer has {kind.__name__}.{private}"):
        guarded(name, agent)
    assert ran == agent.model.inputs == []
