"""Valid reports of every shape."""

from hypothesis import strategies as st

from tidegate import reports
from tidegate.reports import Assessment, Finding, Measurement, Reference, Report, Sample, Timestamp

texts = st.text(st.characters(codec="utf-8") | st.sampled_from('<>&"\\:,[]{}\u2028\x00\x1b|`'), max_size=8)
names = texts.filter(bool)
counts = st.integers(0, 2**63 - 1)
numbers = st.floats(allow_nan=False, allow_infinity=False)
severities = st.sampled_from(reports.Severity)
times = st.builds(
    Timestamp, unix_nanos=st.integers(-62 * 10**18, 253 * 10**18), offset_minutes=st.integers(-1439, 1439)
)


def _kind(model, **fields):
    by_type = {str: texts, int: counts, bool: st.booleans()}
    plain = {name: by_type[each.annotation] for name, each in model.model_fields.items() if each.annotation in by_type}
    return st.builds(model, **{**plain, "id": names, **fields})


evidence = st.one_of(
    _kind(reports.ExcerptEvidence),
    _kind(reports.MessageIndexEvidence),
    _kind(reports.TimingEvidence),
    _kind(reports.UsageEvidence),
    _kind(reports.ToolOperationEvidence, tool_name=names),
    _kind(reports.StructuredErrorEvidence, reason=st.sampled_from(reports.StructuredReason)),
    _kind(reports.StructuredOutputEvidence),
    _kind(reports.DiagnosticEvidence, code=names, severity=severities),
)
measurements = st.builds(Measurement, name=names, value=numbers, unit=st.sampled_from(reports.Unit))


@st.composite
def assessments(draw, evaluator, revision):
    status = draw(st.sampled_from(reports.Status))
    pieces = draw(st.lists(evidence, max_size=3, unique_by=lambda piece: piece.id))
    references = st.builds(Reference, evidence=st.sampled_from(["", *(p.id for p in pieces)]), message_index=counts)
    allowed = st.sampled_from(["info", "low", "medium"]) if status == "pass" else severities
    findings = st.builds(Finding, code=names, severity=allowed, evidence=st.lists(references, max_size=3))
    measured = st.lists(measurements, max_size=3, unique_by=lambda each: each.name)
    return Assessment(
        evaluator=evaluator,
        revision=revision,
        status=status,
        measurements=draw(measured) if status in {"pass", "fail"} else [],
        findings=draw(st.lists(findings, max_size=2, unique_by=lambda finding: finding.code)),
        evidence=pieces,
        duration_nanos=draw(counts),
    )


@st.composite
def valid_reports(draw):
    evaluators = draw(st.dictionaries(st.sampled_from("ab") | names, st.just("1") | names, max_size=2))
    keys = draw(st.lists(st.tuples(st.sampled_from("xy") | names, st.integers(0, 11)), max_size=4, unique=True))
    samples = []
    for scenario, trial in keys:
        error = draw(st.sampled_from([None] * 8 + list(reports.TargetErrorClass)))
        judged = [] if error else [draw(assessments(*evaluator)) for evaluator in evaluators.items()]
        samples.append(Sample(scenario_id=scenario, trial_index=trial, target_error=error, assessments=judged))
    start, end = sorted([draw(times), draw(times)])
    return Report.build(samples, id=draw(names), suite=draw(names), target=draw(names), started_at=start, ended_at=end)
