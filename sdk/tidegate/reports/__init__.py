"""Reports of how an agent did, without the content of its runs: the `report/v1` format, and gates on it.

A `Report` holds a `Sample` for each run, and a sample holds an `Assessment` from each evaluator. `FileSink` and `load`
write and read reports, and `compare` and `check` gate on them.

Models are frozen, and enum fields accept their string values. An `Assessment` is checked when it is made, and raises
pydantic's `ValidationError`. `model_copy(update=...)` checks nothing, so `encode` checks such a copy. Names, revisions,
codes and ids have at most 256 bytes unless their field says otherwise, and are written as given.
"""

from tidegate.reports._assessment import (
    Assessment,
    DiagnosticEvidence,
    Evidence,
    ExcerptEvidence,
    Finding,
    Measurement,
    MessageIndexEvidence,
    Reference,
    StructuredErrorEvidence,
    StructuredOutputEvidence,
    TimingEvidence,
    ToolOperationEvidence,
    UsageEvidence,
)
from tidegate.reports._codec import decode, encode
from tidegate.reports._compare import Case, Change, Comparison
from tidegate.reports._errors import (
    DecodedTargetError,
    DirectoryError,
    EncodeError,
    InvalidReportError,
    InvalidReportIDError,
    MalformedReportError,
    NonFiniteValueError,
    PathEscapeError,
    ReadError,
    ReportError,
    ReportTooLargeError,
    UnknownVersionError,
    WriteError,
)
from tidegate.reports._files import FileSink, Sink, aload, load
from tidegate.reports._format import MAX_REPORT_BYTES, Severity, Status, StructuredReason, TargetErrorClass, Unit
from tidegate.reports._gate import Gate, check
from tidegate.reports._regressions import compare
from tidegate.reports._report import Report, Sample
from tidegate.reports._time import Timestamp

__all__ = [
    "MAX_REPORT_BYTES",
    "Assessment",
    "Case",
    "Change",
    "Comparison",
    "DecodedTargetError",
    "DiagnosticEvidence",
    "DirectoryError",
    "EncodeError",
    "Evidence",
    "ExcerptEvidence",
    "FileSink",
    "Finding",
    "Gate",
    "InvalidReportError",
    "InvalidReportIDError",
    "MalformedReportError",
    "Measurement",
    "MessageIndexEvidence",
    "NonFiniteValueError",
    "PathEscapeError",
    "ReadError",
    "Reference",
    "Report",
    "ReportError",
    "ReportTooLargeError",
    "Sample",
    "Severity",
    "Sink",
    "Status",
    "StructuredErrorEvidence",
    "StructuredOutputEvidence",
    "StructuredReason",
    "TargetErrorClass",
    "Timestamp",
    "TimingEvidence",
    "ToolOperationEvidence",
    "Unit",
    "UnknownVersionError",
    "UsageEvidence",
    "WriteError",
    "aload",
    "check",
    "compare",
    "decode",
    "encode",
    "load",
]
