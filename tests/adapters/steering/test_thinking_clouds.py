"""Claude's thinking through Bedrock's and Vertex's clients.

The locks leave out langchain-google-vertexai, since it would hold back Gemini's client. Install it to run its case.
"""

import io
import json
from contextlib import suppress
from types import SimpleNamespace

import langchain_aws
import pytest
from botocore.exceptions import ClientError
from langgraph.checkpoint.memory import InMemorySaver

from tests.adapters.claude_server import BETA, MODEL, ClaudeServer
from tests.adapters.steering.helpers import CALLER, CONFIG, steered_agent
from tests.steering.helpers import overlay

ON_BEDROCK = f"us.anthropic.{MODEL}"
DROPPING = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}


class Runtime:
    """Stands in for boto3's client, and hands its requests to the server."""

    meta = SimpleNamespace(region_name="us-east-1")

    def __init__(self, claude):
        self._claude = claude

    def _answer(self, body):
        status, reply = self._claude.answer(body, body.get("anthropic_beta", []))
        if status != 200:
            raise ClientError({"Error": {"Code": "ValidationException", "Message": reply["error"]["message"]}}, "Call")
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


def on_bedrock(name, model=ON_BEDROCK, **options):
    def make(claude):
        client = Runtime(claude)
        cls = getattr(langchain_aws, name)
        return cls(model=model, client=client, bedrock_client=client, region_name="us-east-1", **options)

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


def across_a_put(client, store, writer):
    with ClaudeServer() as claude:
        agent = steered_agent(client(claude), store, checkpointer=InMemorySaver())
        for text in ("one", "two", "three"):
            with suppress(ClientError):
                agent.invoke({"messages": [text]}, CONFIG, context=CALLER)
            writer.put(overlay())
    return claude.requests


FIELDS = {"ChatBedrockConverse": "additional_model_request_fields", "ChatBedrock": "model_kwargs"}


@pytest.mark.parametrize(("name", "key"), FIELDS.items())
def test_bedrock_keeps_the_users_betas(store, writer, name, key):
    last = across_a_put(on_bedrock(name, **{key: {"anthropic_beta": ["mine"]}}), store, writer)[-1]
    assert (last.body["thinking"], last.betas) == (DROPPING, ["mine", BETA])


@pytest.mark.parametrize("name", FIELDS)
@pytest.mark.parametrize("model", ["claude-opus-5-20260101-v1:0", "claude-3-7-sonnet-20250219-v1:0"])
def test_bedrock_gets_no_setting_for_an_older_model_and_a_refusal_is_met(store, writer, name, model):
    requests = across_a_put(on_bedrock(name, f"anthropic.{model}"), store, writer)
    assert [(each.betas, bool(each.error)) for each in requests] == [([], False), ([], True), ([], False), ([], False)]
    assert requests[-1].kept == ["thought 2"]


@pytest.mark.parametrize(("name", "key"), FIELDS.items())
def test_a_user_who_asks_bedrock_for_the_error_gets_it(store, writer, name, key):
    thinking = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}}
    requests = across_a_put(on_bedrock(name, **{key: {"thinking": thinking, "anthropic_beta": [BETA]}}), store, writer)
    assert [bool(each.error) for each in requests] == [False, True, True]
