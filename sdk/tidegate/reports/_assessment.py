"""One evaluator's verdict on one run."""

from typing import Self

from pydantic import Field, model_validator

from tidegate._model import Model
from tidegate.reports._assessment_rules import check_assessment
from tidegate.reports._enums import Severity, Status, Unit
from tidegate.reports._evidence import Evidence
from tidegate.reports._field_rules import Items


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
