"""The payloads that the providers' own clients build. Each client stops where it would send one."""

import json
from itertools import pairwise

import pytest
from langchain.agents.middleware import ModelFallbackMiddleware
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import ConfigurableField
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from tests.adapters.steering.helpers import (
    CANARY,
    PIXEL,
    assert_append_only,
    block,
    calls,
    say,
    scripted,
    steered_agent,
)
from tests.steering.helpers import TAIL, overlay
from tidegate.steering import OverlayLostError

PICTURE = [{"type": "text", "text": "two"}, {"type": "image", "base64": PIXEL, "mime_type": "image/png"}]
CLIENTS = {
    "openai-chat": lambda **more: ChatOpenAI(model="gpt-4.1", api_key="unused", use_responses_api=False, **more),
    "openai-responses": lambda **more: ChatOpenAI(model="gpt-4.1", api_key="unused", use_responses_api=True, **more),
    "anthropic": lambda: ChatAnthropic(model="claude-sonnet-4-5", api_key="unused"),
    "gemini": lambda: ChatGoogleGenerativeAI(model="gemini-2.5-flash", api_key="unused"),
}

WRAPPERS = {
    "bind": lambda model: model.bind(temperature=0),
    "fallbacks, configured": lambda model: model.with_fallbacks([scripted()]).with_config(tags=["a"]),
    "alternatives": lambda model: model.configurable_alternatives(ConfigurableField(id="model")),
}


@pytest.fixture(autouse=True)
def payloads(monkeypatch):
    built = []

    def generate(self, messages, stop=None, run_manager=None, **options):
        if isinstance(self, ChatGoogleGenerativeAI):
            request = self._prepare_request(messages, **options)
            payload = {"system": request["config"].system_instruction, "messages": request["contents"]}
        else:
            payload = self._get_request_payload(messages, **options)
        built.append(
            json.loads(json.dumps(payload, default=lambda part: part.model_dump(mode="json", exclude_none=True)))
        )
        return ChatResult(generations=[ChatGeneration(message=AIMessage("ok"))])

    for client in [ChatOpenAI, ChatAnthropic, ChatGoogleGenerativeAI]:
        monkeypatch.setattr(client, "_generate", generate)
    return built


@pytest.fixture(params=CLIENTS, scope="module")
def client(request):
    return CLIENTS[request.param]()


def outline(payload):
    """Any provider's payload as a list of (role, part), where a part is its text or its kind."""
    system = payload.get("system")
    turns = payload.get("messages") or payload["input"]
    if system:
        turns = [{"role": "system", "content": system["parts"] if isinstance(system, dict) else system}, *turns]
    parts = []
    for turn in turns:
        content = [turn] if turn.get("role") in (None, "tool") else turn.get("content") or turn.get("parts") or []
        content = [{"text": content}] if isinstance(content, str) else [*content, *turn.get("tool_calls", [])]
        parts += [describe(turn.get("role"), part) for part in content]
    return parts


def describe(role, part):
    marks = {part.get("type"), part.get("role"), *part}
    if "text" in part:
        return {"model": "assistant"}.get(role, role), part["text"]
    if marks & {"tool", "tool_result", "function_response", "function_call_output"}:
        return "tool", "RESULT"
    if marks & {"function", "tool_use", "function_call"}:
        return "assistant", "CALL"
    assert PIXEL[:30] in json.dumps(part)
    return role, "IMAGE"


@pytest.mark.parametrize("prompt", ["You help.", None])
@pytest.mark.parametrize("multimodal", [False, True])
def test_an_overlay_on_a_user_turn_is_there_once_and_stays(client, payloads, store, writer, prompt, multimodal):
    agent = steered_agent(client, store, system_prompt=prompt, checkpointer=InMemorySaver())
    say(agent, "one")
    writer.put(overlay("rule", CANARY, TAIL))
    say(agent, HumanMessage(PICTURE if multimodal else "two"))
    say(agent, "three")

    added = f"\n\n{block(CANARY)}"
    assert outline(payloads[2]) == [
        *([("system", prompt)] if prompt else []),
        *(("user", "one"), ("assistant", "ok")),
        *([("user", "two"), ("user", "IMAGE"), ("user", added)] if multimodal else [("user", f"two{added}")]),
        *(("assistant", "ok"), ("user", "three")),
    ]
    turns = [payload.get("messages") or payload["input"] for payload in payloads]
    assert_append_only(turns)
    assert all(earlier["role"] != later["role"] for earlier, later in pairwise(turns[2]))


@pytest.mark.parametrize("prompt", ["You help.", None])
@pytest.mark.parametrize("multimodal", [False, True])
def test_two_prefix_overlays_make_one_leading_system_message(client, payloads, store, writer, prompt, multimodal):
    writer.put(overlay("a", "First.", role="assistant"))
    writer.put(overlay("b", "Second.", role="developer"))
    say(steered_agent(client, store, system_prompt=prompt), HumanMessage(PICTURE if multimodal else "two"))
    system = "\n\n".join(filter(None, [prompt, "First.", "Second."]))
    assert outline(payloads[0]) == [("system", system), ("user", "two"), *[("user", "IMAGE")] * multimodal]


@pytest.mark.parametrize("content", ["shipped", PICTURE], ids=["text", "multimodal"])
def test_an_overlay_on_tool_results_follows_them_all(client, payloads, store, writer, content):
    results = [ToolMessage(content, tool_call_id=f"call{n}", name="look_up") for n in (1, 2)]
    agent = steered_agent(client, store, checkpointer=InMemorySaver())
    writer.put(overlay("rule", CANARY, TAIL))
    say(agent, "one", calls(1, 2), *results)
    say(agent, "two")

    assert [part for part in outline(payloads[1]) if part[1] != "IMAGE"] == [
        *(("user", "one"), ("assistant", "CALL"), ("assistant", "CALL"), ("tool", "RESULT"), ("tool", "RESULT")),
        *(("user", block(CANARY)), ("assistant", "ok"), ("user", "two")),
    ]
    assert_append_only([payload.get("messages") or payload["input"] for payload in payloads])


@pytest.mark.parametrize("name", ["openai-chat", "openai-responses"])
def test_native_roles_reach_openai(payloads, store, writer, name):
    roles = ["system", "developer", "assistant", "user"]
    for role in roles:
        writer.put(overlay(role, role, TAIL, role=role))
    say(steered_agent(CLIENTS[name](), store, steering={"delivery": "native"}), "hi")
    assert outline(payloads[0]) == [("user", "hi"), *zip(roles, roles, strict=True)]


@pytest.mark.parametrize("as_fallback", [False, True])
def test_a_native_overlay_that_gemini_would_drop_is_refused(payloads, store, writer, as_fallback):
    writer.put(overlay("rule", CANARY, TAIL))
    gemini = CLIENTS["gemini"]()
    model, after = (scripted(TimeoutError()), [ModelFallbackMiddleware(gemini)]) if as_fallback else (gemini, [])
    with pytest.raises(OverlayLostError, match="portable"):
        say(steered_agent(model, store, after=after, steering={"delivery": "native"}), "hi")
    assert payloads == []


@pytest.mark.parametrize("as_fallback", [False, True])
def test_a_late_overlay_is_sent_by_a_client_that_chains_responses(payloads, store, writer, as_fallback):
    chaining = ChatOpenAI(model="gpt-4.1", api_key="unused", use_previous_response_id=True)
    broken = scripted(*[TimeoutError()] * 2)
    model, after = (broken, [ModelFallbackMiddleware(chaining)]) if as_fallback else (chaining, [])
    agent = steered_agent(model, store, after=after)
    history = ["one", AIMessage("ok", response_metadata={"id": "resp_1"}), "two"]
    say(agent, *history)
    writer.put(overlay("rule", CANARY))
    with pytest.warns(UserWarning, match="use_previous_response_id"):
        say(agent, *history)

    assert [payload.get("previous_response_id") for payload in payloads] == ["resp_1", None]
    assert [part["role"] for part in payloads[1]["input"]] == ["system", "user", "assistant", "user"]
    assert outline(payloads[1])[0] == ("system", CANARY)
    assert chaining.use_previous_response_id


@pytest.mark.parametrize(("side", "cached"), [("after", "You help.\n\nPrefix."), ("before", "You help.")])
def test_anthropic_prompt_caching_keeps_its_breakpoints(payloads, store, writer, side, cached):
    writer.put(overlay("a", "Prefix."))
    options = {side: [AnthropicPromptCachingMiddleware()], "checkpointer": InMemorySaver()}
    agent = steered_agent(CLIENTS["anthropic"](), store, system_prompt="You help.", **options)
    say(agent, "one")
    writer.put(overlay("b", CANARY, TAIL))
    say(agent, "two")
    say(agent, "three")

    for payload in payloads:
        assert payload["system"] == payloads[0]["system"]
        assert "".join(part["text"] for part in payload["system"]) == "You help.\n\nPrefix."
        assert [part["text"] for part in payload["system"] if "cache_control" in part] == [cached]
        assert payload["cache_control"]["type"] == "ephemeral"
    assert_append_only([payload["messages"] for payload in payloads])
    assert json.dumps(payloads[2]).count(CANARY) == 1


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapper_does_not_hide_that_gemini_would_drop_an_overlay(payloads, store, writer, wrapper):
    writer.put(overlay("rule", CANARY, TAIL))
    with pytest.raises(OverlayLostError, match="portable"):
        say(steered_agent(WRAPPERS[wrapper](CLIENTS["gemini"]()), store, steering={"delivery": "native"}), "hi")
    assert payloads == []


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapper_does_not_hide_that_a_client_chains_responses(payloads, store, writer, wrapper):
    chaining = ChatOpenAI(model="gpt-4.1", api_key="unused", use_previous_response_id=True)
    writer.put(overlay("rule", CANARY))
    history = ["one", AIMessage("ok", response_metadata={"id": "resp_1"}), "two"]
    with pytest.warns(UserWarning, match="use_previous_response_id"):
        say(steered_agent(WRAPPERS[wrapper](chaining), store), *history)
    assert outline(payloads[0])[0] == ("system", CANARY)
    assert chaining.use_previous_response_id
