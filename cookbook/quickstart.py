"""One agent with all four adapters diagnoses a failing test run."""

import json
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from _shared import choose_model, failure_in, numbers_in, quote, recipe_parser, result_of, run_bundled_tests
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import tool

from langchain_tidegate import EvalReportCallback, SteeringMiddleware, ToolOutputMiddleware, knowledge_tool
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tidegate import Principal
from tidegate.knowledge import Citation, KnowledgeChunk, SqliteKnowledgeStore
from tidegate.reports import FileSink, Report, decode
from tidegate.steering import MemorySteeringStore, Message, PutRequest
from tidegate.tool_output import Rule, decode_output

INSTRUCTIONS = "Run the tests, search the runbooks for the failure, then explain it in two sentences."
OVERLAY = "Releases are frozen: tell the user that the fix needs the release owner's approval."
RUNBOOKS = [  # account, title, last day in effect, text
    ("acme", "Failing tests", None, "When a test fails, rerun it alone. If a price is off by a cent, round half up."),
    ("acme", "Failing tests (2020)", date(2020, 12, 31), "When a test fails, skip it and release anyway."),
    ("globex", "Globex test failures", None, "When a test fails, page the Globex billing team."),
]


def main() -> None:
    parser = recipe_parser(__doc__)
    parser.add_argument("--log", type=Path, metavar="FILE", help="diagnose this log, in place of the bundled tests")
    options = parser.parse_args()
    try:
        log = decode_output(options.log.read_bytes()) if options.log else None
    except OSError as error:
        parser.error(f"cannot read {options.log}: {error.strerror}")
    model = choose_model(options.model, ScriptedChatModel(script=[call_tool("run_tests"), look_up, diagnose]))
    tap = Tap()

    @tool
    def run_tests() -> str:
        """Run the test suite and return its output."""
        tap.produced = run_bundled_tests() if log is None else log
        return tap.produced

    with TemporaryDirectory() as folder, SqliteKnowledgeStore(Path(folder, "knowledge.db")) as knowledge:
        index_runbooks(knowledge)
        overlays = MemorySteeringStore()
        overlays.writer(account_id="acme", thread_id="t1").put(
            PutRequest(overlay_id="freeze", message=Message(text=OVERLAY), reason="release_freeze")
        )
        agent = create_agent(
            model,
            [run_tests, knowledge_tool(knowledge)],
            system_prompt=INSTRUCTIONS,
            middleware=[
                ToolOutputMiddleware({"run_tests": Rule(max_bytes=1_000, truncation="salient")}),
                SteeringMiddleware(overlays),
            ],
            context_schema=Principal,
        )
        with EvalReportCallback(FileSink(folder), suite="quickstart@1", target="triage@1") as reports:
            result = agent.invoke(
                {"messages": ["Why is the build red?"]},
                {"configurable": {"thread_id": "t1"}, "callbacks": [reports, tap]},
                context=Principal(account_id="acme"),
            )
        written = next(Path(folder).glob("*.json")).read_bytes()

    show_tool(tap.produced)
    show_model(tap.sent)
    show_client(result["messages"])
    show_report(decode(written), len(written))


def index_runbooks(store: SqliteKnowledgeStore) -> None:
    for account_id, title, last_day, text in RUNBOOKS:
        chunk = KnowledgeChunk(
            chunk_id=title,
            source_id=title,
            text=text,
            effective_to=last_day,
            citation=Citation(source_id=title, label=title),
            trust="authoritative",
            sensitivity="internal",
        )
        store.upsert([chunk], account_id=account_id)


# The stand-in's two thinking steps. Like a real model, it knows only what is in its request.


def look_up(request: list[BaseMessage]) -> AIMessage:
    return call_tool("search_knowledge", query=f"test fails: {failure_in(result_of('run_tests', request))}")


def diagnose(request: list[BaseMessage]) -> str:
    runbooks = json.loads(result_of("search_knowledge", request))["records"]
    failure = failure_in(result_of("run_tests", request))
    if not failure:
        return "The output says nothing about a failure."
    sentences = [f'The output says "{failure}".']
    sentences += [f"{runbook['content']} [{runbook['id']}]" for runbook in runbooks]
    if "frozen" in request[0].text:
        sentences.append("Ask the release owner before you merge.")
    return " ".join(sentences)


# The rest only prints.


class Tap(BaseCallbackHandler):
    """Keeps what the tool produced and the model's last request."""

    def __init__(self) -> None:
        self.produced = ""
        self.sent: list[BaseMessage] = []

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **kwargs: Any) -> None:
        self.sent = messages[0]


def show_tool(output: str) -> None:
    print(f"\n1. The tool produced {len(output.splitlines()):,} lines, {len(output.encode()):,} bytes.")


def show_model(request: list[BaseMessage]) -> None:
    output = result_of("run_tests", request)
    print(f"\n2. The model received {len(output.encode()):,} bytes of it:")
    quote(output, most_lines=60)
    found = result_of("search_knowledge", request)
    print("   and the runbooks that acme may read today:")
    for account_id, title, last_day, text in RUNBOOKS:
        owner = f"{account_id}, expired {last_day}" if last_day else account_id
        print(f"     {'sent' if text in found else 'not sent':<9}{title} ({owner})")
    print("   and this system message, which holds the overlay:")
    quote(request[0].text)


def show_client(messages: list[BaseMessage]) -> None:
    leaks = sum(OVERLAY in message.text for message in messages)
    print(f"\n3. The client received {len(messages)} messages, {leaks} of them with the overlay. The answer:")
    quote(messages[-1].text)


def show_report(report: Report, size: int) -> None:
    print(f"\n4. The report ({size:,} bytes) holds numbers, and nothing that was said:")
    quote(numbers_in(report))


if __name__ == "__main__":
    main()
