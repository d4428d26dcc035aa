"""An agent that does as its input says, inside a parent graph, and answers with what it was sent."""

import asyncio
import json
import re
import time
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.graph import MessagesState, StateGraph

from langchain_tidegate import EvalReportCallback, SteeringMiddleware, ToolOutputMiddleware
from langchain_tidegate.server import authenticated_principal
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tidegate.reports import FileSink
from tidegate.steering import SqliteSteeringStore


@tool
def long_log() -> str:
    """Give more than fits."""
    return "".join(f"line {n} of the log\n" for n in range(5_000))


@tool
async def hang() -> str:
    """Never end."""
    await asyncio.to_thread(Path("hanging").touch)
    await asyncio.Event().wait()


@tool
async def block() -> str:
    """Block the event loop."""
    time.sleep(0.01)  # noqa: ASYNC251
    return "Nobody noticed."


def script(request):
    last = request[-1]
    if last.type == "human" and last.text in ("long_log", "hang", "block"):
        return call_tool(last.text)
    if last.name == "long_log":
        return call_tool("read_tool_output", handle=re.search(r"[0-9a-f]{24}", last.text)[0], search="line 2500 ")
    return json.dumps({"overlays": sum(message.text.count("CANARY") for message in request)})


agent = create_agent(
    ScriptedChatModel(script=script, record=False),
    [long_log, hang, block],
    middleware=[
        ToolOutputMiddleware(principal=authenticated_principal, max_history_bytes=100_000),
        SteeringMiddleware(SqliteSteeringStore("steering.db"), principal=authenticated_principal),
    ],
)
reports = EvalReportCallback(FileSink("probe_reports", create=True), suite="probe@1", target="probe@1")
graph = StateGraph(MessagesState).add_node("inner", agent).set_entry_point("inner").compile()
graph = graph.with_config(callbacks=[reports])
