import json
import pickle

import pytest

from tests.reports.helpers import CANARY, GOLDEN, assessment, check_any_bytes, report
from tidegate.reports import (
    MAX_REPORT_BYTES,
    DecodedTargetError,
    InvalidReportError,
    MalformedReportError,
    ReportTooLargeError,
    TargetErrorClass,
    UnknownVersionError,
    decode,
    encode,
)

SIMPLE = encode(report({"greet": assessment(score=0.5)}, started_at="2026-01-01T00:00:00Z")).decode()
RICH = (GOLDEN / "evidence.json").read_text()
OUTCOMES = (GOLDEN / "outcomes.json").read_text()


def edit(old, new, document=SIMPLE):
    assert old in document
    return document.replace(old, new, 1).encode()


def refusal(data, kind):
    error = check_any_bytes(data)
    assert type(error) is kind
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
    return error


MALFORMED = {
    "empty input": [b"", b" \r\n"],
    "byte-order mark": [SIMPLE.encode("utf-8-sig")],
    "UTF-16": [SIMPLE.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be")],
    "UTF-32": [SIMPLE.encode("utf-32")],
    "invalid UTF-8": [SIMPLE.replace("greet", "grüß").encode("latin-1"), b'"\xed\xa0\x80"', '"\ud800"'],
    "invalid JSON": [CANARY.encode(), edit("0.5", ".5"), edit("greet", "a\tb"), edit("}}}", "},}}")],
    "truncated JSON": [SIMPLE[:-1].encode(), SIMPLE[:15].encode()],
    "trailing data": [f"{SIMPLE}\n{SIMPLE}".encode(), f"{SIMPLE}}}".encode()],
    "nested too deeply": [b"[" * 10**6, b'{"a":' * 10**5, b"[[]," * 2000, b'["]",' * 2000, b"[[]," * 99 + b"]" * 99],
    "too many values": [b"[" + b"{}," * 10**6 + b"0]", b"[" + b'"",' * 10**6 + b"0]"],
    "lone surrogate": [edit("greet", "\\ud800"), edit("greet", "\\uDC00\\uD800"), edit("greet", "\\\\\\udfff")],
    "duplicate key": [
        edit('"id"', '"id":"x","id"'),
        edit('"id"', '"\\u0069d":"x","id"'),
        edit('"id":"run"', '"id":"x","id":"\\u003a"'),
        edit('"version"', '"version":"v0","version"'),
        edit('"Timing":null', '"Timing":null,"Timing":null', RICH),
    ],
    "unknown key": [
        edit('"id"', f'"{CANARY}":1,"id"'),
        edit('"id"', '"ID"'),
        edit('"ID"', '"id"', RICH),
        edit('"InputTokens"', '"input_tokens"', RICH),
        edit('"severity":"low"', '"severity":"low","message":""', RICH),
        edit('"id"', "".join(f'"{CANARY}{n}":1,' for n in range(2000)) + '"id"'),
    ],
    "missing report": [b'{"version":"report/v1"}'],
    "wrong type": [
        *(b"[]", b"0", b"false", b'""', b'{"version":1}', b'{"version":"report/v1","report":null}'),
        *(edit("0.5", value) for value in ("null", "true", '"0.5"')),
        *(edit('"trial_index":0', f'"trial_index":{value}') for value in ("0.0", "1e2", "false", '"0"', "null")),
        edit('"IsError":true', '"IsError":1', RICH),
    ],
    "integer beyond 64 bits": [
        edit('index":0', f'index":{value}') for value in (2**63, -(2**63) - 1, 10**30, "9" * 5000)
    ],
    "non-finite number": [edit("0.5", value) for value in ("NaN", "-Infinity", "1e999", "9" * 400)],
    "invalid time": [edit("2026-01-01", "2026-02-30"), edit("00Z", "00"), edit("00Z", "00+24:00")],
}


@pytest.mark.parametrize("reason", MALFORMED)
def test_a_malformed_document_is_refused_with_its_reason(reason):
    assert {refusal(data, MalformedReportError).reason for data in MALFORMED[reason]} == {reason}


INVALID = {
    "the id must have at most 1,024 bytes": edit('"run"', f'"{"é" * 513}"'),
    "the suite must not be empty": edit('"support@1"', '""'),
    "must not end before it starts": edit("0001-01-01T00:00:00Z", "2026-01-01T00:59:59+01:00"),
    "scenario id must have at most 256 bytes": edit("greet", "g" * 257),
    "trial index must be a 64-bit integer that is not negative": edit('index":0', 'index":-1'),
    "trial_index must be present": edit('"trial_index":0,', ""),
    "status must be present": edit('"status":"pass",', ""),
    "a unit must be 'count'": edit("ratio", CANARY),
    "a target error must be one of timeout": edit('"timeout"', f'"{CANARY}"', OUTCOMES),
    "must have no measurements": edit('"pass"', '"error"'),
    "passes must have no high or critical": edit('"fail"', '"pass"', RICH),
    "finding codes must be unique": edit("wordy", "unapproved", RICH),
    "evidence ids must be unique": edit('"draft"', '"final"', RICH),
    "evidence id must not be empty": edit('"ID":"answer",', "", RICH),
    "name evidence of its own assessment": edit('"Evidence":"quote"', f'"Evidence":"{CANARY}"', RICH),
    "name evidence or a message index": edit('"Evidence":"","MessageIndex":0', "", RICH),
    "a known kind": edit('"timing"', f'"{CANARY}"', RICH),
    "exactly the payload": edit('"Timing":null', '"Timing":{}', RICH),
    "tool's name must not be empty": edit('"ToolName":"refund"', '"ToolName":""', RICH),
    "reason must be present": edit('"Reason":"out_of_range",', "", RICH),
    "token count must be": edit(":900", ":-900", RICH),
    "hash must have at most 128 bytes": edit('"0c"', f'"{"0" * 129}"', RICH),
    "message must have at most 512 bytes": edit("second attempt", "m" * 513, RICH),
    "same trial twice": edit('"trial_index":1', '"trial_index":0', OUTCOMES),
    "target error must have no assessments": edit('"assessments"', '"target_error":"failed","assessments"'),
    "one revision throughout": edit('"revision":"1"', '"revision":"2"', OUTCOMES),
    "exactly the provenance's evaluators": edit("judge", "other"),
    "target must be set exactly when": SIMPLE.replace("agent@1", "").encode(),
    "repeat the report's suite and target": edit("agent@1", "agent@2"),
    "list each evaluator once": edit('"evaluators":[', '"evaluators":[{"name":"judge","revision":"1"},'),
    "list each status once": edit('"count":1}', '"count":1},{"status":"pass","count":1}'),
    "equal a recount": edit('"target_errors":0', '"target_errors":1'),
}


@pytest.mark.parametrize("rule", INVALID)
def test_a_broken_rule_is_named(rule):
    assert rule in refusal(INVALID[rule], InvalidReportError).rule


@pytest.mark.parametrize(
    ("version", "kept"),
    [("report/v2", True), ("v" * 64, True), ("v" * 65, False), ("é" * 33, False), ("v\n", False), ("\ud800", False)],
)
def test_an_unknown_version_is_kept_only_if_short_and_printable(version, kept):
    error = refusal(json.dumps({"version": version}).encode(), UnknownVersionError)
    assert error.version == (version if kept else "")


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (b"null", UnknownVersionError),
        (b"{}", UnknownVersionError),
        (b'{"version":"v2"} x', MalformedReportError),
        (b'{"version":"v2","report":NaN}', MalformedReportError),
        (b'{"a":1e999,"a":"\\ud800","version":"v2"}', UnknownVersionError),
        (edit('"count":1', '"count":"1"', edit('"pass"', '"odd"').decode()), MalformedReportError),
        (edit('"count":1', '"count":"1"', edit('"trial_index":0,', "").decode()), MalformedReportError),
    ],
)
def test_the_earliest_check_decides_the_error(data, kind):
    refusal(data, kind)


def test_an_assessment_is_checked_before_the_whole_report():
    assert (
        "no measurements" in refusal(edit('"run"', '""', edit('"pass"', '"error"').decode()), InvalidReportError).rule
    )


def test_size_is_checked_first_and_the_bound_itself_is_allowed():
    error = refusal(b"\xff" * (MAX_REPORT_BYTES + 1), ReportTooLargeError)
    assert (error.size, error.limit) == (MAX_REPORT_BYTES + 1, MAX_REPORT_BYTES)
    assert decode(SIMPLE.encode().ljust(MAX_REPORT_BYTES)).id == "run"


@pytest.mark.parametrize(
    ("old", "new", "where"),
    [
        ('"value": 0.5', '"value": true', "report.samples[0].assessments[0].measurements[0].value"),
        ('"unit": "ratio"', '"unit": "x"', "report.samples[0].assessments[0].measurements[0].unit"),
        ('"trial_index": 0', f'"{CANARY}": 0', "report.samples[0]"),
        ('"target_errors": 0', '"samples": 7', "report.summary"),
        ('"summary": {\n   "samples": 1', '"summary":  {\n   "samples": 2', "report.summary"),
        ('"value": 0.5', '"value": NaN', None),
        ('"greet"', '"\\ud800"', None),
        ('"greet"', "greet", None),
    ],
)
def test_an_error_gives_the_place_and_the_line(old, new, where):
    text = edit(old, new, json.dumps(json.loads(SIMPLE), indent=1)).decode()
    error = check_any_bytes(text.replace("\n", "\r\n").encode())
    assert (error.where, error.line) == (where, text[: text.index(new)].count("\n") + 1)


@pytest.mark.parametrize(
    "data",
    [
        edit("0.5", "5e-1"),
        edit("greet", "\\u0067reet"),
        edit('index":0', 'index":-0'),
        edit("00:00:00Z", "00:00:00.000-00:00"),
        edit('"count":1}', '"count":1},{"status":"fail","count":0}'),
        edit('"duration_nanos"', '"findings":[],"evidence":[],"duration_nanos"'),
        edit('"assessments"', '"target_error":"","assessments"'),
        bytearray(SIMPLE.encode()),
        SIMPLE,
    ],
)
def test_other_spellings_give_the_canonical_form(data):
    assert encode(decode(data)).decode() == SIMPLE


@pytest.mark.parametrize("name", ["[" * 200, "a:b,c", '\\"', "\\ud800", "\\u003a", "-0,", "NaN", "🚀"])
def test_text_that_looks_like_structure_is_text(name):
    document = json.dumps(json.loads(SIMPLE.replace('"greet"', json.dumps(name))))
    assert decode(document.encode()).samples[0].scenario_id == name


@pytest.mark.parametrize(
    ("spelling", "canonical"),
    [("-0.0", "-0"), ("-1e-400", "-0"), ("1E2", "100"), ("0.00000099", "9.9e-7"), (str(2**64), "18446744073709552000")],
)
def test_a_measurement_is_read_as_the_nearest_float(spelling, canonical):
    assert encode(decode(edit("0.5", spelling))) == edit("0.5", canonical)


def test_absent_keys_inside_evidence_are_zero():
    data = edit('"duration_nanos"', '"evidence":[{"ID":"u","Kind":"usage","Usage":{}}],"duration_nanos"')
    assert b'"Usage":{"Model":"","Usage":{"InputTokens":0,"OutputTokens":0,' in encode(decode(data))


def test_the_densest_valid_document_is_not_too_dense():
    pieces = ",".join(f'{{"ID":"{chr(0x100 + n)}","Kind":"usage","Usage":{{"Usage":{{}}}}}}' for n in range(1024))
    document = encode(report({"a": ("pass",) * 40})).replace(b'"duration', f'"evidence":[{pieces}],"duration'.encode())
    assert len(decode(document).samples[39].assessments[0].evidence) == 1024


def test_a_decoded_target_error_still_tells_its_class():
    errors = [sample.target_error for sample in decode(OUTCOMES.encode()).samples if sample.target_error]
    assert all(isinstance(error, DecodedTargetError) for error in errors)
    assert {error.error_class for error in errors} == set(TargetErrorClass)
