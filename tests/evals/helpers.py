"""Puts an observation before evaluators through the runner, as users do."""

from tidegate.evals import Observation, Runner, Scenario
from tidegate.reports import decode, encode


def runner(*evaluators, **options):
    return Runner(**{"suite": "s@1", "target": "t@1", "evaluators": evaluators, "progress": False, **options})


def assess_all(evaluators, *, expected=None, **fields):
    """The written assessments, by name, of one observation with these fields."""
    report = runner(*evaluators).run(lambda _: Observation(**fields), [Scenario(id="a", input="q", expected=expected)])
    assessments = decode(encode(report)).samples[0].assessments
    return {each.evaluator: each for each in assessments if each.evaluator != "tidegate.run"}


def assess(evaluator, **fields):
    (only,) = assess_all([evaluator], **fields).values()
    return only


def outcome(evaluator, **fields):
    """The status, and the findings' codes after it."""
    assessment = assess(evaluator, **fields)
    return " ".join([assessment.status, *(finding.code for finding in assessment.findings)])


def figures(assessment):
    return {measurement.name: measurement.value for measurement in assessment.measurements}
