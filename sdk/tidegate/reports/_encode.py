"""Writes the one canonical form of a report.

Redaction happens here, by schema: these functions name every key that is written, and never read an observation,
a finding's message or an error's text.
"""

import math
from collections.abc import Callable
from decimal import Decimal
from operator import attrgetter
from typing import Any

import orjson

from tidegate.reports import _evidence as kinds
from tidegate.reports._assessment import Assessment, Finding, recheck
from tidegate.reports._enums import Status
from tidegate.reports._errors import EncodeError, InvalidReportError, NonFiniteValueError, ReportTooLargeError
from tidegate.reports._limits import MAX_REPORT_BYTES, VERSION
from tidegate.reports._report import Provenance, Report, Summary
from tidegate.reports._report_rules import check_report
from tidegate.reports._sample import Sample
from tidegate.reports._time import as_timestamp
from tidegate.reports._wire import PAYLOAD_KEYS

_Object = dict[str, Any]

_BY_SCENARIO_AND_TRIAL = attrgetter("scenario_id", "trial_index")
_BY_EVALUATOR, _BY_NAME, _BY_CODE, _BY_ID = map(attrgetter, ("evaluator", "name", "code", "id"))
_ESCAPES = [(character.encode(), b"\\u%04x" % ord(character)) for character in "<>&\u2028\u2029"]
_BLANK_EVIDENCE: _Object = dict.fromkeys(["ID", "Kind", *PAYLOAD_KEYS.values()])


def encode(report: Report) -> bytes:
    """The canonical `report/v1` bytes of a report, whatever the order of its parts, with all content left out.

    Raises `EncodeError` for an invalid report (`NonFiniteValueError`, a kind of it, for a NaN or infinite
    measurement) and `ReportTooLargeError` past `MAX_REPORT_BYTES`.
    """
    try:
        _validate(report)
        return _document(report)
    except InvalidReportError as error:
        problem = f"cannot encode an {error}"
    except (AttributeError, KeyError, OverflowError, TypeError):
        problem = "cannot encode a report with a field of the wrong type; model_copy and model_construct check none"
    raise EncodeError(problem)


def _validate(report: Report) -> None:
    for index, sample in enumerate(report.samples):
        try:
            for assessment in sample.assessments:
                recheck(assessment)
        except InvalidReportError as error:
            raise InvalidReportError(error.rule, f"report.samples[{index}]") from None
    check_report(report)


def _document(report: Report) -> bytes:
    # Serialising sample by sample keeps the dicts short-lived, which spares the collector, and stops at the bound.
    samples, size = [], 0
    for sample in sorted(report.samples, key=_BY_SCENARIO_AND_TRIAL):
        text = orjson.dumps(_sample(sample))
        size += len(text)
        if size > MAX_REPORT_BYTES:
            raise ReportTooLargeError(size, MAX_REPORT_BYTES)
        samples.append(orjson.Fragment(text))
    body = {
        "id": report.id,
        "suite": report.suite,
        "target": report.target,
        "started_at": str(as_timestamp(report.started_at)),
        "ended_at": str(as_timestamp(report.ended_at)),
        "samples": samples,
        "summary": _summary(report.summary),
        "provenance": _provenance(report.provenance),
    }
    document = orjson.dumps({"version": VERSION, "report": body})
    for character, escape in _ESCAPES:
        # Looking for one byte is many times faster than looking for three.
        if character[:1] in document:
            document = document.replace(character, escape)
    if len(document) > MAX_REPORT_BYTES:
        raise ReportTooLargeError(len(document), MAX_REPORT_BYTES)
    return document


def _summary(summary: Summary) -> _Object:
    wire: _Object = {"samples": summary.samples, "target_errors": summary.target_errors}
    if counts := [{"status": status, "count": count} for status in Status if (count := summary.count(status))]:
        wire["assessments"] = counts
    return wire


def _provenance(provenance: Provenance) -> _Object:
    wire: _Object = {"suite": provenance.suite, "target": provenance.target}
    if provenance.evaluators:
        wire["evaluators"] = [{"name": each.name, "revision": each.revision} for each in provenance.evaluators]
    return wire


def _sample(sample: Sample) -> _Object:
    wire: _Object = {"scenario_id": sample.scenario_id, "trial_index": sample.trial_index}
    if sample.target_error is not None:
        wire["target_error"] = sample.target_error_class
    wire["assessments"] = [_assessment(assessment) for assessment in sorted(sample.assessments, key=_BY_EVALUATOR)]
    return wire


def _assessment(assessment: Assessment) -> _Object:
    wire: _Object = {"evaluator": assessment.evaluator, "revision": assessment.revision, "status": assessment.status}
    if measurements := assessment.measurements:
        wire["measurements"] = [
            {"name": each.name, "value": _number(each.value), "unit": each.unit}
            for each in sorted(measurements, key=_BY_NAME)
        ]
    if findings := assessment.findings:
        wire["findings"] = [_finding(finding) for finding in sorted(findings, key=_BY_CODE)]
    if evidence := assessment.evidence:
        wire["evidence"] = [_evidence(piece) for piece in sorted(evidence, key=_BY_ID)]
    wire["duration_nanos"] = assessment.duration_nanos
    return wire


def _number(value: float) -> int | float | orjson.Fragment:
    """What makes orjson write the shortest digits: with no `.0`, and with an exponent only outside 1e-6 to 1e21."""
    if type(value) is not float:
        value = math.ldexp(value, 0)  # Unlike float(), this refuses a string.
    if 1e-4 <= abs(value) < 1e15:
        return int(value) if value.is_integer() else value
    if value == 0:
        return 0 if math.copysign(1, value) > 0 else orjson.Fragment("-0")
    if not math.isfinite(value):
        raise NonFiniteValueError("a measurement is NaN or infinite; leave it out, or give its assessment status error")
    digits = Decimal(repr(value))
    return orjson.Fragment(f"{digits:f}".removesuffix(".0") if 1e-6 <= abs(value) < 1e21 else f"{digits:e}")


def _finding(finding: Finding) -> _Object:
    wire: _Object = {"code": finding.code, "severity": finding.severity}
    if finding.evidence:
        wire["evidence"] = [{"Evidence": ref.evidence, "MessageIndex": ref.message_index} for ref in finding.evidence]
    return wire


def _evidence(piece: kinds.Evidence) -> _Object:
    wire = _BLANK_EVIDENCE.copy()
    wire["ID"] = piece.id
    wire["Kind"] = kind = piece.kind
    wire[PAYLOAD_KEYS[kind]] = _PAYLOADS[kind](piece)
    return wire


_PAYLOADS: dict[str, Callable[[Any], _Object]] = {
    "conversation_excerpt": lambda excerpt: {
        "MessageIndex": excerpt.message_index,
        "Role": excerpt.role,
        "Hash": excerpt.hash,
        "Redacted": excerpt.redacted,
    },
    "message_index": lambda pointer: {"Index": pointer.index},
    "timing": lambda timing: {"Label": timing.label, "Duration": timing.duration_nanos},
    "usage": lambda usage: {
        "Model": usage.model,
        "Usage": {
            "InputTokens": usage.input_tokens,
            "OutputTokens": usage.output_tokens,
            "CacheReadTokens": usage.cache_read_tokens,
            "CacheCreationTokens": usage.cache_creation_tokens,
            "ReasoningTokens": usage.reasoning_tokens,
        },
    },
    "tool_operation": lambda call: {
        "ToolName": call.tool_name,
        "ToolUseID": call.tool_use_id,
        "ArgsHash": call.args_hash,
        "ArgsBytes": call.args_bytes,
        "ResultBytes": call.result_bytes,
        "IsError": call.is_error,
    },
    "structured_output_error": lambda error: {
        "Schema": error.schema_name,
        "Reason": error.reason,
        "DetailHash": error.detail_hash,
    },
    "structured_output": lambda output: {"SchemaName": output.schema_name, "SchemaRevision": output.schema_revision},
    "evaluator_diagnostic": lambda note: {"Code": note.code, "Severity": note.severity, "Message": note.message},
}
