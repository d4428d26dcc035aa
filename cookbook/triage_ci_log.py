"""Triage a CI log that is far too long for the prompt.

The model is sent the part of the log that explains the failure, and can search the rest. Without a file, the recipe
runs the bundled tests, of which one fails. Needs no extra package.
"""

import re
import sys
from pathlib import Path

from _shared import choose_model, failure_in, quote, recipe_parser, result_of, run_bundled_tests
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import tool

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tidegate.tool_output import decode_output

INSTRUCTIONS = "Read the CI log and search it if you must. Say what failed and quote the line that shows it."
MAX_BYTES = 1_000  # Small enough to print. Give a real model 8,000 or more.


def triage(model: BaseChatModel, log: str) -> list[BaseMessage]:
    @tool
    def read_log() -> str:
        """Read the log of the CI job."""
        return log

    agent = create_agent(
        model, [read_log], system_prompt=INSTRUCTIONS, middleware=[ToolOutputMiddleware(max_bytes=MAX_BYTES)]
    )
    return agent.invoke({"messages": ["Why did the job fail?"]})["messages"]


def main() -> None:
    parser = recipe_parser(__doc__)
    parser.add_argument("log", nargs="?", type=Path, help="a log in any common encoding")
    options = parser.parse_args()
    try:
        log = decode_output(options.log.read_bytes()) if options.log else run_bundled_tests()
    except OSError as error:
        sys.exit(f"Cannot read {options.log}: {error.strerror}")
    if not log.strip():
        sys.exit(f"{options.log} is empty. Save the job's output with both streams, as in `make test > ci.log 2>&1`.")

    messages = triage(choose_model(options.model, ScriptedChatModel(script=stand_in)), log)

    shown = result_of("read_log", messages)
    print(f"\nThe log has {len(log.encode()):,} bytes. The model read {len(shown.encode()):,}:")
    quote(shown)
    if found := result_of("read_tool_output", messages):
        print("\nIt went back to the whole log:")
        quote(found, most_lines=5)
    print("\nIts verdict:")
    quote(messages[-1].text)


def stand_in(request: list[BaseMessage]) -> AIMessage | str:
    if request[-1].type != "tool":
        return call_tool("read_log")
    shown = result_of("read_log", request)
    line = failure_in(shown)
    if not line:
        return "I see no failure in this log."
    handle = re.search(r"\b[0-9a-f]{24}\b", shown.splitlines()[-1])
    if handle and request[-1].name == "read_log":
        return call_tool("read_tool_output", handle=handle[0], search=line)
    return f"The job failed with: {line}"


if __name__ == "__main__":
    main()
