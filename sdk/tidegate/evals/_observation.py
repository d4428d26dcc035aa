"""What one run of an agent did. Evaluators read it in memory, and no report holds it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, NonNegativeInt, SkipValidation, WithJsonSchema

from tidegate._model import Model, is_unset
from tidegate._telemetry import sum_known
from tidegate.evals._scenarios import Scenario

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
# A schema that referred to itself would move the observation's properties under `$defs`.
_AS_OBJECTS = WithJsonSchema({"type": "array", "items": {"type": "object"}})


class TokenUsage(Model):
    """The tokens of one model call, as its provider counted them."""

    input_tokens: NonNegativeInt
    """Everything that was sent, cache reads and writes included."""
    output_tokens: NonNegativeInt
    """Everything that was generated, reasoning included."""
    cache_read_tokens: NonNegativeInt | None = None
    """The part of the input that came from the prompt cache, or None if the provider did not say."""
    cache_creation_tokens: NonNegativeInt | None = None
    """The part of the input that was written to the prompt cache."""
    reasoning_tokens: NonNegativeInt | None = None
    """The part of the output that was reasoning."""


class ModelCall(Model):
    """One request to a model."""

    model: str = ""
    """The name that the model was configured with, never one from its reply. Reports keep it."""
    usage: TokenUsage | None = None
    """None if the provider reported none."""
    duration: Seconds = 0.0
    """Seconds from the request to the end of the reply."""
    is_error: bool = False
    """Whether the request raised, or had not been answered when the run stopped."""
    cached: bool = Field(default=False, exclude_if=is_unset)
    """Whether LangChain's LLM cache answered, so that no tokens were spent. `usage` is then the first call's."""
    provider: str = Field(default="", exclude_if=lambda name: not name)
    """LangChain's name for the model's provider, such as "openai". Telemetry uses it, and reports do not keep it."""


class ToolCall(Model):
    """One use of a tool. A call that middleware retries appears once for each attempt.

    A call through `ToolSearchMiddleware`'s dispatch appears once, as the tool that it reached. One that a person or a
    cache answers in the tool's place, without an error, counts as made. A call that never ran appears as follows:

    | What stopped the call | In `tool_calls` | `is_error` |
    |---|---|---|
    | It is waiting on an interrupt | No: it is in `waiting_tools`, and belongs to the resumed run | |
    | A person rejected it | Yes, in the resumed run | Yes |
    | Middleware answered it with an error | Yes | Yes |
    | It could not be parsed (`invalid_tool_calls`) | Yes | Yes |
    | Middleware removed it from the state, or the agent ended without running it | Yes | No |
    | `wrap_model_call` took it out of the reply, so it never entered the state | No | |
    """

    name: str = Field(repr=False)
    """The name that was asked for. If the tool is not `registered`, reports call it `unknown`."""
    arguments: Any = Field(default=None, repr=False)
    """What the tool was given."""
    result: str = Field(default="", repr=False)
    """The text of the result or error as it entered the conversation, so after any cut."""
    is_error: bool = False
    """Whether the call raised, had bad arguments, named no real tool or was answered with an error."""
    refused: bool = False
    """Whether the tool never ran: the call was invalid, a person or middleware said no, or nothing answered it."""
    registered: bool = True
    """False if the model made the name up."""


class Observation(Model):
    """What an agent and its subagents did in one run. Evaluators are given one. Its `repr` leaves the content out.

    For a scenario with `turns`, it has the calls, documents, counts and duration of all turns, and the last one's
    answer. If you build one without `model_calls` or `tool_calls`, the report leaves their totals out as unknown.

    Example:
        >>> call = ModelCall(usage=TokenUsage(input_tokens=120, output_tokens=8))
        >>> usage = Observation(answer="You have 30 days.", model_calls=[call, call]).usage
        >>> usage and usage.input_tokens
        240
    """

    scenario: Scenario = Field(default=Scenario(id="default", input=None), repr=False)
    """What was asked. Under a callback it holds only the id and the run's input."""
    output: Any = Field(default=None, repr=False)
    """What the agent returned."""
    answer: str = Field(default="", repr=False)
    """The text of the final reply, a provider's refusal included. Empty if the run crashed."""
    structured: Any = Field(default=None, repr=False)
    """The agent's structured response, if it gave one."""
    messages: SkipValidation[tuple[dict[str, Any], ...]] = Field(default=(), repr=False)
    """The conversation's text in OpenAI's chat format (`role`, `content`, `tool_calls`), earlier turns included."""
    model_calls: tuple[ModelCall, ...] = ()
    """This run's model calls, in the order in which they started."""
    tool_calls: tuple[ToolCall, ...] = ()
    """This run's tool calls, in the order in which they were asked for."""
    waiting_tools: tuple[str, ...] = Field(default=(), repr=False)
    """In a paused run, the tool's name for each of this run's calls that is waiting for the run to resume."""
    documents: tuple[dict[str, Any], ...] = Field(default=(), repr=False)
    """What retrievers returned, each with `id`, `text` and `metadata`."""
    duration: Seconds = 0.0
    """Seconds from start to end."""
    interrupts: NonNegativeInt = 0
    """How many interrupts the run is waiting on."""
    counts: Mapping[str, NonNegativeInt] = Field(default_factory=dict)
    """What tidegate's other adapters did, such as `bytes_cut`. A count that none reported is absent."""
    run_ids: tuple[str, ...] = Field(default=(), exclude_if=is_unset)
    """The id of each root run, one for each turn and resume. LangSmith knows the traces by them."""
    runs: Annotated[tuple["Observation", ...], _AS_OBJECTS] = Field(default=(), repr=False, exclude_if=is_unset)
    """The observation of each root run, if there were several: a turn is one, and so is each resume.

    Read it to see a trial as it stood at a pause, such as which tools were waiting for approval. The `tool_calls` of
    each are those of its turn so far.
    """
    turns: Annotated[tuple["Observation", ...], _AS_OBJECTS] = Field(default=(), repr=False, exclude_if=is_unset)
    """In a trial of several turns, the observation of each that ran, with its resumes. Otherwise empty.

    To judge one turn, write an evaluator such as `lambda seen: required_text("30 days").check(seen.turns[0])`.
    """

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            scenario: Scenario = ...,
            output: Any = ...,
            answer: str = ...,
            structured: Any = ...,
            messages: Sequence[dict[str, Any]] = ...,
            model_calls: Iterable[ModelCall] = ...,
            tool_calls: Iterable[ToolCall] = ...,
            waiting_tools: Iterable[str] = ...,
            documents: Iterable[dict[str, Any]] = ...,
            duration: float = ...,
            interrupts: int = ...,
            counts: Mapping[str, int] = ...,
            run_ids: Iterable[str] = ...,
            runs: Iterable["Observation"] = ...,
            turns: Iterable["Observation"] = ...,
        ) -> None: ...

    @property
    def paused(self) -> bool:
        """Whether the run stopped at an interrupt, so that its work is not finished."""
        return self.interrupts > 0

    @property
    def usage(self) -> TokenUsage | None:
        """The tokens spent: the sum over the calls whose usage is known, or None if there is none.

        A call that LangChain's LLM cache answered spent none.
        """
        known = [call.usage for call in self.model_calls if call.usage is not None and not call.cached]
        if not known and not (any(call.cached for call in self.model_calls) and self.usage_is_complete):
            return None
        return TokenUsage(
            input_tokens=sum([usage.input_tokens for usage in known]),
            output_tokens=sum([usage.output_tokens for usage in known]),
            cache_read_tokens=sum_known([usage.cache_read_tokens for usage in known]),
            cache_creation_tokens=sum_known([usage.cache_creation_tokens for usage in known]),
            reasoning_tokens=sum_known([usage.reasoning_tokens for usage in known]),
        )

    @property
    def usage_is_complete(self) -> bool:
        """Whether every call that a provider answered has its usage. False if `model_calls` was not given."""
        given = "model_calls" in self.model_fields_set
        return given and all(call.usage is not None or call.is_error or call.cached for call in self.model_calls)
