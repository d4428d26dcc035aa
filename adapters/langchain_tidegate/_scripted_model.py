"""A chat model that replies from a script and records its requests."""

import json
import re
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import ConfigDict, Field, PrivateAttr, SkipValidation, field_validator

from tidegate import ConfigurationError

Reply = str | AIMessage | BaseException

_lock = threading.Lock()  # Shared by all models, because one that held a lock could not be copied.


def call_tool(name: str, /, **arguments: Any) -> AIMessage:
    """A scripted reply that calls one tool, under a fresh call id. For parallel calls, build an `AIMessage` yourself.

    Args:
        name: The tool's name.
        **arguments: The call's arguments.

    Example:
        >>> from langchain_core.messages import HumanMessage
        >>> def find_order(number: int) -> str:
        ...     'Look up an order.'
        ...     return f"Order {number} has shipped."
        >>> model = ScriptedChatModel(script=[call_tool("find_order", number=7), "It is on its way."])
        >>> result = create_agent(model, [find_order]).invoke({"messages": [HumanMessage("Where is order 7?")]})
        >>> model.requests[-1][-1].text
        'Order 7 has shipped.'
    """
    if not isinstance(name, str):
        raise ConfigurationError(f"call_tool takes the tool's name, not a {type(name).__name__}.")
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": None}])


class ScriptedChatModel(BaseChatModel):
    """A chat model for tests, which plays one step of its script for each call and keeps what it was sent.

    It supports tools, works sync, async and streaming, and needs no API key. tidegate changes what a model reads, so
    assert on `requests`.

    | A step | The model |
    |---|---|
    | A string | Answers with it |
    | `call_tool(name, **arguments)` | Calls that tool |
    | An `AIMessage` | Returns it. Use one for parallel calls or `usage_metadata`. A call whose id is None gets one |
    | An exception | Raises it, as a failing provider would |
    | A function of the request's messages | Does what the function returns: any of the above |

    Example:
        >>> model = ScriptedChatModel(script=["You have 30 days."])
        >>> model.invoke("How long do I have?").text
        'You have 30 days.'
        >>> model.requests[0][-1].text
        'How long do I have?'
    """

    model_config = ConfigDict(extra="forbid")

    # Steps are typed as objects because mypy infers that of any mixed list that is kept in a variable.
    script: SkipValidation[Sequence[object] | Callable[[list[BaseMessage]], Reply]]
    """One step for each call. A call past the end of the script raises `ConfigurationError`.

    A single function in place of the list answers every call, which suits concurrent runs and evals.
    """
    model_name: str = "scripted"
    """The name that callbacks and reports see."""
    record: bool = True
    """Whether to fill `requests` and `offered_tools`. Turn it off in long runs, to save memory."""
    requests: list[list[BaseMessage]] = Field(default_factory=list, repr=False)
    """The messages of each call so far."""
    offered_tools: list[list[dict[str, Any]]] = Field(default_factory=list, repr=False)
    """The tools of each call so far, each as the model sees it: `name`, `description` and `parameters`."""

    _calls: int = PrivateAttr(0)

    @field_validator("script")
    @classmethod
    def _check_script(cls, script: object) -> object:
        if isinstance(script, str) or not (callable(script) or isinstance(script, Sequence)):
            raise ConfigurationError("script= takes a list of steps, or one function of the request.")
        return script

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: str | None = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """This model with `tools` on offer. The script alone decides which are called."""
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **kwargs)

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages, kwargs))])

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return self._generate(messages, **kwargs)

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        for chunk in _chunks(self._reply(messages, kwargs)):
            yield ChatGenerationChunk(message=chunk)

    async def _astream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        for chunk in self._stream(messages, **kwargs):
            yield chunk

    def _reply(self, messages: list[BaseMessage], options: dict[str, Any]) -> AIMessage:
        step = self._next_step(messages, options.get("tools", ()))
        reply = step(messages) if callable(step) else step
        if isinstance(reply, BaseException):
            raise reply
        if isinstance(reply, str):
            return AIMessage(reply)
        if not isinstance(reply, AIMessage):
            raise ConfigurationError(
                f"A step must give a text, an AIMessage or an error, not a {type(reply).__name__}."
            )
        calls = [{**call, "id": call["id"] or f"call_{uuid4().hex[:24]}"} for call in reply.tool_calls]
        return reply.model_copy(update={"tool_calls": calls})

    def _next_step(self, messages: list[BaseMessage], tools: Sequence[dict[str, Any]]) -> object:
        with _lock:
            index = self._calls
            self._calls += 1
            if self.record:
                self.requests.append(list(messages))
                self.offered_tools.append([tool.get("function", tool) for tool in tools])
        if callable(self.script):
            return self.script
        if index >= len(self.script):
            raise ConfigurationError(f"The script has {len(self.script)} steps and this is call {index + 1}. Add one.")
        return self.script[index]


def _chunks(reply: AIMessage) -> Iterator[AIMessageChunk]:
    """The reply word by word, then a last chunk with its tool calls and usage."""
    pieces = re.findall(r"\S+|\s+", reply.content) if isinstance(reply.content, str) else [reply.content]
    for piece in pieces:
        yield AIMessageChunk(content=piece, id=reply.id)
    calls: list[Any] = [{**call, "args": json.dumps(call["args"])} for call in reply.tool_calls]
    yield AIMessageChunk(
        content="",
        id=reply.id,
        tool_call_chunks=[
            tool_call_chunk(name=call["name"], args=call["args"], id=call["id"], index=index)
            for index, call in enumerate([*calls, *reply.invalid_tool_calls])
        ],
        usage_metadata=reply.usage_metadata,
        additional_kwargs=reply.additional_kwargs,
        response_metadata=reply.response_metadata,
        chunk_position="last",
    )
