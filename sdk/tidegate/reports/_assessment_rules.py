"""What makes one assessment valid."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tidegate.reports import _evidence as kinds
from tidegate.reports._enums import Severity, Status, StructuredReason, Unit
from tidegate.reports._errors import InvalidReportError
from tidegate.reports._field_rules import check_count, check_name, check_text, not_one_of
from tidegate.reports._limits import MAX_EVIDENCE, MAX_EXCERPT_BYTES, MAX_FINDINGS, MAX_HASH_BYTES, MAX_MEASUREMENTS

if TYPE_CHECKING:
    from tidegate.reports._assessment import Assessment, Finding, Measurement, Reference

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


def _check_evidence(evidence: Sequence[kinds.Evidence]) -> set[str]:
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


def _check_excerpt(excerpt: kinds.ExcerptEvidence) -> None:
    check_count(excerpt.message_index, "a message index")
    check_text(excerpt.role, "a role")
    check_text(excerpt.hash, "a hash", MAX_HASH_BYTES)
    check_text(excerpt.redacted, "an excerpt", MAX_EXCERPT_BYTES)


def _check_message_index(pointer: kinds.MessageIndexEvidence) -> None:
    check_count(pointer.index, "a message index")


def _check_timing(timing: kinds.TimingEvidence) -> None:
    check_text(timing.label, "a timing's label")
    check_count(timing.duration_nanos, "a timing's duration")


def _check_usage(usage: kinds.UsageEvidence) -> None:
    check_text(usage.model, "a model's name")
    check_count(usage.input_tokens, "a token count")
    check_count(usage.output_tokens, "a token count")
    check_count(usage.cache_read_tokens, "a token count")
    check_count(usage.cache_creation_tokens, "a token count")
    check_count(usage.reasoning_tokens, "a token count")


def _check_tool_operation(call: kinds.ToolOperationEvidence) -> None:
    check_name(call.tool_name, "a tool's name")
    check_text(call.tool_use_id, "a tool use id")
    check_text(call.args_hash, "a hash", MAX_HASH_BYTES)
    check_count(call.args_bytes, "a byte count")
    check_count(call.result_bytes, "a byte count")
    if type(call.is_error) is not bool:
        raise InvalidReportError("a tool operation's is_error must be true or false")


def _check_structured_error(error: kinds.StructuredErrorEvidence) -> None:
    check_text(error.schema_name, "a schema's name")
    check_text(error.detail_hash, "a hash", MAX_HASH_BYTES)
    if error.reason not in _REASONS:
        raise not_one_of("a structured output error's reason", StructuredReason)


def _check_structured_output(output: kinds.StructuredOutputEvidence) -> None:
    check_text(output.schema_name, "a schema's name")
    check_text(output.schema_revision, "a schema's revision")


def _check_diagnostic(diagnostic: kinds.DiagnosticEvidence) -> None:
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
