"""The graph whose checkpoint is stored. This module imports nothing of tidegate."""

from typing import Any, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

THREAD = {"configurable": {"thread_id": "stored"}}


class State(TypedDict):
    objects: dict[str, Any]


def graph(saver):
    return StateGraph(State).add_node("keep", lambda state: state).add_edge(START, "keep").compile(saver)


def resume(file, serializer=None):
    """Runs the graph on from the checkpoint in `file`, and gives the objects in the checkpoint that this writes."""
    with SqliteSaver.from_conn_string(str(file)) as saver:
        saver.serde = serializer or saver.serde
        graph(saver).invoke({}, THREAD)
        return graph(saver).get_state(THREAD).values["objects"]
