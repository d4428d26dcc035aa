"""One evaluator's verdict on one run, its evidence, and the rules that make it valid."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import FailFast, Field, model_validator

from tidegate._imports import keep_stored_path
from tidegate._model import Model
from tidegate.reports._errors import InvalidReportError
from tidegate.reports._format import (
    MAX_EVIDENCE,
    MAX_EXCERPT_BYTES,
    MAX_FINDINGS,
    MAX_HASH_BYTES,
    MAX_INTEGER,
    MAX_MEASUREMENTS,
    MAX_NAME_BYTES,
    Severity,
    Status,
    StructuredReason,
    Unit,
)

_Item = TypeVar("_Item")

Items = Annotated[tuple[_Item, ...], FailFast()]
"""A tuple whose validation stops at the first bad item, so that a hostile file cannot pile up errors."""


def check_name(value: str, what: str, limit: int = MAX_NAME_BYTES) -> None:
    """Refuse text that is empty, over `limit` bytes or not Unicode."""
    if not value:
        raise InvalidReportError(f"{what} must not be empty")
    if type(value) is not str or len(value) > limit or not value.isascii():
        check_text(value, what, limit)


def check_text(value: str, what: str, limit: int = MAX_NAME_BYTES) -> None:
    """Refuse text that is over `limit` bytes or not Unicode."""
    if type(value) is str and len(value) <= limit and value.isascii():
        return
    if not isinstance(value, str):
        raise InvalidReportError(f"{what} must be a string")
    encoded = value[: limit + 1].encode(errors="replace")
    if len(encoded) > limit:
        raise InvalidReportError(f"{what} must have at most {limit:,} bytes")
    if encoded.decode() != value:
        raise InvalidReportError(f"{what} must not hold a lone surrogate")


def check_count(value: int, what: str) -> None:
    """Refuse anything but an integer from 0 to 2**63 - 1."""
    if type(value) is not int or not 0 <= value <= MAX_INTEGER:
        raise InvalidReportError(f"{what} must be a 64-bit integer that is not negative")


def not_one_of(what: str, members: type[StrEnum]) -> InvalidReportError:
    """The error for a value outside an enum."""
    return InvalidReportError(f"{what} must be one of {', '.join(members)}")


class _Evidence(Model):
    id: str
    """Unique in its assessment. Findings refer to evidence by it."""


class ExcerptEvidence(_Evidence):
    """Points at one message, with a hash or a redacted excerpt of it."""

    kind: Literal["conversation_excerpt"] = "conversation_excerpt"
    message_index: int = 0
    role: str = ""
    hash: str = ""
    """An HMAC of the content, of at most 128 bytes."""
    redacted: str = ""
    """At most 512 bytes, written as given: the evaluator answers for what it holds."""


class MessageIndexEvidence(_Evidence):
    """Points at one message of the conversation, counted from 0."""

    kind: Literal["message_index"] = "message_index"
    index: int = 0


class TimingEvidence(_Evidence):
    """How long one step took."""

    kind: Literal["timing"] = "timing"
    label: str = ""
    duration_nanos: int = 0


class UsageEvidence(_Evidence):
    """The tokens that one model used."""

    kind: Literal["usage"] = "usage"
    model: str = ""
    """The name in the model's configuration, never one from its reply."""
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_creation_tokens: int = 0
    reasoning_tokens: int = 0


class ToolOperationEvidence(_Evidence):
    """One tool call, by its sizes."""

    kind: Literal["tool_operation"] = "tool_operation"
    tool_name: str
    tool_use_id: str = ""
    """An ordinal, since a model writes the provider's call id."""
    args_hash: str = ""
    """An HMAC of the arguments, of at most 128 bytes."""
    args_bytes: int = 0
    result_bytes: int = 0
    is_error: bool = False


class StructuredErrorEvidence(_Evidence):
    """Structured output that did not meet its schema."""

    kind: Literal["structured_output_error"] = "structured_output_error"
    schema_name: str = ""
    reason: StructuredReason
    detail_hash: str = ""
    """An HMAC of the validator's complaint, of at most 128 bytes."""


class StructuredOutputEvidence(_Evidence):
    """Structured output that met its schema."""

    kind: Literal["structured_output"] = "structured_output"
    schema_name: str = ""
    schema_revision: str = ""


class DiagnosticEvidence(_Evidence):
    """A note from an evaluator about its own work."""

    kind: Literal["evaluator_diagnostic"] = "evaluator_diagnostic"
    code: str
    severity: Severity
    message: str = ""
    """At most 512 bytes, written as given: the evaluator answers for what it holds."""


Evidence = Annotated[
    ExcerptEvidence
    | MessageIndexEvidence
    | TimingEvidence
    | UsageEvidence
    | ToolOperationEvidence
    | StructuredErrorEvidence
    | StructuredOutputEvidence
    | DiagnosticEvidence,
    Field(discriminator="kind"),
]


class Measurement(Model):
    """A named number."""

    name: str
    value: float
    """`encode` refuses NaN and the infinities."""
    unit: Unit


class Reference(Model):
    """What a finding rests on: evidence of the same assessment, a message of the conversation, or both."""

    evidence: str = ""
    """The id of a piece of evidence."""
    message_index: int | None = None


class Finding(Model):
    """Something that an evaluator noticed."""

    code: str
    severity: Severity
    message: str = Field(default="", repr=False)
    """For people, in memory only: `encode` never writes it."""
    evidence: Items[Reference] = ()


class Assessment(Model):
    """One evaluator's verdict on one run. Building one checks it, and all that it holds, against the format's rules."""

    # Copies do not inherit a slot, so only the very instance that was checked, which cannot change, is trusted.
    __slots__ = ("_checked",)

    evaluator: str
    revision: str
    """Change it when the evaluator's meaning changes: verdicts of different revisions are not compared."""
    status: Status
    measurements: Items[Measurement] = ()
    """At most 256, and none unless the status is `pass` or `fail`."""
    findings: Items[Finding] = ()
    """At most 256."""
    evidence: Items[Evidence] = ()
    """At most 1,024."""
    duration_nanos: int = 0
    """How long the evaluator took."""

    @model_validator(mode="after")
    def _follow_the_rules(self) -> Self:
        recheck(self)  # This runs again whenever the assessment is put in a sample.
        object.__setattr__(self, "_checked", True)
        return self


def recheck(assessment: Assessment) -> None:
    """Apply the rules to an assessment that is new, or went round them through `model_copy` or `model_construct`."""
    try:
        object.__getattribute__(assessment, "_checked")  # hasattr is slow on a pydantic model.
    except AttributeError:
        pass
    else:
        return
    check_assessment(assessment)


_STATUSES = frozenset(Status)
_VERDICTS = frozenset({Status.PASS, Status.FAIL})
_UNITS = frozenset(Unit)
_SEVERITIES = frozenset(Severity)
_GRAVE = frozenset({Severity.HIGH, Severity.CRITICAL})
_REASONS = frozenset(StructuredReason)


def check_assessment(assessment: Assessment) -> None:
    """Raise `InvalidReportError` for the first rule that is broken. Finite values are the codec's concern."""
    check_name(assessment.evaluator, "an evaluator's name")
    check_name(assessment.revision, "an evaluator's revision")
    check_count(assessment.duration_nanos, "an assessment's duration")
    status = assessment.status
    if status not in _STATUSES:
        raise not_one_of("a status", Status)
    if assessment.measurements:
        if status not in _VERDICTS:
            raise InvalidReportError("an assessment that is unverified, in error or skipped must have no measurements")
        _check_measurements(assessment.measurements)
    evidence_ids = _check_evidence(assessment.evidence) if assessment.evidence else set()
    if assessment.findings:
        _check_findings(assessment.findings, evidence_ids, passed=status == Status.PASS)


def _check_measurements(measurements: Sequence[Measurement]) -> None:
    if len(measurements) > MAX_MEASUREMENTS:
        raise InvalidReportError(f"an assessment must have at most {MAX_MEASUREMENTS} measurements")
    names = set()
    for measurement in measurements:
        name = measurement.name
        check_name(name, "a measurement's name")
        names.add(name)
        if measurement.unit not in _UNITS:
            raise not_one_of("a unit", Unit)
    if len(names) < len(measurements):
        raise InvalidReportError("measurement names must be unique in an assessment")


def _check_findings(findings: Sequence[Finding], evidence_ids: set[str], *, passed: bool) -> None:
    if len(findings) > MAX_FINDINGS:
        raise InvalidReportError(f"an assessment must have at most {MAX_FINDINGS} findings")
    for finding in findings:
        check_name(finding.code, "a finding's code")
        if finding.severity not in _SEVERITIES:
            raise not_one_of("a severity", Severity)
        if passed and finding.severity in _GRAVE:
            raise InvalidReportError("an assessment that passes must have no high or critical finding")
        for reference in finding.evidence:
            _check_reference(reference, evidence_ids)
    if len({finding.code for finding in findings}) < len(findings):
        raise InvalidReportError("finding codes must be unique in an assessment")


def _check_reference(reference: Reference, evidence_ids: set[str]) -> None:
    if reference.message_index is not None:
        check_count(reference.message_index, "a message index")
    elif reference.evidence == "":
        raise InvalidReportError("a reference must name evidence or a message index")
    if reference.evidence != "" and reference.evidence not in evidence_ids:
        raise InvalidReportError("a reference must name evidence of its own assessment")


def _check_evidence(evidence: Sequence[Evidence]) -> set[str]:
    if len(evidence) > MAX_EVIDENCE:
        raise InvalidReportError(f"an assessment must have at most {MAX_EVIDENCE:,} pieces of evidence")
    ids = set()
    for piece in evidence:
        check_name(piece.id, "an evidence id")
        ids.add(piece.id)
        _PAYLOAD_CHECKS[piece.kind](piece)
    if len(ids) < len(evidence):
        raise InvalidReportError("evidence ids must be unique in an assessment")
    return ids


def _check_excerpt(excerpt: ExcerptEvidence) -> None:
    check_count(excerpt.message_index, "a message index")
    check_text(excerpt.role, "a role")
    check_text(excerpt.hash, "a hash", MAX_HASH_BYTES)
    check_text(excerpt.redacted, "an excerpt", MAX_EXCERPT_BYTES)


def _check_message_index(pointer: MessageIndexEvidence) -> None:
    check_count(pointer.index, "a message index")


def _check_timing(timing: TimingEvidence) -> None:
    check_text(timing.label, "a timing's label")
    check_count(timing.duration_nanos, "a timing's duration")


def _check_usage(usage: UsageEvidence) -> None:
    check_text(usage.model, "a model's name")
    check_count(usage.input_tokens, "a token count")
    check_count(usage.output_tokens, "a token count")
    check_count(usage.cache_read_tokens, "a token count")
    check_count(usage.cache_creation_tokens, "a token count")
    check_count(usage.reasoning_tokens, "a token count")


def _check_tool_operation(call: ToolOperationEvidence) -> None:
    check_name(call.tool_name, "a tool's name")
    check_text(call.tool_use_id, "a tool use id")
    check_text(call.args_hash, "a hash", MAX_HASH_BYTES)
    check_count(call.args_bytes, "a byte count")
    check_count(call.result_bytes, "a byte count")
    if type(call.is_error) is not bool:
        raise InvalidReportError("a tool operation's is_error must be true or false")


def _check_structured_error(error: StructuredErrorEvidence) -> None:
    check_text(error.schema_name, "a schema's name")
    check_text(error.detail_hash, "a hash", MAX_HASH_BYTES)
    if error.reason not in _REASONS:
        raise not_one_of("a structured output error's reason", StructuredReason)


def _check_structured_output(output: StructuredOutputEvidence) -> None:
    check_text(output.schema_name, "a schema's name")
    check_text(output.schema_revision, "a schema's revision")


def _check_diagnostic(diagnostic: DiagnosticEvidence) -> None:
    check_name(diagnostic.code, "a diagnostic's code")
    check_text(diagnostic.message, "a diagnostic's message", MAX_EXCERPT_BYTES)
    if diagnostic.severity not in _SEVERITIES:
        raise not_one_of("a severity", Severity)


_PAYLOAD_CHECKS: dict[str, Callable[[Any], None]] = {
    "conversation_excerpt": _check_excerpt,
    "message_index": _check_message_index,
    "timing": _check_timing,
    "usage": _check_usage,
    "tool_operation": _check_tool_operation,
    "structured_output_error": _check_structured_error,
    "structured_output": _check_structured_output,
    "evaluator_diagnostic": _check_diagnostic,
}


keep_stored_path(
    "tidegate.reports._evidence",
    ExcerptEvidence,
    MessageIndexEvidence,
    TimingEvidence,
    UsageEvidence,
    ToolOperationEvidence,
    StructuredErrorEvidence,
    StructuredOutputEvidence,
    DiagnosticEvidence,
)
