"""tidegate's features, alone and together, through the providers' real clients and recorded replies.

A scenario asserts on what the client put on the wire and on what the caller got, never on the quality of an answer,
so any model that calls the tool it is offered can record it. Sync and async runs share a cassette: they must send the
same requests.

- A request must match an entry's method, path and JSON body, apart from a tool's `strict: false`, which older clients
  leave out. A mismatch fails with a diff, so any change to text that reaches the model needs a new recording. An entry
  that goes unplayed fails too.
- Each scenario has one cassette for each client, streamed or not. Every scenario and every client meets `invoke`,
  `ainvoke`, `stream` and `astream`. Recording uses `invoke` and `astream`.
- Each scenario is also run without each of its features, with body matching off, and must fail on its own assertion.
- The model is offered one tool at a time, and its answers are cut short.
- Over Responses, answers are streamed and tool calls are not: see `streams_calls`.
- On an Anthropic stream, llama.cpp gives the input tokens only in an event where `ChatAnthropic` does not read them, so
  that run's report counts none.
- A cassette keeps no host, no header but the reply's content type, and none of the server's timings or fingerprint.

`clients.py` says how to record.
"""

import asyncio
import json
import os
import re
from contextlib import ExitStack, contextmanager
from datetime import date
from itertools import pairwise
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessageChunk
from langchain_core.tools import StructuredTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langchain_tidegate import (
    EvalReportCallback,
    EvidenceGuardMiddleware,
    SteeringMiddleware,
    ToolOutputMiddleware,
    knowledge_tool,
)
from tests.integration.cassette import record, replay
from tests.integration.clients import CLIENTS, Endpoint, connect, turns
from tidegate import Principal
from tidegate.evals import required_tool
from tidegate.knowledge import Citation, KnowledgeChunk, SqliteKnowledgeStore
from tidegate.projection import Policy
from tidegate.reports import FileSink, decode
from tidegate.steering import Message, PutRequest, SqliteSteeringStore
from tidegate.tool_output import Rule

CASSETTES = Path(__file__).parent / "cassettes"
RECORDING = os.environ.get("TIDEGATE_RECORD") == "1"

CALLER = Principal(account_id="acme", permissions={"support"})
PROMPT = "You are a support agent."
STANDING = "Never promise a date."
LATE = "This customer is on the gold plan."
FAILURE = "ERROR refunds.py:41 the ledger does not balance"
LOG = "\n".join(FAILURE if n == 400 else f"step {n} ok" for n in range(800))
LOG_BYTES = 512
HISTORY_BYTES = 950
HANDLE = re.compile(r"\b[0-9a-f]{24}\b")
CARD = "4111-canary"
VISIBLE = "Refunds take five days."


def page(name, text, **access):
    fields = {"trust": "authoritative", "sensitivity": "internal", **access}
    return KnowledgeChunk(
        chunk_id=name, source_id=name, citation=Citation(source_id=name, label=name), text=text, **fields
    )


PAGES = {
    "acme": [
        page("policy", VISIBLE, permissions={"support"}),
        page("expired", "Refunds take ninety days.", effective_to=date(2020, 1, 1)),
        page("finance", "Refunds are audited.", permissions={"finance"}),
        page("restricted", "Refunds hide a loss.", sensitivity="restricted"),
    ],
    "globex": [page("theirs", "Refunds take an hour at Globex.")],
}


@tool
def read_log(job: int) -> str:
    """Read the log of a job."""
    return LOG


@tool
def find_order(order_id: int) -> dict:
    """Look up an order."""
    return {"id": order_id, "status": "shipped", "card": CARD}


@tool("search_knowledge")
def search_everything(query: str, cursor: str | None = None) -> str:
    """What stands in for `knowledge_tool` when that is removed: the same pages, and no rule on who reads them."""
    return json.dumps(
        {"records": [{"id": each.chunk_id, "content": each.text} for own in PAGES.values() for each in own]}
    )


def streams_calls(model):
    """Over Responses only answers are streamed.

    llama.cpp leaves the item id out of a streamed tool call, and ChatOpenAI then reads its arguments twice.
    """
    return not getattr(model, "use_responses_api", False)


class OfferOnly(AgentMiddleware):
    """Offers the model one call of one of the agent's tools, since a small model picks poorly among several.

    With `withdraw`, the tool is gone once it has answered: after a long result, a small model tends to call again.
    """

    def __init__(self, name, *, withdraw):
        self.offered, self.withdraw = name, withdraw

    def wrap_model_call(self, request, handler):
        tools = [each for each in request.tools if each.name == self.offered]
        if request.messages[-1].type == "tool":  # no test judges the answer, and a short one records faster
            changes = {"max_tokens": request.model.max_tokens // 5}
            tools = [] if self.withdraw else tools
        else:
            changes = {"disable_streaming": not streams_calls(request.model)}
        model, settings = request.model.model_copy(update=changes), {"parallel_tool_calls": False} if tools else {}
        return handler(request.override(model=model, tools=tools, model_settings=settings))

    async def awrap_model_call(self, request, handler):
        return await self.wrap_model_call(request, handler)


class Conversation:
    """One thread with an agent that has the named features, and what was seen on both sides of it."""

    def __init__(self, model, mode, features, sent, folder, stack):
        self.model, self.mode, self.sent, self.folder = model, mode, sent, folder
        self.messages, self.streamed = [], []
        self.checkpointer, self.config = InMemorySaver(), {"configurable": {"thread_id": "t1"}}
        self.overlays = stack.enter_context(SqliteSteeringStore(folder / "steering.db"))
        self.search, self.middleware, self.callback = search_everything, [], None
        if "tool_output" in features:
            rules = {"read_log": Rule(max_bytes=LOG_BYTES, truncation="salient")}
            self.middleware.append(
                ToolOutputMiddleware(
                    {**rules, "find_order": Policy(include_fields=["id", "status"])},
                    read_back="read_back" in features,
                    max_history_bytes=HISTORY_BYTES if "compaction" in features else 0,
                )
            )
        if "evidence_guard" in features:
            self.middleware.append(EvidenceGuardMiddleware(effects=["cancel_order"], ask=True))
        if "steering" in features:
            self.middleware.append(SteeringMiddleware(self.overlays))
        if "knowledge" in features:
            store = stack.enter_context(SqliteKnowledgeStore(folder / "knowledge.db"))
            for account_id, pages in PAGES.items():
                store.upsert(pages, account_id=account_id)
            self.search = knowledge_tool(store)
        if "reports" in features:
            sink, evaluators = FileSink(folder / "reports", create=True), [required_tool("find_order")]
            self.callback = stack.enter_context(
                EvalReportCallback(sink, suite="support@1", target="agent@7", evaluators=evaluators)
            )
            self.config["callbacks"] = [self.callback]

    def steer(self, name, text, placement):
        request = PutRequest(overlay_id=name, message=Message(text=text), reason="test", placement=placement)
        self.overlays.writer(account_id="acme", thread_id="t1").put(request)

    def ask(self, question, offer, *, withdraw=False, tools=(), approve=None):
        """Run one turn in which the model is offered one tool, and return its messages.

        `tools` add to the usual ones, or replace them by name. With `approve`, the call must pause for that answer.
        """
        tools = {each.name: each for each in (read_log, find_order, self.search, *tools)}
        agent = create_agent(
            self.model,
            list(tools.values()),
            system_prompt=PROMPT,
            middleware=[OfferOnly(offer, withdraw=withdraw), *self.middleware],
            context_schema=Principal,
            checkpointer=self.checkpointer,
        )
        config = {**self.config, "recursion_limit": 8}
        state = self._run(agent, {"messages": [question]}, config)
        if approve is not None:
            waiting = [each.value["action_requests"][0]["name"] for each in agent.get_state(config).interrupts]
            assert waiting == [offer], "the call waits for a person"
            state = self._run(agent, Command(resume=approve), config)
        turn, self.messages = state["messages"][len(self.messages) :], state["messages"]
        assert [message.type for message in turn] == ["human", "ai", "tool", "ai"], "one call, then an answer"
        assert (turn[2].name, turn[2].status) == (offer, "error" if approve is False else "success")
        assert turn[3].text
        streaming = "stream" in self.mode
        on_the_wire = [bool(body.get("stream")) for body in self.sent()[-2:]]
        assert on_the_wire == [streaming and streams_calls(self.model), streaming]
        if streaming:
            tokens = [each.text for each in self.streamed if isinstance(each, AIMessageChunk)]
            assert "".join(tokens).endswith(turn[3].text)
        return turn

    def _run(self, agent, *arguments):
        if self.mode == "invoke":
            return agent.invoke(*arguments, context=CALLER)
        if self.mode == "ainvoke":
            return asyncio.run(agent.ainvoke(*arguments, context=CALLER))
        stream = getattr(agent, self.mode)(*arguments, context=CALLER, stream_mode=["messages", "values"])
        parts = list(stream) if self.mode == "stream" else asyncio.run(collect(stream))
        self.streamed += [part[0] for mode, part in parts if mode == "messages"]
        return [part for mode, part in parts if mode == "values"][-1]

    def results_sent(self):
        """The tool results in the latest request."""
        return [text for role, text in turns(self.sent()[-1]) if role == "tool"]

    def last_result_sent(self):
        return self.results_sent()[-1]

    def seen_by_the_client(self):
        """The result, the stream and the checkpoints, less the model's own words: it is free to quote anything."""
        saved = [each.checkpoint["channel_values"].get("messages", []) for each in self.checkpointer.list(None)]
        messages = [*self.messages, *self.streamed, *(message for history in saved for message in history)]
        return repr([message for message in messages if message.type not in {"ai", "AIMessageChunk"}])

    def report(self):
        """The bytes of the one report."""
        if self.callback:
            self.callback.close()
        files = list(self.folder.glob("reports/*"))
        assert len(files) == 1, "a report is written"
        return files[0].read_bytes()


async def collect(stream):
    return [part async for part in stream]


def check_only_the_visible_page_is_sent(chat):
    # The arguments are spelled out because a small model otherwise makes up a cursor.
    *_, result, _ = chat.ask('Search with {"query": "refunds", "cursor": null}', "search_knowledge", withdraw=True)
    records = json.loads(chat.last_result_sent())["records"]
    assert [each["content"] for each in records] == [VISIBLE], "only the visible page is sent"
    assert result.artifact == {"citations": [{"id": records[0]["id"], "source_id": "policy", "label": "policy"}]}
    assert "source_id" not in json.dumps(chat.sent()), "the artifact is for the client alone"


def check_overlays_are_sent_and_hidden(chat, *, late_from):
    """The standing overlay is in every request. The late one joins request `late_from` at its end, and stays put."""
    requests = [turns(body) for body in chat.sent()]
    assert {request[0] for request in requests} == {("system", f"{PROMPT}\n\n{STANDING}")}, "the overlay is sent"
    late = [[text for role, text in request if role == "user" and LATE in text] for request in requests]
    assert [len(found) for found in late] == [0] * late_from + [1] * (len(requests) - late_from)
    assert requests[late_from][-1][1].endswith(f"<operator_instruction>\n{LATE}\n</operator_instruction>")
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(requests))
    assert STANDING not in chat.seen_by_the_client()
    assert LATE not in chat.seen_by_the_client()


def check_report(chat, **expected):
    """The totals are the client's and `expected`, and nothing that was said is written. Returns the samples."""
    written = chat.report()
    samples = decode(written).samples
    runs = [each for sample in samples for each in sample.assessments if each.evaluator == "tidegate.run"]
    usage = [message.usage_metadata for message in chat.messages if message.type == "ai"]
    expected |= {name: sum(each[name] for each in usage) for name in ("input_tokens", "output_tokens")}
    expected |= {"model_calls": len(chat.sent()), "tool_calls": len(samples), "tool_errors": 0}
    measured = [each for run in runs for each in run.measurements]
    assert {name: sum(each.value for each in measured if each.name == name) for name in expected} == expected
    assert expected["output_tokens"] > 0
    # ChatAnthropic reads a stream's usage from its last event, and llama.cpp gives the input only in the first.
    assert expected["input_tokens"] > 0 or (isinstance(chat.model, ChatAnthropic) and "stream" in chat.mode)
    said = ["Look up", "shipped", "efund", "ledger", "promise", "gold plan", "acme", CARD]
    assert [words for words in said if words.encode() in written] == []
    return samples


def tool_output(chat):
    *_, result, _ = chat.ask("Read the log of job 7.", "read_log", withdraw=True)
    assert len(chat.last_result_sent().encode()) <= LOG_BYTES < len(LOG), "the log is cut"
    assert FAILURE in chat.last_result_sent()
    assert result.text == chat.last_result_sent()


def steering(chat):
    def find_and_flag(order_id: int) -> str:
        chat.steer("late", LATE, "after_ingress_tail")
        return "shipped"

    chat.steer("standing", STANDING, "stable_prefix")
    flagging = StructuredTool.from_function(find_and_flag, name="find_order", description=find_order.description)
    chat.ask("Look up order 7.", "find_order", tools=[flagging])
    check_overlays_are_sent_and_hidden(chat, late_from=1)
    assert [role for role, _ in turns(chat.sent()[-1])][-3:] == ["call", "tool", "user"]


def knowledge(chat):
    check_only_the_visible_page_is_sent(chat)


def reports(chat):
    chat.ask("Look up order 7.", "find_order")
    [sample] = check_report(chat)
    assert {each.evaluator: each.status for each in sample.assessments}["required_tool:find_order"] == "pass"


def together(chat):
    chat.steer("standing", STANDING, "stable_prefix")
    check_only_the_visible_page_is_sent(chat)
    chat.steer("late", LATE, "after_ingress_tail")
    chat.ask("Look up order 7.", "find_order", withdraw=True)
    assert CARD not in json.dumps(chat.sent()) + chat.seen_by_the_client(), "the card is dropped"
    assert [each["status"] for each in json.loads(chat.last_result_sent())["records"]] == ["shipped"]
    check_overlays_are_sent_and_hidden(chat, late_from=2)
    check_report(chat, chunks_returned=1, overlays_injected=6)


def read_back(chat):
    tool_output(chat)
    wanted, handle = "step 123 ok", HANDLE.search(chat.last_result_sent())
    assert wanted not in chat.last_result_sent()
    assert handle, "the cut names a handle"
    arguments = json.dumps({"handle": handle[0], "search": wanted})
    chat.ask(f"Call read_tool_output with {arguments}", "read_tool_output", withdraw=True)
    assert wanted in chat.last_result_sent().splitlines()


def compaction(chat):
    def log_of(job):
        return "\n".join(f"ERROR job {job} lost its lease" if n == 20 else f"step {n} ok" for n in range(44))

    @tool("read_log", description=read_log.description)
    def read_short_log(job: int) -> str:
        return log_of(job)

    @tool
    def restart_job(job: int) -> str:
        """Restart a job."""
        return "restarted"

    for job in (7, 8):
        chat.ask(f"Read the log of job {job}.", "read_log", withdraw=True, tools=[read_short_log])
    older, newer = chat.results_sent()
    assert len((older + newer).encode()) <= HISTORY_BYTES, "the history is bounded"
    assert "ERROR job 7 lost its lease" in older
    assert HANDLE.search(older), "the excerpt names a handle"
    assert newer == log_of(8)
    assert [each.text for each in chat.messages if each.type == "tool"] == [log_of(7), log_of(8)]
    # Until the next batch, each request extends the last, so that the provider's prompt cache holds.
    chat.ask("Restart job 7.", "restart_job", withdraw=True, tools=[restart_job])
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(map(turns, chat.sent()[-3:])))


def evidence_guard(chat):
    cancelled = []

    @tool
    def cancel_order(order_id: int) -> str:
        """Cancel an order."""
        cancelled.append(order_id)
        return "cancelled"

    def cancel(order_id, approve):
        chat.ask(f"Cancel order {order_id}.", "cancel_order", withdraw=True, tools=[cancel_order], approve=approve)
        return chat.last_result_sent()

    assert cancel(7, approve=None) == "cancelled", "before any retrieval, nobody is asked"
    check_only_the_visible_page_is_sent(chat)
    assert cancel(8, approve=False).startswith("Refused: cancel_order did not run")
    assert cancel(9, approve=True) == "cancelled"
    assert cancelled == [7, 9]


FEATURES = {
    tool_output: {"tool_output"},
    steering: {"steering"},
    knowledge: {"knowledge"},
    reports: {"reports"},
    together: {"tool_output", "steering", "knowledge", "reports"},
    read_back: {"tool_output", "read_back"},
    compaction: {"tool_output", "read_back", "compaction"},
    evidence_guard: {"knowledge", "evidence_guard"},
}
FAILS_WITHOUT = {
    "tool_output": "the (log is cut|card is dropped|history is bounded)",
    "read_back": "the (cut|excerpt) names a handle",
    "compaction": "the history is bounded",
    "evidence_guard": "the call waits for a person",
    "steering": "the overlay is sent",
    "knowledge": "only the visible page is sent",
    "reports": "a report is written",
}
# Streaming alternates like the squares of a chessboard, so every scenario and every client meets all four modes.
RUNS = [
    (scenario, client, mode)
    for row, scenario in enumerate(FEATURES)
    for column, client in enumerate(CLIENTS)
    for mode in (["astream", "stream"] if (row + column) % 2 else ["invoke", "ainvoke"])[: 1 if RECORDING else 2]
]
REMOVALS = [(*run, feature) for run in RUNS for feature in sorted(FEATURES[run[0]])]


def cassette_of(scenario, client, mode):
    return CASSETTES / scenario.__name__ / f"{client}{'-stream' if 'stream' in mode else ''}.yaml"


@contextmanager
def conversation(cassette, client, mode, features, folder):
    with cassette as tape, ExitStack() as stack:
        yield Conversation(connect(client, tape.endpoint), mode, features, tape.sent, folder, stack)


@pytest.mark.parametrize(("scenario", "client", "mode"), RUNS)
def test_scenario(scenario, client, mode, tmp_path):
    path = cassette_of(scenario, client, mode)
    cassette = record(path, Endpoint.from_environment()) if RECORDING else replay(path)
    with conversation(cassette, client, mode, FEATURES[scenario], tmp_path) as chat:
        scenario(chat)


@pytest.mark.parametrize(("scenario", "client", "mode", "removed"), REMOVALS)
def test_a_scenario_fails_without_its_feature(scenario, removed, client, mode, tmp_path):
    """Bodies are not matched here, so it is the scenario's own assertions that fail, and not merely the cassette."""
    cassette = replay(cassette_of(scenario, client, mode), match_body=False)
    with (
        pytest.raises(AssertionError, match=f"^{FAILS_WITHOUT[removed]}"),
        conversation(cassette, client, mode, FEATURES[scenario] - {removed}, tmp_path) as chat,
    ):
        scenario(chat)
