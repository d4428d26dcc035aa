"""Reads a report from bytes."""

import orjson

from tidegate.reports._report import Report
from tidegate.reports._report_rules import check_report
from tidegate.reports._wire import ENVELOPE


def decode(data: bytes) -> Report:
    """The report that `data` holds."""
    report = Report.model_validate(ENVELOPE.validate_python(orjson.loads(data))["report"])
    check_report(report)
    return report
