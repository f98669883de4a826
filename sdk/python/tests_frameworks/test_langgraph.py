import asyncio
import operator
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Annotated, TypedDict

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, RetryPolicy, Send, interrupt

import picket
from picket.langgraph import (
    async_delegate,
    async_own_thread,
    async_propose,
    async_wait_for_proposals,
    current_aio_lease,
    current_lease,
    delegate,
    fenced,
    own_thread,
    propose,
    wait_for_proposals,
)
from picket.testing import Server

WAYS = ["invoke", "stream", "ainvoke", "astream"]
RESUME = Command(resume="yes")


class State(TypedDict):
    log: Annotated[list[str], operator.add]


def config(name):
    return {"configurable": {"thread_id": name}}


def run(graph, given, name, way="invoke", **options):
    async def awaited():
        async with async_own_thread(graph, config(name), **options) as thread:
            if way == "ainvoke":
                return await graph.ainvoke(given, thread.config)
            return [
                part async for part in graph.astream(given, thread.config, stream_mode="messages")
            ]

    if way.startswith("a"):
        return asyncio.run(awaited())
    with own_thread(graph, config(name), **options) as thread:
        if way == "invoke":
            return graph.invoke(given, thread.config)
        return list(graph.stream(given, thread.config, stream_mode="messages"))


def refusal(*args, **options):
    with pytest.raises(picket.PicketError) as raised:
        run(*args, **options)
    return raised.value.code


def chain(*nodes, saver=InMemorySaver, retry=None, **options):
    builder, last = StateGraph(State), START
    for i, node in enumerate(nodes):
        builder.add_node(f"n{i}", node, retry_policy=retry).add_edge(last, f"n{i}")
        last = f"n{i}"
    return builder.compile(checkpointer=saver and fenced(saver()), **options)


def says(text):
    return lambda _state: {"log": [text]}


def does(action):
    def node(_state):
        action()

    return node


def ask(_state):
    return {"log": [interrupt("Go on?")]}


def agent(turns, *tools):
    """A model that calls the named tools in each turn, and is told of every error."""

    def script():
        for i, turn in enumerate(turns):
            names = turn() if callable(turn) else turn
            calls = [{"name": n, "args": {}, "id": f"{i}-{j}"} for j, n in enumerate(names)]
            yield AIMessage("", tool_calls=calls)
        yield AIMessage("Done")

    model = GenericFakeChatModel(messages=script(), disable_streaming=True)
    builder = StateGraph(MessagesState)
    builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode(tools, handle_tool_errors=True))
    builder.add_edge(START, "model").add_edge("tools", "model")
    builder.add_conditional_edges("model", tools_condition)
    return builder.compile(checkpointer=fenced(InMemorySaver()))


def recording(ran):
    return tool("send", description="Send")(lambda: ran.append("send"))


@pytest.mark.parametrize("way", WAYS)
def test_no_tool_runs_after_a_hold(server, name, way):
    def hold_while_thinking():
        server.hold(f"threads/{name}")
        return ["send", "send"]

    ran = []
    graph = agent([["send", "send"], hold_while_thinking, ["send"]], recording(ran))
    assert refusal(graph, {"messages": ["Go"]}, name, way) == "receiver_held"
    assert ran == ["send", "send"]


@pytest.mark.parametrize("way", WAYS)
def test_a_run_that_is_not_stopped_finishes(name, way):
    ran = []
    graph = agent([["send", "send"], ["send"]], recording(ran))
    run(graph, {"messages": ["Go"]}, name, way)
    assert len(ran) == 3
    assert graph.get_state(config(name)).values["messages"][-1].content == "Done"


@pytest.mark.parametrize("saver", [InMemorySaver, None])
@pytest.mark.parametrize("how", ["hold", "supersede", "expire"])
def test_no_node_starts_and_no_checkpoint_is_saved(server, name, how, saver):
    def stopped(_state):
        getattr(server, how)(f"threads/{name}")
        return {"log": ["stale"]}

    ran, always = [], RetryPolicy(retry_on=Exception, initial_interval=0, jitter=False)
    graph = chain(stopped, does(lambda: ran.append(1)), saver=saver, retry=always)
    code = refusal(graph, {"log": []}, name)
    assert code == ("receiver_held" if how == "hold" else "stale_or_unknown_epoch")
    assert ran == []
    assert not saver or "stale" not in repr(list(graph.checkpointer.list(config(name))))


def test_a_node_calls_no_tool_or_task_after_a_hold(server, name):
    ran = []
    send = recording(ran)

    @entrypoint(checkpointer=fenced(InMemorySaver()))
    def flow(_given):
        send.invoke({})
        task(lambda: ran.append("task"))().result()
        server.hold(f"threads/{name}")
        with pytest.raises(picket.FencedError):
            send.invoke({})
        task(lambda: ran.append("task"))().result()

    assert refusal(flow, "Go", name) == "receiver_held"
    assert ran == ["send", "task"]


def test_no_node_starts_while_the_authority_is_away(name):
    ran = []
    with Server() as away:
        graph = chain(does(away.close), does(lambda: ran.append(1)), saver=None)
        assert refusal(graph, {"log": []}, name, ttl=3) == "grant_expired"
    assert ran == []


def test_an_unreconciled_effect_is_not_left_to_the_model(name):
    ran = []

    @tool(description="Charge")
    def charge():
        with current_lease().effect("charge"):
            ran.append("charge")
            raise TimeoutError

    graph = agent([["charge"], ["charge"], ["send"]], charge, recording(ran))
    assert refusal(graph, {"messages": ["Go"]}, name) == "unreconciled"
    assert ran == ["charge"]


@pytest.mark.parametrize("nested", [False, True])
def test_a_node_that_waits_for_a_thread_does_not_start_after_a_hold(server, name, nested):
    ran = []

    def work(_state, config):
        ran.append(config["configurable"]["thread_id"])
        if len(ran) == 23:
            server.hold(f"threads/{name}")

    builder = StateGraph(State).add_node(work)
    builder.add_conditional_edges(START, lambda state: [Send("work", state)] * 20)
    graph = chain(builder.compile()) if nested else builder.compile(fenced(InMemorySaver()))

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        async with async_own_thread(graph, config(name), ttl=90) as thread:
            await graph.ainvoke({"log": []}, thread.config)

    asyncio.run(main())
    with pytest.raises(picket.FencedError, match="receiver_held"):
        asyncio.run(main())
    assert ran == [name] * 23

    asyncio.run(builder.compile().ainvoke({"log": []}, config("unowned")))
    assert ran[23:] == ["unowned"] * 20


def test_a_blocked_event_loop_and_a_full_executor_do_not_stall_the_checks(name):
    ran = []
    send = recording(ran)

    async def blocking(_state):
        send.invoke({})

    builder = StateGraph(State).add_node(blocking)
    builder.add_conditional_edges(START, lambda state: [Send("blocking", state)] * 50)
    graph = builder.compile(checkpointer=fenced(InMemorySaver()))

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        async with async_own_thread(graph, config(name), ttl=90) as thread:
            await graph.ainvoke({"log": []}, thread.config)

    asyncio.run(main())
    assert len(ran) == 50


@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
def test_an_interrupt_gives_the_lease_up_and_comes_back(server, name, way):
    def twice(_state):  # the second interrupt leaves the thread at the same checkpoint
        return {"log": [interrupt("First?"), interrupt("Second?")]}

    graph = chain(says("read"), twice, says("saved"))
    assert run(graph, {"log": []}, name, way)["__interrupt__"][0].value == "First?"
    assert server.operator.scope(f"threads/{name}")["state"] == "vacant"
    assert run(graph, RESUME, name, way)["__interrupt__"][0].value == "Second?"
    assert run(graph, RESUME, name, way) == {"log": ["read", "yes", "yes", "saved"]}

    server.client("other").acquire(f"threads/{name}").release()
    assert "__interrupt__" in run(graph, {"log": []}, name, way)  # a finished thread starts anew


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("between", ["owner", "hold"])
def test_an_interrupted_thread_is_refused_if_anyone_came_between(server, name, between, static):
    graph = chain(says("read"), says("yes"), interrupt_before=["n1"]) if static else None
    graph = graph or chain(says("read"), ask)
    resume, also = None if static else RESUME, [f"drafts/{name}"]
    run(graph, {"log": []}, name, also=also)
    if between == "owner":
        server.client("other").acquire(also[0]).release()
    else:
        server.hold(also[0])
        server.resume(also[0])
    assert refusal(graph, resume, name, also=also) == "epoch_moved"
    with own_thread(graph, config(name), also=also, after_epoch=None):
        pass  # a look at the thread does not make its conclusions new
    assert refusal(graph, resume, name, also=also) == "epoch_moved"
    assert run(graph, resume, name, also=also, after_epoch=None) == {"log": ["read", "yes"]}


def test_a_resume_is_retried_after_its_own_crash(server, name):
    graph = chain(ask)
    run(graph, {"log": []}, name)
    with pytest.raises(picket.FencedError):
        with own_thread(graph, config(name), job="answer", attempt=1) as first:
            server.expire(f"threads/{name}")
    assert refusal(graph, RESUME, name) == "epoch_moved"
    with own_thread(graph, config(name), job="answer", attempt=2) as thread:
        assert thread.lease.retry_of == first.lease.epoch
        assert graph.invoke(RESUME, thread.config) == {"log": ["yes"]}


def test_a_thread_goes_on_after_its_own_error(name):
    errors = [ValueError("first"), ValueError("second")]

    def flaky(_state):
        if errors:
            raise errors.pop(0)
        return {"log": ["saved"]}

    graph = chain(flaky)
    for given, message in [({"log": []}, "first"), (None, "second")]:
        with pytest.raises(ValueError, match=message):
            run(graph, given, name)
    assert run(graph, None, name) == {"log": ["saved"]}


def test_a_thread_goes_on_after_its_reader_has_left(name):
    graph = chain(lambda _state: {"log": [interrupt("First?"), interrupt("Second?")]})

    def events(given):
        with own_thread(graph, config(name)) as thread:
            yield from graph.stream(given, thread.config)

    for given in ({"log": []}, RESUME):
        with closing(events(given)) as stream:
            assert "__interrupt__" in next(stream)
    assert run(graph, RESUME, name) == {"log": ["yes", "yes"]}


def test_a_thread_goes_on_after_its_run_was_cancelled(name):
    cancelled = []

    async def slow(_state):
        if cancelled:
            cancelled.pop().cancel()
            await asyncio.Event().wait()
        return {"log": ["saved"]}

    async def main(given):
        cancelled.append(asyncio.current_task())
        async with async_own_thread(graph, config(name)) as thread:
            await graph.ainvoke(given, thread.config)

    graph = chain(slow)
    for given in ({"log": []}, None):
        with pytest.raises(asyncio.CancelledError):
            asyncio.run(main(given))
    assert run(graph, None, name, "ainvoke") == {"log": ["saved"]}


@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
def test_a_delegated_sub_graph_writes_and_is_interrupted(server, name, way):
    def write(_state):
        current_lease().put(current_lease().scope, "routed")

    async def async_write(_state):
        await current_aio_lease().put(current_aio_lease().scope, "routed")

    def route(state):
        with delegate(f"fleet/{name}/1") as child:
            return chain(ask, ask, write, saver=None).invoke(state, child)

    async def async_route(state):
        async with async_delegate(f"fleet/{name}/1") as child:
            return await chain(ask, ask, async_write, saver=None).ainvoke(state, child)

    graph = chain(route if way == "invoke" else async_route)
    for given in ({"log": []}, RESUME, RESUME):
        result = run(graph, given, name, way, also=[f"fleet/{name}"], supervise=True)
    assert result == {"log": ["yes", "yes"]}
    assert server.client().get(f"fleet/{name}/1").value == "routed"


@pytest.mark.parametrize("how", ["recall", "hold"])
def test_a_recall_stops_one_sub_graph_and_a_hold_stops_all(server, name, how):
    ran = []

    def route(state):
        supervisor = current_lease()

        def stop():
            if how == "hold":
                server.hold(f"fleet/{name}/1")
            else:
                supervisor.recall(current_lease().epoch)

        with pytest.raises(picket.FencedError), delegate(f"fleet/{name}/1") as child:
            chain(does(stop), does(lambda: ran.append("child")), saver=None).invoke(state, child)

    graph = chain(route, does(lambda: ran.append("parent")))
    options = {"also": [f"fleet/{name}"], "supervise": True}
    if how == "hold":
        assert refusal(graph, {"log": []}, name, **options) == "stale_or_unknown_epoch"
    else:
        run(graph, {"log": []}, name, **options)
    assert ran == (["parent"] if how == "recall" else [])


def decide(server, action, approved):
    if approved:
        digest = server.operator.action(action)["digest"]
        server.operator.approve_proposal(action, digest, ttl=600, reason="Fine", activate=True)
    else:
        server.operator.decline(action, reason="Too much")


@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
def test_an_interrupt_waits_for_a_proposal(server, name, way, approved):
    request = picket.change.put(f"prices/{name}", 5)

    def node(_state):
        try:
            return {"log": [propose(name, request, reason="Sale")["state"]]}
        except picket.ProposalError as error:
            return {"log": [error.action["decision"]]}

    async def async_node(_state):
        try:
            return {"log": [(await async_propose(name, request, reason="Sale"))["state"]]}
        except picket.ProposalError as error:
            return {"log": [error.action["decision"]]}

    def wait(**options):
        if way == "invoke":
            return wait_for_proposals(graph, config(name), **options)
        return asyncio.run(async_wait_for_proposals(graph, config(name), **options))

    graph = chain(node if way == "invoke" else async_node)
    for given in ({"log": []}, None, RESUME):  # only the approver's answer counts
        [asked] = run(graph, given, name, way)["__interrupt__"]
        assert asked.value["picket_proposal"]["action"] == name
    assert server.operator.scope(f"threads/{name}")["state"] == "vacant"
    with pytest.raises(picket.ProposalError, match="still proposed"):
        wait(wait=0)
    assert server.client().get(f"prices/{name}") is None

    decide(server, name, approved)
    assert wait()
    assert run(graph, None, name, way) == {"log": ["applied" if approved else "Too much"]}
    assert not wait()
    written = server.client().get(f"prices/{name}")
    assert (written and (written.value, written.revision)) == ((5, 1) if approved else None)


def test_a_settled_proposal_is_not_awaited_while_another_interrupt_is(server, name):
    node = does(lambda: propose(name, picket.change.put(f"prices/{name}", 5), reason="Sale"))
    builder = StateGraph(State).add_node("proposes", node).add_node(ask)
    builder.add_edge(START, "proposes").add_edge(START, "ask")
    graph = builder.compile(checkpointer=fenced(InMemorySaver()))
    assert refusal(graph, {"log": []}, f"{name}-overlaps", also=["prices"]) == "invalid"
    run(graph, {"log": []}, name)
    decide(server, name, approved=True)
    assert wait_for_proposals(graph, config(name))
    run(graph, None, name)
    assert not wait_for_proposals(graph, config(name))
    assert graph.get_state(config(name)).next == ("ask",)


def test_a_second_run_of_a_thread_is_busy_and_a_higher_attempt_takes_over(name):
    paused, go_on = threading.Event(), threading.Event()

    def work(_state):
        if paused.is_set():
            return {"log": ["second"]}
        paused.set()
        assert go_on.wait(90)
        return {"log": ["first"]}

    graph = chain(work)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(refusal, graph, {"log": []}, name, job="turn", attempt=1)
        try:
            assert paused.wait(90)
            assert refusal(graph, {"log": []}, name) == "scope_busy"
            run(graph, {"log": []}, name, job="turn", attempt=2)
        finally:
            go_on.set()
        assert first.result() == "stale_or_unknown_epoch"
    assert graph.get_state(config(name)).values == {"log": ["second"]}


def test_the_callers_callbacks_run_and_state_can_be_edited(name):
    class Count(BaseCallbackHandler):
        started = 0

        def on_chain_start(self, *_args, **_options):
            self.started += 1

    count = Count()
    graph = chain(says("read"), says("saved"), interrupt_before=["n1"])
    run(graph.with_config(callbacks=[count]), {"log": []}, name)
    assert count.started > 0
    with own_thread(graph, config(name)) as thread:
        edited = graph.update_state(thread.config, {"log": ["edited"]})
        assert graph.invoke(None, edited) == {"log": ["read", "edited", "saved"]}
        assert thread.lease.grant.reveal() not in repr(list(graph.checkpointer.list(None)))


def test_mistakes_are_refused(name):
    graph, given = chain(says("saved")), {"log": []}
    with pytest.raises(TypeError, match="fenced"):
        run(graph.builder.compile(checkpointer=InMemorySaver()), given, name)
    with pytest.raises(ValueError, match="names no thread"):
        run(graph, given, None)
    with pytest.raises(TypeError, match="unknown option 'after'"):
        run(graph, given, name, after=1)
    with own_thread(graph, config(name)) as thread:
        with pytest.raises(picket.FencedError, match="grant_required"):
            graph.invoke(given, config(name))
        with pytest.raises(TypeError, match="callbacks"):
            graph.invoke(given, thread.config | {"callbacks": [BaseCallbackHandler()]})
    with pytest.raises(picket.FencedError, match="released"):
        graph.invoke(given, thread.config)
    with pytest.raises(picket.FencedError, match="out_of_scope"):  # noqa: PT012
        with own_thread(graph, config(name)) as thread:
            thread.config["configurable"]["thread_id"] = "another"
            graph.invoke(given, thread.config)
    assert list(graph.checkpointer.list(None)) == []
