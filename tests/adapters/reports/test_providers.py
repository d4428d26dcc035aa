"""Usage and names as a provider's real client reports them."""

import json

import httpx
import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from tests.adapters.reports.helpers import QUESTION, callback, config, echo, evidence, measured

USAGE = {
    "prompt_tokens": 900,
    "completion_tokens": 20,
    "total_tokens": 920,
    "prompt_tokens_details": {"cached_tokens": 800},
    "completion_tokens_details": {"reasoning_tokens": 5},
}


def complete(request):
    asked = json.loads(request.content)
    call = {"index": 0, "id": "CANARY", "type": "function", "function": {"name": "echo", "arguments": '{"text":"a"}'}}
    message = {"role": "assistant", "content": "CANARY"} | (
        {"tool_calls": [call]} if len(asked["messages"]) == 1 else {}
    )
    choice = {"index": 0, "finish_reason": "stop", "delta" if asked.get("stream") else "message": message}
    body = {"id": "CANARY", "model": "CANARY", "system_fingerprint": "CANARY", "choices": [choice], "usage": USAGE}
    if asked.get("stream"):
        return httpx.Response(200, text=f"data: {json.dumps(body)}\n\ndata: [DONE]\n\n")
    return httpx.Response(200, json=body)


def time_out(request):
    raise httpx.ReadTimeout("CANARY")


def openai_agent(server):
    transport = httpx.MockTransport(server)
    model = ChatOpenAI(
        model="configured-model",
        api_key="CANARY",
        max_retries=0,
        http_client=httpx.Client(transport=transport),
        http_async_client=httpx.AsyncClient(transport=transport),
    )
    return create_agent(model, [echo])


def test_usage_is_the_providers_and_the_name_is_the_configured_one(sink, run):
    with callback(sink) as handler:
        run(openai_agent(complete), QUESTION, config(handler))
    figures = measured(sink.sample)
    assert (figures["total_tokens"], figures["cache_read_tokens"], figures["tool_calls"]) == (1840, 1600, 1)
    assert [(each.model, each.reasoning_tokens) for each in evidence(sink.sample, "usage")] == [
        ("configured-model", 5)
    ] * 2
    assert b"CANARY" not in sink.documents[0]


def test_a_providers_timeout_is_a_timeout(sink):
    with callback(sink) as handler, pytest.raises(Exception, match="timed out"):
        openai_agent(time_out).invoke(QUESTION, config(handler))
    assert sink.sample.target_error_class == "timeout"
