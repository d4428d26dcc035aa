"""Run several workers on one PostgreSQL database.

The turns of one conversation go to different processes. All share its history, its overlays, the knowledge and the
originals of cut results, and a change holds from the next call. The recipe works in two schemas of its own, and drops
them. Needs tidegate[postgres], langgraph-checkpoint-postgres, and a server's URL in TIDEGATE_POSTGRES_URL.
"""

import multiprocessing
import os
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any
from uuid import uuid4

import psycopg
from _shared import choose_model, handle_in, quote, recipe_parser, result_of, search_and_cite
from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.store.postgres import PostgresStore
from psycopg.rows import DictRow, dict_row
from psycopg.sql import SQL, Identifier
from psycopg_pool import ConnectionPool

from langchain_tidegate import Principal, SteeringMiddleware, ToolOutputMiddleware, knowledge_tool
from langchain_tidegate.knowledge import sync_documents
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tidegate.knowledge import PostgresKnowledgeStore
from tidegate.steering import Message, PostgresSteeringStore, PutRequest

agent: CompiledStateGraph[Any, Principal, Any, Any]  # One for each worker process, which its threads can share.


@tool
def list_orders() -> str:
    """List the customer's orders."""
    return "\n".join(f"order {number}: {number % 7 + 1} items, delivered" for number in range(5_000))


def open_pool(url: str, schema: str) -> ConnectionPool[psycopg.Connection[DictRow]]:
    """One pool serves tidegate and LangGraph. The search path keeps LangGraph's tables in their own schema."""
    settings = {"autocommit": True, "row_factory": dict_row, "options": f"-c search_path={schema}_langgraph"}
    return ConnectionPool(url, kwargs=settings, min_size=1, max_size=4, open=True)


def start_worker(url: str, schema: str, model_name: str | None) -> None:
    """Run this once in each process, after any fork: in a server, from its start-up hook."""
    global agent
    pool = open_pool(url, schema)
    agent = create_agent(
        init_chat_model(model_name) if model_name else ScriptedChatModel(script=stand_in),
        [list_orders, knowledge_tool(PostgresKnowledgeStore(pool, schema=schema))],
        middleware=[ToolOutputMiddleware(), SteeringMiddleware(PostgresSteeringStore(pool, schema=schema))],
        context_schema=Principal,
        checkpointer=PostgresSaver(pool),
        store=PostgresStore(pool),  # Lets one worker read back what another cut.
    )


def handle(caller: Principal, thread_id: str, text: str) -> str:
    """Send a thread's turns one at a time: a checkpointer does not lock it."""
    config: RunnableConfig = {"configurable": {"thread_id": thread_id}}
    messages = agent.invoke({"messages": [HumanMessage(text)]}, config, context=caller)["messages"]
    return f"process {os.getpid()}, {len(messages)} messages so far: {messages[-1].text}"


def main() -> None:
    options = recipe_parser(__doc__).parse_args()
    url = os.environ.get("TIDEGATE_POSTGRES_URL")
    if not url:
        sys.exit("This recipe needs a PostgreSQL server. Set TIDEGATE_POSTGRES_URL=postgresql://USER@HOST/DATABASE.")
    choose_model(options.model, ScriptedChatModel(script=stand_in))  # A wrong name fails here, not in a worker.
    caller, thread_id = Principal(account_id="acme"), "acme:t1"

    with temporary_schema(url) as schema, open_pool(url, schema) as pool, ExitStack() as stack:
        # Once for each deployment, before the workers start.
        PostgresSaver(pool).setup()
        PostgresStore(pool).setup()
        knowledge = stack.enter_context(PostgresKnowledgeStore(pool, schema=schema))
        overlays = stack.enter_context(PostgresSteeringStore(pool, schema=schema))
        metadata = {"source": "refunds.md", "permissions": [], "sensitivity": "public"}
        sync_documents([Document("Refunds take five days.", metadata=metadata)], knowledge, account_id="acme")

        spawn, settings = multiprocessing.get_context("spawn"), (url, schema, options.model)
        first, second = (stack.enter_context(ProcessPoolExecutor(1, spawn, start_worker, settings)) for _ in range(2))

        def ask(worker: ProcessPoolExecutor, text: str) -> None:
            print(f"\n{text}")
            quote(worker.submit(handle, caller, thread_id, text).result(), most_lines=4)

        ask(first, "List my orders.")
        ask(second, "What was in order 2718?")
        ask(first, "How long do refunds take?")
        print("\nThe main process deletes the policy and adds an overlay.")
        knowledge.delete_source("refunds.md", account_id="acme")
        overlay = Message(text="End each reply with: A colleague will call you.")
        overlays.writer(account_id="acme", thread_id=thread_id).put(
            PutRequest(overlay_id="handover", message=overlay, reason="escalation")
        )
        ask(first, "How long do refunds take?")


@contextmanager
def temporary_schema(url: str) -> Iterator[str]:
    schema = f"recipe_{uuid4().hex}"
    ours, theirs = Identifier(schema), Identifier(f"{schema}_langgraph")
    try:
        connection = psycopg.connect(url, autocommit=True, connect_timeout=10)
    except psycopg.Error as error:  # Its text can quote the URL, password and all.
        sys.exit(f"Cannot connect ({type(error).__name__}). Check TIDEGATE_POSTGRES_URL, and that the server is up.")
    with connection:
        connection.execute(SQL("CREATE SCHEMA {}").format(theirs))
        try:
            yield schema
        finally:
            connection.execute(SQL("DROP SCHEMA IF EXISTS {}, {} CASCADE").format(ours, theirs))


def stand_in(request: list[BaseMessage]) -> AIMessage | str:
    last, orders = request[-1], result_of("list_orders", request)
    if last.name == "list_orders":
        return f"I was sent {len(orders.encode()):,} bytes of a longer list."
    if last.name == "read_tool_output":
        return next((line for line in last.text.splitlines() if "order 2718:" in line and "items" in line), last.text)
    if not orders:
        return call_tool("list_orders")
    if last.type == "human" and (order := re.search(r"order \d+", last.text)):
        return call_tool("read_tool_output", handle=handle_in(orders), search=order[0])
    reply = search_and_cite(request)
    endings = re.findall(r"End each reply with: (.+)", request[0].text)
    return " ".join([reply, *endings]) if isinstance(reply, str) else reply


if __name__ == "__main__":
    main()
