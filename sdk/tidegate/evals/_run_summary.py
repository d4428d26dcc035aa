"""`tidegate.run`, the evaluator that every report has: what a run cost and what the other adapters did."""

import hmac
import json
import time
from typing import Any

import orjson

from tidegate.evals._arguments import clipped
from tidegate.evals._observation import Observation, TokenUsage, ToolCall
from tidegate.reports import Assessment, Severity, Status, Unit
from tidegate.reports._compare import BUILT_IN

REVISION = "1"

MAX_MODEL_CALLS = 250
"""Each takes two pieces of evidence. With the tool calls, that stays within the format's 1,024."""
MAX_TOOL_CALLS = 500

_UNITS = {
    "bytes_cut": Unit.BYTE,
    "cache_read_tokens": Unit.TOKEN,
    "chunks_returned": Unit.COUNT,
    "chunks_withheld": Unit.COUNT,
    "duration": Unit.SECOND,
    "input_tokens": Unit.TOKEN,
    "interrupts": Unit.COUNT,
    "model_calls": Unit.COUNT,
    "output_tokens": Unit.TOKEN,
    "overlays_injected": Unit.COUNT,
    "results_cut": Unit.COUNT,
    "tool_calls": Unit.COUNT,
    "tool_errors": Unit.COUNT,
    "total_tokens": Unit.TOKEN,
}

_Fields = dict[str, Any]


def summarize(observation: Observation, hash_key: bytes | None) -> Assessment:
    """It is made for every run, so its parts are plain dicts, which pydantic validates in one call."""
    started = time.perf_counter_ns()
    usage = observation.usage
    return Assessment.model_validate(
        {
            "evaluator": BUILT_IN,
            "revision": REVISION,
            "status": Status.PASS,
            "measurements": _measurements(observation, usage),
            "findings": _findings(observation, usage),
            "evidence": _evidence(observation, hash_key),
            "duration_nanos": time.perf_counter_ns() - started,
        }
    )


def _measurements(observation: Observation, usage: TokenUsage | None) -> list[_Fields]:
    """Totals over the whole run, in the report's order. What is not known is left out."""
    told = observation.model_fields_set
    totals = {
        **observation.counts,
        "duration": round(observation.duration, 6),
        "model_calls": len(observation.model_calls) if "model_calls" in told else None,
        "tool_calls": len(observation.tool_calls) if "tool_calls" in told else None,
        "tool_errors": sum([call.is_error for call in observation.tool_calls]) if "tool_calls" in told else None,
        "interrupts": observation.interrupts,
        "input_tokens": usage and usage.input_tokens,
        "output_tokens": usage and usage.output_tokens,
        "total_tokens": usage and usage.input_tokens + usage.output_tokens,
        "cache_read_tokens": usage and usage.cache_read_tokens,
    }
    return [
        {"name": name, "value": value, "unit": unit}
        for name, unit in _UNITS.items()
        if (value := totals.get(name)) is not None
    ]


def _findings(observation: Observation, usage: TokenUsage | None) -> list[_Fields]:
    """Why the figures may not tell everything."""
    codes = []
    if len(observation.model_calls) > MAX_MODEL_CALLS or len(observation.tool_calls) > MAX_TOOL_CALLS:
        codes.append("evidence_truncated")
    if observation.paused:
        codes.append("paused")
    if usage is not None and not observation.usage_is_complete:
        codes.append("usage_incomplete")
    return [{"code": code, "severity": Severity.INFO} for code in codes]


def _evidence(observation: Observation, hash_key: bytes | None) -> list[_Fields]:
    """The first model and tool calls, one by one. Ids are padded so that their order is the order of the calls."""
    found: list[_Fields] = []
    for number, model in enumerate(observation.model_calls[:MAX_MODEL_CALLS], 1):
        prefix, nanos = f"model-{number:03}", round(model.duration * 1e9)
        found.append({"kind": "timing", "id": f"{prefix}-timing", "label": "model", "duration_nanos": nanos})
        if model.usage is not None:
            tokens = {name: count for name, count in vars(model.usage).items() if count}
            found.append({"kind": "usage", "id": f"{prefix}-usage", "model": clipped(model.model), **tokens})
    for number, tool in enumerate(observation.tool_calls[:MAX_TOOL_CALLS], 1):
        found.append(_tool_evidence(tool, number, hash_key))
    return found


def _tool_evidence(call: ToolCall, number: int, hash_key: bytes | None) -> _Fields:
    arguments = _canonical(call.arguments)
    digest = hmac.digest(hash_key, arguments, "sha256").hex() if hash_key and arguments else ""
    return {
        "kind": "tool_operation",
        "id": f"tool-{number:03}",
        "tool_name": (call.registered and clipped(call.name)) or "unknown",
        "tool_use_id": str(number),
        "args_hash": digest and f"hmac-sha256:{digest}",
        "args_bytes": len(arguments),
        "result_bytes": len(call.result if call.result.isascii() else call.result.encode(errors="surrogatepass")),
        "is_error": call.is_error,
    }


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
