"""Usage and names as a provider's real client reports them."""

import asyncio
import json

import httpx
import pytest
from langchain.agents import create_agent
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

from langchain_tidegate.testing import ScriptedChatModel
from tests.adapters.loopback import Loopback, server_sent
from tests.adapters.reports.helpers import (
    QUESTION,
    agent,
    callback,
    config,
    echo,
    evidence,
    measured,
    reply,
    statuses,
    watch,
)
from tests.integration.clients import Endpoint, connect
from tidegate.evals import TokenUsage, forbidden_tool, token_budget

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


class Canned(Loopback):
    """Gives every request one reply: `body`, or the `events` of a stream."""

    def __init__(self, body, events=()):
        super().__init__()
        self.body, self.events = body, events

    def respond(self, path, headers, body):
        self.requests.append(body)
        if body.get("stream"):
            return 200, *server_sent((event.get("type", ""), json.dumps(event)) for event in self.events)
        return 200, "application/json", json.dumps(self.body).encode()

    def agent(self, client, **settings):
        return create_agent(connect(client, Endpoint("m", self.url)).model_copy(update=settings), [echo])


def anthropic(five_minutes, one_hour):
    totals = {
        "input_tokens": 70,
        "output_tokens": 20,
        "cache_read_input_tokens": 800,
        "cache_creation_input_tokens": 30,
    }
    split = {"ephemeral_5m_input_tokens": five_minutes, "ephemeral_1h_input_tokens": one_hour}
    text = {"type": "text", "text": "Hi."}
    body = {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": [text]}
    body["usage"] = totals | {"cache_creation": split}
    events = [
        {"type": "message_start", "message": body | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": text | {"text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi."}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": totals},
        {"type": "message_stop"},
    ]
    return Canned(body, events)


def chat(tier="default", **fields):
    message = {"role": "assistant", "content": "Hi."} | fields
    body, choice = (
        {"id": "1", "model": "m", "service_tier": tier, "usage": USAGE},
        {"index": 0, "finish_reason": "stop"},
    )
    return Canned(
        body | {"choices": [choice | {"message": message}]}, [body | {"choices": [choice | {"delta": message}]}]
    )


def responses(tier="default", block=None):
    content = [block or {"type": "output_text", "text": "Hi.", "annotations": []}]
    usage = {"input_tokens": 900, "output_tokens": 20, "total_tokens": 920}
    usage |= {"input_tokens_details": {"cached_tokens": 800}, "output_tokens_details": {"reasoning_tokens": 5}}
    body = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "service_tier": tier, "usage": usage}
    body["output"] = [
        {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
    ]
    return Canned(body, [{"type": "response.completed", "response": body}])


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("split", [(30, 0), (0, 30), (10, 20)])
def test_claudes_cache_writes_count_whatever_their_lifetime(split, streaming):
    with anthropic(*split) as server:
        seen, sample = watch(server.agent("anthropic", streaming=streaming))
    assert seen.usage == TokenUsage(input_tokens=900, output_tokens=20, cache_read_tokens=800, cache_creation_tokens=30)
    assert evidence(sample, "usage")[0].cache_creation_tokens == 30


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("tier", ["default", "flex", "priority"])
@pytest.mark.parametrize(("client", "serve"), [("openai-chat", chat), ("openai-responses", responses)])
def test_openais_details_count_on_every_service_tier(client, serve, tier, streaming):
    with serve(tier) as server:
        seen, _ = watch(server.agent(client, streaming=streaming))
    assert seen.usage == TokenUsage(input_tokens=900, output_tokens=20, cache_read_tokens=800, reasoning_tokens=5)


@pytest.mark.parametrize("streaming", [False, True])
def test_a_hit_in_the_llm_cache_spends_nothing_and_leaves_the_first_call_as_it_was(sink, streaming):
    seen = []
    with chat() as server, callback(sink, token_budget(920), seen.append) as handler:
        cached = server.agent("openai-chat", cache=InMemoryCache(), streaming=streaming)
        twice = RunnableLambda(lambda _: [cached.invoke(QUESTION) for _ in range(2)])
        twice.invoke(None, config(handler))
        asyncio.run(cached.ainvoke(QUESTION, config(handler)))
    assert len(server.requests) == 1
    assert [[call.cached for call in each.model_calls] for each in seen] == [[False, True], [True]]
    assert [measured(sample)["total_tokens"] for sample in sink.samples] == [920, 0]
    assert [statuses(sample)["token_budget"] for sample in sink.samples] == ["pass", "pass"]


def test_a_stream_that_breaks_keeps_the_usage_that_it_told():
    class Breaks(ScriptedChatModel):
        def _stream(self, *args, **kwargs):
            yield ChatGenerationChunk(message=AIMessageChunk("", usage_metadata=reply(tokens=(900, 1)).usage_metadata))
            raise ConnectionError

    ask = RunnableLambda(lambda _: list(Breaks(script=["unused"]).stream("hi")))
    (call,) = watch(ask.with_fallbacks([RunnableLambda(lambda _: "Sorry.")]))[0].model_calls
    assert (call.is_error, call.usage.input_tokens) == (True, 900)


def test_arguments_that_are_not_json_are_an_error_and_still_forbidden(sink, run):
    call = {"index": 0, "id": "1", "type": "function", "function": {"name": "echo", "arguments": "CANARY"}}
    with chat(tool_calls=[call]) as server, callback(sink, forbidden_tool("echo", name="avoided")) as handler:
        run(server.agent("openai-chat"), QUESTION, config(handler))
    assert (measured(sink.sample)["tool_errors"], statuses(sink.sample)) == (1, {"avoided": "fail"})
    assert b"CANARY" not in sink.documents[0]


@pytest.mark.parametrize("version", ["v0", "responses/v1", "v1"])
def test_openais_refusal_is_the_answer(version):
    with chat(content=None, refusal="No.") as one, responses(block={"type": "refusal", "refusal": "No."}) as other:
        agents = one.agent("openai-chat"), other.agent("openai-responses", output_version=version)
        assert [watch(each)[0].answer for each in agents] == ["No.", "No."]


@pytest.mark.parametrize(
    "message",
    [
        AIMessage([{"type": "output_text", "text": "30 "}, {"type": "text", "text": "days"}]),
        AIMessage([{"type": "reasoning", "text": "Hm."}, {"type": "thinking", "thinking": "Hm."}, "30 days"]),
        AIMessage([{"type": "non_standard", "value": {"type": "output_text", "text": "30 days"}}]),
        AIMessage([{"type": "text-plain", "text": "30 days", "mime_type": "text/plain"}]),
        AIMessage([{"text": "30 days"}]),
        AIMessage("", additional_kwargs={"audio": {"id": "1", "transcript": "30 days"}}),
    ],
)
def test_the_answer_is_the_text_of_any_kind_of_block(message):
    seen, _ = watch(agent([message]))
    assert seen.answer == seen.messages[-1]["content"] == "30 days"


@pytest.mark.parametrize(
    "block",
    [
        {"type": "search_result", "source": "a", "title": "b", "content": [{"type": "text", "text": "30 days"}]},
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "30 days"}},
        {"type": "custom_tool_call_output", "output": "30 days"},
    ],
)
def test_so_is_a_tools_result(block):
    @tool
    def look_up() -> list:
        """Find the policy."""
        return [block]

    seen, _ = watch(agent([reply("", ("look_up", {})), "done"], [look_up]))
    assert seen.tool_calls[0].result.strip() == "30 days"
