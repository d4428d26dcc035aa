"""Small builders of reports, and the properties that the tests and the fuzzer share."""

import json
from pathlib import Path

from tidegate.reports import (
    Assessment,
    InvalidReportError,
    MalformedReportError,
    Measurement,
    Report,
    ReportTooLargeError,
    Sample,
    UnknownVersionError,
    decode,
    encode,
)

GOLDEN = Path(__file__).parent / "golden"
DECODE_ERRORS = (ReportTooLargeError, MalformedReportError, UnknownVersionError, InvalidReportError)
CANARY = "c4nary"
_UNITS = {
    "duration": "second",
    "score": "ratio",
    "total_tokens": "token",
    "cache_read_tokens": "token",
    "bytes_cut": "byte",
}


def assessment(status="pass", *, evaluator="judge", revision="1", findings=(), evidence=(), **values):
    measurements = [Measurement(name=name, value=v, unit=_UNITS.get(name, "count")) for name, v in values.items()]
    return Assessment(
        evaluator=evaluator,
        revision=revision,
        status=status,
        measurements=measurements,
        findings=findings,
        evidence=evidence,
    )


def sample(scenario, outcome="pass", trial=0):
    """`outcome` is a status of the evaluator `judge`, "crash", an assessment or a list of them."""
    if outcome == "crash":
        return Sample(scenario_id=scenario, trial_index=trial, target_error="failed")
    outcome = assessment(outcome) if isinstance(outcome, str) else outcome
    return Sample(
        scenario_id=scenario, trial_index=trial, assessments=outcome if isinstance(outcome, list) else [outcome]
    )


def report(scenarios=None, *, id="run", suite="support@1", target="agent@1", **times):
    """`scenarios` maps each id to an outcome, or to a tuple with one for each trial."""
    samples = [
        sample(scenario, outcome, trial)
        for scenario, outcomes in ({"greet": "pass"} if scenarios is None else scenarios).items()
        for trial, outcome in enumerate(outcomes if isinstance(outcomes, tuple) else [outcomes])
    ]
    return Report.build(samples, id=id, suite=suite, target=target, **times)


def check_any_bytes(data):
    """`data` gives a report that is a fixed point, or a typed error that keeps nothing of it."""
    try:
        decoded = decode(data)
    except DECODE_ERRORS as error:
        refusal = error
    else:
        canonical = encode(decoded)
        assert encode(decode(canonical)) == canonical
        assert json.loads(data, object_pairs_hook=_without_repeats)["report"]["id"] == decoded.id
        return decoded
    assert refusal.__cause__ is None
    assert refusal.__context__ is None
    shown = f"{refusal} {refusal!r} {vars(refusal)}"
    assert shown.isprintable()
    assert len(shown) < 1500
    assert CANARY not in shown or CANARY in getattr(refusal, "version", "")
    return refusal


def _without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)
