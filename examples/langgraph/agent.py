"""A graph that reads a draft, revises it and saves it, under one lease."""

import argparse
import os
import signal
from dataclasses import dataclass
from typing import Any, TypedDict

import psycopg
from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import RetryPolicy

import picket
from picket.langgraph import current_lease, own_thread
from picket.psycopg import transaction


class State(TypedDict):
    id: str
    title: str


@dataclass
class Context:
    name: str
    pause: bool
    database: psycopg.Connection[Any]


def read(state: State, runtime: Runtime[Context]) -> dict[str, str]:
    query = "SELECT title FROM drafts WHERE id = %s"
    [(title,)] = runtime.context.database.execute(query, [state["id"]])
    print(f"{runtime.context.name} reads: {title}", flush=True)
    return {"title": title}


def revise(state: State, runtime: Runtime[Context]) -> dict[str, str]:
    """A model would be called here."""
    return {"title": f"{state['title']}, revised by {runtime.context.name}"}


def save(state: State, runtime: Runtime[Context]) -> None:
    context = runtime.context
    if context.pause:  # the kit has let this node start, so only the database can stop it now
        os.kill(os.getpid(), signal.SIGSTOP)
    print(f"{context.name} tries to save", flush=True)
    with transaction(context.database, current_lease()):
        context.database.execute("UPDATE drafts SET title = %(title)s WHERE id = %(id)s", state)


builder = StateGraph(State, context_schema=Context)
builder.add_node(read)
builder.add_node(revise)
builder.add_node(save, retry_policy=RetryPolicy(max_attempts=5))
builder.add_edge(START, "read").add_edge("read", "revise").add_edge("revise", "save")
graph = builder.compile()


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("name")
    parser.add_argument("draft")
    parser.add_argument("--ttl", type=float, default=15)
    parser.add_argument("--pause", action="store_true", help="stop the process before it saves")
    args = parser.parse_args()
    config = RunnableConfig(configurable={"thread_id": args.draft})
    try:
        with (
            psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as database,
            own_thread(graph, config, under="drafts", ttl=args.ttl, wait=60) as thread,
        ):
            context = Context(args.name, args.pause, database)
            graph.invoke(State(id=args.draft, title=""), thread.config, context=context)
    except picket.FencedError as error:
        by = "PostgreSQL" if isinstance(error.__cause__, psycopg.Error) else "Picket"
        print(f"{args.name} is rejected by {by}: {error.code}")
        return 77
    print(f"{args.name} has saved")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
