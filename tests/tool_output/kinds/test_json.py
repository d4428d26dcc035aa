import gzip
import json
import math
import re

import pytest

from tests.tool_output.outputs import counts, joined, salient, shown_lines, size, steps
from tests.tool_output.samples import SAMPLES
from tidegate.tool_output import Rule
from tidegate.tool_output._kinds import json as json_kinds
from tidegate.tool_output._process import shorten


def test_escapes_fit_every_budget():
    for budget in range(80, 401):
        result = salient(json.dumps({"note": 'a"\n' * 900}), budget)
        assert size(result) <= budget
        assert "_tidegate" in json.loads(result)


def test_the_model_sees_how_many_were_left_out():
    rooms = json.loads(salient(json.dumps({"rooms": [f"room-{i}" for i in range(80)]}), 250))["rooms"]
    [note] = [room for room in rooms if not room.startswith("room-")]
    assert int(re.search(r"\d+", note)[0]) == 80 - (len(rooms) - 1)


def test_json_that_fits_is_unchanged():
    text = '{"id":4,"labels":["red"],"owner":null,"note":""}'
    assert salient(text, 4000) == text


@pytest.mark.parametrize("dress", ["{}", "\ufeff{}", "\x1b[1m{}\x1b[0m\r\n"])
def test_json_that_fits_once_compact_loses_nothing(dress):
    compact = '{"big":123456789012345678901234567890,"price":1.10,"far":1e400,"name":"é"}'
    text = dress.format(compact.replace(",", ",\r\n" + " " * 40))
    assert shorten(text, Rule(max_bytes=100, truncation="salient")) == (compact, False, None)


@pytest.mark.parametrize(
    ("value", "find_notice"),
    [
        ({str(n): n for n in range(999)}, lambda result: result["_tidegate"]),
        (list(range(999)), lambda result: result[-1]),
        ("word " * 999, lambda result: result),
    ],
)
def test_the_notice_is_part_of_the_json(value, find_notice):
    assert find_notice(json.loads(salient(json.dumps(value), 300, truncation_message="see more"))).endswith("see more")


def test_under_64_bytes_json_is_cut_as_text():
    assert salient(json.dumps(list(range(999))), 40) == "…, 993, 994, 995, 996, 997, 998]\n[cut]"


def test_a_log_inside_json_keeps_its_error():
    stdout = steps(0, 2000) + "\x1b[31mERROR cart.py:9 bad total\x1b[0m\n" + steps(2000, 4000)
    text = salient(json.dumps({"exit_code": 1, "stdout": stdout}), 1000)
    result = json.loads(text)
    assert result["exit_code"] == 1
    assert "step 1999 ok\nERROR cart.py:9 bad total\nstep 2000 ok" in result["stdout"]
    assert 900 < size(text) <= 1000


@pytest.mark.parametrize("text", ["[" * 50_000 + "]" * 50_000, '{"cut": [' + "1," * 999, "[INFO] up\n" * 999])
def test_what_only_looks_like_json_is_cut_as_text(text):
    assert salient(text, 500).startswith(text[:9])


def test_json_past_the_limit_is_cut_as_text(monkeypatch):
    monkeypatch.setattr(json_kinds, "MAX_JSON_BYTES", 1000)
    assert salient(json.dumps(list(range(999))), 300).startswith("[0, 1,")


def test_json_lines_are_chosen_like_log_lines_and_kept_whole():
    records = [{"level": "info", "error": None, "message": f"served {n}"} for n in range(2000)]
    records[700] = {"level": "error", "message": "disk full"}
    kept = [json.loads(line) for line in salient("\n".join(map(json.dumps, records)), 1000).split("\n")]
    assert all(records[n] in kept for n in (0, 700, -1))
    own = [record for record in kept if "_tidegate" not in record]
    assert all(record in records for record in own)
    text = joined(map(json.dumps, records))
    assert [records[index] for index in shown_lines(salient(text, 1000), text)] == own


def test_json_lines_without_a_failure_keep_both_ends():
    lines = salient("".join(f'{{"id":{n}}}\n' for n in range(999)), 400).split("\n")
    assert lines[:2] + lines[-3:-1] == ['{"id":0}', '{"id":1}', '{"id":997}', '{"id":998}']
    assert sum("omitted" in line for line in lines) == 1


def test_a_record_larger_than_the_ceiling_still_parses():
    text = "".join(json.dumps({"id": n, "body": "word " * 999}) + "\n" for n in range(5))
    assert json.loads(salient(text, 600).split("\n")[0])["id"] == 0


@pytest.mark.parametrize("budget", [300, 2000, 16_000])
def test_real_replies_parse_and_fill_the_budget(data, budget):
    for path in sorted((data / "json").iterdir()):
        result = salient(gzip.decompress(path.read_bytes()).decode(), budget)
        assert size(result) <= budget
        documents = [json.loads(part) for part in (result.split("\n") if ".jsonl" in path.name else [result])]
        assert "tidegate" not in result or budget < 2000 or size(result) > 0.85 * budget
        assert all(documents)


@pytest.mark.parametrize(("levels", "cut"), [(100, False), (101, True)])
def test_json_that_nests_too_deeply_is_elided_with_a_notice(levels, cut):
    result = shorten("[   " * levels + "   ]" * levels, Rule(max_bytes=600, truncation="salient"))
    assert (result.cut, "nested too deeply" in result.text, "tidegate" in result.text) == (cut, cut, cut)
    assert json.loads(result.text)


def pod(number):
    state = {"waiting": {"reason": "CrashLoopBackOff"}} if number == 37 else {"running": {"startedAt": "2026-03-01"}}
    variables = [{"name": f"SETTING_{at}", "value": f"value-{at}"} for at in range(12)]
    return {
        "metadata": {"name": f"web-{number * 7919:06x}", "labels": {"app": "web", "tier": "front"}},
        "spec": {"containers": [{"image": "registry.example.com/web:1.4", "env": variables}]},
        "status": {"phase": "Running", "containerStatuses": [{"name": "web", "state": state}]},
    }


@pytest.mark.parametrize("budget", [700, 4000, 16_000])
@pytest.mark.parametrize("indent", [None, 4])
def test_the_odd_pod_keeps_its_name_and_what_makes_it_odd(indent, budget):
    result = json.loads(salient(json.dumps({"items": [pod(n) for n in range(60)]}, indent=indent), budget))
    [odd] = [item for item in result["items"] if "CrashLoopBackOff" in json.dumps(item)]
    assert odd["metadata"]["name"] == pod(37)["metadata"]["name"]
    assert odd["status"]["containerStatuses"][0]["state"] == {"waiting": {"reason": "CrashLoopBackOff"}}


@pytest.mark.parametrize(
    "shape",
    [
        lambda rows: rows,
        lambda rows: {"data": {"account": {"orders": {"edges": [{"node": row} for row in rows]}}}},
        lambda rows: {row["order"]: row for row in rows},
        lambda rows: {"range": "Orders!A1:C2001", "values": [list(rows[0]), *(list(row.values()) for row in rows)]},
        lambda rows: {"status": 200, "body": json.dumps({"orders": rows})},
    ],
    ids=["array", "nested", "map", "spreadsheet", "string"],
)
def test_odd_and_relevant_records_are_kept_in_any_shape(shape):
    rows = [
        {"order": f"A{n:05}", "total": n * 37 % 1000, "status": "failed" if n in (411, 977, 1603) else "paid"}
        for n in range(2000)
    ]
    value = shape(rows)
    result = salient(json.dumps(value), 2000, "What was the total of A01250?")
    assert type(json.loads(result)) is type(value)
    assert [order for order in ("A00411", "A00977", "A01603", "A01250") if order not in result] == []
    if "body" in value:
        assert json.loads(json.loads(result)["body"])["orders"]
    else:
        assert (counts(result)["paid"], counts(result)["failed"]) == (1997, 3)


def test_a_spreadsheet_keeps_its_header_row_and_whole_rows():
    rows = [["sku", "depot", "stock"], *([f"K{n:04}", "north", str(n * 7 % 500)] for n in range(2000))]
    kept = json.loads(salient(json.dumps({"values": rows}), 1000, "stock of K1234"))["values"]
    assert kept[0] == rows[0]
    assert rows[1235] in kept
    assert all(row in rows for row in kept if isinstance(row, list))


@pytest.mark.parametrize("write", [json.dumps, lambda records: joined(map(json.dumps, records))], ids=["json", "lines"])
def test_a_record_too_large_to_keep_whole_keeps_the_field_that_matched(write):
    records = [{"id": n, **{f"field_{at}": f"plain value {at}" for at in range(90)}} for n in range(30)]
    records[17]["field_55"] = "shipped by zeppelin"
    assert re.search(r'"id": ?17,.*"field_55": ?"shipped by zeppelin"', salient(write(records), 1200, "zeppelin"))


def test_json_lines_of_requests_show_some_failures_and_how_many():
    records = [{"path": f"/items/{n}", "status": 502 if n % 70 == 69 else 200, "ms": n * 7 % 900} for n in range(6000)]
    result = salient(joined(map(json.dumps, records)), 4000)
    assert sum(json.loads(line).get("status") == 502 for line in result.split("\n")) >= 3
    assert (counts(result)["502"], counts(result)["200"]) == (85, 5915)


LINED = ["prose", "Markdown", "code", "diff", "grep hits", "paths", "CSV", "aligned table", "YAML", "XML", "log"]


def with_a_rare_word(name):
    """A sample, and the line in its middle that says "zeppelin"."""
    text = SAMPLES[name](30_000)
    at = text.index("violin", len(text) // 2)
    text = f"{text[:at]}zeppelin{text[at + 6 :]}"
    return text, re.search(r".{0,20}zeppelin.{0,9}", text)[0]


@pytest.mark.parametrize("name", LINED)
def test_each_kind_is_cut_as_itself_inside_a_string(name):
    text, line = with_a_rare_word(name)
    result = json.loads(salient(json.dumps({"exit_code": 0, "stdout": text}), 4000, "Where is the zeppelin?"))
    assert result["exit_code"] == 0
    assert line in result["stdout"]
    assert "[string line" in result["stdout"]
    assert not re.search(r"\[lines? \d", result["stdout"])
    assert shown_lines(result["stdout"], text)


@pytest.mark.parametrize("name", [*LINED, "JSON", "JSON Lines", "HTML", "browser snapshot"])
@pytest.mark.parametrize(
    "wrapper",
    [
        "Exit code: 0\nWall time: 0.4 seconds\nOutput:\n{}",
        "<returncode>0</returncode>\n<output>\n{}\n</output>",
        "{}\n[Command succeeded with exit code 0]",
    ],
    ids=["above", "tags", "below"],
)
def test_each_kind_is_cut_as_itself_inside_a_harness(wrapper, name):
    text, _ = with_a_rare_word(name)
    bare, wrapped = (salient(each, 4000, "Where is the zeppelin?") for each in (text, wrapper.format(text)))
    assert ("zeppelin" in wrapped) == ("zeppelin" in bare)
    assert ("tidegate's outline" in wrapped) == ("tidegate's outline" in bare)
    assert ("tidegate's counts" in wrapped) == ("tidegate's counts" in bare)
    assert counts(wrapped).get("Running") == counts(bare).get("Running")


STATUSES = {f"A{n:05}": "failed" if n == 411 else "shipped" for n in range(9000)}
SHAPES = {
    "a map of values": STATUSES,
    "small rows": [[name, 1, status] for name, status in STATUSES.items()],
    "columns": {"id": list(STATUSES), "status": list(STATUSES.values())},
    "columns by index": {"id": dict(enumerate(STATUSES)), "status": dict(enumerate(STATUSES.values()))},
    "cells": [{"address": f"R{n}", "value": value} for n, row in enumerate(STATUSES.items()) for value in row],
}


@pytest.mark.parametrize("focus", [None, "Which orders failed?"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_odd_value_is_kept_with_its_id_in_any_shape(shape, focus):
    result = salient(json.dumps(SHAPES[shape], separators=(",", ":")), 4000, focus)
    assert '"failed"' in result
    assert "A00411" in result


def changes_in(result):
    [changes] = re.findall(r"Cut by tidegate: showing parts of \d+ lines?, \d+ bytes(?:, (.*?))?\.", result)
    return changes


@pytest.mark.parametrize(
    ("string", "changes"),
    [
        (SAMPLES["HTML"](20_000), "without markup"),
        (steps(0, 2000).replace("\n", "\r\n"), "without CRs"),
        (steps(0, 2000).replace("ok", "10%\r99%"), "without redrawn text"),
        (joined(f"2025-01-02T03:04:05.1234567Z ##[debug]step {n}" for n in range(900)), "without most times"),
        (json.dumps([[n, math.nan] for n in range(2000)]), "with NaN in quotes"),
        (steps(0, 2000).replace("ok", "\x1b[32mok\x1b[0m"), ""),
    ],
    ids=["page", "CRs", "frames", "times", "NaN", "colours"],
)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda string: json.dumps({"body": string}),
        json.dumps,
        lambda string: json.dumps({"reply": json.dumps({"body": string})}),
        lambda string: joined(json.dumps({"n": n, "body": string}) for n in range(3)),
    ],
    ids=["field", "alone", "nested", "lines"],
)
def test_the_notice_names_what_changed_inside_a_string(wrap, string, changes):
    assert changes_in(salient(wrap(string), 2000)) == changes


@pytest.mark.parametrize("limit", [{"max_bytes": 1500}, {"max_bytes": 500}, {"max_lines": 5}], ids=str)
@pytest.mark.parametrize(("number", "word"), [(math.nan, "NaN"), (-math.inf, "Infinity")])
def test_a_number_that_json_lacks_is_quoted_with_a_notice(number, word, limit):
    text = json.dumps({"mean": number, "sizes": list(range(200))}, indent=8)
    result = shorten(text, Rule(truncation="salient", **limit))
    assert result.cut
    assert json.loads(result.text)["mean"] == json.dumps(number)
    assert changes_in(result.text) == f"with {word} in quotes"


def test_a_string_that_spells_nan_is_compacted_without_a_notice():
    value = {"mean": "NaN", "note": 'a "NaN", or Infinity\\', "sizes": list(range(200))}
    assert json.loads(salient(json.dumps(value, indent=8), 1500)) == value


def test_json_lines_announce_nan_only_in_a_record_that_was_written_again():
    def records(width):
        return joined(json.dumps({"mean": math.nan, "sizes": list(range(n, n + width))}) for n in range(300))

    assert changes_in(salient(records(900), 1500)) == "with NaN in quotes"
    assert changes_in(salient(records(2), 1500)) == ""


@pytest.mark.parametrize(
    ("above", "changes"),
    [("HTTP/1.1 200 OK\r\n\r\n", "without CRs"), ("10%\r50%\r100%\n", "without redrawn text")],
    ids=["headers", "progress"],
)
def test_clean_up_around_json_is_announced(above, changes):
    assert changes_in(salient(above + json.dumps(list(map(str, range(150))), indent=8), 1500)) == changes


def test_crs_between_the_tokens_of_json_go_without_a_notice():
    value = list(range(200))
    assert json.loads(salient(json.dumps(value, indent=8).replace("\n", "\r\n"), 1500)) == value


def test_only_a_page_outside_json_has_lines_of_its_own():
    assert changes_in(salient(SAMPLES["HTML"](20_000), 2000)) == "without markup, so lines are those of the page's text"
