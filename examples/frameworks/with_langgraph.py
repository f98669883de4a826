"""A LangGraph agent that refunds orders. An operator holds it before its second refund."""

from itertools import count

from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

import picket
from picket.langgraph import fenced, own_thread
from picket.testing import Server


@tool
def refund(order: int) -> None:
    """Refund an order, at a service that knows nothing of Picket."""
    print(f"Refunded order {order}")


calls = ({"name": "refund", "args": {"order": n}, "id": str(n)} for n in count(1))
model = GenericFakeChatModel(messages=(AIMessage("", tool_calls=[call]) for call in calls))


def think(state: MessagesState) -> MessagesState:
    reply = model.invoke(state["messages"])
    hold.step()
    return {"messages": [reply]}


builder = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode([refund]))
builder.add_edge(START, "think").add_edge("think", "tools").add_edge("tools", "think")
graph = builder.compile(checkpointer=fenced(InMemorySaver()))
question = MessagesState(messages=[HumanMessage("Refund every order")])

with Server() as server:
    hold = server.at_step(2, "hold", "/")
    try:
        with own_thread(graph, {"configurable": {"thread_id": "17"}}, also=["orders"]) as thread:
            graph.invoke(question, thread.config)
    except picket.FencedError as error:
        print(f"Stopped: {error.code}")
