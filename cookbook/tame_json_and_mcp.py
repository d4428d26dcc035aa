"""Control what a model reads of a large JSON API and of an MCP tool, and keep their secrets from it.

A `Policy` lets through only the API's fields that you list. The MCP tool's reply is cut to fit, and keeps the item that
failed. Both results still parse and say what was left out, and the model can query the rest. Credentials are redacted
first, so they reach neither the model, the history nor read-back. LangSmith's anonymizer, which finds them, comes with
LangChain: it runs in this process, needs no account and sends nothing. Needs langchain-mcp-adapters.
"""

import asyncio
import json
import re
import sys
from datetime import date
from typing import Any

from _shared import SAMPLES, choose_model, handle_in, quote, recipe_parser, result_of
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.tools import tool
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools
from langsmith.anonymizer import create_secret_anonymizer

from langchain_tidegate import Policy, ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel, call_tool

QUESTION = "What are the newest tickets about, and does a deployment explain them?"
TICKETS = Policy(records_path="data", include_fields=["id", "opened", "subject", "customer.plan"], overflow="drop")
MAX_BYTES = 700  # Small enough to print. Give a real model 8,000 or more.


@tool
def list_tickets() -> dict[str, Any]:
    """List open support tickets, newest first."""
    # In your agent: return httpx.get(url).raise_for_status().json()
    tickets = [
        {
            "id": number,
            "opened": date(2026, 3, 2),
            "subject": "Card declined in sess_madeup001" if number > 1_996 else "Change my address",
            "customer": {"plan": "team", "email": f"customer{number}@example.com", "card_last4": f"{number:04}"},
            "links": {name: f"https://api.example.com/tickets/{number}/{name}" for name in ("events", "comments")},
        }
        for number in range(2_000, 0, -1)
    ]
    return {"request_token": "not-for-the-model", "data": tickets}


async def investigate(model: BaseChatModel) -> list[BaseMessage]:
    # It knows the usual forms of keys, tokens and passwords. The extra rule is for a secret of your own.
    redact = create_secret_anonymizer(extra_rules=[{"pattern": re.compile(r"\bsess_\w{8,}"), "replace": "[SESSION]"}])
    middleware = ToolOutputMiddleware({"list_tickets": TICKETS}, max_bytes=MAX_BYTES, redact=redact)
    server = str(SAMPLES / "deployments_server.py")
    client = MultiServerMCPClient({"deployments": {"transport": "stdio", "command": sys.executable, "args": [server]}})
    async with client.session("deployments") as session:
        agent = create_agent(model, [list_tickets, *await load_mcp_tools(session)], middleware=[middleware])
        return (await agent.ainvoke({"messages": [HumanMessage(QUESTION)]}))["messages"]


def main() -> None:
    options = recipe_parser(__doc__).parse_args()
    stand_in = ScriptedChatModel(script=[call_tool("list_tickets"), call_tool("list_deployments"), query, explain])
    messages = asyncio.run(investigate(choose_model(options.model, stand_in)))

    for message in messages:
        if message.name == "read_tool_output":
            print("\nA query of the whole reply gave:")
            quote(message.text)
        elif cut := message.response_metadata.get("tidegate"):
            print(f"\n{message.name}: {cut['bytes_before']:,} bytes became {cut['bytes_after']:,}")
            quote(message.text)
    print("\nThe answer:")
    quote(messages[-1].text)


def query(request: list[BaseMessage]) -> AIMessage:
    return call_tool("read_tool_output", handle=handle_in(request[-1].text), jmespath="deployments[?status!='live']")


def explain(request: list[BaseMessage]) -> str:
    newest = json.loads(result_of("list_tickets", request))["records"][0]
    causes = "; ".join(f"{each['service']} ({each['error']})" for each in json.loads(request[-1].text)) or "none"
    return f'The newest ticket says "{newest["subject"]}". Failed deployments: {causes}.'


if __name__ == "__main__":
    main()
