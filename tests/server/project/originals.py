"""A graph that counts what the server's store holds for a thread of acme's."""

from typing import TypedDict

from langgraph.graph import StateGraph

from tidegate.tool_output._engine import Owner


class State(TypedDict):
    thread_id: str
    count: int


async def count(state, runtime):
    namespace = ("tidegate", "tool_output", *Owner.of("acme", state["thread_id"]))
    return {"count": len(await runtime.store.asearch(namespace))}


graph = StateGraph(State).add_node(count).set_entry_point("count").compile()
