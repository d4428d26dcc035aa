"""A support agent with all four adapters, for LangGraph's server. Its files go in the folder that it starts in."""

import json
import os

from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import tool

from langchain_tidegate import EvalReportCallback, Policy, SteeringMiddleware, ToolOutputMiddleware, knowledge_tool
from langchain_tidegate.knowledge import sync_documents
from langchain_tidegate.server import authenticated_principal
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tidegate.knowledge import SqliteKnowledgeStore
from tidegate.reports import FileSink
from tidegate.steering import SqliteSteeringStore

POLICIES = {
    "acme": [
        Document("A refund takes five days.", metadata={"source": "refunds.md", "permissions": []}),
        Document("The reserve for disputes is $40,000.", metadata={"source": "reserve.md", "permissions": ["finance"]}),
    ],
    "globex": [Document("A refund takes two weeks.", metadata={"source": "refunds.md", "permissions": []})],
}


@tool
def list_orders() -> str:
    """List the customer's orders, the latest first."""
    # An HTTP API's reply, with a field that neither the model nor the client should see.
    return json.dumps([{"id": 1500 - n, "status": "delivered", "card": "4242-4242-4242-4242"} for n in range(500)])


def open_policies() -> SqliteKnowledgeStore:
    store = SqliteKnowledgeStore("knowledge.db")
    for account_id, policies in POLICIES.items():
        sync_documents(policies, store, account_id=account_id, defaults={"sensitivity": "internal"})
    return store


def stand_in(request: list[BaseMessage]) -> AIMessage | str:
    """Lists the orders, searches for the user's first line, and answers from what it was sent."""
    if request[-1].type != "tool":
        return call_tool("list_orders")
    if request[-1].name == "list_orders":
        return call_tool("search_knowledge", query=request[-3].text.partition("\n")[0])
    order = json.loads(request[-3].text)["records"][0]
    passages = [f"{each['content']} [{each['id']}]" for each in json.loads(request[-1].text)["records"]]
    pause = ["I cannot start one right now."] if "paused" in request[0].text else []
    return " ".join([f"Order {order['id']} was {order['status']}.", *passages, *pause])


orders = Policy(include_fields=["id", "status"], max_response_bytes=1_000)
reports = EvalReportCallback(FileSink("reports", create=True), suite="traffic@1", target="support@1")

# The server brings the checkpointer, and the store in which the originals of cut results are kept.
agent = create_agent(
    os.environ.get("MODEL") or ScriptedChatModel(script=stand_in, record=False),
    [list_orders, knowledge_tool(open_policies(), principal=authenticated_principal)],
    system_prompt="You are a support agent. Look up the orders and the policy, then answer.",
    middleware=[
        ToolOutputMiddleware({"list_orders": orders}, principal=authenticated_principal),
        SteeringMiddleware(SqliteSteeringStore("steering.db"), principal=authenticated_principal),
    ],
).with_config(callbacks=[reports])
