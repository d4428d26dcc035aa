"""Stream an agent to a browser from FastAPI, without leaking its overlays.

`astream_events` carries the model's whole request, overlays included, so the server passes it through `hide_overlays`.
The server also assigns thread ids, since a client that picked a new one would shed its overlays. The recipe sends one
message and exits; `--serve` serves the chat page. Needs fastapi and uvicorn.
"""

import asyncio
import json
import logging
import re
from collections.abc import AsyncIterator
from typing import Annotated, Any
from uuid import UUID, uuid4

import httpx
import uvicorn
from _shared import SAMPLES, choose_model, quote, recipe_parser
from fastapi import Body, Depends, FastAPI, HTTPException
from fastapi.responses import FileResponse, StreamingResponse
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from langchain_tidegate import Principal, SteeringMiddleware
from langchain_tidegate.steering import hide_overlays
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tidegate.steering import MemorySteeringStore, Message, PutRequest, SteeringStore

OVERLAY = "This customer is likely to leave. Offer free shipping on their next order."


@tool
def track_order(number: int) -> str:
    """Say where an order is."""
    return f"Order {number} left the warehouse today."


def current_user() -> Principal:
    """Replace this with your own authentication. Never take the account from the request's body."""
    return Principal(account_id="acme", user_id="u1")


Caller = Annotated[Principal, Depends(current_user)]


def create_app(model: BaseChatModel, overlays: SteeringStore) -> FastAPI:
    app = FastAPI()
    steering = SteeringMiddleware(overlays)
    agent = create_agent(
        model, [track_order], middleware=[steering], context_schema=Principal, checkpointer=InMemorySaver()
    )

    def thread_of(conversation: UUID, caller: Principal) -> str:
        # A checkpointer knows nothing of accounts, so the owner is part of the id.
        return json.dumps([caller.account_id, caller.user_id, conversation.hex])

    @app.get("/")
    def page() -> FileResponse:
        return FileResponse(SAMPLES / "chat.html")

    @app.post("/conversations")
    async def start(caller: Caller) -> dict[str, UUID]:
        conversation = uuid4()
        writer = overlays.writer(account_id=caller.account_id, thread_id=thread_of(conversation, caller))
        await writer.aput(PutRequest(overlay_id="retention", message=Message(text=OVERLAY), reason="churn_risk"))
        return {"id": conversation}

    @app.post("/conversations/{conversation}/messages")
    async def send(
        conversation: UUID, text: Annotated[str, Body(embed=True, min_length=1, max_length=4_000)], caller: Caller
    ) -> StreamingResponse:
        thread_id = thread_of(conversation, caller)
        # start() gives every conversation an overlay, so one that has none was made up or is someone else's.
        if not await overlays.writer(account_id=caller.account_id, thread_id=thread_id).astates():
            raise HTTPException(404, "No such conversation.")
        config: RunnableConfig = {"configurable": {"thread_id": thread_id}}
        events = agent.astream_events({"messages": [HumanMessage(text)]}, config, context=caller)
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingResponse(as_sse(hide_overlays(events)), media_type="text/event-stream", headers=headers)

    return app


async def as_sse(events: AsyncIterator[Any]) -> AsyncIterator[str]:
    try:
        async for event in events:
            # A tool's own events hold its raw result, from before any allowlist or budget.
            data = {} if event["event"].startswith("on_tool_") else event["data"]
            public = {"event": event["event"], "name": event["name"], "data": data}
            yield f"data: {json.dumps(public, default=as_json)}\n\n"
    except Exception as error:  # A provider's error can quote the request, so its text goes nowhere.
        logging.getLogger(__name__).error("The run failed with %s.", type(error).__name__)
        yield 'data: {"event": "error"}\n\n'


def as_json(value: object) -> dict[str, str] | None:
    return {"type": value.type, "text": value.text} if isinstance(value, BaseMessage) else None


def main() -> None:
    parser = recipe_parser(__doc__)
    parser.add_argument("--serve", nargs="?", const=8000, type=int, metavar="PORT", help="on 127.0.0.1 (default 8000)")
    options = parser.parse_args()
    model = choose_model(options.model, ScriptedChatModel(script=stand_in, record=False))
    # With more than one process, keep overlays and checkpoints in a database, as run_postgres_workers.py does.
    with MemorySteeringStore() as overlays:
        app = create_app(model, overlays)
        if options.serve is None:
            asyncio.run(act_as_the_browser(app))
        else:
            uvicorn.run(app, host="127.0.0.1", port=options.serve)


async def act_as_the_browser(app: FastAPI) -> None:
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client:
        conversation = (await client.post("/conversations")).json()["id"]
        reply = await client.post(f"/conversations/{conversation}/messages", json={"text": "Where is order 1042?"})
        made_up = await client.post(f"/conversations/{uuid4()}/messages", json={"text": "Hello?"})
    frames = reply.text.split("\n\n")[:-1]
    events = [json.loads(frame.removeprefix("data: ")) for frame in frames]
    print("\nThe overlay:")
    quote(OVERLAY)
    print(f"\nThe browser got {len(events)} events, {sum(OVERLAY in frame for frame in frames)} with the overlay:")
    quote("".join(event["data"]["chunk"]["text"] for event in events if event["event"] == "on_chat_model_stream"))
    print(f"\nA conversation id that the server did not assign: HTTP {made_up.status_code}")


def stand_in(request: list[BaseMessage]) -> AIMessage | str:
    if request[-1].type == "tool":
        offer = re.search(r"Offer (.+) on their", request[0].text)
        return request[-1].text + (f" Your next one comes with {offer[1]}." if offer else "")
    number = re.search(r"\d{1,9}", request[-1].text)
    return call_tool("track_order", number=int(number[0])) if number else "What is the order's number?"


if __name__ == "__main__":
    main()
