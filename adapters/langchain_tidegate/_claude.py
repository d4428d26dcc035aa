"""Claude's clients, set to have the API drop stale thinking.

Claude binds each thinking block to all that came before it, and refuses a request in which that has changed. The
history does not tell which blocks are stale, so the API is asked to drop those that are. A request's settings come from
the client's fields, `bind`, `model_settings` and the run's config, and are known only as it is sent. So a subclass of
the client adds the setting there. The private names that it overrides are tested in `tests/adapters/steering`.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel

from langchain_tidegate._compat import map_clients
from langchain_tidegate._messages import holds_thinking

Model = TypeVar("Model")

_BETA = "thinking-binding-controls-2026-08-01"
_BETA_HEADER = "anthropic-beta"
_VERSION = re.compile(r"claude-(?:(?:opus|sonnet|haiku|instant)-)?v?(\d\d?)(?!\d)(?:[-.](\d\d?)(?!\d))?")


def drop_stale_thinking(model: Model) -> Model:
    """Return `model`, set so that Claude drops the thinking blocks that an edit made stale instead of refusing them.

    From version 5.1, Claude binds each thinking block to the system prompt, the tools and the messages before it, and
    its API refuses a request in which any of those has changed. A late put in the prefix is such a change, and so are a
    replacement, a deactivation, an erasure and an expiry. The middleware applies this function itself. Call it in a
    graph built by hand, or if you remove the middleware, since an edited conversation needs it for good.

    Each request that holds thinking gets `thinking.block_binding.prefix_mismatch_behavior="drop_block"` and the beta
    `thinking-binding-controls-2026-08-01`, beside your own settings and betas. A gateway must pass them on. The
    thinking type defaults to `adaptive`. Claude still reads the thinking from before the first changed message, and
    what it writes after the change. So prefer `after_ingress_tail` in mid-conversation: a new overlay there changes no
    earlier message, unless the last tool result cannot take it. Blocks that other middleware made stale are dropped
    too. The state and the client's history keep every block.

    The setting is sent when all of these hold:

    - The model's name has "claude" in it, in any case, and no version before 5 (before 5.1 on Bedrock).
    - Thinking is not `disabled` or `between_tools`. If you set `prefix_mismatch_behavior="error"`, you get the error.
    - The client is `ChatAnthropic` or one of langchain-aws's. It may be inside `bind`, `with_config`, `with_fallbacks`
      or the `configurable_` methods, or be swapped in by later middleware.

    In other cases, such as an alias, a wrapper of your own or a configurable `init_chat_model`, the middleware sends a
    refused request once more without thinking. The reply gets `tidegate_earlier_thinking_left_out` in its
    `response_metadata`, and later requests leave out only the thinking before it. A change thus costs one refusal, or
    one in every turn if your client resends the history without metadata. A fallback that hides the refusal from the
    middleware prevents this. This function alone makes no second call, so there you must set `block_binding` and the
    beta, or leave out the thinking, yourself.

    The tests use the real clients and a local server that follows Anthropic's documentation, not the live services.

    Args:
        model: A chat model, before you put it in a chain. It is not changed, and another provider's is returned as it
            is.

    Example:
        >>> drop_stale_thinking(model).invoke("Hi").text
        'Done.'
    """
    fitted: Model = map_clients(model, _view)
    return fitted


def _thinking_setting(model: str, given: Mapping[str, Any] | None, *, on_cloud: bool) -> dict[str, Any] | None:
    """The `thinking` parameter that has stale blocks dropped, or None if the `given` one must stay."""
    name = model.lower()
    version = _VERSION.search(name)
    # Anthropic's API takes the setting for any Claude. A cloud may refuse it before 5.1, the first that needs it.
    is_older = version and (int(version[1]), int(version[2] or 0)) < ((5, 1) if on_cloud else (5, 0))
    # Every model that binds its thinking thinks by default. With thinking off, the API refuses the setting.
    thinking = given or {"type": "adaptive"}
    if "claude" not in name or is_older or thinking.get("type") not in ("adaptive", "enabled"):
        return None
    binding = thinking.get("block_binding") or {}
    if binding.get("prefix_mismatch_behavior"):
        return None
    return {**thinking, "block_binding": {**binding, "prefix_mismatch_behavior": "drop_block"}}


def _anthropic_payload(payload: dict[str, Any], headers: Mapping[str, str] | None, *, on_cloud: bool) -> dict[str, Any]:
    """The arguments of Anthropic's `messages.create`, with the setting. `headers` are the client's own."""
    body = payload.get("extra_body") or {}
    thinking = _thinking_setting(payload["model"], body.get("thinking", payload.get("thinking")), on_cloud=on_cloud)
    if thinking is None or not any(holds_thinking(message["content"]) for message in payload["messages"]):
        return payload
    # The client sends the first of these that is set, and the call's own header overrides the others.
    extra = payload.get("extra_headers") or {}
    betas = _betas_in(extra) or payload.get("betas") or _betas_in(headers or {})
    extra = {name: value for name, value in extra.items() if name.lower() != _BETA_HEADER}
    setting = {"extra_body": {**body, "thinking": thinking}} if "thinking" in body else {"thinking": thinking}
    return {**payload, **setting, "extra_headers": {**extra, _BETA_HEADER: ",".join(_with_beta(betas))}}


def _bedrock_fields(model: str, messages: Any, fields: Mapping[str, Any]) -> dict[str, Any]:
    """What to set among the model's own `fields` on Bedrock."""
    thinking = _thinking_setting(model, fields.get("thinking"), on_cloud=True)
    if thinking is None or not any(holds_thinking(message.content) for message in messages):
        return {}
    return {"thinking": thinking, "anthropic_beta": _with_beta(fields.get("anthropic_beta") or ())}


def _betas_in(headers: Mapping[str, Any]) -> list[str]:
    values = [value for name, value in headers.items() if name.lower() == _BETA_HEADER and isinstance(value, str)]
    return ",".join(values).replace(",", " ").split()


def _with_beta(betas: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*betas, _BETA]))


if TYPE_CHECKING:
    _Client = Any
else:
    _Client = object


class _View(_Client):  # type: ignore[misc]
    """A mixin for one kind of client."""


class _Anthropic(_View):
    def _get_request_payload(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        on_cloud = any(base.__module__.startswith("langchain_aws.") for base in type(self).__mro__)
        return _anthropic_payload(
            super()._get_request_payload(*args, **kwargs), self.default_headers, on_cloud=on_cloud
        )


class _Vertex(_View):
    def _format_params(self, **kwargs: Any) -> dict[str, Any]:
        return _anthropic_payload(super()._format_params(**kwargs), self.additional_headers, on_cloud=True)


class _Converse(_View):
    def _generate(self, messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any) -> Any:
        return super()._generate(messages, stop, run_manager, **kwargs | self._changes(messages, kwargs))

    def _stream(self, messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any) -> Any:
        return super()._stream(messages, stop, run_manager, **kwargs | self._changes(messages, kwargs))

    def _changes(self, messages: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
        key = "additional_model_request_fields"
        own = kwargs.get(key) or {}
        fields = _bedrock_fields(self._get_base_model(), messages, {**(getattr(self, key) or {}), **own})
        return {key: {**own, **fields}} if fields else {}


class _Bedrock(_Converse):
    @property
    def _as_converse(self) -> Any:
        return _view(super()._as_converse)

    def _changes(self, messages: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
        if self.beta_use_converse_api:
            return {}
        return _bedrock_fields(self._get_base_model(), messages, {**(self.model_kwargs or {}), **kwargs})


_MIXINS = {
    ("langchain_anthropic", "ChatAnthropic"): _Anthropic,
    ("langchain_google_vertexai", "ChatAnthropicVertex"): _Vertex,
    ("langchain_aws", "ChatBedrockConverse"): _Converse,
    ("langchain_aws", "ChatBedrock"): _Bedrock,
}


def _view(client: Any) -> Any:
    """`client` as an object of the subclass, if it has one. The two share all state, such as connections and counts."""
    cls: type = type(client)
    if (subclass := _subclass(cls)) is None:
        return client
    view: object = object.__new__(subclass)
    for slot in BaseModel.__slots__:
        object.__setattr__(view, slot, getattr(client, slot))
    return view


@lru_cache(maxsize=128)
def _subclass(cls: type) -> type | None:
    for base in cls.__mro__:
        if mixin := _MIXINS.get((base.__module__.partition(".")[0], base.__name__)):
            break
    # A user's class may refuse or register its subclasses, or keep state in slots, which cannot be shared.
    own = {name for each in cls.__mro__ if each not in base.__mro__ for name in vars(each)}
    if mixin is None or issubclass(cls, _View) or {"__init_subclass__", "__slots__"} & own:
        return None
    # Traces and the LLM cache's key hold the name of the class.
    return type(cls.__name__, (mixin, cls), {"__module__": cls.__module__, "__qualname__": cls.__qualname__})
