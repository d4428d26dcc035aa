"""What makes a whole report valid, once each assessment is."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from tidegate._errors import ConfigurationError
from tidegate.reports._enums import Status
from tidegate.reports._errors import InvalidReportError
from tidegate.reports._field_rules import check_count, check_name, check_text, not_one_of
from tidegate.reports._limits import MAX_REPORT_ID_BYTES
from tidegate.reports._time import as_timestamp

if TYPE_CHECKING:
    from tidegate.reports._report import Report
    from tidegate.reports._sample import Sample

_STATUSES = frozenset(Status)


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
    if not _STATUSES.issuperset(stated):
        raise not_one_of("a status", Status)
    if len(stated) < len(summary.assessments):
        raise InvalidReportError("the summary must list each status once")
    target_errors = sum(sample.target_error is not None for sample in samples)
    statuses = Counter(assessment.status for sample in samples for assessment in sample.assessments)
    if (summary.samples, summary.target_errors, stated) != (len(samples), target_errors, statuses):
        raise InvalidReportError("the summary must equal a recount of the samples")
