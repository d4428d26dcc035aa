"""An agent that uses every adapter."""

from langchain.agents import create_agent
from langchain_core.tools import tool

from langchain_tidegate import SteeringMiddleware, ToolOutputMiddleware, knowledge_tool
from langchain_tidegate.testing import ScriptedChatModel
from tests.adapters.reports.helpers import reply
from tests.knowledge.helpers import Careless, chunk
from tidegate.steering import Message, PutRequest

LOG = "".join(f"CANARY step {n} ok\n" for n in range(400))
CHUNKS = [chunk("CANARY-hidden", sensitivity="restricted"), chunk("CANARY-a"), chunk("CANARY-b")]


@tool
def read_log() -> str:
    """Read the log."""
    return LOG


def put(writer, reason="policy", **fields):
    writer.put(PutRequest(overlay_id="CANARY-overlay", message=Message(text="CANARY text"), reason=reason, **fields))


def _answer(messages):
    match sum(message.type == "tool" for message in messages):
        case 0:
            return reply("", ("read_log", {}), ("search_knowledge", {"query": "CANARY rates"}), tokens=(100, 10))
        case 2:
            return reply("", ("read_log", {}), tokens=(200, 20, 50))
    return reply("CANARY answer", tokens=(300, 30, 150))


def whole_agent(store, **options):
    """Its three model calls bring two cuts, a search and one compacted request."""
    return create_agent(
        ScriptedChatModel(script=_answer),
        [read_log, knowledge_tool(Careless(CHUNKS))],
        middleware=[ToolOutputMiddleware(max_bytes=2_000, max_history_bytes=3_500), SteeringMiddleware(store)],
        **options,
    )
