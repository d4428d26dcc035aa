"""A user's program, which `.ci/types` checks with pyright and mypy and no plugin. `test_user_program` runs it.

It gives models the plain values that they convert, and asserts the types that come back.
"""

import re
from datetime import date
from pathlib import Path
from typing import assert_type

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage

from langchain_tidegate import (
    EvalReportCallback,
    EvidenceGuardMiddleware,
    Policy,
    Principal,
    Rule,
    SteeringMiddleware,
    ToolOutputMiddleware,
    knowledge_tool,
)
from langchain_tidegate.knowledge import number_citations
from langchain_tidegate.reports import ObservedAgent
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tidegate.evals import Observation, Runner, Scenario, Verdict, required_tool
from tidegate.knowledge import Citation, KnowledgeChunk, KnowledgeRequest, SqliteKnowledgeStore, TrustLevel
from tidegate.reports import FileSink, Finding, Measurement, Report, Unit, compare, load
from tidegate.steering import MemorySteeringStore, Message, PutRequest


def refund(order: int) -> dict[str, object]:
    """Refund an order."""
    return {"order": order, "card": "4111"}


def is_brief(observation: Observation) -> Verdict:
    words = Measurement(name="words", value=len(observation.answer.split()), unit="count")
    assert_type(words.unit, Unit)
    if words.value > 50:
        return Verdict(status="fail", findings=[Finding(code="long", severity="low")])
    return Verdict(status="pass", measurements=[words])


def main(folder: Path) -> tuple[str, Report]:
    chunk = KnowledgeChunk(
        chunk_id="refunds-1",
        source_id="refunds.md",
        text="Refunds take five days.",
        citation=Citation(source_id="refunds.md", label="Refunds"),
        trust="retrieved",
        sensitivity="internal",
        permissions=["support"],
        effective_from="2020-01-01",
        metadata={"region": "eu"},
    )
    assert_type(chunk.trust, TrustLevel)
    assert_type(chunk.permissions, frozenset[str])
    assert_type(chunk.effective_from, date | None)
    caller = Principal(account_id="acme", permissions=["support"], clearance="confidential")
    rule = Rule(max_bytes=8000, truncation="salient", keep=["WARNING", re.compile(r"order \d+")])

    with SqliteKnowledgeStore(folder / "knowledge.db") as knowledge, MemorySteeringStore() as overlays:
        knowledge.upsert([chunk], account_id="acme")
        request = KnowledgeRequest(account_id="acme", query="refunds", where={"region": ["eu", "uk"]})
        [found] = knowledge.retrieve(request, principal=caller)
        assert_type(found, KnowledgeChunk)
        overlays.account_writer(account_id="acme").put(
            PutRequest(overlay_id="tone", message=Message(text="Be brief."), reason="style", placement="stable_prefix")
        )
        agent = create_agent(
            ScriptedChatModel(script=[call_tool("search_knowledge", query="refunds"), found.text] * 2),
            [refund, knowledge_tool(knowledge)],
            middleware=[
                EvidenceGuardMiddleware(effects=["refund"]),
                ToolOutputMiddleware({"refund": Policy(include_fields=["order"])}, default=rule),
                SteeringMiddleware(overlays),
            ],
            context_schema=Principal,
        )
        with EvalReportCallback(FileSink(folder / "live", create=True), suite="live", target="agent@1") as callback:
            result = agent.invoke(
                {"messages": [HumanMessage("How long do refunds take?")]},
                {"configurable": {"thread_id": "t1"}, "callbacks": [callback]},
                context=caller,
            )
        runner = Runner(suite="support@1", target="agent@1", evaluators=[required_tool("search_knowledge"), is_brief])
        report = runner.run(ObservedAgent(agent, context=caller), [Scenario(id=1, input="And exchanges?")])

    assert_type(Scenario(id=1, turns=["Refund order 7.", {"resume": "approve"}]).id, str)
    assert_type(load(folder / "live")[0], Report)
    assert_type(compare(report, report, alpha=0.05).problems, tuple[str, ...])
    return number_citations(result["messages"]).text, report
