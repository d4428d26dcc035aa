"""Every metric, event and attribute that is exported, and which of tidegate's own events each comes from.

Nothing is copied from an event unless it is named here, so a new value stays private until it is added.
"""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from tidegate._telemetry import Event, sum_known

Attributes = Mapping[str, Any]
"""A value of None is left out."""


class Metric(NamedTuple):
    """A counter, or a histogram if it has buckets."""

    name: str
    unit: str
    description: str
    buckets: Sequence[float] = ()


_SECONDS = tuple(0.01 * 2**power for power in range(-3, 16))
_TOKENS = tuple(4**power for power in range(14))
_CHUNKS = (0, 1, 2, 4, 8, 16, 32, 64, 128)
_SCORES = tuple(tenth / 10 for tenth in range(11))

CUTS = Metric("tidegate.tool_output.cuts", "{cut}", "Cuts of tool results.")
BYTES_CUT = Metric("tidegate.tool_output.removed", "By", "Bytes that cuts removed.")
COMPACTIONS = Metric("tidegate.history.compactions", "{request}", "Model requests in which older results shrank.")
BYTES_SAVED = Metric("tidegate.history.saved", "By", "Bytes that compaction kept out of model requests.")
SEARCHES = Metric("tidegate.knowledge.searches", "{search}", "Searches, failed ones included.")
SEARCH_DURATION = Metric("tidegate.knowledge.search.duration", "s", "The time that a search took.", _SECONDS)
RETURNED = Metric("tidegate.knowledge.chunks.returned", "{chunk}", "Chunks that a search returned.", _CHUNKS)
WITHHELD = Metric("tidegate.knowledge.chunks.withheld", "{chunk}", "Candidates that the caller was not allowed.")
OVERLAYS = Metric("tidegate.steering.overlays", "{overlay}", "Overlays, by what happened to them.")
RUNS = Metric("tidegate.runs", "{run}", "Runs that were assessed, crashes included.")
RUN_DURATION = Metric("tidegate.run.duration", "s", "The time that a run took.", _SECONDS)
TOKEN_USAGE = Metric("gen_ai.client.token.usage", "{token}", "Number of input and output tokens used.", _TOKENS)
OWN_TOKEN_USAGE = TOKEN_USAGE._replace(name="tidegate.model.token.usage")
CACHE_READS = Metric("tidegate.model.cache_read_tokens", "{token}", "Input tokens read from the prompt cache.")
CACHE_HITS = Metric("tidegate.model.cache_hits", "{call}", "Model calls that LangChain's cache answered.")
VERDICTS = Metric("tidegate.verdicts", "{verdict}", "Verdicts of evaluators.")
SCORE = Metric("tidegate.verdict.score", "1", "Scores that evaluators gave.", _SCORES)

ACCOUNT = "tidegate.account.id"
_TOOL = "gen_ai.tool.name"
_MODEL = "gen_ai.request.model"
_PROVIDER = "gen_ai.provider.name"
_EVALUATOR = "gen_ai.evaluation.name"
_ERROR = "error.type"
_REASON = "tidegate.steering.reason"
_SUITE = "tidegate.suite"
_TARGET = "tidegate.target"

UNBOUNDED = (ACCOUNT, _TOOL, _MODEL, _PROVIDER, _EVALUATOR, _ERROR, _REASON, _SUITE, _TARGET)
"""The attributes of metrics whose values users choose. The others have a few fixed values."""

_PROVIDER_NAMES = {
    "amazon_bedrock": "aws.bedrock",
    "anthropic-bedrock": "aws.bedrock",
    "azure": "azure.ai.openai",
    "google_genai": "gcp.gen_ai",
    "google_vertexai": "gcp.vertex_ai",
    "ibm": "ibm.watsonx.ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}
"""The conventions' name for a provider, where LangChain has another."""


class Measurement(NamedTuple):
    metric: Metric
    value: float | None
    """None is not recorded."""
    attributes: Attributes = MappingProxyType({})


class Signals(NamedTuple):
    """What one event is exported as."""

    event_name: str
    shared: Attributes
    """On the event and on each measurement."""
    event_only: Attributes
    measurements: Sequence[Measurement]


def signals_of(event: Event) -> Signals | None:
    """None for an event that only repeats another for a report's totals, such as `deliver` after `inject`."""
    # Steering names each of its events after an operation.
    name = "overlays" if event.part == "steering" and event.name != "deliver" else event.name
    translate = _TRANSLATIONS.get((event.part, name))
    return None if translate is None else translate({"operation": event.name, **event.values, **event.details})


def _cut(values: Attributes) -> Signals:
    return Signals(
        "tidegate.tool_output.cut",
        {_TOOL: values["tool"]},
        {"tidegate.bytes_cut": values["bytes_cut"]},
        [Measurement(CUTS, values["results_cut"]), Measurement(BYTES_CUT, values["bytes_cut"])],
    )


def _compaction(values: Attributes) -> Signals:
    saved = values["history_bytes_saved"]
    return Signals(
        "tidegate.history.compaction",
        {},
        {"tidegate.bytes_saved": saved, "tidegate.results_shrunk": values["results_shrunk"]},
        [Measurement(COMPACTIONS, 1), Measurement(BYTES_SAVED, saved)],
    )


def _search(values: Attributes) -> Signals:
    returned, withheld, duration = values["returned"], values["withheld"], values["duration"]
    return Signals(
        "tidegate.knowledge.search",
        {_TOOL: values["tool"], _ERROR: values["error"]},
        {"tidegate.chunks_returned": returned, "tidegate.chunks_withheld": withheld, "tidegate.duration": duration},
        [
            Measurement(SEARCHES, 1),
            Measurement(SEARCH_DURATION, duration),
            Measurement(RETURNED, returned),
            Measurement(WITHHELD, withheld),
        ],
    )


def _overlays(values: Attributes) -> Signals:
    return Signals(
        "tidegate.steering.overlay",
        {f"tidegate.steering.{key}": values[key] for key in ("operation", "scope", "placement", "reason")},
        {"tidegate.overlays": values["count"]},
        [Measurement(OVERLAYS, values["count"])],
    )


def _run(values: Attributes) -> Signals:
    outcome = {_ERROR: values["error"]}
    duration = values["duration"] or None  # An observation that was never timed says 0.
    measurements = [Measurement(RUNS, 1, outcome), Measurement(RUN_DURATION, duration, outcome)]
    spent = []
    for call in values["model_calls"]:
        provider = _PROVIDER_NAMES.get(call.provider, call.provider)
        model = {"gen_ai.operation.name": "chat", _PROVIDER: provider or None, _MODEL: call.model or None}
        if call.cached:
            measurements.append(Measurement(CACHE_HITS, 1, model))
        elif (usage := call.usage) is not None:
            spent.append(usage)
            measurements += [
                Measurement(TOKEN_USAGE, usage.input_tokens, {**model, "gen_ai.token.type": "input"}),
                Measurement(TOKEN_USAGE, usage.output_tokens, {**model, "gen_ai.token.type": "output"}),
                Measurement(CACHE_READS, usage.cache_read_tokens, model),
            ]
    totals = {
        "tidegate.duration": duration,
        "gen_ai.usage.input_tokens": sum_known([usage.input_tokens for usage in spent]),
        "gen_ai.usage.output_tokens": sum_known([usage.output_tokens for usage in spent]),
        "gen_ai.usage.cache_read.input_tokens": sum_known([usage.cache_read_tokens for usage in spent]),
        "gen_ai.usage.cache_creation.input_tokens": sum_known([usage.cache_creation_tokens for usage in spent]),
        "gen_ai.usage.reasoning.output_tokens": sum_known([usage.reasoning_tokens for usage in spent]),
    }
    return Signals("tidegate.run", _subject(values), {**outcome, **totals, **_sample(values)}, measurements)


def _verdict(values: Attributes) -> Signals:
    label = {"gen_ai.evaluation.score.label": values["status"]}
    return Signals(
        "gen_ai.evaluation.result",
        {**_subject(values), _EVALUATOR: values["evaluator"]},
        {
            **label,
            "gen_ai.evaluation.score.value": values["score"],
            # The conventions' value for an error with no class of its own.
            _ERROR: "_OTHER" if values["status"] == "error" else None,
            "tidegate.evaluator.revision": values["revision"],
            **_sample(values),
        },
        [Measurement(VERDICTS, 1, label), Measurement(SCORE, values["score"])],
    )


def _subject(values: Attributes) -> Attributes:
    return {_SUITE: values["suite"], _TARGET: values["target"]}


def _sample(values: Attributes) -> Attributes:
    """What finds the sample in its report, and its transcript."""
    return {
        "tidegate.report.id": values["report_id"],
        "tidegate.scenario.id": values["scenario_id"],
        "tidegate.trial": values["trial"],
    }


_TRANSLATIONS: dict[tuple[str, str], Callable[[Attributes], Signals]] = {
    ("tool_output", "cut"): _cut,
    ("tool_output", "compact"): _compaction,
    ("knowledge", "search"): _search,
    ("steering", "overlays"): _overlays,
    ("evals", "run"): _run,
    ("evals", "verdict"): _verdict,
}
