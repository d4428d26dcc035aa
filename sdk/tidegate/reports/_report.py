"""A report, and how one is built from samples."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Self

from tidegate._model import Model
from tidegate.reports._assessment import Assessment, Finding, Reference, recheck
from tidegate.reports._enums import Status
from tidegate.reports._field_rules import Items
from tidegate.reports._report_rules import check_report
from tidegate.reports._sample import Sample
from tidegate.reports._time import Timestamp


class StatusCount(Model):
    """How many assessments have one status."""

    status: Status
    count: int


class Summary(Model):
    """A recount of a report's samples."""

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
    """What was run against what, and judged by whom."""

    suite: str
    target: str
    evaluators: Items[EvaluatorRevision] = ()


class Report(Model):
    """How an agent did, with nothing that was said. `Report.build` makes one from samples."""

    id: str
    """1 to 1,024 bytes. `FileSink` names the file after it, and takes at most 200."""
    suite: str
    """The scenarios' name and revision, such as `support@1`."""
    target: str
    """The agent's name and revision. Empty exactly when no sample ran without a target error."""
    started_at: Timestamp = Timestamp()
    ended_at: Timestamp = Timestamp()
    samples: Items[Sample] = ()
    summary: Summary
    provenance: Provenance

    @classmethod
    def build(
        cls,
        samples: Iterable[Sample],
        *,
        id: str,
        suite: str,
        target: str,
        started_at: Timestamp | datetime | None = None,
        ended_at: Timestamp | datetime | None = None,
    ) -> Self:
        """A report in canonical order, with its summary and provenance worked out.

        `target` is dropped when no sample ran without a target error, as the format demands. Raises
        `InvalidReportError` if the samples break a rule together: for one, each must have the same evaluators.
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
                "summary": summarize(ordered),
                "provenance": {"suite": suite, "target": target, "evaluators": evaluators},
            }
        )
        check_report(report)
        return report


def summarize(samples: Sequence[Sample]) -> Summary:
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
    recheck(assessment)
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
