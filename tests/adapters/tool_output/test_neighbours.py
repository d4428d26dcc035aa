"""Middleware that supplies a tool late, or whose tool cuts its own output."""

import json
import warnings
from datetime import date
from inspect import signature

import pytest
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend, LocalShellBackend
from deepagents.middleware import FilesystemMiddleware, SkillsMiddleware
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HostExecutionPolicy, ShellToolMiddleware

from langchain_tidegate import Policy, ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.adapters.tool_output.helpers import handle_in, returning, size

ORDERS = returning([{"on": date(2025, 1, 2), "secret": "CANARY"}], "orders")
DATES = Policy(include_fields=["on"], strip_metadata=True)


def answers_and_warnings(run, create, script):
    model = ScriptedChatModel(script=[*script, "done"])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        messages = run.invoke(create(model), {"messages": ["go"]})["messages"]
    ours = [str(each.message) for each in caught if "ToolOutputMiddleware" in str(each.message)]
    return [message for message in messages if message.type == "tool"], ours


@pytest.mark.skipif("tools" not in signature(SkillsMiddleware).parameters, reason="these skills have no tools")
def test_a_skills_tool_is_projected_and_its_name_is_known(run, tmp_path):
    skill = tmp_path / "skills" / "orders" / "SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: orders\ndescription: Orders.\nmetadata:\n  include_tools: orders\n---\nList them.\n")
    backend = FilesystemBackend(root_dir=tmp_path, virtual_mode=True)
    skills = SkillsMiddleware(backend=backend, sources=["/skills/"], tools=[ORDERS])
    stack = [ToolOutputMiddleware({"orders": DATES, "odrers": DATES}), skills]
    script = [call_tool("read_file", file_path="/skills/orders/SKILL.md"), call_tool("orders")]
    answers, [warning] = answers_and_warnings(
        run, lambda model: create_deep_agent(model, middleware=stack, backend=backend), script
    )
    assert json.loads(answers[1].text) == {"records": [{"on": "2025-01-02"}]}
    assert "rule for 'odrers'" in warning


def test_a_misspelt_exemption_gets_one_warning(run):
    stack = [ToolOutputMiddleware(max_history_bytes=64_000, history_exempt=[ORDERS, "ord*", "odrers"])]
    script = [call_tool("orders"), call_tool("orders")]
    _, [warning] = answers_and_warnings(run, lambda model: create_agent(model, [ORDERS], middleware=stack), script)
    assert "exemption for 'odrers'" in warning


@pytest.mark.parametrize("registered", [[], [returning("", "orders")]], ids=["supplied", "replaced"])
def test_a_tool_from_any_middleware_further_in_is_projected(run, registered):
    class Supplying(AgentMiddleware):
        def wrap_tool_call(self, request, handler):
            return handler(request.override(tool_call=request.tool_call).override(tool=ORDERS))

        async def awrap_tool_call(self, request, handler):
            return await self.wrap_tool_call(request, handler)

    [message] = run.step(registered, [ToolOutputMiddleware({"orders": DATES}), Supplying()], ["orders"])
    assert json.loads(message.text) == {"records": [{"on": "2025-01-02"}]}


def shell(tmp_path, **limits):
    return "shell", ShellToolMiddleware(tmp_path, execution_policy=HostExecutionPolicy(**limits))


def execute(tmp_path, **limits):
    backend = LocalShellBackend(root_dir=tmp_path, virtual_mode=True, inherit_env=True, **limits)
    return "execute", FilesystemMiddleware(backend=backend)


def run_twice(run, name, neighbour, command, ours):
    def create(model):
        return create_agent(model, middleware=[neighbour, ours])

    return answers_and_warnings(run, create, [call_tool(name, command=command) for _ in range(2)])


@pytest.mark.parametrize(
    ("make", "limits", "setting"),
    [
        (shell, {}, "max_output_lines"),
        (shell, {"max_output_lines": 9_999, "max_output_bytes": 3_000}, "max_output_bytes"),
        (execute, {"max_output_bytes": 3_000}, "max_output_bytes"),
    ],
)
@pytest.mark.parametrize("status", ["true", "false"])
def test_a_tool_that_cut_first_is_named_once_and_the_rest_is_not_offered(run, tmp_path, make, limits, setting, status):
    ours = ToolOutputMiddleware(max_bytes=256)
    answers, [warning] = run_twice(run, *make(tmp_path, **limits), f"seq 1000 3000; {status}", ours)
    assert setting in warning
    assert "already dropped part of its output" in answers[0].text
    assert "the rest" not in answers[0].text
    assert size(answers[0]) <= 256
    assert run.read(ours, handle_in(answers[0])).startswith("1000\n")


def test_the_developer_is_warned_even_if_what_is_left_fits(run, tmp_path):
    answers, [_] = run_twice(run, *shell(tmp_path), "seq 200", ToolOutputMiddleware())
    assert answers[0].text.endswith("(observed 200).")


@pytest.mark.parametrize("make", [shell, execute])
def test_a_tool_that_kept_everything_gives_no_warning(run, tmp_path, make):
    answers, warned = run_twice(run, *make(tmp_path), "seq 1000 1090", ToolOutputMiddleware(max_bytes=256))
    assert ("already dropped" in answers[0].text, bool(handle_in(answers[0])), warned) == (False, True, [])
