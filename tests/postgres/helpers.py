"""The smallest chunks, searches and overlays that these tests and the load benchmark need."""

import time

from tidegate import Principal
from tidegate.knowledge import Citation, KnowledgeChunk, KnowledgeRequest
from tidegate.steering import Message, PutRequest

CALLER = Principal(account_id="acme")
REFUNDS = KnowledgeRequest(account_id="acme", query="refunds", max_chunks=10_000)


def chunk(chunk_id, text="Refunds take five days.", *, source_id="policy", permissions=()):
    return KnowledgeChunk(
        chunk_id=chunk_id,
        source_id=source_id,
        citation=Citation(source_id=source_id, label="Policy"),
        text=text,
        trust="retrieved",
        sensitivity="internal",
        permissions=permissions,
    )


def overlay(overlay_id, text="Be brief."):
    return PutRequest(overlay_id=overlay_id, message=Message(text=text), reason="test")


def found(store):
    return {chunk.chunk_id for chunk in store.retrieve(REFUNDS, principal=CALLER)}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
