"""Tame a large JSON API and an MCP tool.

A `Policy` lets through only the API's fields that you list. A `Rule` fits an MCP tool's reply, of whatever shape, and
keeps the item that failed. Both results still parse, and say what was left out. Needs langchain-mcp-adapters.
"""

import asyncio
import json
import sys
from datetime import date
from typing import Any

from _shared import SAMPLES, choose_model, quote, recipe_parser, result_of
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.tools import tool
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tidegate.projection import Policy
from tidegate.tool_output import Rule

SERVER = {"transport": "stdio", "command": sys.executable, "args": [str(SAMPLES / "deployments_server.py")]}
# The budgets are small enough to print. Give a real model ten times as much.
LIMITS = {
    "list_tickets": Policy(
        records_path="data",
        include_fields=["id", "opened", "subject", "customer.plan"],
        max_response_bytes=700,
        overflow="drop",
    ),
    "list_deployments": Rule(max_bytes=600, truncation="salient"),
}


@tool
def list_tickets() -> dict[str, Any]:
    """List open support tickets, newest first."""
    # In your agent: return httpx.get(url).raise_for_status().json()
    tickets = [
        {
            "id": number,
            "opened": date(2026, 3, 2),
            "subject": "Card declined" if number > 1_996 else "Change my address",
            "customer": {"plan": "team", "email": f"customer{number}@example.com", "card_last4": f"{number:04}"},
            "links": {name: f"https://api.example.com/tickets/{number}/{name}" for name in ("events", "comments")},
        }
        for number in range(2_000, 0, -1)
    ]
    return {"request_token": "not-for-the-model", "data": tickets}


async def investigate(model: BaseChatModel, question: str) -> list[BaseMessage]:
    async with MultiServerMCPClient({"deployments": SERVER}).session("deployments") as session:
        tools = [list_tickets, *await load_mcp_tools(session)]
        agent = create_agent(model, tools, middleware=[ToolOutputMiddleware(LIMITS)])
        return (await agent.ainvoke({"messages": [question]}))["messages"]


def main() -> None:
    options = recipe_parser(__doc__).parse_args()
    stand_in = ScriptedChatModel(script=[call_tool("list_tickets"), call_tool("list_deployments"), explain])
    question = "What are the newest tickets about, and does a deployment explain them?"
    messages = asyncio.run(investigate(choose_model(options.model, stand_in), question))

    for message in messages:
        if cut := message.response_metadata.get("tidegate"):
            print(f"\n{message.name}: {cut['bytes_before']:,} bytes became {cut['bytes_after']:,}")
            quote(message.text)
    print("\nThe answer:")
    quote(messages[-1].text)


def explain(request: list[BaseMessage]) -> str:
    newest = json.loads(result_of("list_tickets", request))["records"][0]
    deployments = json.loads(result_of("list_deployments", request))["deployments"]
    failed = [each for each in deployments if isinstance(each, dict) and each.get("status") == "failed"]
    causes = "; ".join(f"{each['service']} ({each['error']})" for each in failed) or "none"
    return f'The newest ticket says "{newest["subject"]}". Failed deployments: {causes}.'


if __name__ == "__main__":
    main()
