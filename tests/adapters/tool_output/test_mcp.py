import json
import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.adapters.tool_output.helpers import calling, handle_in, size
from tidegate.projection import Policy

SERVER = {"transport": "stdio", "command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}


async def answers(tools, middleware):
    def search(messages):
        return call_tool("read_tool_output", handle=handle_in(messages[2]), search=":100,")

    model = ScriptedChatModel(script=[calling("tickets", "broken"), search, "done"])
    messages = (await create_agent(model, tools, middleware=[middleware]).ainvoke({"messages": ["go"]}))["messages"]
    return [message for message in messages if message.type == "tool"]


async def test_a_real_server_over_stdio():
    policy = Policy(include_fields=["id", "content"], max_response_bytes=2_000, overflow="drop")
    async with MultiServerMCPClient({"tickets": SERVER}).session("tickets") as session:
        tools = await load_mcp_tools(session)
        cut, error, _ = await answers(tools, ToolOutputMiddleware())
        projected, withheld, found = await answers(tools, ToolOutputMiddleware({"*": policy}))

    assert size(cut) <= 16_000
    assert json.loads(cut.text)[0]["id"] == 0
    assert len(cut.artifact["structured_content"]["result"]) == 200
    assert "CANARY" in error.text

    assert size(projected) <= 2_000
    assert projected.artifact["structured_content"] == json.loads(projected.text)
    assert list(json.loads(projected.text)["records"][0]) == ["id", "content"]
    assert withheld.status == "error"
    assert '"id":100,' in found.text
    assert "CANARY" not in repr([projected, withheld, found])


async def test_structured_content_is_projected_when_the_text_has_no_records():
    async def answer(policy, summary="", wrapper="", **options):
        model = ScriptedChatModel(script=[call_tool("as_data", summary=summary, wrapper=wrapper), "done"])
        agent = create_agent(model, tools, middleware=[ToolOutputMiddleware({"*": policy}, **options)])
        message = (await agent.ainvoke({"messages": ["go"]}))["messages"][2]
        assert "CANARY" not in repr(message)
        return message

    async def records(*arguments, **options):
        message = await answer(*arguments, **options)
        assert message.artifact["structured_content"] == json.loads(message.text)
        return json.loads(message.text)["records"]

    ids, both = Policy(include_fields=["id"]), [{"id": 0}, {"id": 1}]
    hide = {"redact": lambda text: text.replace("CANARY", "***")}
    async with MultiServerMCPClient({"tickets": SERVER}).session("tickets") as session:
        tools = await load_mcp_tools(session)
        assert await records(ids) == await records(ids, "One ticket, CANARY.") == both[:1]
        assert await records(ids, wrapper="result") == both
        assert await records(Policy(exclude_fields=["content", "result.secret"]), "Two.", "result") == both
        for wrapper in ("result", "items"):
            assert await records(Policy(include_fields=["id"], records_path=wrapper), "Two.", wrapper) == both
        assert await records(Policy(), **hide) == [{"id": 0, "content": "fire", "secret": "***"}]
        assert "withheld" in json.loads((await answer(ids, "One ticket.")).text)["_tidegate"]
        missing = await answer(Policy(include_fields=["id"], records_path="rows"), wrapper="items")
        prose = await answer(Policy(), "One ticket, CANARY.", **hide)

    assert (missing.text[:21], missing.artifact) == ("[Withheld by tidegate", {"structured_content": None})
    assert (prose.text, prose.artifact["structured_content"]["secret"]) == ("One ticket, ***.", "***")
