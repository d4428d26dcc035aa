"""One evaluator's verdict on one run, its evidence, and the rules that make it valid."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Literal, Self, TypeVar

from pydantic import FailFast, Field, model_validator

from tidegate._imports import keep_stored_path
from tidegate._model import Model
from tidegate.reports._errors import InvalidReportError
from tidegate.reports._format import MAX_INTEGER, MAX_NAME_BYTES, Severity, Status, StructuredReason, Unit

_MAX_EXCERPT_BYTES = 512
_MAX_HASH_BYTES = 128
_MAX_MEASUREMENTS = 256
_MAX_FINDINGS = 256
_MAX_EVIDENCE = 1024

# The rules check enum fields too, because `model_copy` and `model_construct` skip pydantic's validation.
STATUSES = frozenset(Status)
_UNITS = frozenset(Unit)
_SEVERITIES = frozenset(Severity)
_REASONS = frozenset(StructuredReason)
_PASS_OR_FAIL = frozenset({Status.PASS, Status.FAIL})
_HIGH_OR_CRITICAL = frozenset({Severity.HIGH, Severity.CRITICAL})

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
    """Names the kind of evidence."""
    message_index: int = 0
    """The message's place in the conversation, counted from 0."""
    role: str = ""
    """The message's role, such as `assistant`."""
    hash: str = ""
    """An HMAC of the content, of at most 128 bytes."""
    redacted: str = ""
    """At most 512 bytes, written as given, so the evaluator must keep content out of it."""

    def _check_payload(self) -> None:
        check_count(self.message_index, "a message index")
        check_text(self.role, "a role")
        check_text(self.hash, "a hash", _MAX_HASH_BYTES)
        check_text(self.redacted, "an excerpt", _MAX_EXCERPT_BYTES)


class MessageIndexEvidence(_Evidence):
    """Points at one message of the conversation."""

    kind: Literal["message_index"] = "message_index"
    """Names the kind of evidence."""
    index: int = 0
    """The message's place in the conversation, counted from 0."""

    def _check_payload(self) -> None:
        check_count(self.index, "a message index")


class TimingEvidence(_Evidence):
    """How long one step took."""

    kind: Literal["timing"] = "timing"
    """Names the kind of evidence."""
    label: str = ""
    """What was timed, such as `model`."""
    duration_nanos: int = 0
    """Its duration in nanoseconds."""

    def _check_payload(self) -> None:
        check_text(self.label, "a timing's label")
        check_count(self.duration_nanos, "a timing's duration")


class UsageEvidence(_Evidence):
    """The tokens that one model used."""

    kind: Literal["usage"] = "usage"
    """Names the kind of evidence."""
    model: str = ""
    """The name in the model's configuration, never one from its reply."""
    input_tokens: int = 0
    """Everything that was sent, cache reads and writes included."""
    output_tokens: int = 0
    """Everything that was generated, reasoning included."""
    cache_read_tokens: int = 0
    """The part of the input that came from the prompt cache."""
    cache_creation_tokens: int = 0
    """The part of the input that was written to the prompt cache."""
    reasoning_tokens: int = 0
    """The part of the output that was reasoning."""

    def _check_payload(self) -> None:
        check_text(self.model, "a model's name")
        check_count(self.input_tokens, "a token count")
        check_count(self.output_tokens, "a token count")
        check_count(self.cache_read_tokens, "a token count")
        check_count(self.cache_creation_tokens, "a token count")
        check_count(self.reasoning_tokens, "a token count")


class ToolOperationEvidence(_Evidence):
    """One tool call: its name, sizes and outcome."""

    kind: Literal["tool_operation"] = "tool_operation"
    """Names the kind of evidence."""
    tool_name: str
    """The tool's name, or `unknown` if the model made it up."""
    tool_use_id: str = ""
    """The call's position in the run. The provider's id is not used, because a model writes it."""
    args_hash: str = ""
    """With a `hash_key`, `hmac-sha256:` and the hex digest of the arguments as compact JSON with sorted keys.

    At most 128 bytes.
    """
    args_bytes: int = 0
    """The size of the arguments as compact JSON."""
    result_bytes: int = 0
    """The size of the result's text in UTF-8, after any cut."""
    is_error: bool = False
    """Whether the call ended in an error."""

    def _check_payload(self) -> None:
        check_name(self.tool_name, "a tool's name")
        check_text(self.tool_use_id, "a tool use id")
        check_text(self.args_hash, "a hash", _MAX_HASH_BYTES)
        check_count(self.args_bytes, "a byte count")
        check_count(self.result_bytes, "a byte count")
        if type(self.is_error) is not bool:
            raise InvalidReportError("a tool operation's is_error must be true or false")


class StructuredErrorEvidence(_Evidence):
    """Structured output that did not meet its schema."""

    kind: Literal["structured_output_error"] = "structured_output_error"
    """Names the kind of evidence."""
    schema_name: str = ""
    """The schema's name."""
    reason: StructuredReason
    """Why the output was refused."""
    detail_hash: str = ""
    """An HMAC of the validator's complaint, of at most 128 bytes."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            id: str,
            kind: Literal["structured_output_error"] = ...,
            schema_name: str = ...,
            reason: StructuredReason | str,
            detail_hash: str = ...,
        ) -> None: ...

    def _check_payload(self) -> None:
        check_text(self.schema_name, "a schema's name")
        check_text(self.detail_hash, "a hash", _MAX_HASH_BYTES)
        if self.reason not in _REASONS:
            raise not_one_of("a structured output error's reason", StructuredReason)


class StructuredOutputEvidence(_Evidence):
    """Structured output that met its schema."""

    kind: Literal["structured_output"] = "structured_output"
    """Names the kind of evidence."""
    schema_name: str = ""
    """The schema's name."""
    schema_revision: str = ""
    """The schema's revision."""

    def _check_payload(self) -> None:
        check_text(self.schema_name, "a schema's name")
        check_text(self.schema_revision, "a schema's revision")


class DiagnosticEvidence(_Evidence):
    """A note from an evaluator about its own work."""

    kind: Literal["evaluator_diagnostic"] = "evaluator_diagnostic"
    """Names the kind of evidence."""
    code: str
    """A fixed name for what happened."""
    severity: Severity
    """How much it matters."""
    message: str = ""
    """At most 512 bytes, written as given, so the evaluator must keep content out of it."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            id: str,
            kind: Literal["evaluator_diagnostic"] = ...,
            code: str,
            severity: Severity | str,
            message: str = ...,
        ) -> None: ...

    def _check_payload(self) -> None:
        check_name(self.code, "a diagnostic's code")
        check_text(self.message, "a diagnostic's message", _MAX_EXCERPT_BYTES)
        if self.severity not in _SEVERITIES:
            raise not_one_of("a severity", Severity)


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
"""Any one piece of evidence. Its `kind` says which."""


class Measurement(Model):
    """A named number."""

    name: str
    """Unique in its assessment. Runs are compared by it."""
    value: float
    """The number. `encode` refuses NaN and the infinities."""
    unit: Unit
    """What the number counts."""

    if TYPE_CHECKING:

        def __init__(self, *, name: str, value: float, unit: Unit | str) -> None: ...


class Reference(Model):
    """What supports a finding: evidence of the same assessment, a message of the conversation, or both."""

    evidence: str = ""
    """The id of a piece of evidence."""
    message_index: int | None = None
    """The message's place in the conversation, counted from 0."""


class Finding(Model):
    """Something that an evaluator noticed."""

    code: str
    """A fixed name for it, such as `required_text_missing`. Unique in its assessment."""
    severity: Severity
    """How much it matters."""
    message: str = Field(default="", repr=False)
    """An explanation for people. It goes to transcripts, and `encode` never writes it."""
    evidence: Items[Reference] = ()
    """What supports it."""

    if TYPE_CHECKING:

        def __init__(
            self, *, code: str, severity: Severity | str, message: str = ..., evidence: Iterable[Reference] = ...
        ) -> None: ...


class Assessment(Model):
    """One evaluator's verdict on one run. Building one checks it, and all that it holds, against the format's rules.

    Example:
        >>> score = Measurement(name="score", value=0.25, unit="ratio")
        >>> curt = Finding(code="curt", severity="high")
        >>> tone = Assessment(evaluator="tone", revision="1", status="fail", measurements=[score], findings=[curt])
    """

    # A slot is not copied, so a copy, which may have been changed, is checked again.
    __slots__ = ("_checked",)

    evaluator: str
    """The evaluator's name, by which runs are compared."""
    revision: str
    """The evaluator's revision. Verdicts of different revisions are not compared."""
    status: Status
    """What the evaluator concluded."""
    measurements: Items[Measurement] = ()
    """At most 256, with different names, and none unless the status is `pass` or `fail`."""
    findings: Items[Finding] = ()
    """At most 256, with different codes. A pass has none that is high or critical."""
    evidence: Items[Evidence] = ()
    """At most 1,024 pieces, with different ids."""
    duration_nanos: int = 0
    """How long the evaluator took, in nanoseconds."""
    explanation: str = Field(default="", repr=False, exclude=True)
    """The evaluator's reasons, such as a judge's comment. `encode` never writes it."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            evaluator: str,
            revision: str,
            status: Status | str,
            measurements: Iterable[Measurement] = ...,
            findings: Iterable[Finding] = ...,
            evidence: Iterable[Evidence] = ...,
            duration_nanos: int = ...,
            explanation: str = ...,
        ) -> None: ...

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_assessment(self)  # pydantic calls this again whenever the assessment is put in a sample.
        object.__setattr__(self, "_checked", True)
        return self


def check_assessment(assessment: Assessment) -> None:
    """Raise `InvalidReportError` for the first rule that is broken. The codec checks that values are finite.

    An assessment is checked only once. One from `model_copy` or `model_construct` has not been checked yet.
    """
    try:
        object.__getattribute__(assessment, "_checked")  # hasattr is slow on a pydantic model.
    except AttributeError:
        pass
    else:
        return
    check_name(assessment.evaluator, "an evaluator's name")
    check_name(assessment.revision, "an evaluator's revision")
    check_count(assessment.duration_nanos, "an assessment's duration")
    status = assessment.status
    if status not in STATUSES:
        raise not_one_of("a status", Status)
    if assessment.measurements:
        if status not in _PASS_OR_FAIL:
            raise InvalidReportError("an assessment that is unverified, in error or skipped must have no measurements")
        _check_measurements(assessment.measurements)
    evidence_ids = _check_evidence(assessment.evidence) if assessment.evidence else set()
    if assessment.findings:
        _check_findings(assessment.findings, evidence_ids, passed=status == Status.PASS)


def _check_measurements(measurements: Sequence[Measurement]) -> None:
    if len(measurements) > _MAX_MEASUREMENTS:
        raise InvalidReportError(f"an assessment must have at most {_MAX_MEASUREMENTS} measurements")
    names = set()
    for measurement in measurements:
        name = measurement.name
        check_name(name, "a measurement's name")
        names.add(name)
        if measurement.unit not in _UNITS:
            raise not_one_of("a unit", Unit)
    if len(names) < len(measurements):
        raise InvalidReportError("measurement names must be unique in an assessment")


def _check_evidence(evidence: Sequence[Evidence]) -> set[str]:
    if len(evidence) > _MAX_EVIDENCE:
        raise InvalidReportError(f"an assessment must have at most {_MAX_EVIDENCE:,} pieces of evidence")
    ids = set()
    for piece in evidence:
        check_name(piece.id, "an evidence id")
        ids.add(piece.id)
        piece._check_payload()
    if len(ids) < len(evidence):
        raise InvalidReportError("evidence ids must be unique in an assessment")
    return ids


def _check_findings(findings: Sequence[Finding], evidence_ids: set[str], *, passed: bool) -> None:
    if len(findings) > _MAX_FINDINGS:
        raise InvalidReportError(f"an assessment must have at most {_MAX_FINDINGS} findings")
    for finding in findings:
        check_name(finding.code, "a finding's code")
        if finding.severity not in _SEVERITIES:
            raise not_one_of("a severity", Severity)
        if passed and finding.severity in _HIGH_OR_CRITICAL:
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
