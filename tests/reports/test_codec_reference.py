"""Documents written, accepted and refused by looprig/eval, the Go implementation of the format."""

import base64
import json

import pytest

from tidegate import reports
from tidegate.reports import InvalidReportError, MalformedReportError, UnknownVersionError, decode, encode


def cases(data, name):
    listed = json.loads((data / "reference" / f"{name}_reports.json").read_bytes())
    assert listed
    return listed


def document(case):
    return case["document"].encode() if "document" in case else base64.b64decode(case["document_base64"])


def outcome(case):
    try:
        return encode(decode(document(case)))
    except reports.ReportError as error:
        return type(error)


def test_canonical_documents_come_back_byte_for_byte(data):
    paths = sorted((data / "reference" / "reports").glob("*.json"))
    assert paths
    for path in paths:
        assert encode(decode(path.read_bytes())) == path.read_bytes(), path.name


def test_invalid_documents_raise_the_same_error(data):
    listed = cases(data, "invalid")
    expected = {case["name"]: getattr(reports, case["error_type"]) for case in listed}
    assert {case["name"]: outcome(case) for case in listed} == expected


def test_noncanonical_documents_give_their_canonical_form(data):
    listed = cases(data, "noncanonical")
    expected = {case["name"]: case["canonical"].encode() for case in listed}
    assert {case["name"]: outcome(case) for case in listed} == expected


def test_dubious_documents_are_refused(data):
    for case in cases(data, "dubious"):
        with pytest.raises((MalformedReportError, UnknownVersionError, InvalidReportError)):
            decode(document(case))
