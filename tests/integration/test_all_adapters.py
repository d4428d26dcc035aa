"""One agent with all four adapters: what the model is sent, what the client gets, and what the report holds."""

import json
import subprocess
import sys
from datetime import date
from decimal import Decimal

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import ValidationError

from langchain_tidegate import EvalReportCallback, SteeringMiddleware, ToolOutputMiddleware, knowledge_tool
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tidegate import Principal, PrincipalError
from tidegate.knowledge import Citation, KnowledgeChunk, SqliteKnowledgeStore
from tidegate.projection import Policy
from tidegate.reports import DirectoryError, FileSink, decode, encode
from tidegate.steering import Message, PutRequest, SqliteSteeringStore
from tidegate.tool_output import Rule

QUESTION = "Why did the refund job break?"
FAILURE = "ERROR refunds.py:41 the ledger does not balance"
LOG = "\n".join(FAILURE if n == 4000 else f"step {n} ok" for n in range(8000))
OVERLAY = "Refunds over $500 need approval."
CALLER = Principal(account_id="acme", permissions={"support"})


@tool
def run_tests() -> str:
    """Run the tests."""
    return LOG


@tool
def list_tickets() -> list[dict]:
    """List the open tickets."""
    return [{"id": n, "content": "still waiting " * 40, "card": "4111-canary", "due": Decimal(n)} for n in range(50)]


def page(text, **access):
    citation = Citation(source_id=text, label="Runbook")
    fields = {"trust": "authoritative", "sensitivity": "internal", **access}
    return KnowledgeChunk(chunk_id=text, source_id=text, citation=citation, text=text, **fields)


def answer(request):
    [record] = json.loads(request[-1].text)["records"]
    usage = {"input_tokens": 900, "output_tokens": 20, "total_tokens": 920}
    return AIMessage(f"Replay the journal [{record['id']}].", usage_metadata=usage)


@pytest.fixture
def model():
    calls = [call_tool("run_tests"), call_tool("list_tickets"), call_tool("search_knowledge", query="ledger")]
    return ScriptedChatModel(script=[*calls, answer])


@pytest.fixture
def agent(model, tmp_path):
    with (
        SqliteKnowledgeStore(tmp_path / "knowledge.db") as knowledge,
        SqliteSteeringStore(tmp_path / "s.db") as overlays,
    ):
        knowledge.upsert([page("ledger of another account")], account_id="globex")
        ours = [
            page("ledger: replay the journal", permissions={"support"}),
            page("ledger advice that expired", effective_to=date(2020, 1, 1)),
            page("ledger for finance", permissions={"finance"}),
            page("ledger secrets", sensitivity="restricted"),
        ]
        knowledge.upsert(ours, account_id="acme")
        overlays.writer(account_id="acme", thread_id="t1").put(
            PutRequest(overlay_id="refunds", message=Message(text=OVERLAY), reason="policy")
        )
        yield create_agent(
            model,
            [run_tests, list_tickets, knowledge_tool(knowledge)],
            middleware=[
                ToolOutputMiddleware(
                    {"list_tickets": Policy(include_fields=["id", "content"], max_response_bytes=8_000)}
                ),
                SteeringMiddleware(overlays),
            ],
            context_schema=Principal,
            checkpointer=InMemorySaver(),
        )


@pytest.fixture(params=["sync", "async"])
def ask(request, agent):
    async def ask(context=CALLER, callbacks=()):
        arguments = {"messages": [QUESTION]}, {"configurable": {"thread_id": "t1"}, "callbacks": list(callbacks)}
        if request.param == "sync":
            return agent.invoke(*arguments, context=context)
        return await agent.ainvoke(*arguments, context=context)

    return ask


async def test_the_model_is_sent_the_failure_allowed_fields_visible_pages_and_the_overlay(ask, model):
    await ask()
    log, tickets, found = (message.text for message in model.requests[-1] if message.type == "tool")
    assert FAILURE in log
    assert len(log.encode()) <= 16_000 < len(LOG)
    assert len(tickets.encode()) <= 8_000
    assert {key for record in json.loads(tickets)["records"] for key in record} == {"id", "content"}
    assert json.loads(tickets)["_nexus"]["truncated"] is True
    assert [record["content"] for record in json.loads(found)["records"]] == ["ledger: replay the journal"]
    assert [sum(message.text.count(OVERLAY) for message in request) for request in model.requests] == [1, 1, 1, 1]


async def test_the_client_gets_a_cited_answer_and_no_overlay(ask, agent):
    messages = (await ask())["messages"]
    assert [message.type for message in messages] == ["human", "ai", "tool", "ai", "tool", "ai", "tool", "ai"]
    [citation] = messages[-2].artifact["citations"]
    assert messages[-1].text == f"Replay the journal [{citation['id']}]."
    history = repr(list(agent.get_state_history({"configurable": {"thread_id": "t1"}})))
    assert QUESTION in history
    assert OVERLAY not in history + repr(messages)
    assert "4111-canary" not in history + repr(messages)


async def test_the_report_is_canonical_and_holds_numbers_but_no_content(ask, tmp_path):
    with EvalReportCallback(
        FileSink(tmp_path / "reports", create=True), suite="support@1", target="agent@7"
    ) as reports:
        messages = (await ask(callbacks=[reports]))["messages"]
    [file] = (tmp_path / "reports").iterdir()
    written = file.read_bytes()
    assert encode(decode(written)) == written
    assert b'"suite":"support@1","target":"agent@7"' in written
    assert [word for word in (b"efund", b"ledger", b"journal", b"waiting", b"canary", b"acme") if word in written] == []
    [run] = decode(written).samples[0].assessments
    measured = {measurement.name: measurement.value for measurement in run.measurements}
    expected = {"model_calls": 4, "tool_calls": 3, "results_cut": 2, "chunks_returned": 1, "overlays_injected": 4}
    assert (run.evaluator, run.status) == ("tidegate.run", "pass")
    assert {name: measured[name] for name in expected} == expected
    assert measured["bytes_cut"] >= len(LOG) - len(messages[2].text.encode())


async def test_a_missing_principal_stops_the_run_before_the_model_is_called(ask, model):
    with pytest.raises(PrincipalError, match=r"no principal\. Pass context=Principal"):
        await ask(context=None)
    assert model.requests == []


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"max_bytes": -1}, r"(?s)max_bytes.*\b0\b"), ({"truncation": "middle"}, r"(?s)truncation.*'salient'")],
)
def test_a_bad_rule_names_the_field_and_what_it_takes(fields, message):
    with pytest.raises(ValidationError, match=message):
        Rule(**fields)


def test_a_missing_report_directory_names_the_fix(tmp_path):
    with pytest.raises(DirectoryError, match="create=True"):
        FileSink(tmp_path / "absent")


@pytest.mark.parametrize(
    "statement",
    [
        "import tidegate.tool_output, tidegate.projection, tidegate.steering, tidegate.knowledge, tidegate.reports",
        "import tidegate.evals, tidegate.cli, langchain_tidegate",
    ],
)
def test_heavy_imports_wait_until_they_are_needed(statement):
    script = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"jinja2", "langchain", "langchain_core", "numpy", "psycopg", "rich", "tiktoken"} & set(loaded) == set()
