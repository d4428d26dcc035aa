import json
import pickle
import re

import pytest
from pydantic import ValidationError

from langchain_tidegate import ToolOutputMiddleware
from tests.adapters.tool_output.helpers import Runner, returning
from tests.tool_output.outputs import MODES, salient, shown_lines, size, steps
from tests.tool_output.samples import SAMPLES
from tidegate.tool_output import Rule, process

LOG = steps(0, 2000) + "invoice (a+b) für 倉庫\n" + steps(2000, 4000)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", [name for name in SAMPLES if not name.startswith("arrays")])
def test_keep_holds_in_every_mode_and_kind(name, mode):
    text = SAMPLES[name](20_000)
    at = text.index("<h2>", 9000) + 4 if name == "HTML" else text.index("violin", 9000)
    text = f"{text[:at]}zeppelin{text[at:]}"
    result = process(text, Rule(max_bytes=1500, truncation=mode, keep=["zeppelin"]), focus="river stone")
    assert "zeppelin" in result
    assert size(result) <= 1500
    if (name, mode) == ("JSON", "salient"):
        assert "zeppelin" in json.dumps(json.loads(result)["items"])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("limit", [{"max_bytes": 400}, {"max_lines": 6}, {"max_tokens": 100}], ids=str)
@pytest.mark.parametrize(
    "keep", ["(a+b)", "倉庫", re.compile("^INVOICE", re.IGNORECASE), re.compile(r"für \w+$")], ids=str
)
def test_texts_are_literal_and_patterns_match_in_a_line(keep, limit, mode):
    result = process(LOG, Rule(**limit, truncation=mode, keep=[keep]))
    shown = shown_lines(result, LOG)
    assert 2000 in shown
    assert len(shown) <= limit.get("max_lines", 40)


@pytest.mark.parametrize(("mode", "ends"), [("head", {0}), ("tail", {4000}), ("head_tail", {0, 4000})])
def test_the_mode_fills_the_rest_of_the_room(mode, ends):
    result = process(LOG, Rule(max_bytes=600, truncation=mode, keep=["invoice"]))
    assert set(shown_lines(result, LOG)) & {0, 4000} == ends
    assert size(result) > 540


@pytest.mark.parametrize("mode", MODES)
def test_the_ceiling_holds_when_everything_is_to_be_kept(mode):
    assert 500 < size(process(LOG, Rule(max_bytes=600, truncation=mode, keep=["step"]))) <= 600


@pytest.mark.parametrize("mode", MODES)
def test_a_match_in_a_giant_line_is_shown(mode):
    text = "7," * 20_000 + "invoice-88" + ",8" * 20_000
    assert "invoice-88" in process(text, Rule(max_bytes=500, truncation=mode, keep=["invoice-88"]))


def test_keep_comes_before_failures_and_the_focus():
    text = f"ERROR bad total\n{LOG}zeppelin\n"
    assert shown_lines(salient(text, focus="zeppelin", max_lines=1, keep=["invoice"]), text) == [2001]


@pytest.mark.parametrize(
    "value",
    [
        {"stdout": LOG},
        {"pad": list(range(3000)), "a": {"b": [*range(500), {"note": "invoice"}, *range(500)]}},
        {f"key{n}" if n != 700 else "invoice": n for n in range(1500)},
    ],
    ids=["string", "value", "key"],
)
def test_keep_reaches_into_json(value):
    assert "invoice" in json.dumps(json.loads(salient(json.dumps(value), 600, keep=["invoice"])))


def test_keep_alone_limits_nothing():
    assert process(LOG, Rule(keep=["invoice"])) == LOG


def test_the_middleware_obeys_keep():
    middleware = ToolOutputMiddleware(default=Rule(max_bytes=800, keep=["step 1234 "]))
    assert "\nstep 1234 ok\n" in Runner()(returning(LOG), middleware).text


@pytest.mark.parametrize(
    "keep", ["invoice", [""], [7], [None], [b"invoice"], [re.compile(b"a")], [{"pattern": "a"}]], ids=str
)
def test_a_bad_keep_is_refused_when_the_rule_is_built(keep):
    with pytest.raises(ValidationError, match="keep"):
        Rule(keep=keep)


def test_a_rule_with_keep_is_a_value():
    keep = ["a.c", re.compile("a.c", re.IGNORECASE)]
    rule = Rule(max_bytes=100, keep=keep)
    copies = [Rule(max_bytes=100, keep=tuple(keep)), pickle.loads(pickle.dumps(rule))]
    copies += [Rule.model_validate_json(rule.model_dump_json()), Rule.model_validate(rule.model_dump())]
    keep.clear()
    assert {*copies} == {rule}
    assert rule.keep == ("a.c", re.compile("a.c", re.IGNORECASE))
    assert Rule(keep=["a.c"]) != Rule(keep=[re.compile("a.c")])


def test_a_rule_without_keep_is_written_as_before():
    assert "keep" not in json.loads(Rule(max_bytes=100).model_dump_json())


@pytest.mark.parametrize("kept", ['"id": "A01234"', '"id":"A01234"', re.compile(r'"id": ?"A01234"')])
def test_keep_finds_a_field_as_json_writes_it(kept):
    text = json.dumps([{"id": f"A{n:05}", "size": n % 50} for n in range(3000)])
    assert "A01234" in process(text, Rule(max_bytes=1000, truncation="salient", keep=[kept]))


def test_the_end_of_a_line_matches_before_a_cr():
    text = "".join(f"line {n}\r\n" for n in range(3000))
    assert "line 1500\r" in process(text, Rule(max_bytes=500, keep=[re.compile("^line 1500$")]))


@pytest.mark.parametrize("kept", ["line 1500\n", "line 1500\r\n", "\nline 1500"], ids=repr)
def test_a_text_with_a_line_end_matches_at_a_crlf(kept):
    text = "".join(f"línea line {n}\r\nline {n}\r\n" for n in range(3000))
    assert "\nline 1500\r" in process(text, Rule(max_bytes=500, keep=["\ud800", kept]))


@pytest.mark.parametrize("kept", [":41234", r"b\t1234", "b\t1234"], ids=repr)
def test_keep_finds_a_value_with_or_without_the_syntax_of_json(kept):
    text = json.dumps([{"size": 40_000 + n, "name": f"b\t{n}"} for n in range(3000)])
    assert "41234" in process(text, Rule(max_bytes=1000, truncation="salient", keep=[kept]))


@pytest.mark.parametrize("keep", ["coverage:", re.compile("coverage")], ids=["text", "pattern"])
def test_a_lone_value_is_told_to_be_a_list(keep):
    with pytest.raises(ValueError, match="keep takes a list"):
        Rule(keep=keep)
