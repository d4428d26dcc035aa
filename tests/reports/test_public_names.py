from tidegate import TidegateError, reports

ERRORS = """
    DecodedTargetError DirectoryError EncodeError InvalidReportError InvalidReportIDError MalformedReportError
    NonFiniteValueError PathEscapeError ReadError ReportError ReportTooLargeError UnknownVersionError WriteError
"""
OTHERS = """
    MAX_REPORT_BYTES encode decode load aload FileSink Sink compare Comparison Case Change check Gate
    Report Sample Assessment Measurement Finding Reference Timestamp
    Severity Status StructuredReason TargetErrorClass Unit
    Evidence DiagnosticEvidence ExcerptEvidence MessageIndexEvidence StructuredErrorEvidence StructuredOutputEvidence
    TimingEvidence ToolOperationEvidence UsageEvidence
"""


def test_the_public_names():
    assert set(reports.__all__) == {*ERRORS.split(), *OTHERS.split()}
    assert all(issubclass(getattr(reports, name), TidegateError) for name in ERRORS.split())
