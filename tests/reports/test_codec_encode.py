import asyncio
import copy
import math
import pickle
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from tests.reports.helpers import CANARY, assessment, report, sample
from tidegate.reports import (
    Assessment,
    EncodeError,
    Finding,
    InvalidReportError,
    Measurement,
    MessageIndexEvidence,
    NonFiniteValueError,
    Reference,
    Report,
    ReportTooLargeError,
    Sample,
    TimingEvidence,
    decode,
    encode,
)


def build(*samples):
    return Report.build(samples, id="run", suite="s", target="t")


def test_content_is_never_written_or_shown():
    judged = assessment("fail", findings=[Finding(code="rude", severity="high", message=CANARY)])
    full = build(
        Sample(scenario_id="a", assessments=[judged], observation={"answer": CANARY}),
        Sample(scenario_id="b", target_error=RuntimeError(CANARY)),
    )
    assert CANARY not in f"{encode(full)} {full!r}"
    assert full.samples[0].assessments[0].findings[0].message == CANARY

    first, second = decode(encode(full)).samples
    assert (first.observation, first.assessments[0].findings[0].message) == (None, "")
    assert str(second.target_error) == "failed"


@pytest.mark.parametrize(
    ("error", "written"),
    [
        (TimeoutError(), "timeout"),
        (asyncio.CancelledError(), "cancelled"),
        (type("ReadTimeout", (Exception,), {})(), "timeout"),
        (KeyboardInterrupt(), "cancelled"),
        (ValueError("timeout"), "failed"),
        ("invalid_observation", "invalid_observation"),
    ],
)
def test_an_error_is_written_as_its_class(error, written):
    assert f'"target_error":"{written}"'.encode() in encode(build(Sample(scenario_id="a", target_error=error)))


def test_strings_are_escaped_as_go_escapes_them():
    written = encode(report({'<>&\u2028\u2029é\u2027🚀/\x7f\x1f\b\f\n"\\': "pass"})).decode()
    assert '"\\u003c\\u003e\\u0026\\u2028\\u2029é\u2027🚀/\x7f\\u001f\\b\\f\\n\\"\\\\"' in written


def test_samples_are_in_byte_order_then_by_trial():
    keys = [("Z", 0), ("a10", 2), ("a10", 10), ("a2", 0), ("～", 0), ("🚀", 0)]
    built = build(*(sample(scenario, trial=trial) for scenario, trial in reversed(keys)))
    assert [(each.scenario_id, each.trial_index) for each in decode(encode(built)).samples] == keys


def test_build_sorts_references_and_evaluators_and_the_codec_keeps_their_order():
    references = [Reference(evidence="e", message_index=1), Reference(evidence="e"), Reference(message_index=3)]
    findings = [Finding(code="c", severity="low", evidence=references)]
    judged = assessment(evaluator="a", findings=findings, evidence=[MessageIndexEvidence(id="e")])
    unsorted = sample("s", [assessment(evaluator="z"), judged])
    built = build(unsorted)
    assert list(built.samples[0].assessments[0].findings[0].evidence) == references[::-1]
    assert [evaluator.name for evaluator in built.provenance.evaluators] == ["a", "z"]

    provenance = built.provenance.model_copy(update={"evaluators": built.provenance.evaluators[::-1]})
    kept = decode(encode(built.model_copy(update={"samples": [unsorted], "provenance": provenance})))
    assert list(kept.samples[0].assessments[0].findings[0].evidence) == references
    assert kept.provenance == provenance


def test_build_counts_every_status_and_drops_the_target_when_nothing_ran():
    summary = report({"a": ("pass", "pass", "error", *["crash"] * 7)}).summary
    assert (summary.samples, summary.target_errors, summary.count("pass"), summary.count("error")) == (10, 7, 2, 1)
    assert report({"a": "crash"}).target == report({}).provenance.target == ""


def test_build_refuses_samples_that_do_not_belong_together():
    with pytest.raises(InvalidReportError, match=r"provenance's evaluators at report.samples\[1\]"):
        build(sample("a"), sample("b", assessment(evaluator="other")))
    with pytest.raises(InvalidReportError, match="only once in a sample"):
        build(sample("a", [assessment(), assessment()]))


@pytest.mark.parametrize(
    ("field", "limit", "item"),
    [
        ("measurements", 256, lambda name: Measurement(name=name, value=1, unit="count")),
        ("findings", 256, lambda name: Finding(code=name, severity="low")),
        ("evidence", 1024, lambda name: TimingEvidence(id=name)),
    ],
)
def test_an_assessment_is_checked_when_it_is_made(field, limit, item):
    def make(*names):
        return Assessment(evaluator="e", revision="1", status="pass", **{field: list(map(item, names))})

    assert len(getattr(make(*map(str, range(limit - 1)), "é" * 128), field)) == limit
    for names in (map(str, range(limit + 1)), [CANARY, CANARY], [""], ["é" * 128 + "x"], [f"{CANARY}\ud800"]):
        with pytest.raises(ValidationError) as caught:
            make(*names)
        assert CANARY not in str(caught.value)


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_a_non_finite_measurement_is_refused(value):
    with pytest.raises(NonFiniteValueError):
        encode(report({"a": assessment(score=value)}))


def test_a_decoded_report_can_be_edited_with_model_copy():
    decoded = decode(encode(report({"a": assessment(score=1)})))
    times = {"started_at": datetime(2026, 1, 1, tzinfo=UTC), "ended_at": "2026-01-01T00:00:01.50+00:00"}
    written = encode(decoded.model_copy(update=times))
    assert b'"started_at":"2026-01-01T00:00:00Z","ended_at":"2026-01-01T00:00:01.5Z"' in written

    (first,) = decoded.samples
    (judged,) = first.assessments
    judged = judged.model_copy(update={"measurements": [judged.measurements[0].model_copy(update={"value": math.nan})]})
    with pytest.raises(NonFiniteValueError):
        encode(decoded.model_copy(update={"samples": [first.model_copy(update={"assessments": [judged]})]}))


def with_assessment(**changes):
    valid = report({"a": assessment(score=1)})
    changed = valid.samples[0].assessments[0].model_copy(update=changes)
    return valid.model_copy(update={"samples": [valid.samples[0].model_copy(update={"assessments": [changed]})]})


@pytest.mark.parametrize(
    "invalid",
    [
        *(report().model_copy(update=change) for change in ({"id": ""}, {"id": "\ud800"}, {"suite": 5})),
        *(report().model_copy(update=change) for change in ({"samples": ()}, {"samples": [CANARY]}, {"ended_at": ""})),
        *(with_assessment(duration_nanos=value) for value in (-1, 2**63, 1.0, True)),
        with_assessment(status=CANARY),
        with_assessment(findings=[Finding(code="c", severity="critical")]),
        with_assessment(measurements=[Measurement.model_construct(name="n", value="1", unit="count")]),
        with_assessment(evidence=[{"id": CANARY}]),
        None,
    ],
)
def test_encode_validates_what_went_round_the_models(invalid):
    with pytest.raises(EncodeError) as caught:
        encode(invalid)
    assert CANARY not in str(caught.value)
    assert caught.value.__context__ is None


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda original: pickle.loads(pickle.dumps(original))])
def test_a_copy_encodes_like_the_original(duplicate):
    original = report({"a": assessment(score=1), "b": "crash"}, started_at="2026-01-01T00:00:00.123456789Z")
    assert encode(duplicate(original)) == encode(original)


@pytest.mark.parametrize("label", ["x" * 256, "<" * 256], ids=["as written", "only once escaped"])
def test_a_report_over_the_bound_is_refused(label):
    heavy = assessment(evidence=[TimingEvidence(id=str(n), label=label) for n in range(1024)])
    with pytest.raises(ReportTooLargeError) as caught:
        encode(report({"a": (heavy,) * (150 if "x" in label else 40)}))
    assert caught.value.size > caught.value.limit
