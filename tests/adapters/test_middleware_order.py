"""What docs/operations.md says of the order around tool calls. Model calls are in steering/test_neighbours.py."""

import json

import pytest
from deepagents import create_deep_agent
from deepagents.middleware import FilesystemMiddleware
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    ToolRetryMiddleware,
    dynamic_prompt,
)
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langchain_tidegate import EvidenceGuardMiddleware, SteeringMiddleware, ToolOutputMiddleware
from langchain_tidegate.testing import call_tool
from tests.adapters.knowledge.helpers import results
from tests.adapters.steering.helpers import CALLER, CANARY, CONFIG, asay, assert_append_only, holders, say, scripted
from tests.adapters.tool_output.helpers import wraps_tools
from tests.steering.helpers import SCOPE, TAIL, overlay
from tidegate.projection import Policy
from tidegate.steering import MemorySteeringStore
from tidegate.tool_output import Rule

BOTH_ORDERS = pytest.mark.parametrize("recommended", [True, False], ids=["recommended", "reversed"])
SECRET = "secret-91c2"


def read_ticket() -> str:
    """Read a ticket."""
    return "somebody@example.com " * 200


def refund(amount: int) -> str:
    """Refund a customer."""
    return json.dumps({"id": amount, "token": SECRET})


def agent_with(first, second, recommended, *script, tools=(read_ticket, refund)):
    middleware = [first, second] if recommended else [second, first]
    return create_agent(scripted(*script, "done"), tools, middleware=middleware, checkpointer=InMemorySaver())


def guard(**options):
    return EvidenceGuardMiddleware(effects=["refund"], sources=["read_ticket"], **options)


def allowlist():
    return ToolOutputMiddleware({"refund": Policy(include_fields=["id"])})


def last_result(state):
    return results(state)[-1].text


def edit(agent, name, **arguments):
    decision = {"type": "edit", "edited_action": {"name": name, "args": arguments}}
    return agent.invoke(Command(resume={"decisions": [decision]}), CONFIG, context=CALLER)


@BOTH_ORDERS
def test_the_guard_judges_a_reviewers_edit_only_from_further_in(recommended):
    review = HumanInTheLoopMiddleware({"refund": True})
    small = guard(authorize=lambda call, principal: call["args"]["amount"] <= 50)
    agent = agent_with(review, small, recommended, call_tool("read_ticket"), call_tool("refund", amount=5))
    say(agent, "hi")
    refused = "Refused" in last_result(edit(agent, "refund", amount=900))
    assert refused == (recommended or not wraps_tools(HumanInTheLoopMiddleware))


def test_a_deep_agents_own_review_comes_after_the_guard():
    model = scripted(call_tool("read_ticket"), call_tool("refund", amount=5), "done")
    small = guard(authorize=lambda call, principal: call["args"]["amount"] <= 50)
    agent = create_deep_agent(
        model, [read_ticket, refund], middleware=[small], interrupt_on={"refund": True}, checkpointer=InMemorySaver()
    )
    say(agent, "hi")
    assert (SECRET in last_result(edit(agent, "refund", amount=900))) == wraps_tools(HumanInTheLoopMiddleware)


@BOTH_ORDERS
def test_a_call_that_a_reviewer_sends_to_another_tool_gets_its_allowlist_only_from_further_in(recommended):
    review = HumanInTheLoopMiddleware({"read_ticket": True})
    agent = agent_with(review, allowlist(), recommended, call_tool("read_ticket"))
    say(agent, "hi")
    hidden = SECRET not in last_result(edit(agent, "refund", amount=5))
    assert hidden == (recommended or not wraps_tools(HumanInTheLoopMiddleware))


@BOTH_ORDERS
def test_an_outer_allowlist_withholds_the_guards_reason(recommended):
    agent = agent_with(guard(), allowlist(), recommended, call_tool("read_ticket"), call_tool("refund", amount=5))
    result = last_result(say(agent, "hi"))
    assert SECRET not in result
    assert result.startswith("Refused") == recommended


@BOTH_ORDERS
def test_a_cut_before_redaction_leaves_half_an_address(recommended):
    limit = ToolOutputMiddleware(default=Rule(max_bytes=80, truncation="head"), read_back=False)
    redaction = PIIMiddleware("email", apply_to_tool_results=True)

    def read_ticket() -> str:
        """Read a ticket."""
        return "somebody" * 20 + "@example.com"

    result = last_result(
        say(agent_with(limit, redaction, recommended, call_tool("read_ticket"), tools=[read_ticket]), "hi")
    )
    assert ("somebody" not in result) == (recommended and wraps_tools(PIIMiddleware))


@BOTH_ORDERS
def test_an_outer_tool_retry_shows_an_exception_past_the_allowlist(recommended):
    def refund() -> str:
        """Refund a customer."""
        raise RuntimeError(SECRET)

    agent = agent_with(
        allowlist(), ToolRetryMiddleware(max_retries=0), recommended, call_tool("refund"), tools=[refund]
    )
    assert (SECRET not in last_result(say(agent, "hi"))) == recommended


@pytest.mark.parametrize("stack", ["create_deep_agent", "recommended", "reversed"])
def test_an_inner_filesystem_saves_a_large_result_before_it_is_cut(stack):
    def read_ticket() -> str:
        """Read a ticket."""
        return "line\n" * 40_000

    limit, call = ToolOutputMiddleware(), call_tool("read_ticket")
    if stack == "create_deep_agent":
        agent = create_deep_agent(scripted(call, "done"), [read_ticket], middleware=[limit])
    else:
        agent = agent_with(FilesystemMiddleware(), limit, stack == "recommended", call, tools=[read_ticket])
    assert bool(say(agent, "hi").get("files")) == (stack == "reversed")


@pytest.mark.parametrize("recommended", [True, False], ids=["steering first", "redaction first"])
def test_redaction_leaves_overlays_alone(recommended):
    store, model = MemorySteeringStore(), scripted()
    store.writer(**SCOPE).put(overlay("rule", "Escalate to desk@example.com.", TAIL, strict=True))
    middleware = [SteeringMiddleware(store), PIIMiddleware("email")]
    say(create_agent(model, middleware=middleware[:: 1 if recommended else -1]), "I am somebody@example.com")
    assert (holders(model.requests[0], "desk@example.com"), holders(model.requests[0], "somebody")) == ([0], [])


@pytest.mark.parametrize("use_async", [False, True])
async def test_the_whole_recommended_list(use_async):
    store = MemorySteeringStore()
    store.writer(**SCOPE).put(overlay("a", CANARY))
    store.writer(**SCOPE).put(overlay("b", CANARY, TAIL, strict=True))
    backup = scripted(call_tool("read_ticket"), call_tool("refund", amount=900), "done")
    middleware = [
        HumanInTheLoopMiddleware({"close_account": True}),
        guard(),
        ToolOutputMiddleware({"refund": Policy(include_fields=["id"])}, default=Rule(max_bytes=500)),
        PIIMiddleware("email", apply_to_tool_results=True),
        ToolRetryMiddleware(),
        SummarizationMiddleware(scripted(), trigger=("messages", 100)),
        dynamic_prompt(lambda request: "You help."),
        SteeringMiddleware(store),
        ModelFallbackMiddleware(backup),
        ModelRetryMiddleware(max_retries=0, on_failure="error"),
        AnthropicPromptCachingMiddleware(unsupported_model_behavior="ignore"),
    ]
    primary = scripted(*[TimeoutError()] * 3)
    agent = create_agent(primary, [read_ticket, refund], middleware=middleware, checkpointer=InMemorySaver())

    state = await asay(agent, "hi") if use_async else say(agent, "hi")

    assert_append_only(backup.requests)
    _, _, _, ticket, _, refusal = backup.requests[-1]
    assert holders(backup.requests[-1], CANARY) == [0, 1]
    assert "REDACTED" in ticket.text
    assert len(ticket.text) < len(read_ticket()) / 4
    assert refusal.text.startswith("Refused")
    assert CANARY not in repr(state)
