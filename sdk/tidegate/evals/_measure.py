"""`tidegate.run`, the assessment that is in every sample: what a run took and did, in numbers and keyed hashes."""

import hmac
import json
import re
import time
from collections.abc import Mapping, Set
from dataclasses import fields, is_dataclass
from typing import Any

import orjson
from pydantic import BaseModel

from tidegate.evals._errors import truncate_name
from tidegate.evals._observation import Observation, TokenUsage, ToolCall
from tidegate.evals._scenarios import Scenario, definition
from tidegate.reports import Assessment, Severity, Status, Unit
from tidegate.reports._format import BUILT_IN

_BUILT_IN_REVISION = "1"

MAX_MODEL_CALLS = 250
"""A model call takes two pieces of evidence and a tool call one. An assessment holds at most 1,024."""
MAX_TOOL_CALLS = 500

_UNITS = {
    "answers_unused": Unit.COUNT,
    "bytes_cut": Unit.BYTE,
    "cache_read_tokens": Unit.TOKEN,
    "chunks_returned": Unit.COUNT,
    "chunks_withheld": Unit.COUNT,
    "duration": Unit.SECOND,
    "history_bytes_saved": Unit.BYTE,
    "input_tokens": Unit.TOKEN,
    "interrupts": Unit.COUNT,
    "interrupts_answered": Unit.COUNT,
    "model_cache_hits": Unit.COUNT,
    "model_calls": Unit.COUNT,
    "output_tokens": Unit.TOKEN,
    "overlays_injected": Unit.COUNT,
    "results_cut": Unit.COUNT,
    "tool_calls": Unit.COUNT,
    "tool_errors": Unit.COUNT,
    "total_tokens": Unit.TOKEN,
    "turns_unplayed": Unit.COUNT,
}

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")

_Fields = dict[str, Any]


def measure(observation: Observation, hash_key: bytes | None, scenario_hash: str) -> Assessment:
    """The assessment `tidegate.run`. For speed its parts are plain dicts, which pydantic validates in one call."""
    started = time.perf_counter_ns()
    usage, departures = observation.usage, _departures(observation)
    return Assessment.model_validate(
        {
            "evaluator": BUILT_IN,
            "revision": _BUILT_IN_REVISION,
            "status": Status.FAIL if departures else Status.PASS,
            "measurements": _measurements(observation, usage),
            "findings": departures + _findings(observation, usage),
            "evidence": _evidence(observation, hash_key, scenario_hash),
            "duration_nanos": time.perf_counter_ns() - started,
        }
    )


def is_verdict(assessment: Assessment) -> bool:
    """False for a pass of `tidegate.run`, which every sample that finished has, and which explains nothing."""
    return assessment.evaluator != BUILT_IN or assessment.status is not Status.PASS


def _measurements(observation: Observation, usage: TokenUsage | None) -> list[_Fields]:
    """Totals over the whole run, in the report's order. What is not known is left out."""
    given = observation.model_fields_set
    totals = {
        **observation.counts,
        "duration": round(observation.duration, 6),
        "model_cache_hits": sum([call.cached for call in observation.model_calls]) or None,
        "model_calls": len(observation.model_calls) if "model_calls" in given else None,
        "tool_calls": len(observation.tool_calls) if "tool_calls" in given else None,
        "tool_errors": sum([call.is_error for call in observation.tool_calls]) if "tool_calls" in given else None,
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


def _departures(observation: Observation) -> list[_Fields]:
    """A finding if the trial left a part of its scenario's turns unused. No other check would notice."""
    if not (observation.counts.get("answers_unused") or observation.counts.get("turns_unplayed")):
        return []
    if observation.paused:
        code = "interrupt_unanswered"
        message = "The trial ended at an interrupt that none of the scenario's answers fits."
    else:
        code = "interrupt_missing"
        message = 'The scenario answers an interrupt that never came. If it need not, add "optional": true.'
    return [{"code": code, "severity": Severity.HIGH, "message": message}]


def _findings(observation: Observation, usage: TokenUsage | None) -> list[_Fields]:
    """The reasons why the measurements or the evidence may be incomplete."""
    codes = []
    if len(observation.model_calls) > MAX_MODEL_CALLS or len(observation.tool_calls) > MAX_TOOL_CALLS:
        codes.append("evidence_truncated")
    if observation.paused:
        codes.append("paused")
    if usage is not None and not observation.usage_is_complete:
        codes.append("usage_incomplete")
    return [{"code": code, "severity": Severity.INFO} for code in codes]


def _evidence(observation: Observation, hash_key: bytes | None, scenario_hash: str) -> list[_Fields]:
    """The first model and tool calls, one by one. Ids are padded so that their order is the order of the calls."""
    found: list[_Fields] = []
    for number, model in enumerate(observation.model_calls[:MAX_MODEL_CALLS], 1):
        prefix, nanos = f"model-{number:03}", round(model.duration * 1e9)
        found.append({"kind": "timing", "id": f"{prefix}-timing", "label": "model", "duration_nanos": nanos})
        if model.usage is not None and not model.cached:
            tokens = {name: count for name, count in vars(model.usage).items() if count}
            found.append({"kind": "usage", "id": f"{prefix}-usage", "model": truncate_name(model.model), **tokens})
    if scenario_hash:
        found.append({"kind": "conversation_excerpt", "id": "scenario", "role": "scenario", "hash": scenario_hash})
    for number, tool in enumerate(observation.tool_calls[:MAX_TOOL_CALLS], 1):
        found.append(_tool_evidence(tool, number, hash_key))
    return found


def _tool_evidence(call: ToolCall, number: int, hash_key: bytes | None) -> _Fields:
    arguments = _canonical_json(call.arguments)
    digest = hmac.digest(hash_key, arguments, "sha256").hex() if hash_key and arguments else ""
    return {
        "kind": "tool_operation",
        "id": f"tool-{number:03}",
        "tool_name": (call.registered and truncate_name(call.name)) or "unknown",
        "tool_use_id": str(number),
        "args_hash": digest and f"hmac-sha256:{digest}",
        "args_bytes": len(arguments),
        "result_bytes": len(call.result if call.result.isascii() else call.result.encode(errors="surrogatepass")),
        "is_error": call.is_error,
    }


def _canonical_json(arguments: Any) -> bytes:
    """Compact JSON with sorted keys, or nothing for arguments that have no such form."""
    try:
        return orjson.dumps(arguments, default=str, option=orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS)
    except TypeError:
        pass  # A lone surrogate or an integer beyond 64 bits, both of which a model can write.
    try:
        return json.dumps(arguments, default=str, sort_keys=True, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError):
        return b""


def hash_scenario(scenario: Scenario, hash_key: bytes) -> str:
    """An HMAC of what the scenario asks and expects. It names its key, so that a new key does not look like an edit."""
    key_name = hmac.digest(hash_key, b"tidegate key", "sha256").hex()[:8]
    digest = hmac.digest(hash_key, b"tidegate scenario " + _stable_text(definition(scenario)).encode(), "sha256")
    return f"hmac-sha256:{key_name}:{digest.hex()}"


def _stable_text(value: Any) -> str:
    """ASCII that is the same in every process for equal values, whatever the order of their keys."""
    if (attributes := _attributes(value)) is not None:
        return type(value).__name__ + _stable_text(attributes)
    if hasattr(value, "tolist") and not isinstance(value, type):  # An array's repr is cut short.
        return _stable_text(value.tolist())
    if isinstance(value, Mapping):
        return "{" + ",".join(sorted(f"{_stable_text(key)}:{_stable_text(item)}" for key, item in value.items())) + "}"
    if isinstance(value, Set):
        return "{" + ",".join(sorted(map(_stable_text, value))) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_stable_text, value)) + "]"
    if isinstance(value, re.Pattern):  # Its repr is cut short.
        return f"re{value.flags}{value.pattern!a}"
    return ascii(value) if isinstance(value, str | bytes) else _ADDRESS.sub("", ascii(value))


def _attributes(value: Any) -> dict[str, Any] | None:
    """The fields of a model or a dataclass, whose repr may hide some, and shows a set in any order."""
    if isinstance(value, BaseModel):
        # A message is given an id when it is first used, and a library's new field must not look like an edit.
        is_message = any(each.__name__ == "BaseMessage" for each in type(value).__mro__)
        defaults = {name: each.get_default() for name, each in type(value).model_fields.items()}
        return {
            name: item
            for name, item in value
            if not (is_message and (name == "id" or item in ({}, []) or item == defaults.get(name)))
        }
    if is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in fields(value)}
    return None
