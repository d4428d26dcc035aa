"""`encode` writes a report as canonical `report/v1` bytes, and `decode` reads one from untrusted bytes.

Errors are raised outside `except` blocks, so that none keeps an exception that holds the document.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import Decimal
from operator import attrgetter
from typing import Any

import orjson
from pydantic import ValidationError
from pydantic_core import CoreSchema, ErrorDetails, SchemaValidator
from pydantic_core import core_schema as schema

from tidegate.reports import _json
from tidegate.reports._assessment import Assessment, Evidence, Finding, check_assessment
from tidegate.reports._errors import (
    EncodeError,
    InvalidReportError,
    MalformedReason,
    MalformedReportError,
    NonFiniteValueError,
    ReportTooLargeError,
    UnknownVersionError,
)
from tidegate.reports._format import MAX_INTEGER, MAX_REPORT_BYTES, VERSION, Status
from tidegate.reports._report import Provenance, Report, Sample, Summary, check_report
from tidegate.reports._time import Timestamp, as_timestamp

_Object = dict[str, Any]

_PAYLOAD_KEYS = {
    "conversation_excerpt": "ConversationExcerpt",
    "message_index": "MessageIndex",
    "timing": "Timing",
    "usage": "Usage",
    "tool_operation": "ToolOperation",
    "structured_output_error": "StructuredError",
    "structured_output": "StructuredOutput",
    "evaluator_diagnostic": "Diagnostic",
}

# Writing

_BY_SCENARIO_AND_TRIAL = attrgetter("scenario_id", "trial_index")
_BY_EVALUATOR, _BY_NAME, _BY_CODE, _BY_ID = map(attrgetter, ("evaluator", "name", "code", "id"))
_ESCAPES = [(character.encode(), b"\\u%04x" % ord(character)) for character in "<>&\u2028\u2029"]
_BLANK_EVIDENCE: _Object = dict.fromkeys(["ID", "Kind", *_PAYLOAD_KEYS.values()])


def encode(report: Report) -> bytes:
    """The canonical `report/v1` bytes of a report, whatever the order of its parts, with all content left out.

    It writes the format's keys and no others, so never a sample's `observation`, a finding's `message`, an assessment's
    `explanation` or the text of a `target_error`.

    Raises:
        EncodeError: The report is invalid. For a NaN or infinite measurement, it is a `NonFiniteValueError`.
        ReportTooLargeError: The bytes would pass `MAX_REPORT_BYTES`.

    Example:
        >>> encode(Report.build([], id="nightly", suite="support@1", target="agent@7"))
        b'{"version":"report/v1","report":{"id":"nightly",...}}'
    """
    try:
        _check_before_writing(report)
        return write_document(report, map(write_sample, sorted(report.samples, key=_BY_SCENARIO_AND_TRIAL)))
    except InvalidReportError as error:
        problem = f"cannot encode an {error}"
    except (AttributeError, KeyError, OverflowError, TypeError):
        problem = "cannot encode a report with a field of the wrong type; model_copy and model_construct check none"
    raise EncodeError(problem)


def _check_before_writing(report: Report) -> None:
    for index, sample in enumerate(report.samples):
        try:
            for assessment in sample.assessments:
                check_assessment(assessment)
        except InvalidReportError as error:
            raise InvalidReportError(error.rule, f"report.samples[{index}]") from None
    check_report(report)


def write_sample(sample: Sample) -> bytes:
    """A valid sample's JSON, for `write_document`."""
    # Serialising sample by sample keeps the dicts short-lived, which saves garbage collection.
    return orjson.dumps(_sample_fields(sample))


def write_document(report: Report, written: Iterable[bytes]) -> bytes:
    """The canonical bytes of a valid report, with the `written` samples, in their order, in place of its own."""
    samples, size = [], 0
    for text in written:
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
        "summary": _write_summary(report.summary),
        "provenance": _write_provenance(report.provenance),
    }
    document = orjson.dumps({"version": VERSION, "report": body})
    for character, escape in _ESCAPES:
        # Looking for one byte is many times faster than looking for three.
        if character[:1] in document:
            document = document.replace(character, escape)
    if len(document) > MAX_REPORT_BYTES:
        raise ReportTooLargeError(len(document), MAX_REPORT_BYTES)
    return document


def _write_summary(summary: Summary) -> _Object:
    wire: _Object = {"samples": summary.samples, "target_errors": summary.target_errors}
    if counts := [{"status": status, "count": count} for status in Status if (count := summary.count(status))]:
        wire["assessments"] = counts
    return wire


def _write_provenance(provenance: Provenance) -> _Object:
    wire: _Object = {"suite": provenance.suite, "target": provenance.target}
    if provenance.evaluators:
        wire["evaluators"] = [{"name": each.name, "revision": each.revision} for each in provenance.evaluators]
    return wire


def _sample_fields(sample: Sample) -> _Object:
    wire: _Object = {"scenario_id": sample.scenario_id, "trial_index": sample.trial_index}
    if sample.target_error is not None:
        wire["target_error"] = sample.target_error_class
    wire["assessments"] = [_write_assessment(each) for each in sorted(sample.assessments, key=_BY_EVALUATOR)]
    return wire


def _write_assessment(assessment: Assessment) -> _Object:
    wire: _Object = {"evaluator": assessment.evaluator, "revision": assessment.revision, "status": assessment.status}
    if measurements := assessment.measurements:
        wire["measurements"] = [
            {"name": each.name, "value": _write_number(each.value), "unit": each.unit}
            for each in sorted(measurements, key=_BY_NAME)
        ]
    if findings := assessment.findings:
        wire["findings"] = [_write_finding(finding) for finding in sorted(findings, key=_BY_CODE)]
    if evidence := assessment.evidence:
        wire["evidence"] = [_write_evidence(piece) for piece in sorted(evidence, key=_BY_ID)]
    wire["duration_nanos"] = assessment.duration_nanos
    return wire


def _write_number(value: float) -> int | float | orjson.Fragment:
    """A value that orjson writes canonically: the fewest digits, no `.0`, an exponent only outside 1e-6 to 1e21."""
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


def _write_finding(finding: Finding) -> _Object:
    wire: _Object = {"code": finding.code, "severity": finding.severity}
    if finding.evidence:
        wire["evidence"] = [{"Evidence": ref.evidence, "MessageIndex": ref.message_index} for ref in finding.evidence]
    return wire


def _write_evidence(piece: Evidence) -> _Object:
    wire = _BLANK_EVIDENCE.copy()
    wire["ID"] = piece.id
    wire["Kind"] = kind = piece.kind
    wire[_PAYLOAD_KEYS[kind]] = _PAYLOAD_WRITERS[kind](piece)
    return wire


_PAYLOAD_WRITERS: dict[str, Callable[[Any], _Object]] = {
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


# Reading. The schema below checks keys and types, and renames keys to the models' fields. The models check the rest.

_TEXT = schema.str_schema(strict=True)
_FLAG = schema.bool_schema(strict=True)
_INTEGER = schema.int_schema(strict=True, ge=-MAX_INTEGER - 1, le=MAX_INTEGER)
_NUMBER = schema.float_schema(strict=True, allow_inf_nan=False)
_TIME = schema.no_info_after_validator_function(Timestamp.parse, _TEXT)


def _object(*, optional: Collection[str] = (), **keys: CoreSchema) -> CoreSchema:
    """An object whose keys are named like a model's fields.

    A missing required key becomes `None`, which the model refuses later, so that malformed keys and types come first.
    """
    fields = {
        key: schema.typed_dict_field(
            value if key in optional else schema.with_default_schema(value, default=None), required=False
        )
        for key, value in keys.items()
    }
    return schema.typed_dict_schema(fields, extra_behavior="forbid", strict=True)


def _renamed(**fields: tuple[str, CoreSchema]) -> CoreSchema:
    """An object given as `field=(key, type)`. An absent key is left to the model's default, its zero value."""
    keys = {
        name: schema.typed_dict_field(value, required=False, validation_alias=key)
        for name, (key, value) in fields.items()
    }
    return schema.typed_dict_schema(keys, extra_behavior="forbid", strict=True)


def _array(items: CoreSchema) -> CoreSchema:
    return schema.list_schema(items, strict=True, fail_fast=True)


_TOKENS = _renamed(
    input_tokens=("InputTokens", _INTEGER),
    output_tokens=("OutputTokens", _INTEGER),
    cache_read_tokens=("CacheReadTokens", _INTEGER),
    cache_creation_tokens=("CacheCreationTokens", _INTEGER),
    reasoning_tokens=("ReasoningTokens", _INTEGER),
)
_PAYLOAD_SCHEMAS = {
    "conversation_excerpt": _renamed(
        message_index=("MessageIndex", _INTEGER),
        role=("Role", _TEXT),
        hash=("Hash", _TEXT),
        redacted=("Redacted", _TEXT),
    ),
    "message_index": _renamed(index=("Index", _INTEGER)),
    "timing": _renamed(label=("Label", _TEXT), duration_nanos=("Duration", _INTEGER)),
    "usage": _renamed(model=("Model", _TEXT), tokens=("Usage", _TOKENS)),
    "tool_operation": _renamed(
        tool_name=("ToolName", _TEXT),
        tool_use_id=("ToolUseID", _TEXT),
        args_hash=("ArgsHash", _TEXT),
        args_bytes=("ArgsBytes", _INTEGER),
        result_bytes=("ResultBytes", _INTEGER),
        is_error=("IsError", _FLAG),
    ),
    "structured_output_error": _renamed(
        schema_name=("Schema", _TEXT), reason=("Reason", _TEXT), detail_hash=("DetailHash", _TEXT)
    ),
    "structured_output": _renamed(schema_name=("SchemaName", _TEXT), schema_revision=("SchemaRevision", _TEXT)),
    "evaluator_diagnostic": _renamed(code=("Code", _TEXT), severity=("Severity", _TEXT), message=("Message", _TEXT)),
}


def _evidence_fields(wire: _Object) -> _Object | None:
    """The fields of an evidence model, or `None` unless there is exactly the payload of a known kind."""
    evidence_id, kind = wire.pop("id", ""), wire.pop("kind", "")
    fields: _Object | None = wire.pop(kind, None)
    if fields is None or list(wire.values()).count(None) < len(wire):
        return None
    fields["id"] = evidence_id
    fields["kind"] = kind
    if "tokens" in fields:
        fields.update(fields.pop("tokens"))
    return fields


_EVIDENCE = schema.no_info_after_validator_function(
    _evidence_fields,
    _renamed(
        id=("ID", _TEXT),
        kind=("Kind", _TEXT),
        **{kind: (key, schema.nullable_schema(_PAYLOAD_SCHEMAS[kind])) for kind, key in _PAYLOAD_KEYS.items()},
    ),
)
_REFERENCE = _renamed(evidence=("Evidence", _TEXT), message_index=("MessageIndex", schema.nullable_schema(_INTEGER)))
_ASSESSMENT = _object(
    evaluator=_TEXT,
    revision=_TEXT,
    status=_TEXT,
    measurements=_array(_object(name=_TEXT, value=_NUMBER, unit=_TEXT)),
    findings=_array(_object(code=_TEXT, severity=_TEXT, evidence=_array(_REFERENCE), optional=["evidence"])),
    evidence=_array(_EVIDENCE),
    duration_nanos=_INTEGER,
    optional=["measurements", "findings", "evidence"],
)
_SAMPLE = _object(
    scenario_id=_TEXT,
    trial_index=_INTEGER,
    target_error=schema.no_info_after_validator_function(lambda text: text or None, _TEXT),
    assessments=_array(_ASSESSMENT),
    optional=["target_error"],
)
_REPORT = _object(
    id=_TEXT,
    suite=_TEXT,
    target=_TEXT,
    started_at=_TIME,
    ended_at=_TIME,
    samples=_array(_SAMPLE),
    summary=_object(
        samples=_INTEGER,
        target_errors=_INTEGER,
        assessments=_array(_object(status=_TEXT, count=_INTEGER)),
        optional=["assessments"],
    ),
    provenance=_object(
        suite=_TEXT, target=_TEXT, evaluators=_array(_object(name=_TEXT, revision=_TEXT)), optional=["evaluators"]
    ),
)

_ENVELOPE = SchemaValidator(_object(version=_TEXT, report=_REPORT))

_MAX_VERSION_BYTES = 64
_MAX_LISTED_ERRORS = 1000
_REASONS = {
    "extra_forbidden": MalformedReason.UNKNOWN_KEY,
    "finite_number": MalformedReason.NON_FINITE,
    "greater_than_equal": MalformedReason.INTEGER_RANGE,
    "less_than_equal": MalformedReason.INTEGER_RANGE,
    "value_error": MalformedReason.INVALID_TIME,
}


def decode(data: bytes | str) -> Report:
    """The report in a `report/v1` document, which need not be trusted, and may be indented or in any order.

    The report has no observations and empty messages, and its target errors are `DecodedTargetError`s. The checks run
    in this order: size, UTF-8 and JSON, the version, keys and types, each assessment, and the whole. No error but these
    escapes, and none repeats the input or keeps a parser's exception.

    Raises:
        ReportTooLargeError: The document is over `MAX_REPORT_BYTES`.
        MalformedReportError: Its encoding, its JSON, a key or a type is wrong.
        UnknownVersionError: Its version is missing or unknown.
        InvalidReportError: It breaks a rule of the format.

    Example:
        >>> report = Report.build([], id="nightly", suite="support@1", target="agent@7")
        >>> decode(encode(report)) == report
        True
    """
    if isinstance(data, str):
        data = data[: MAX_REPORT_BYTES + 1].encode(errors="surrogatepass")
    if len(data) > MAX_REPORT_BYTES:
        raise ReportTooLargeError(len(data), MAX_REPORT_BYTES)
    text = _json.read_text(bytes(data))
    report = _build_report(_read_fields(_json.parse(text), text), text)
    try:
        check_report(report)
    except InvalidReportError as error:
        rule, where = error.rule, error.where or "report"
    else:
        return report
    path = [int(step) if step.isdigit() else step for step in re.findall(r"\w+", where)]
    raise InvalidReportError(rule, where, *_json.locate(text, path))


def _read_fields(document: object, text: str) -> _Object:
    """Check a parsed document's version, keys and types, and return the fields of its `Report`."""
    _check_version(document)
    _json.check_surrogates(text)
    try:
        fields: _Object | None = _ENVELOPE.validate_python(document)["report"]
    except ValidationError as error:
        # Arrays stop at their first bad item, so only unknown keys come in numbers that are slow to list.
        many = error.error_count() > _MAX_LISTED_ERRORS
        failure = MalformedReportError(MalformedReason.UNKNOWN_KEY) if many else _malformed(error.errors(), text)
    else:
        if fields is not None:
            return fields
        failure = MalformedReportError(MalformedReason.MISSING_REPORT)
    raise failure


def _check_version(document: object) -> None:
    if document is None:
        raise UnknownVersionError
    if not isinstance(document, dict):
        raise MalformedReportError(MalformedReason.WRONG_TYPE, "the top level")
    version = document.get("version")
    if version is None:
        raise UnknownVersionError
    if not isinstance(version, str):
        raise MalformedReportError(MalformedReason.WRONG_TYPE, "version")
    if version != VERSION:
        harmless = version.isprintable() and len(version.encode()) <= _MAX_VERSION_BYTES
        raise UnknownVersionError(version if harmless else "")


def _malformed(errors: list[ErrorDetails], text: str) -> MalformedReportError:
    """The error for the first wrong key or type, or else for the first number that is not finite."""
    error = min(errors, key=lambda each: each["type"] == "finite_number")
    path = known = error["loc"]
    reason = _REASONS.get(error["type"], MalformedReason.WRONG_TYPE)
    if reason is MalformedReason.UNKNOWN_KEY:
        known = path[:-1]  # The key is the document's text, which no error may repeat.
        if path[-1] == _json.DUPLICATE:
            reason = MalformedReason.DUPLICATE_KEY
    elif error["type"] == "int_type" and type(error["input"]) is float and abs(error["input"]) > MAX_INTEGER:
        reason = MalformedReason.INTEGER_RANGE
    return MalformedReportError(reason, _dotted(known), *_json.locate(text, path))


def _build_report(fields: _Object, text: str) -> Report:
    try:
        return Report.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
    # Inside evidence, pydantic's path continues with the kind and a field's name. The document has no such keys.
    path = first["loc"]
    path = path[: next((index for index, step in enumerate(path) if step in _PAYLOAD_KEYS), len(path))]
    raise InvalidReportError(_broken_rule(first), _dotted(["report", *path]), *_json.locate(text, ["report", *path]))


def _broken_rule(error: ErrorDetails) -> str:
    field, context = error["loc"][-1], error.get("ctx", {})
    if isinstance(context.get("error"), InvalidReportError):
        return str(context["error"].rule)
    if isinstance(field, int):
        return "evidence must have a known kind, and exactly the payload of that kind"
    if error["type"] == "enum" and error["input"] is not None:
        return f"a {field} must be {context['expected']}"
    return f"{field} must be present"


def _dotted(path: Sequence[str | int]) -> str:
    dotted = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return dotted.removeprefix(".") or "the top level"
