"""`tidegate.run`, the evaluator that every report has: what a run cost and what the other adapters did."""

import hmac
import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import orjson

from tidegate.evals._arguments import clipped
from tidegate.evals._observation import Observation, ToolCall
from tidegate.reports import (
    Evidence,
    Finding,
    Measurement,
    Severity,
    TimingEvidence,
    ToolOperationEvidence,
    Unit,
    UsageEvidence,
)

NAME = "tidegate.run"
REVISION = "1"

MAX_MODEL_CALLS = 250
"""Each takes two pieces of evidence. With the tool calls, that stays within the format's 1,024."""
MAX_TOOL_CALLS = 500

_ADAPTER_COUNTS = {
    "bytes_cut": Unit.BYTE,
    "chunks_returned": Unit.COUNT,
    "chunks_withheld": Unit.COUNT,
    "overlays_injected": Unit.COUNT,
    "results_cut": Unit.COUNT,
}


def measurements(observation: Observation) -> tuple[Measurement, ...]:
    """Totals over the whole run. What is not known is left out."""
    found = [
        Measurement(name="duration", value=round(observation.duration, 6), unit=Unit.SECOND),
        _tally("model_calls", len(observation.model_calls)),
        _tally("tool_calls", len(observation.tool_calls)),
        _tally("tool_errors", sum([call.is_error for call in observation.tool_calls])),
        _tally("interrupts", observation.interrupts),
    ]
    if usage := observation.usage:
        tokens = {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "total_tokens": usage.input_tokens + usage.output_tokens,
            "cache_read_tokens": usage.cache_read_tokens,
        }
        found += [Measurement(name=name, value=n, unit=Unit.TOKEN) for name, n in tokens.items() if n is not None]
    counts = observation.counts
    found += [_tally(name, counts[name], unit) for name, unit in _ADAPTER_COUNTS.items() if name in counts]
    return tuple(sorted(found, key=lambda measurement: measurement.name))


def findings(observation: Observation) -> tuple[Finding, ...]:
    """Why the figures may not tell everything."""
    codes = []
    if len(observation.model_calls) > MAX_MODEL_CALLS or len(observation.tool_calls) > MAX_TOOL_CALLS:
        codes.append("evidence_truncated")
    if observation.paused:
        codes.append("paused")
    if not observation.usage_is_complete and observation.usage is not None:
        codes.append("usage_incomplete")
    return tuple([Finding(code=code, severity=Severity.INFO) for code in codes])


def evidence(observation: Observation, hash_key: bytes | None) -> Iterator[Evidence]:
    """The first model and tool calls, one by one. Ids are padded so that their order is the order of the calls."""
    for number, model in enumerate(observation.model_calls[:MAX_MODEL_CALLS], 1):
        yield TimingEvidence(id=f"model-{number:03}-timing", label="model", duration_nanos=round(model.duration * 1e9))
        if usage := model.usage:
            yield UsageEvidence(
                id=f"model-{number:03}-usage",
                model=clipped(model.model),
                input_tokens=usage.input_tokens,
                output_tokens=usage.output_tokens,
                cache_read_tokens=usage.cache_read_tokens or 0,
                cache_creation_tokens=usage.cache_creation_tokens or 0,
                reasoning_tokens=usage.reasoning_tokens or 0,
            )
    for number, tool in enumerate(observation.tool_calls[:MAX_TOOL_CALLS], 1):
        yield _tool_evidence(tool, number, hash_key)


@lru_cache(maxsize=256)
def _tally(name: str, value: int, unit: Unit = Unit.COUNT) -> Measurement:
    """Small counts recur from run to run, and a measurement is frozen, so runs share them."""
    return Measurement(name=name, value=value, unit=unit)


def _tool_evidence(call: ToolCall, number: int, hash_key: bytes | None) -> ToolOperationEvidence:
    arguments = _canonical(call.arguments)
    return ToolOperationEvidence(
        id=f"tool-{number:03}",
        tool_name=(call.registered and clipped(call.name)) or "unknown",
        tool_use_id=str(number),
        args_hash=f"hmac-sha256:{hmac.digest(hash_key, arguments, 'sha256').hex()}" if hash_key and arguments else "",
        args_bytes=len(arguments),
        result_bytes=len(call.result if call.result.isascii() else call.result.encode(errors="surrogatepass")),
        is_error=call.is_error,
    )


def _canonical(arguments: Any) -> bytes:
    """Compact JSON with sorted keys, or nothing for arguments that have no such form."""
    try:
        return orjson.dumps(arguments, default=str, option=orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS)
    except TypeError:
        pass  # A lone surrogate or an integer beyond 64 bits, both of which a model can write.
    try:
        return json.dumps(arguments, default=str, sort_keys=True, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError):
        return b""
