"""The providers' real clients, and where each puts things in a request.

`make record` takes its endpoint from these variables. The model must call a tool when it is offered one, and copy the
arguments that the user spells out.

| Variable | Default | Meaning |
|---|---|---|
| `TIDEGATE_MODEL_URL` | required | The server, with or without a final `/v1` |
| `TIDEGATE_MODEL` | required | The model's name there |
| `TIDEGATE_MODEL_KEY` | a placeholder | The API key. The providers' own variables are not used for it |
| `TIDEGATE_MODEL_MAX_TOKENS` | 80 | The limit on a reply that calls a tool. An answer gets a fifth |
| `TIDEGATE_MODEL_TEMPERATURE` | 0 | Set it empty to send none |

Raise the limit for a model that reasons or talks before a call. For an endpoint that speaks only some of the APIs, add
`ARGS="-k openai"`, `ARGS="-k openai-chat"` or `ARGS="-k anthropic"`. A cassette is replaced only when its test passes,
and replay takes the model's name and settings from it.

SmolLM2's own chat template drops tools, so serve it with one that lists them (`llama-server --jinja
--chat-template-file`). Recording has been tried only against llama.cpp. If you commit another model's recordings, name
that model in docs/contributing.md.
"""

import os
from dataclasses import dataclass, field

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI

CLIENTS = ["openai-chat", "openai-responses", "anthropic"]
NOWHERE = "http://model.invalid"
NO_KEY = "not-a-real-key"


@dataclass(frozen=True)
class Endpoint:
    """A server and the settings of its model. `url` is what comes before `/v1`."""

    model: str
    url: str = NOWHERE
    key: str = field(default=NO_KEY, repr=False)
    max_tokens: int = 80
    temperature: float | None = 0.0

    @classmethod
    def from_environment(cls):
        """The endpoint to record from. It has no default, and the providers' own variables are never read."""
        if missing := [name for name in ("TIDEGATE_MODEL_URL", "TIDEGATE_MODEL") if not os.environ.get(name)]:
            pytest.fail(f"To record, set {' and '.join(missing)}. See docs/contributing.md.", pytrace=False)
        temperature = os.environ.get("TIDEGATE_MODEL_TEMPERATURE", cls.temperature)
        return cls(
            model=os.environ["TIDEGATE_MODEL"],
            url=os.environ["TIDEGATE_MODEL_URL"].rstrip("/").removesuffix("/v1"),
            key=os.environ.get("TIDEGATE_MODEL_KEY") or NO_KEY,
            max_tokens=int(os.environ.get("TIDEGATE_MODEL_MAX_TOKENS") or cls.max_tokens),
            temperature=None if temperature == "" else float(temperature),
        )

    @classmethod
    def from_request(cls, body):
        """The settings that a recorded request was made with, so that replay needs no variables."""
        limit = body.get("max_tokens") or body.get("max_completion_tokens") or body["max_output_tokens"]
        return cls(model=body["model"], max_tokens=limit, temperature=body.get("temperature"))


def connect(client, endpoint):
    settings = {
        "model": endpoint.model,
        "api_key": endpoint.key,
        "max_tokens": endpoint.max_tokens,
        "temperature": endpoint.temperature,
        "max_retries": 0,
        "stream_usage": True,
        # The clients share pools between instances, and a kept connection would outlive its event loop.
        "default_headers": {"Connection": "close"},
    }
    if client == "anthropic":
        return ChatAnthropic(base_url=endpoint.url, **settings)
    return ChatOpenAI(base_url=f"{endpoint.url}/v1", use_responses_api=client == "openai-responses", **settings)


def turns(body):
    """A request of any of the three APIs as pairs of role and text, with `call` and `tool` for calls and results."""
    pairs = [("system", _text(body["system"]))] if "system" in body else []
    for item in body.get("messages") or body["input"]:
        content = item.get("content") or []
        parts = [content] if isinstance(content, str) else content
        for part in [*parts, *item.get("tool_calls", ())] if "role" in item else [item]:
            pairs += _turn(item.get("role"), part)
    return pairs


def _turn(role, part):
    match part:
        case str(text) | {"text": text}:
            return [("system" if role == "developer" else role, text)]
        case {"type": "tool_result", "content": result} | {"type": "function_call_output", "output": result}:
            return [("tool", _text(result))]
        case {"type": "tool_use" | "function_call", "name": name} | {"function": {"name": name}}:
            return [("call", name)]
    return []  # such as reasoning


def _text(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)
