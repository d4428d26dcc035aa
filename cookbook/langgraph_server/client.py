"""Talk to the recipe's server as a customer, and steer it as an operator. Run it in the server's folder."""

import argparse
import sys
from pathlib import Path
from typing import Any

import httpx
from langgraph_sdk import get_sync_client
from langgraph_sdk.client import SyncLangGraphClient
from langgraph_sdk.errors import PermissionDeniedError

from tidegate.steering import Message, PutRequest, SqliteSteeringStore

QUESTION: dict[str, Any] = {"messages": [{"role": "user", "content": "How long does a refund take?"}]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:2024", help="the server (default %(default)s)")
    url = parser.parse_args().url
    if not Path("steering.db").exists():
        sys.exit("There is no steering.db here. Start `langgraph dev`, and run this in the same folder.")
    try:
        with SqliteSteeringStore("steering.db") as store:
            converse(url, store)
    except httpx.ConnectError:
        sys.exit(f"Nothing answers at {url}. Start `langgraph dev`, or pass --url.")


def ask(client: SyncLangGraphClient, thread_id: str) -> str:
    state: Any = client.runs.wait(thread_id, "support", input=QUESTION)
    return state["messages"][-1]["content"]


def converse(url: str, store: SqliteSteeringStore) -> None:
    with get_sync_client(url=url, api_key=None, headers={"Authorization": "Bearer acme-1"}) as client:
        thread_id = client.threads.create()["thread_id"]
        print("Unsteered:", ask(client, thread_id))

        writer = store.writer(account_id="acme", thread_id=thread_id)
        writer.put(PutRequest(overlay_id="refunds", message=Message(text="Refunds are paused."), reason="incident"))
        print("Steered:", ask(client, thread_id))

        try:
            list(client.runs.stream(thread_id, "support", input=QUESTION, stream_mode="events"))
        except PermissionDeniedError as error:
            print("Asking for events:", error)
        try:
            client.threads.copy(thread_id)
        except PermissionDeniedError as error:
            print("Copying the thread:", error)

        client.threads.delete(thread_id)
        print("Overlays left after deleting it:", len(writer.states()))


if __name__ == "__main__":
    main()
