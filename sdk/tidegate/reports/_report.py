"""A report, its samples, and the rules that make it valid."""

import asyncio
import concurrent.futures
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, PlainSerializer, PlainValidator

from tidegate._errors import ConfigurationError
from tidegate._imports import keep_stored_path
from tidegate._model import Model
from tidegate.reports._assessment import (
    STATUSES,
    Assessment,
    Finding,
    Items,
    Reference,
    check_assessment,
    check_count,
    check_name,
    check_text,
    not_one_of,
)
from tidegate.reports._errors import DecodedTargetError, InvalidReportError
from tidegate.reports._format import MAX_REPORT_ID_BYTES, Status, TargetErrorClass
from tidegate.reports._time import Timestamp, as_timestamp

_ERROR_CLASSES = frozenset(TargetErrorClass)
_CANCELLATIONS = (asyncio.CancelledError, concurrent.futures.CancelledError, KeyboardInterrupt, GeneratorExit)


def _as_error(value: object) -> BaseException:
    if isinstance(value, BaseException):
        return value
    if isinstance(value, str) and value in _ERROR_CLASSES:
        return DecodedTargetError(value)
    raise not_one_of("a target error", TargetErrorClass)


def classify_error(value: object) -> TargetErrorClass:
    """The `TargetErrorClass` of an agent's exception, judged by its type and never by its text."""
    error = _as_error(value)
    if isinstance(error, DecodedTargetError):
        return error.error_class
    if isinstance(error, _CANCELLATIONS):
        return TargetErrorClass.CANCELLED
    # The timeouts of httpx, requests, LangGraph and the providers' clients do not derive from TimeoutError.
    if any("Timeout" in base.__name__ or base.__name__ == "DeadlineExceeded" for base in type(error).__mro__):
        return TargetErrorClass.TIMEOUT
    return TargetErrorClass.FAILED


_TargetError = Annotated[
    BaseException | TargetErrorClass,
    PlainValidator(_as_error, json_schema_input_type=TargetErrorClass),
    PlainSerializer(classify_error),
]


class Sample(Model):
    """One run of one scenario: the evaluators' assessments, or the error that the agent raised.

    A sample with a target error has no assessments, and so no token counts. What such a run did and spent goes to its
    transcript and to telemetry.
    """

    scenario_id: str
    """The scenario's id, by which runs are compared."""
    trial_index: int = 0
    """Counts the repeats of a scenario from 0."""
    target_error: _TargetError | None = Field(default=None, repr=False)
    """The agent's exception, of which `encode` writes only the class. A class alone becomes a `DecodedTargetError`."""
    assessments: Items[Assessment] = ()
    """One from each of the report's evaluators."""
    observation: Any = Field(default=None, repr=False, exclude=True)
    """The `Observation` that the evaluators saw, in a report that a `Runner` returned. `encode` never writes it."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            scenario_id: str,
            trial_index: int = ...,
            target_error: BaseException | TargetErrorClass | str | None = ...,
            assessments: Iterable[Assessment] = ...,
            observation: Any = ...,
        ) -> None: ...

    @property
    def target_error_class(self) -> TargetErrorClass | None:
        """As given, or `timeout` for any client's timeout, `cancelled` for a cancellation or Ctrl-C, else `failed`."""
        return None if self.target_error is None else classify_error(self.target_error)


class StatusCount(Model):
    """How many assessments have one status."""

    status: Status
    count: int


class Summary(Model):
    """The totals of a report's samples."""

    samples: int
    target_errors: int
    assessments: Items[StatusCount] = ()

    def count(self, status: Status | str) -> int:
        """How many assessments have this status."""
        return sum(entry.count for entry in self.assessments if entry.status == status)


class EvaluatorRevision(Model):
    """An evaluator that took part."""

    name: str
    revision: str


class Provenance(Model):
    """The suite, the target and the evaluators that produced a report."""

    suite: str
    target: str
    evaluators: Items[EvaluatorRevision] = ()


class Report(Model):
    """The results of an agent's runs, without their content. `Report.build` makes one from samples.

    To change a report's samples, build it again, since its summary must match them.

    Example:
        >>> tone = Assessment(evaluator="tone", revision="1", status="pass")
        >>> samples = [Sample(scenario_id="refund", assessments=[tone])]
        >>> Report.build(samples, id="nightly", suite="support@1", target="agent@7").summary.count("pass")
        1
    """

    id: str
    """1 to 1,024 bytes. `FileSink` names the file after it, and takes at most 200."""
    suite: str
    """The scenarios' name and revision, such as `support@1`."""
    target: str
    """The agent's name and revision. Empty exactly when no sample ran without a target error."""
    started_at: Timestamp = Timestamp()
    """When the first run began, or the unset time."""
    ended_at: Timestamp = Timestamp()
    """When the report was finished, or the unset time. It is not before `started_at`."""
    samples: Items[Sample] = ()
    """One for each run. No scenario has the same trial twice."""
    summary: Summary
    """The counts `samples` and `target_errors`, and `assessments`, each a `status` and its `count`.

    `summary.count("fail")` gives the number of assessments with one status.
    """
    provenance: Provenance
    """The `suite` and `target` again, and the `evaluators`, each a `name` and a `revision`."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            id: str,
            suite: str,
            target: str,
            started_at: Timestamp | datetime | str = ...,
            ended_at: Timestamp | datetime | str = ...,
            samples: Iterable[Sample] = ...,
            summary: Summary | Mapping[str, Any],
            provenance: Provenance | Mapping[str, Any],
        ) -> None: ...

    @classmethod
    def build(
        cls,
        samples: Iterable[Sample],
        *,
        id: str,
        suite: str,
        target: str,
        started_at: Timestamp | datetime | str | None = None,
        ended_at: Timestamp | datetime | str | None = None,
    ) -> Self:
        """A report in canonical order, with its summary and provenance worked out.

        `target` is dropped when no sample ran without a target error, as the format demands. Raises
        `InvalidReportError` if the samples break a rule of the format, such as that all have the same evaluators.
        """
        ordered = sorted(map(_ordered_sample, samples), key=attrgetter("scenario_id", "trial_index"))
        assessed = next((sample for sample in ordered if sample.target_error is None), None)
        revisions = {each.evaluator: each.revision for each in assessed.assessments} if assessed else {}
        evaluators = [EvaluatorRevision(name=name, revision=revision) for name, revision in revisions.items()]
        target = target if assessed else ""
        report = cls.model_validate(
            {
                "id": id,
                "suite": suite,
                "target": target,
                "started_at": started_at or Timestamp(),
                "ended_at": ended_at or Timestamp(),
                "samples": ordered,
                "summary": _summarize(ordered),
                "provenance": {"suite": suite, "target": target, "evaluators": evaluators},
            }
        )
        check_report(report)
        return report


def _summarize(samples: Sequence[Sample]) -> Summary:
    """Count samples, target errors and each status."""
    counts = Counter(assessment.status for sample in samples for assessment in sample.assessments)
    return Summary(
        samples=len(samples),
        target_errors=sum(sample.target_error is not None for sample in samples),
        assessments=tuple(StatusCount(status=status, count=counts[status]) for status in Status if counts[status]),
    )


def _ordered_sample(sample: Sample) -> Sample:
    assessments = sorted(map(_ordered_assessment, sample.assessments), key=attrgetter("evaluator"))
    return sample.model_copy(update={"assessments": tuple(assessments)})


def _ordered_assessment(assessment: Assessment) -> Assessment:
    check_assessment(assessment)
    parts = {
        "measurements": tuple(sorted(assessment.measurements, key=attrgetter("name"))),
        "findings": tuple(sorted(map(_ordered_finding, assessment.findings), key=attrgetter("code"))),
        "evidence": tuple(sorted(assessment.evidence, key=attrgetter("id"))),
    }
    in_order = all(getattr(assessment, name) == part for name, part in parts.items())
    return assessment if in_order else Assessment.model_validate({**vars(assessment), **parts})


def _ordered_finding(finding: Finding) -> Finding:
    references = tuple(sorted(finding.evidence, key=_reference_order))
    return finding if references == finding.evidence else finding.model_copy(update={"evidence": references})


def _reference_order(reference: Reference) -> tuple[str, int]:
    return reference.evidence, -1 if reference.message_index is None else reference.message_index


def check_report(report: Report) -> None:
    """Raise `InvalidReportError`, with the place, for the first rule that is broken."""
    where = "report"
    try:
        _check_heading(report)
        where = "report.provenance"
        evaluators = _check_provenance(report)
        seen: set[tuple[str, int]] = set()
        for index, sample in enumerate(report.samples):
            where = f"report.samples[{index}]"
            _check_sample(sample, evaluators, seen)
        where = "report.target"
        if bool(report.target) != any(sample.target_error is None for sample in report.samples):
            raise InvalidReportError("the target must be set exactly when some sample has no target error")
        where = "report.summary"
        _check_summary(report)
    except InvalidReportError as error:
        rule = error.rule
    else:
        return
    raise InvalidReportError(rule, where)


def _check_heading(report: Report) -> None:
    check_name(report.id, "the id", MAX_REPORT_ID_BYTES)
    check_name(report.suite, "the suite")
    check_text(report.target, "the target")
    try:
        start, end = as_timestamp(report.started_at), as_timestamp(report.ended_at)
    except ConfigurationError:
        raise InvalidReportError("a time must be a Timestamp, an aware datetime or an RFC 3339 string") from None
    if start.is_set and end.is_set and end.unix_nanos < start.unix_nanos:
        raise InvalidReportError("a report must not end before it starts")


def _check_provenance(report: Report) -> dict[str, str]:
    provenance = report.provenance
    if (provenance.suite, provenance.target) != (report.suite, report.target):
        raise InvalidReportError("the provenance must repeat the report's suite and target")
    for evaluator in provenance.evaluators:
        check_name(evaluator.name, "an evaluator's name")
        check_name(evaluator.revision, "an evaluator's revision")
    evaluators = {evaluator.name: evaluator.revision for evaluator in provenance.evaluators}
    if len(evaluators) < len(provenance.evaluators):
        raise InvalidReportError("the provenance must list each evaluator once")
    return evaluators


def _check_sample(sample: Sample, evaluators: dict[str, str], seen: set[tuple[str, int]]) -> None:
    scenario_id, trial_index = key = sample.scenario_id, sample.trial_index
    check_name(scenario_id, "a scenario id")
    check_count(trial_index, "a trial index")
    if key in seen:
        raise InvalidReportError("a scenario must not have the same trial twice")
    seen.add(key)
    if sample.target_error_class is not None:
        if sample.assessments:
            raise InvalidReportError("a sample with a target error must have no assessments")
        return
    revisions = {assessment.evaluator: assessment.revision for assessment in sample.assessments}
    if len(revisions) < len(sample.assessments):
        raise InvalidReportError("an evaluator must appear only once in a sample")
    if revisions != evaluators:
        if revisions.keys() == evaluators.keys():
            raise InvalidReportError("an evaluator must have one revision throughout a report")
        raise InvalidReportError("each sample without a target error must have exactly the provenance's evaluators")


def _check_summary(report: Report) -> None:
    summary, samples = report.summary, report.samples
    for count in (summary.samples, summary.target_errors, *(entry.count for entry in summary.assessments)):
        check_count(count, "a count")
    stated = Counter({entry.status: entry.count for entry in summary.assessments})
    if not STATUSES.issuperset(stated):
        raise not_one_of("a status", Status)
    if len(stated) < len(summary.assessments):
        raise InvalidReportError("the summary must list each status once")
    target_errors = sum(sample.target_error is not None for sample in samples)
    statuses = Counter(assessment.status for sample in samples for assessment in sample.assessments)
    if (summary.samples, summary.target_errors, stated) != (len(samples), target_errors, statuses):
        raise InvalidReportError("the summary must equal a recount of the samples")


keep_stored_path("tidegate.reports._sample", Sample)
