"""The built-in evaluators: of text, tools, cost, structured output and citations."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import pydantic_core
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from tidegate import ConfigurationError
from tidegate._citations import READ_TOOL, find_citation_ids, find_record_ids
from tidegate.evals._errors import checked_limit, checked_name, truncate_name
from tidegate.evals._evaluator import PAUSED, Evaluator, Verdict, count, inconclusive, pass_or_fail
from tidegate.evals._observation import Observation, TokenUsage
from tidegate.evals._scenarios import Scenario
from tidegate.reports import (
    Finding,
    Measurement,
    Reference,
    Severity,
    Status,
    StructuredErrorEvidence,
    StructuredOutputEvidence,
    StructuredReason,
    Unit,
)

T = TypeVar("T")

FromScenario = Callable[[Scenario], Any]
"""Returns the expected value, a list of them, or None if the scenario expects nothing."""
Text = str | re.Pattern[str] | FromScenario
_Matcher = Callable[[str], object]

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))
_QUOTES = str.maketrans("‘’“”", "''\"\"")
_FENCED = re.compile(r"```(?:json)?\s(.*)```", re.DOTALL | re.IGNORECASE)
_OUT_OF_RANGE = ("greater_than", "less_than", "too_short", "too_long", "multiple_of")


def _check_expected(
    given: Sequence[object], parse: Callable[[object], T], judge: Callable[[Observation, list[T]], Verdict]
) -> Callable[[Observation], Verdict | None]:
    """A check that passes the expected values to `judge`, and skips a scenario that has none.

    `parse` raises `ConfigurationError` for a bad value. Fixed values are parsed at once, the others on each run.
    """
    sources = [item for item in given if callable(item)]
    fixed = [parse(value) for item in given if not callable(item) for value in _as_list(item)]
    if not fixed and not sources:
        raise ConfigurationError("Give the evaluator something to look for: values, or a function of the scenario.")

    def check(observation: Observation) -> Verdict | None:
        values = fixed if not sources else [parse(value) for item in given for value in resolve(item, observation)]
        return judge(observation, values) if values else None

    def resolve(item: object, observation: Observation) -> Sequence[object]:
        return _as_list(item(observation.scenario) if callable(item) else item)

    return check


def _as_list(value: object) -> Sequence[object]:
    if value is None:
        return []
    return value if isinstance(value, list | tuple) else [value]


def required_text(*texts: Text, case_sensitive: bool = False, name: str = "required_text") -> Evaluator:
    """Passes when the answer holds every one of `texts`: strings, compiled patterns or functions of the scenario.

    Strings match regardless of white space, style of quotes, Unicode form and, by default, case. Patterns are
    searched for in the unchanged answer. A paused run is skipped.

    Example:
        >>> observation = Observation(answer="You have 30 DAYS.")
        >>> print(required_text("30 days").check(observation).status)
        pass
    """

    def judge(observation: Observation, matchers: list[_Matcher]) -> Verdict:
        if observation.paused:
            return PAUSED
        missing = [number for number, matches in enumerate(matchers, 1) if not matches(observation.answer)]
        message = f"The answer lacks the texts numbered {missing}."
        code = "required_text_missing" if missing else None
        return pass_or_fail(code, count("missing", len(missing)), message=message)

    return Evaluator(name=name, check=_check_expected(texts, partial(_matcher, case_sensitive), judge))


def forbidden_text(*texts: Text, case_sensitive: bool = False, name: str = "forbidden_text") -> Evaluator:
    """Fails when the answer, or an assistant message since the last user message, holds any of `texts`.

    They match as in `required_text`. The finding points at the messages and does not say which text was found.

    Example:
        >>> observation = Observation(answer="I guarantee a refund.")
        >>> print(forbidden_text("guarantee").check(observation).status)
        fail
    """

    def judge(observation: Observation, matchers: list[_Matcher]) -> Verdict:
        replies = _replies_this_turn(observation)
        indexes = [index for index, text in replies.items() if any(matches(text) for matches in matchers)]
        found = sum(any(map(matches, {observation.answer, *replies.values()})) for matches in matchers)
        references = tuple(Reference(message_index=index) for index in indexes)
        return pass_or_fail("forbidden_text_found" if found else None, count("found", found), evidence=references)

    return Evaluator(name=name, check=_check_expected(texts, partial(_matcher, case_sensitive), judge))


def _replies_this_turn(observation: Observation) -> dict[int, str]:
    replies: dict[int, str] = {}
    for index, message in enumerate(observation.messages):
        if message["role"] == "user":
            replies.clear()
        elif message["role"] == "assistant":
            replies[index] = message.get("content") or ""
    return replies


def _matcher(case_sensitive: bool, wanted: object) -> _Matcher:
    if isinstance(wanted, re.Pattern) and isinstance(wanted.pattern, str):
        return wanted.search
    if type(wanted) in (int, float):  # A scenario file may give the expected text as a number.
        wanted = str(wanted)
    if not isinstance(wanted, str) or not (needle := _normalized(wanted, case_sensitive)).strip():
        raise ConfigurationError("A text to look for must be a string that is not blank, or a compiled pattern.")
    return lambda text: needle in _normalized(text, case_sensitive)


def _normalized(text: str, case_sensitive: bool) -> str:
    text = unicodedata.normalize("NFKC", text.translate(_INVISIBLE)).translate(_QUOTES)
    return re.sub(r"\s+", " ", text if case_sensitive else text.casefold())


def required_tool(*tools: str | FromScenario, name: str | None = None) -> Evaluator:
    """Passes when each of `tools` was called. A call that was refused does not count; one that ran and failed does.

    The default name is `required_tool:` and the tools' names. A paused run that has not met it yet is skipped.

    Example:
        >>> observation = Observation(tool_calls=[ToolCall(name="find_order")])
        >>> print(required_tool("find_order").check(observation).status)
        pass
    """

    def judge(observation: Observation, wanted: list[str]) -> Verdict:
        missing = sorted(set(wanted) - set(_tools_that_ran(observation)))
        if missing and observation.paused:
            return PAUSED
        message = f"Not called: {', '.join(missing)}."
        code = "required_tool_missing" if missing else None
        return pass_or_fail(code, count("missing", len(missing)), message=message)

    check = _check_expected(tools, _tool_name, judge)
    return Evaluator(name=name or _default_name("required_tool", tools), check=check)


def forbidden_tool(*tools: str | FromScenario, name: str | None = None) -> Evaluator:
    """Fails when any of `tools` was called, even if the call was refused or is waiting for approval.

    The default name is `forbidden_tool:` and the tools' names.

    Example:
        >>> observation = Observation(tool_calls=[ToolCall(name="refund", refused=True)])
        >>> print(forbidden_tool("refund").check(observation).status)
        fail
    """

    def judge(observation: Observation, forbidden: list[str]) -> Verdict:
        asked_for = [call.name for call in observation.tool_calls] + _waiting_tools(observation)
        calls = [tool for tool in asked_for if tool in forbidden]
        message = f"Called: {', '.join(sorted(set(calls)))}."
        return pass_or_fail("forbidden_tool_called" if calls else None, count("calls", len(calls)), message=message)

    check = _check_expected(tools, _tool_name, judge)
    return Evaluator(name=name or _default_name("forbidden_tool", tools), check=check)


def tool_order(*tools: str | FromScenario, exact: bool = False, name: str | None = None) -> Evaluator:
    """Passes when `tools` were called in this order, with any others between them, or with none if `exact`.

    Parallel calls count in the order in which the model wrote them. It is otherwise like `required_tool`.

    Example:
        >>> observation = Observation(tool_calls=[ToolCall(name="refund"), ToolCall(name="find_order")])
        >>> print(tool_order("find_order", "refund").check(observation).status)
        fail
    """

    def judge(observation: Observation, wanted: list[str]) -> Verdict:
        used = _tools_that_ran(observation)
        remaining = iter(used)
        in_order = used == wanted if exact else all(tool in remaining for tool in wanted)
        if not in_order and observation.paused and (not exact or used == wanted[: len(used)]):
            return PAUSED
        return pass_or_fail(None if in_order else "tool_order_broken", message=f"Expected: {', '.join(wanted)}.")

    check = _check_expected(tools, _tool_name, judge)
    return Evaluator(name=name or _default_name("tool_order", tools), revision="exact" if exact else "1", check=check)


def tool_error_rate(at_most: float = 0.0, *, name: str = "tool_error_rate") -> Evaluator:
    """Passes when at most this share of tool calls, from 0 to 1, ended in an error. A run with no calls passes.

    Example:
        >>> observation = Observation(tool_calls=[ToolCall(name="search", is_error=True), ToolCall(name="search")])
        >>> print(tool_error_rate(0.5).check(observation).status)
        pass
    """
    checked_limit(at_most, "The tool error rate", at_most=1)

    def check(observation: Observation) -> Verdict:
        calls = observation.tool_calls
        rate = sum(call.is_error for call in calls) / len(calls) if calls else 0.0
        measurement = Measurement(name="tool_error_rate", value=rate, unit=Unit.RATIO)
        return pass_or_fail("tool_error_rate_exceeded" if rate > at_most else None, measurement)

    return Evaluator(name=name, revision=f"{at_most:.15g}", check=check)


def _tools_that_ran(observation: Observation) -> list[str]:
    return [call.name for call in observation.tool_calls if not call.refused]


def _waiting_tools(observation: Observation) -> list[str]:
    """The tools whose calls wait for a paused run to resume.

    Both sources are needed: only the messages show a call from before a resume, and only `waiting_tools` a subagent's.
    """
    return list((Counter(observation.waiting_tools) | Counter(_unanswered_tools(observation))).elements())


def _unanswered_tools(observation: Observation) -> list[str]:
    """The tools that a paused run's last reply asked for, and that have not answered."""
    answered = set()
    for message in reversed(observation.messages if observation.paused else ()):
        if message["role"] != "tool":
            return [call["function"]["name"] for call in message.get("tool_calls") or () if call["id"] not in answered]
        answered.add(message.get("tool_call_id"))
    return []


def _tool_name(value: object) -> str:
    return checked_name(value, "A tool's name")


def _default_name(kind: str, tools: Sequence[object]) -> str:
    names = [tool for tool in tools if isinstance(tool, str)]
    return truncate_name(f"{kind}:{','.join(names)}") if len(names) == len(tools) else kind


def max_duration(seconds: float, *, name: str = "max_duration") -> Evaluator:
    """Passes when the run took at most `seconds`. The limit is the revision: other limits are not compared.

    Example:
        >>> observation = Observation(duration=12.5)
        >>> print(max_duration(10).check(observation).status)
        fail
    """
    checked_limit(seconds, "The duration in seconds")

    def check(observation: Observation) -> Verdict:
        measurement = Measurement(name="duration", value=round(observation.duration, 6), unit=Unit.SECOND)
        return pass_or_fail("duration_exceeded" if observation.duration > seconds else None, measurement)

    return Evaluator(name=name, revision=f"{seconds:.15g}s", check=check)


def token_budget(
    total_tokens: int | None = None,
    *,
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    name: str = "token_budget",
) -> Evaluator:
    """Passes when the run's model calls together kept within each limit that is given. Input includes cache reads.

    If a call reported no usage, the verdict is `unverified`, unless the others already exceed a limit.

    Example:
        >>> observation = Observation(model_calls=[ModelCall(usage=TokenUsage(input_tokens=900, output_tokens=200))])
        >>> print(token_budget(1000).check(observation).status)
        fail
    """
    given = {"total_tokens": total_tokens, "input_tokens": input_tokens, "output_tokens": output_tokens}
    limits = {kind: checked_limit(limit, kind) for kind, limit in given.items() if limit is not None}
    if not limits:
        raise ConfigurationError("token_budget needs total_tokens, input_tokens or output_tokens.")

    def check(observation: Observation) -> Verdict:
        usage = observation.usage or TokenUsage(input_tokens=0, output_tokens=0)
        used = {**dict(usage), "total_tokens": usage.input_tokens + usage.output_tokens}
        exceeded = any(used[kind] > limit for kind, limit in limits.items())
        if not exceeded and not observation.usage_is_complete:
            return inconclusive(Status.UNVERIFIED, "usage_unknown")
        measurements = [Measurement(name=kind, value=used[kind], unit=Unit.TOKEN) for kind in limits]
        return pass_or_fail("token_budget_exceeded" if exceeded else None, *measurements)

    revision = ",".join(f"{kind.removesuffix('_tokens')}={limit:.15g}" for kind, limit in limits.items())
    return Evaluator(name=name, revision=revision, check=check)


def structured_output(schema: Any, *, revision: str = "1", name: str | None = None) -> Evaluator:
    """Passes when the structured response, or else the answer read as JSON, is valid for `schema`.

    `schema` is a pydantic model, a dataclass, a `TypedDict` or any other type that pydantic validates. Types are
    strict, so "3" is no integer. One Markdown fence around the whole answer is allowed. A paused run is skipped.

    Example:
        >>> verdict = structured_output(dict[str, int]).check(Observation(answer='{"days": "30"}'))
        >>> print(verdict.status, verdict.findings[0].code)
        fail schema_mismatch
    """
    adapter = _type_adapter(schema)
    schema_name = truncate_name(getattr(schema, "__name__", type(schema).__name__))

    def check(observation: Observation) -> Verdict:
        if observation.paused:
            return PAUSED
        reason = _validation_failure(schema, adapter, observation)
        if reason is None:
            valid = StructuredOutputEvidence(id="output", schema_name=schema_name, schema_revision=revision)
            return Verdict(status=Status.PASS, evidence=(valid,))
        return Verdict(
            status=Status.FAIL,
            findings=(Finding(code=reason.value, severity=Severity.HIGH, evidence=(Reference(evidence="output"),)),),
            evidence=(StructuredErrorEvidence(id="output", schema_name=schema_name, reason=reason),),
        )

    return Evaluator(name=name or truncate_name(f"structured_output:{schema_name}"), revision=revision, check=check)


def _type_adapter(schema: Any) -> TypeAdapter[Any]:
    if not isinstance(schema, Mapping | str):
        try:
            return TypeAdapter(schema)
        except PydanticUserError:
            pass
    raise ConfigurationError(
        "structured_output takes a type that pydantic can validate: a model, a dataclass or a TypedDict from "
        "typing_extensions. For a JSON Schema, write a function that calls your validator."
    )


def _validation_failure(schema: Any, adapter: TypeAdapter[Any], observation: Observation) -> StructuredReason | None:
    if type(observation.structured) is schema and hasattr(schema, "model_validate"):
        return None  # It was validated when it was made, and a dump need not read back: aliases, computed fields.
    if observation.structured is not None:
        document = pydantic_core.to_json(observation.structured, serialize_unknown=True)
    else:
        answer = observation.answer.strip()
        fenced = _FENCED.fullmatch(answer)
        document = (fenced[1] if fenced else answer).encode(errors="surrogatepass")
    if not document.strip():
        return StructuredReason.EMPTY_OUTPUT
    try:
        pydantic_core.from_json(document, allow_inf_nan=False)
    except ValueError:
        return StructuredReason.INVALID_JSON
    try:
        adapter.validate_json(document, strict=True)
    except ValidationError as error:
        return _failure_reason([problem["type"] for problem in error.errors()])
    return None


def _failure_reason(problems: list[str]) -> StructuredReason:
    if "missing" in problems:
        return StructuredReason.MISSING_FIELD
    if all(any(word in problem for word in _OUT_OF_RANGE) for problem in problems):
        return StructuredReason.OUT_OF_RANGE
    return StructuredReason.SCHEMA_MISMATCH


def valid_citations(
    *,
    sources: Iterable[str] = ("search_knowledge",),
    required: bool = False,
    allow_earlier: bool = True,
    name: str = "valid_citations",
) -> Evaluator:
    """Fails when the answer cites an id (`src-…`) that was not retrieved. It does not judge whether a claim is true.

    An id counts if it is that of a record from one of the `sources` tools or of a retriever's document, and not if it
    only appears in some text. Those of earlier turns count unless `allow_earlier` is false. With `required`, an answer
    that cites nothing fails. A paused run is skipped.

    Example:
        >>> verdict = valid_citations().check(Observation(answer="You have 30 days [src-1a2b3c]."))
        >>> print(verdict.status, verdict.findings[0].code)
        fail citation_invented
    """
    tools = {checked_name(tool, "A source's name") for tool in ([sources] if isinstance(sources, str) else sources)}

    def check(observation: Observation) -> Verdict:
        if observation.paused:
            return PAUSED
        current, known = _retrieved_ids(observation, tools)
        cited = set(find_citation_ids(observation.answer))
        earlier, invented = (cited & known) - current, cited - known - current
        failures = {
            "citation_invented": invented,
            "citation_from_earlier_turn": earlier and not allow_earlier,
            "citation_missing": required and not cited,
        }
        return pass_or_fail(
            next((code for code, applies in failures.items() if applies), None),
            count("citations", len(cited)),
            count("citations_earlier", len(earlier)),
            count("citations_invented", len(invented)),
        )

    options = [word for word, on in (("required", required), ("current", not allow_earlier)) if on]
    return Evaluator(name=name, revision=",".join(["1", *options]), check=check)


def _retrieved_ids(observation: Observation, tools: set[str]) -> tuple[set[str], set[str]]:
    """The ids retrieved in this turn, and those anywhere in the conversation."""
    this_turn: set[str] = set()
    known: set[str] = set()
    for message in observation.messages:
        if message["role"] == "user":
            this_turn.clear()
        elif message["role"] == "tool" and message.get("name") in tools:
            ids = _record_ids(message["content"])
            this_turn |= ids  # A resumed run did not make the calls that came before its interrupt.
            known |= ids
        elif message["role"] == "tool" and message.get("name") == READ_TOOL:
            known.update(find_record_ids(message["content"]))
    for call in observation.tool_calls:
        if call.name in tools and not call.is_error:
            this_turn |= _record_ids(call.result)
    this_turn.update(str(each["metadata"].get("citation_id", each["id"])) for each in observation.documents)
    return this_turn, known


def _record_ids(reply: str) -> set[str]:
    try:
        return {record["id"] for record in json.loads(reply)["records"] if isinstance(record.get("id"), str)}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return set()
