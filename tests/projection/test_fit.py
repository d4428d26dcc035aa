import copy
import gzip
import json
import re
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.projection.helpers import compact, strict, values
from tidegate.projection import encoded_size, fit_json
from tidegate.projection._fit import FitHints, fit_value
from tidegate.projection._json import parse


def fitted(value, max_bytes, **options):
    text = fit_value(value, max_bytes, **options) if options else fit_json(value, max_bytes)
    assert len(text.encode()) <= max_bytes
    return strict(text)


def omitted(item):
    match = re.fullmatch(r"…(\d+) items? omitted", item) if isinstance(item, str) else None
    return int(match[1]) if match else 0


def assert_is_part_of(part, whole):
    """Every kept value is the original's, in its place, and every count is right."""
    assert type(part) is type(whole)
    if isinstance(whole, dict):
        extra = [part[key] for key in part if key not in whole]
        missing = len(whole.keys() - part.keys())
        assert extra == ([f"{missing} key{'s' * (missing > 1)} omitted"] if missing else [])
        for key in part.keys() & whole.keys():
            assert_is_part_of(part[key], whole[key])
    elif isinstance(whole, list):
        index = 0
        for item in part:
            if not omitted(item):
                assert_is_part_of(item, whole[index])
            index += omitted(item) or 1
        assert index == len(whole)
    elif part != whole:
        head, count, tail = re.fullmatch(r"(.*)…\[(\d+) chars omitted\](.*)", part, re.DOTALL).groups()
        assert len(whole) > 64
        assert (whole[: len(head)], whole[len(head) + int(count) :]) == (head, tail)


@settings(max_examples=300)
@given(values, st.integers(1, 1_500))
def test_any_value_fits_parses_and_is_left_unmodified(value, max_bytes):
    before = copy.deepcopy(value)
    result = fitted(value, max_bytes)
    assert value == before
    if encoded_size(value) <= max_bytes:
        assert result == value
    elif max_bytes >= 60 and isinstance(value, dict | list):
        assert_is_part_of(result, value)


@given(values, st.integers(1, 600))
def test_a_notice_and_a_log_shortener_stay_within_the_budget(value, max_bytes):
    fitted(value, max_bytes, notice='cut "here"', hints=FitHints(lambda text, size: text[-size // 4 :]))


def test_escapes_count_at_every_budget():
    for max_bytes in range(80, 401):
        assert fitted({"note": 'a"\n' * 900}, max_bytes)["note"].startswith('a"\n')


def test_a_long_array_keeps_both_ends_and_counts_the_rest():
    rooms = [f"room-{i}" for i in range(80)]
    result = fitted({"rooms": rooms}, 250)["rooms"]
    assert (result[0], result[-1]) == ("room-0", "room-79")
    assert_is_part_of(result, rooms)


def test_a_long_map_keeps_both_ends():
    result = fitted({f"k{i}": i for i in range(1_000)}, 200)
    assert (result["k0"], result["k999"]) == (0, 999)
    assert result["…"] == f"{1_001 - len(result)} keys omitted"


def test_items_shrink_before_any_is_dropped():
    result = fitted([{"id": i, "body": "some words " * 200} for i in range(50)], 4_000)
    assert [item["id"] for item in result] == list(range(50))


def test_when_items_must_go_those_that_stay_are_worth_reading():
    result = fitted([{"id": i, "body": "some words " * 200} for i in range(5_000)], 4_000)
    assert len(result[0]["body"]) > 120


def test_the_outline_survives_one_huge_member():
    result = fitted({"rows": [{"n": i} for i in range(9_000)], "total": 9_000, "next": "abc"}, 200)
    assert (result["total"], result["next"], result["rows"][0]) == (9_000, "abc", {"n": 0})


@pytest.mark.parametrize(
    "failure",
    [
        {"status": "FAILED"},
        {"ok": False},
        {"error": "the total was wrong " * 20},
        {"status": {"phase": "Failed"}},
        "ERROR bad total",
    ],
)
def test_a_failure_in_the_middle_of_an_array_stays(failure):
    items = [{"test": i, "status": "passed", "error": None} for i in range(4_000)]
    items[1_234] = failure
    result = fitted(items, 2_000)
    assert failure in result
    assert_is_part_of(result, items)


def test_a_shrunken_item_keeps_its_nested_name_and_state():
    filler = {f"setting{i}": "x" * 30 for i in range(20)}
    pods = [
        {"meta": {**filler, "name": f"pod-{i}"}, "spec": filler, "status": {"phase": "Up", **filler}} for i in range(20)
    ]
    result = fitted(pods, 4_000)
    assert [(pod["meta"]["name"], pod["status"]["phase"]) for pod in result] == [(f"pod-{i}", "Up") for i in range(20)]


def test_numbers_and_identifiers_are_whole_or_absent():
    value = {"big": 2**200, "url": "https://example.com/" + "a" * 150, "sha": "f" * 64, "pad": "word " * 100}
    for max_bytes in range(30, 500, 7):
        result = fitted(value, max_bytes)
        assert all(result.get(key, value[key]) == value[key] for key in ("big", "url", "sha"))


def test_spellings_survive_a_cut():
    text = fit_value(parse('{"a":1.10,"b":1E400,"c":-0,"pad":"' + "word " * 99 + '"}'), 120)
    assert text.startswith('{"a":1.10,"b":1E400,"c":-0,')


def test_python_values_become_json():
    value = {"on": date(2025, 1, 2), "price": Decimal("1.10"), 3: (float("nan"), {2, 1})}
    assert fit_json(value, 0) == '{"on":"2025-01-02","price":"1.10","3":["NaN",[1,2]]}'


def test_deep_nesting_and_cycles_are_elided():
    deep = cycle = []
    for _ in range(50_000):
        deep = [deep]
    assert fit_json(deep, 10_000) == "[" * 100 + '"…nested too deeply"' + "]" * 100
    assert "nested too deeply" in compact(fitted(parse('{"a":' * 400 + "1" + "}" * 400), 9_000, notice="cut"))
    cycle += [cycle, cycle]
    assert fitted(cycle, 100) == ["…nested too deeply"] * 2


def test_where_the_notice_goes():
    assert list(fitted({"a": list(range(99))}, 90, notice="cut").items())[-1] == ("_tidegate", "cut")
    assert fitted(list(range(99)), 90, notice="cut")[-1] == "cut"
    assert fitted("word " * 99, 90, notice="cut").endswith("omitted] cut")
    assert fitted([1], 90, notice="cut") == [1]


def test_what_one_log_does_not_use_goes_to_the_other():
    def shorten(text, size):
        return "done\n" if text.startswith("frame") else text[-size:]

    result = fitted({"err": "line\n" * 500, "out": "frame\n" * 9_000}, 2_000, hints=FitHints(shorten))
    assert result["out"] == "done\n"
    assert encoded_size(result) > 1_850


@pytest.mark.parametrize("name", ["citm_catalog", "elasticsearch_hits", "k8s_pods", "npm_express"])
@pytest.mark.parametrize("max_bytes", [500, 2_000, 8_000])
def test_real_replies_use_nearly_all_of_the_budget(data, name, max_bytes):
    value = json.loads(gzip.decompress((data / "json" / f"{name}.json.gz").read_bytes()))
    result = fitted(value, max_bytes)
    assert result.keys() >= value.keys()
    assert encoded_size(result) > 0.9 * max_bytes
    assert_is_part_of(result, value)
