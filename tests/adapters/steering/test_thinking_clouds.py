"""Claude's thinking through Bedrock's and Vertex's clients.

The locks leave out langchain-google-vertexai, since it would hold back Gemini's client. Install it to run its case.
"""

import io
import json
from types import SimpleNamespace

import langchain_aws
import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver

from langchain_tidegate._messages import editable_on_bedrock
from tests.adapters.claude_server import BETA, MODEL, ClaudeServer
from tests.adapters.steering.helpers import CALLER, CONFIG, steered_agent
from tests.steering.helpers import overlay

ON_BEDROCK = f"us.anthropic.{MODEL}"
DROPPING = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
REASONING = {"type": "reasoning_content", "reasoning_content": {"text": "Hm.", "signature": "s"}}
HISTORY = [HumanMessage("one"), AIMessage([REASONING, "ok"]), HumanMessage("two")]


@pytest.mark.parametrize(
    ("model", "binds"),
    [
        (ON_BEDROCK, True),
        ("global.anthropic.claude-fable-5-1-v1:0", True),
        ("anthropic.claude-opus-6", True),
        ("anthropic.claude-opus-5-20260101-v1:0", False),
        ("anthropic.claude-3-7-sonnet-20250219-v1:0", False),
        ("deepseek.r1-v1:0", False),
    ],
)
def test_bedrock_gets_the_setting_only_for_a_model_that_binds_its_thinking(model, binds):
    fields = {"thinking": {"type": "adaptive"}, "anthropic_beta": ["mine"]}
    changes = {"thinking": DROPPING, "anthropic_beta": ["mine", BETA]} if binds else {}
    assert editable_on_bedrock(model, HISTORY, fields) == (HISTORY, changes)
    assert editable_on_bedrock(model, HISTORY[:1], fields) == (HISTORY[:1], {})


def test_bedrock_gets_no_blocks_with_thinking_off():
    call = {"name": "look_up", "args": {}, "id": "1"}
    history = [*HISTORY, AIMessage([REASONING]), AIMessage([REASONING], tool_calls=[call])]
    messages, changes = editable_on_bedrock(ON_BEDROCK, history, {"thinking": {"type": "disabled"}})
    assert ([message.content for message in messages], changes) == (["one", ["ok"], "two", []], {})


class Runtime:
    """Stands in for boto3's client, and hands its requests to the server."""

    meta = SimpleNamespace(region_name="us-east-1")

    def __init__(self, claude):
        self._claude = claude

    def _answer(self, body):
        status, reply = self._claude.answer(body, body.get("anthropic_beta", []))
        assert status == 200, reply
        return reply

    def invoke_model(self, body, **_):
        return {"body": io.BytesIO(json.dumps(self._answer(json.loads(body))).encode())}

    def converse(self, messages, system=(), **options):
        def block(part):
            signed = part.get("reasoningContent", {}).get("reasoningText")
            return {"type": "thinking", **signed} if signed else {"type": "text", **part}

        messages = [{**message, "content": list(map(block, message["content"]))} for message in messages]
        body = {"system": list(system), "messages": messages, **options.get("additionalModelRequestFields", {})}
        thinking, text = self._answer(body)["content"]
        signed = {"text": thinking["thinking"], "signature": thinking["signature"]}
        content = [{"reasoningContent": {"reasoningText": signed}}, {"text": text["text"]}]
        usage = {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}
        return {"output": {"message": {"role": "assistant", "content": content}}, "usage": usage}


def on_bedrock(name, **options):
    def make(claude):
        client = Runtime(claude)
        cls = getattr(langchain_aws, name)
        return cls(model=ON_BEDROCK, client=client, bedrock_client=client, region_name="us-east-1", **options)

    return make


def anthropic_on_bedrock(_):
    return langchain_aws.ChatAnthropicBedrock(model=ON_BEDROCK, max_tokens=2048)


def on_vertex(claude):
    garden = pytest.importorskip("langchain_google_vertexai.model_garden")
    credentials = pytest.importorskip("google.auth.credentials").AnonymousCredentials()
    place = {"project": "p", "location": "us-east5", "api_endpoint": claude.url}
    return garden.ChatAnthropicVertex(model=MODEL, access_token="unused", credentials=credentials, **place)


CLIENTS = {
    "ChatBedrockConverse": on_bedrock("ChatBedrockConverse"),
    "ChatBedrock": on_bedrock("ChatBedrock"),
    "ChatBedrock over Converse": on_bedrock("ChatBedrock", beta_use_converse_api=True),
    "ChatAnthropicBedrock": anthropic_on_bedrock,
    "ChatAnthropicVertex": on_vertex,
}


@pytest.mark.parametrize("client", CLIENTS.values(), ids=CLIENTS)
def test_a_conversation_goes_on_after_a_put(client, store, writer, monkeypatch):
    with ClaudeServer() as claude:
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "unused")
        monkeypatch.setenv("AWS_REGION", "us-east-1")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", claude.url)
        agent = steered_agent(client(claude), store, checkpointer=InMemorySaver())
        for text in ("one", "two", "three"):
            agent.invoke({"messages": [text]}, CONFIG, context=CALLER)
            writer.put(overlay())

    assert [request.betas for request in claude.requests] == [[], [BETA], [BETA]]
    assert (claude.requests[-1].dropped, claude.requests[-1].kept) == (["thought 1"], ["thought 2"])
