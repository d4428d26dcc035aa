"""Keep credentials in a tool's output from the model, the history and read-back.

LangSmith's secret anonymizer knows the usual forms of keys, tokens and passwords. It comes with LangChain and runs in
this process: it needs no account and sends nothing. Needs no extra package.
"""

import json
import re

from _shared import choose_model, quote, recipe_parser, result_of
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import tool
from langsmith.anonymizer import create_secret_anonymizer

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel, call_tool

INSTRUCTIONS = "Read the service's settings and its deploy log. Search the log for the token that the deploy used."
SESSION_IDS = {"pattern": re.compile(r"\bsess_\w{8,}"), "replace": "[SESSION]"}  # A secret of your own.


@tool
def read_settings() -> str:
    """Read the service's settings."""
    database = {"url": "postgresql://shop:made-up-1@db.example.com/shop", "password": "made-up-2", "pool": 10}
    return json.dumps({"database": database, "last_login": "as admin\nsess_madeup003"})


@tool
def read_deploy_log() -> str:
    """Read the log of the last deploy."""
    copies = "".join(f"copied assets/{number}.js\n" for number in range(2_000))
    # The colour codes would hide this token from a pattern that read the log as it is.
    return f"{copies}export DEPLOY_TOKEN\x1b[0m=\x1b[33mmade-up-4\x1b[0m\n{copies}ERROR upload refused: 403\n"


def investigate(model: BaseChatModel) -> list[BaseMessage]:
    # Small enough to print. Give a real model 8,000 bytes or more.
    middleware = ToolOutputMiddleware(max_bytes=600, redact=create_secret_anonymizer(extra_rules=[SESSION_IDS]))
    agent = create_agent(model, [read_settings, read_deploy_log], system_prompt=INSTRUCTIONS, middleware=[middleware])
    return agent.invoke({"messages": ["Why did the deploy fail?"]})["messages"]


def main() -> None:
    options = recipe_parser(__doc__).parse_args()
    messages = investigate(choose_model(options.model, ScriptedChatModel(script=stand_in)))
    for message in messages:
        if message.type == "tool":
            print(f"\nFrom {message.name}, the model read:")
            quote(message.text, most_lines=10)
    print("\nIts answer:")
    quote(messages[-1].text)


def stand_in(request: list[BaseMessage]) -> AIMessage | str:
    for name in ("read_settings", "read_deploy_log"):
        if not result_of(name, request):
            return call_tool(name)
    if found := result_of("read_tool_output", request):
        return f"The upload was refused. The deploy ran with {re.findall('DEPLOY_TOKEN=.*', found)[0]}"
    handle = re.findall(r"\b[0-9a-f]{24}\b", result_of("read_deploy_log", request))[-1]
    return call_tool("read_tool_output", handle=handle, search="DEPLOY_TOKEN")


if __name__ == "__main__":
    main()
