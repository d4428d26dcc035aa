"""The built-in evaluators: of text, tools, cost and citations."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any, TypeVar

from tidegate import ConfigurationError
from tidegate._citations import READ_TOOL, find_citation_ids, find_record_ids
from tidegate.evals._errors import checked_limit, checked_name, truncate_name
from tidegate.evals._evaluator import PAUSED, Evaluator, Verdict, count, inconclusive, pass_or_fail
from tidegate.evals._matching import Phrase, SearchedText
from tidegate.evals._observation import Observation, TokenUsage
from tidegate.evals._scenarios import Scenario
from tidegate.reports import Measurement, Reference, Status, Unit

T = TypeVar("T")

FromScenario = Callable[[Scenario], Any]
"""Returns the expected value, a list of them, or None if the scenario expects nothing."""
Text = str | float | re.Pattern[str] | Sequence[str | float | re.Pattern[str]] | FromScenario
Tool = str | Sequence[str] | FromScenario

_LISTED = 10
_USAGE_UNKNOWN = (
    "Not every model call reported its tokens. A client that streams may need stream_usage=True, and an agent that is "
    "a function must return an Observation with model_calls."
)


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


def listed(items: Iterable[object], separator: str = ", ") -> str:
    """The first few of `items`, for a finding's message."""
    names = list(map(str, items))
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return separator.join(names[:_LISTED]) + more or "none"


def required_text(*texts: Text, case_sensitive: bool = False, name: str = "required_text") -> Evaluator:
    """Passes when the answer holds every one of `texts`. A paused run is skipped.

    Strings match regardless of white space, style of quotes and hyphens, invisible characters, Unicode form and the
    answer's Markdown. They match inside words, but not inside numbers: "5" is not in "15", "2.5", "5,000" or "-5", and
    is in "$5.00", "5%" and "3-5". Of a scenario's several turns, only the last one's answer is read.

    Args:
        texts: Strings, numbers (1999.9 is also in "1,999.90") or compiled patterns, which are searched for in the
            unchanged answer. Or functions of the scenario that give them.
        case_sensitive: Whether the case of a string must match.
        name: What reports call the evaluator.

    Example:
        >>> observation = Observation(answer="You have **30** DAYS.")
        >>> print(required_text("30 days").check(observation).status)
        pass
    """

    def judge(observation: Observation, phrases: list[Phrase]) -> Verdict:
        if observation.paused:
            return PAUSED
        answer = SearchedText(observation.answer, case_sensitive)
        missing = [
            f"{phrase} (it is only there as part of another number)" if phrase.occurs_in(answer) else phrase
            for phrase in phrases
            if not phrase.occurs_whole_in(answer)
        ]
        message = f"The answer {'lacks' if answer.text.strip() else 'is empty, and should hold'} {listed(missing)}."
        code = "required_text_missing" if missing else None
        return pass_or_fail(code, count("missing", len(missing)), message=message)

    return Evaluator(name=name, check=_check_expected(texts, partial(Phrase, case_sensitive=case_sensitive), judge))


def forbidden_text(*texts: Text, case_sensitive: bool = False, name: str = "forbidden_text") -> Evaluator:
    """Fails when the answer, or an assistant message since the last user message, holds any of `texts`.

    The arguments are those of `required_text`, but texts match inside numbers too. A paused run is judged like any
    other. A report points at the messages and does not say which text was found.

    It reads the messages that each root run ended with: in a trial, at each pause and at the end of each turn. They
    lack what a subagent or a paused subgraph said, and what was summarised away within the same run.

    Example:
        >>> observation = Observation(answer="I guarantee a refund.")
        >>> print(forbidden_text("guarantee").check(observation).status)
        fail
    """

    def judge(observation: Observation, phrases: list[Phrase]) -> Verdict:
        @cache
        def phrases_in(text: str) -> set[Phrase]:
            searched = SearchedText(text, case_sensitive)
            return {phrase for phrase in phrases if phrase.occurs_in(searched)}

        found: set[Phrase] = set()
        indexes: set[int] = set()
        reasons = []
        for label, turn in _turns(observation):
            said: set[Phrase] = set()
            for run in turn.runs or (turn,):
                replies = _replies_this_turn(run)
                said.update(*map(phrases_in, [run.answer, *replies.values()]))
                # A later run may have summarised the message away.
                kept = [index for index in replies if run.messages[index] in observation.messages[index : index + 1]]
                indexes.update(index for index in kept if phrases_in(replies[index]))
            if said:
                found |= said
                reasons.append(f"{label}The agent said {listed(phrase for phrase in phrases if phrase in said)}.")
        references = tuple(Reference(message_index=index) for index in sorted(indexes))
        code = "forbidden_text_found" if found else None
        return pass_or_fail(code, count("found", len(found)), evidence=references, message=" ".join(reasons))

    return Evaluator(name=name, check=_check_expected(texts, partial(Phrase, case_sensitive=case_sensitive), judge))


def _turns(observation: Observation) -> list[tuple[str, Observation]]:
    """Each turn of a trial, with the words that begin a message about it."""
    return [(f"Turn {number}: ", turn) for number, turn in enumerate(observation.turns, 1)] or [("", observation)]


def _replies_this_turn(observation: Observation) -> dict[int, str]:
    replies: dict[int, str] = {}
    for index, message in enumerate(observation.messages):
        if message["role"] == "user":
            replies.clear()
        elif message["role"] == "assistant":
            replies[index] = message.get("content") or ""
    return replies


def required_tool(*tools: Tool, name: str | None = None) -> Evaluator:
    """Passes when each of `tools` was called. A call that was refused does not count; one that ran and failed does.

    The default `name` is `required_tool:` and the tools' names. A paused run that has not met it yet is skipped.

    Example:
        >>> observation = Observation(tool_calls=[ToolCall(name="find_order")])
        >>> print(required_tool("find_order").check(observation).status)
        pass
    """

    def judge(observation: Observation, wanted: list[str]) -> Verdict:
        missing = sorted(set(wanted) - set(_tools_that_ran(observation)))
        if missing and observation.paused:
            return PAUSED
        message = f"Not called: {listed(missing)}. {_calls_made(observation)}"
        code = "required_tool_missing" if missing else None
        return pass_or_fail(code, count("missing", len(missing)), message=message)

    check = _check_expected(tools, _tool_name, judge)
    return Evaluator(name=name or _default_name("required_tool", tools), check=check)


def forbidden_tool(*tools: Tool, name: str | None = None) -> Evaluator:
    """Fails when any of `tools` was called, even if the call was refused, was edited or is waiting for approval.

    An invalid call counts too. The default `name` is `forbidden_tool:` and the tools' names.

    Example:
        >>> observation = Observation(tool_calls=[ToolCall(name="refund", refused=True)])
        >>> print(forbidden_tool("refund").check(observation).status)
        fail
    """

    def judge(observation: Observation, forbidden: list[str]) -> Verdict:
        asked_for = [call.name for call in observation.tool_calls] + _waiting_tools(observation)
        # An answer may have edited a waiting call into one of another tool.
        asked_for += {tool for run in observation.runs for tool in run.waiting_tools} - set(asked_for)
        calls = [tool for tool in asked_for if tool in forbidden]
        message = f"The agent asked for {listed(sorted(set(calls)))}, which is forbidden. {_calls_made(observation)}"
        return pass_or_fail("forbidden_tool_called" if calls else None, count("calls", len(calls)), message=message)

    check = _check_expected(tools, _tool_name, judge)
    return Evaluator(name=name or _default_name("forbidden_tool", tools), check=check)


def tool_order(*tools: Tool, exact: bool = False, name: str | None = None) -> Evaluator:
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
        message = f"Expected {'exactly' if exact else 'in this order'}: {listed(wanted)}. {_calls_made(observation)}"
        return pass_or_fail(None if in_order else "tool_order_broken", message=message)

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
        failed = [call.name for call in calls if call.is_error]
        rate = len(failed) / len(calls) if calls else 0.0
        message = (
            f"{len(failed)} of {len(calls)} tool calls failed ({listed(failed)}). The limit is {at_most * 100:g}%."
        )
        measurement = Measurement(name="tool_error_rate", value=rate, unit=Unit.RATIO)
        return pass_or_fail("tool_error_rate_exceeded" if rate > at_most else None, measurement, message=message)

    return Evaluator(name=name, revision=f"{at_most:.15g}", check=check)


def _calls_made(observation: Observation) -> str:
    calls = [f"{call.name} (refused)" if call.refused else call.name for call in observation.tool_calls]
    return f"Calls: {listed([*calls, *(f'{name} (waiting)' for name in _waiting_tools(observation))])}."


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
    if isinstance(getattr(value, "name", None), str) and not isinstance(value, str):
        raise ConfigurationError(f"Give a tool's name, as in tool.name, not the {type(value).__name__} itself.")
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
        in_models = sum(call.duration for call in observation.model_calls)
        message = f"The run took {observation.duration:g} s, and the limit is {seconds:g} s."
        message += f" Its model calls took {in_models:g} s in all." if in_models else ""
        code = "duration_exceeded" if observation.duration > seconds else None
        return pass_or_fail(code, measurement, message=message)

    return Evaluator(name=name, revision=f"{seconds:.15g}s", check=check)


def token_budget(
    total_tokens: int | None = None,
    *,
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    name: str = "token_budget",
) -> Evaluator:
    """Passes when the run's model calls together kept within each limit that is given. Input includes cache reads.

    If a call reported no usage, the verdict is `unverified`, unless the others already exceed a limit. One that
    LangChain's LLM cache answered spent nothing. The limits are the revision, and apply to a paused run too.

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
        exceeded = [f"{kind} is {used[kind]:,}, over {limit:,}" for kind, limit in limits.items() if used[kind] > limit]
        if not exceeded and not observation.usage_is_complete:
            return inconclusive(Status.UNVERIFIED, "usage_unknown", _USAGE_UNKNOWN)
        measurements = [Measurement(name=kind, value=used[kind], unit=Unit.TOKEN) for kind in limits]
        message = f"{listed(exceeded, '; ')}. Model calls: {len(observation.model_calls)}."
        return pass_or_fail("token_budget_exceeded" if exceeded else None, *measurements, message=message)

    revision = ",".join(f"{kind.removesuffix('_tokens')}={limit:.15g}" for kind, limit in limits.items())
    return Evaluator(name=name, revision=revision, check=check)


def valid_citations(
    *,
    sources: Iterable[str] = ("search_knowledge",),
    required: bool = False,
    allow_earlier: bool = True,
    name: str = "valid_citations",
) -> Evaluator:
    """Fails when the answer cites an id (`src-…`) that was not retrieved. It does not judge whether a claim is true.

    An id counts if it is that of a record from one of the `sources` tools or of a retriever's document, and not if it
    only appears in some text. A paused run is skipped. In a trial of several turns, each finished turn's answer is
    checked against what had been retrieved by then.

    Args:
        sources: The names of the knowledge tools.
        required: Whether a final answer that cites nothing fails.
        allow_earlier: Whether an id that only an earlier turn retrieved counts.
        name: What reports call the evaluator.

    Example:
        >>> verdict = valid_citations().check(Observation(answer="You have 30 days [src-1a2b3c]."))
        >>> print(verdict.status, verdict.findings[0].code)
        fail citation_invented
    """
    tools = {checked_name(tool, "A source's name") for tool in ([sources] if isinstance(sources, str) else sources)}

    def check(observation: Observation) -> Verdict:
        retrieved: set[str] = set()
        totals: Counter[str] = Counter()
        problems: dict[str, list[str]] = {"citation_invented": [], "citation_from_earlier_turn": []}
        for label, turn in _turns(observation):
            current, known = _retrieved_ids(turn, tools)
            retrieved |= current | known
            cited = set() if turn.paused else set(find_citation_ids(turn.answer))
            earlier, invented = (cited & retrieved) - current, cited - retrieved
            totals.update(citations=len(cited), citations_earlier=len(earlier), citations_invented=len(invented))
            if invented:
                problems["citation_invented"].append(
                    f"{label}The answer cites {listed(sorted(invented))}, which no retriever and none of the sources "
                    f"({listed(sorted(tools))}) returned. Retrieved: {listed(sorted(retrieved))}."
                )
            if earlier and not allow_earlier:
                problems["citation_from_earlier_turn"].append(
                    f"{label}The answer cites {listed(sorted(earlier))}, which only an earlier turn retrieved."
                )
        if required and not cited and not observation.paused:
            problems["citation_missing"] = [f"The answer cites nothing. Retrieved: {listed(sorted(retrieved))}."]
        code = next((code for code, reasons in problems.items() if reasons), None)
        if code is None and observation.paused:
            return PAUSED
        message = " ".join(reason for reasons in problems.values() for reason in reasons)
        return pass_or_fail(code, *(count(*total) for total in totals.items()), message=message)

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
