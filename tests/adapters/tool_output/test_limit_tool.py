import json
import subprocess
import sys
from datetime import date
from functools import partial
from typing import Annotated, Any

import pytest
from langchain.tools import ToolRuntime
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode

from langchain_tidegate.tool_output import limit_tool
from tests.adapters.tool_output.helpers import LOG, calling, returning, size
from tidegate import ConfigurationError
from tidegate.projection import Policy
from tidegate.tool_output import Rule, process, with_rules

IDS = Policy(include_fields=["id"], strip_metadata=True)


@tool(return_direct=True)
def search(query: str, state: Annotated[dict, InjectedState], runtime: ToolRuntime[Any, Any]):
    """Search."""
    return [{"id": [query, len(state["messages"]), runtime.tool_call_id], "on": date.min}]


class Echo(BaseTool):
    name: str = "echo"
    description: str = "Echo."

    def _run(self, text: str):
        return text


def test_in_a_graph_of_ones_own(run):
    node = ToolNode([limit_tool(search, IDS), limit_tool(returning(LOG), Rule(max_bytes=300))])
    graph = StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile()
    _, found, log = run.invoke(graph, {"messages": [calling(("search", {"query": "q"}), "fetch")]})["messages"]
    assert (found.text, found.name) == ('{"records":[{"id":["q",1,"c0"]}]}', "search")
    assert size(log) <= 300
    assert "read_tool_output" not in log.text


@pytest.mark.parametrize("original", [search, Echo()])
def test_the_model_sees_the_same_tool(original):
    limited = limit_tool(original, Rule())
    assert convert_to_openai_tool(limited) == convert_to_openai_tool(original)
    assert (limited.return_direct, limited.args) == (original.return_direct, original.args)


def test_a_single_input_tool_keeps_its_one_argument(run):
    limited = limit_tool(Tool("shout", lambda text: text.upper(), "Shout."))
    assert list(convert_to_openai_tool(limited)["function"]["parameters"]["properties"]) == ["__arg1"]
    assert run(limited, args={"__arg1": "hi"}).text == "HI"


def test_bare_arguments_give_a_bare_value(run):
    rule = Rule(max_lines=2)
    assert run.invoke(limit_tool(Echo(), rule), LOG) == process(LOG, rule)
    assert run.invoke(limit_tool(returning({"on": date.min}), rule), {}) == {"on": date.min}
    assert run.invoke(limit_tool(returning({"id": 1, "x": 2}), IDS), {}) == '{"records":[{"id":1}]}'
    assert json.loads(run.invoke(limit_tool(returning(list(range(9_999)))), {}))[0] == 0


def test_a_partial_still_gets_its_config(run):
    def fetch(key, config: RunnableConfig):
        return {key: config["configurable"]["user"]}

    bound = StructuredTool(name="fetch", description="Fetch.", func=partial(fetch, "id"), args_schema={})
    assert run.invoke(limit_tool(bound, IDS), {}, {"configurable": {"user": 7}}) == '{"records":[{"id":7}]}'


def test_a_rule_in_context_applies(run):
    with with_rules({"echo": Rule()}):
        assert run.invoke(limit_tool(Echo(), Rule(max_lines=1)), LOG) == LOG


def test_error_handling_set_on_the_wrapper_applies_and_is_withheld(run):
    @tool
    def fail():
        """Fail."""
        raise ToolException('{"id": "CANARY"}')

    limited = limit_tool(fail, IDS)
    limited.handle_tool_error = True
    assert "withheld" in run.invoke(limited, {})
    assert run.invoke(limited, {"type": "tool_call", "name": "fail", "args": {}, "id": "1"}).status == "error"
    assert not fail.handle_tool_error


def test_a_limited_tool_under_the_middleware(run):
    assert run(limit_tool(returning({"id": 1, "x": 2}), IDS)).text == '{"records":[{"id":1}]}'


def test_a_limited_tool_can_be_limited_again(run):
    assert run.invoke(limit_tool(limit_tool(returning({"id": 1, "x": 2})), IDS), {}) == '{"records":[{"id":1}]}'


def test_it_needs_only_langchain_core():
    code = """
import sys
sys.modules.update(langchain=None, langgraph=None)
from langchain_core.tools import Tool
from langchain_tidegate.tool_output import limit_tool
assert len(limit_tool(Tool("echo", lambda text: text, "Echo.")).invoke("line\\n" * 9_000)) <= 16_000
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("arguments", [(print, Rule()), (search, 500)])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ConfigurationError, match="limit_tool takes"):
        limit_tool(*arguments)
