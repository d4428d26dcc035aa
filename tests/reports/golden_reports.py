"""What the files in golden/ hold. The files never change: every later release must open them."""

from tests.reports.helpers import assessment, report
from tidegate.reports import (
    Assessment,
    DiagnosticEvidence,
    ExcerptEvidence,
    Finding,
    Measurement,
    MessageIndexEvidence,
    Reference,
    Report,
    Sample,
    StructuredErrorEvidence,
    StructuredOutputEvidence,
    TargetErrorClass,
    TimingEvidence,
    ToolOperationEvidence,
    UsageEvidence,
)

EVIDENCE = [
    ExcerptEvidence(id="quote", message_index=4, role="user", hash="hmac-sha256:9f", redacted="card [gone]"),
    MessageIndexEvidence(id="answer", index=5),
    TimingEvidence(id="lookup", label="search", duration_nanos=81_000_000),
    UsageEvidence(
        id="usage",
        model="model-a",
        input_tokens=900,
        output_tokens=20,
        cache_read_tokens=800,
        cache_creation_tokens=64,
        reasoning_tokens=7,
    ),
    ToolOperationEvidence(
        id="tool-1", tool_name="refund", tool_use_id="1", args_hash="77", args_bytes=31, result_bytes=2, is_error=True
    ),
    StructuredErrorEvidence(id="draft", schema_name="Refund", reason="out_of_range", detail_hash="0c"),
    StructuredOutputEvidence(id="final", schema_name="Refund", schema_revision="3"),
    DiagnosticEvidence(id="note", code="retried", severity="info", message="second attempt"),
]
FINDINGS = [
    Finding(code="unapproved", severity="high", evidence=[Reference(evidence="tool-1"), Reference(message_index=0)]),
    Finding(code="card_number", severity="critical", evidence=[Reference(evidence="quote", message_index=4)]),
    Finding(code="wordy", severity="low"),
]
NUMBERS = [0.0, -0.0, 42.0, 0.1, -7.25e-5, 1e-6, 9.5e-7, 2.0**70, 2.0**60, 3e300]

REPORTS = {
    "nothing": report({}, id="nothing"),
    "evidence": report(
        {"refund": Assessment(evaluator="policy", revision="2", status="fail", findings=FINDINGS, evidence=EVIDENCE)},
        id="evidence",
        started_at="2026-03-01T09:00:00.000000001+05:45",
        ended_at="2026-03-01T04:00:00.5Z",
    ),
    "outcomes": Report.build(
        [
            *report({"mixed": ("pass", "fail", "unverified", "error", "skipped")}).samples,
            *(Sample(scenario_id=f"down/{error}", target_error=error) for error in TargetErrorClass),
        ],
        id="outcomes",
        suite="support@1",
        target="agent@1",
    ),
    "spelling": report(
        {
            "<b>&\u2028\u2029": assessment(score=1),
            'tab\t"quote"\\\x1b\x7f': assessment(duration=0.25, total_tokens=920, bytes_cut=4096),
            "größe 倉庫 🚀": Assessment(
                evaluator="judge",
                revision="1",
                status="pass",
                measurements=[Measurement(name=f"n{i}", value=value, unit="count") for i, value in enumerate(NUMBERS)],
                duration_nanos=2**63 - 1,
            ),
        },
        id="spelling",
    ),
}
