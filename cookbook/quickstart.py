"""One agent with all four adapters diagnoses a failing test run.

The log is far too long for the prompt. The model is sent the failure and the lines that the question is about, and can
search the rest. Try a log and a question of your own, with --log and --ask. Needs no extra package.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from _shared import SAMPLES, choose_model, numbers_in, quote, recipe_parser, result_of
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.tools import tool

from langchain_tidegate import EvalReportCallback, Principal, SteeringMiddleware, ToolOutputMiddleware, knowledge_tool
from langchain_tidegate.knowledge import sync_documents
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tidegate.knowledge import SqliteKnowledgeStore
from tidegate.reports import FileSink, load
from tidegate.steering import MemorySteeringStore, Message, PutRequest
from tidegate.tool_output import decode_output

INSTRUCTIONS = "Run the tests, search the runbooks for the failure, then answer in a few sentences."
QUESTION = "Why is the build red, and did test_parcels[1234] pass?"
OVERLAY = "Releases are frozen: tell the user that the fix needs the release owner's approval."
MAX_BYTES = 1_000  # Small enough to print. Give a real model 8,000 or more.
RUNBOOKS = {
    "acme": [
        Document(
            "When a test fails, rerun it alone. If a price is off by a cent, round half up.",
            metadata={"source": "tests.md"},
        ),
        Document(
            "When a test fails, skip it and release anyway.",
            metadata={"source": "old.md", "effective_to": "2020-12-31"},
        ),
    ],
    "globex": [Document("When a test fails, page the Globex billing team.", metadata={"source": "paging.md"})],
}


def main() -> None:
    parser = recipe_parser(__doc__)
    parser.add_argument("--log", type=Path, metavar="FILE", help="diagnose this log, in place of the bundled tests")
    parser.add_argument("--ask", default=QUESTION, metavar="QUESTION", help="what the user wants to know")
    options = parser.parse_args()
    try:
        log = decode_output(options.log.read_bytes() if options.log else run_bundled_tests())
    except OSError as error:
        parser.error(f"cannot read {options.log}: {error.strerror}")
    model = choose_model(options.model, ScriptedChatModel(script=[call_tool("run_tests"), look_up, diagnose]))
    last_request = LastRequest()

    @tool
    def run_tests() -> str:
        """Run the test suite and return its output."""
        return log

    with SqliteKnowledgeStore(":memory:") as knowledge, MemorySteeringStore() as overlays, TemporaryDirectory() as out:
        for account_id, runbooks in RUNBOOKS.items():
            sync_documents(
                runbooks, knowledge, account_id=account_id, defaults={"permissions": [], "sensitivity": "internal"}
            )
        overlays.account_writer(account_id="acme").put(
            PutRequest(overlay_id="freeze", message=Message(text=OVERLAY), reason="release_freeze")
        )
        agent = create_agent(
            model,
            [run_tests, knowledge_tool(knowledge)],
            system_prompt=INSTRUCTIONS,
            middleware=[ToolOutputMiddleware(max_bytes=MAX_BYTES), SteeringMiddleware(overlays)],
            context_schema=Principal,
        )
        with EvalReportCallback(FileSink(out), suite="quickstart@1", target="triage@1") as reports:
            result = agent.invoke(
                {"messages": [HumanMessage(options.ask)]},
                {"configurable": {"thread_id": "t1"}, "callbacks": [reports, last_request]},
                context=Principal(account_id="acme"),
            )
        [report] = load(out)

    print(f"\n1. The tool produced {len(log.splitlines()):,} lines, {len(log.encode()):,} bytes. The user had asked:")
    quote(options.ask)
    show_request(last_request.messages)
    leaks = sum(OVERLAY in message.text for message in result["messages"])
    print(f"\n3. The client received {len(result['messages'])} messages, {leaks} of them with the overlay. The answer:")
    quote(result["messages"][-1].text)
    print("\n4. The report holds numbers, and nothing that was said:")
    quote(numbers_in(report))


def run_bundled_tests() -> bytes:
    """The output of a test suite that prints thousands of lines, with one failure in the middle."""
    run = subprocess.run([sys.executable, SAMPLES / "shop_tests.py"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return b"%bexit status %d\n" % (run.stdout, run.returncode)


class LastRequest(BaseCallbackHandler):
    """Keeps the model's last request, to print it."""

    def __init__(self) -> None:
        self.messages: list[BaseMessage] = []

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **kwargs: Any) -> None:
        self.messages = messages[0]


def show_request(request: list[BaseMessage]) -> None:
    cut, found = result_of("run_tests", request), result_of("search_knowledge", request)
    print(f"\n2. The model received {len(cut.encode()):,} bytes of it, chosen for that question:")
    quote(cut, most_lines=60)
    print("   and the runbooks that acme may read today:")
    for account_id, runbooks in RUNBOOKS.items():
        for runbook in runbooks:
            expired = f", expired {day}" if (day := runbook.metadata.get("effective_to")) else ""
            sent = "sent" if runbook.page_content in found else "not sent"
            print(f"     {sent:<9}{runbook.metadata['source']} ({account_id}{expired})")
    print("   and this system message, which holds the overlay:")
    quote(request[0].text)


# The stand-in's two thinking steps. Like a real model, it knows only what is in its request.


def look_up(request: list[BaseMessage]) -> AIMessage:
    return call_tool("search_knowledge", query=f"test fails: {failure_in(request[-1].text)}")


def diagnose(request: list[BaseMessage]) -> str:
    cut = result_of("run_tests", request)
    if not (failure := failure_in(cut)):
        return "The output says nothing about a failure."
    tests = tuple(re.findall(r"test_\w+\[\d+\]", request[1].text))
    lines = [failure, *(line for line in cut.splitlines() if line.startswith(tests))]
    sentences = [f'The output says "{line}".' for line in lines]
    sentences += [f"{runbook['content']} [{runbook['id']}]" for runbook in json.loads(request[-1].text)["records"]]
    if "frozen" in request[0].text:
        sentences.append("Ask the release owner before you merge.")
    return " ".join(sentences)


def failure_in(log: str) -> str:
    found = re.search(r"(?im)^.*(error|exception)\b.*:.*$", log) or re.search(r"(?im)^.*(fail|error).*$", log)
    return found[0].strip()[:200] if found else ""


if __name__ == "__main__":
    main()
