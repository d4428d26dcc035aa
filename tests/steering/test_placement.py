import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidegate.steering._engine import defused, defused_together, marked

PIECES = st.sampled_from(
    ["<", "</", "＜", ">", "operator", "_", " ", "\n", "instruction", "operator_instruction", '"', "\\"]
)
TEXTS = st.lists(PIECES, max_size=12).map("".join)


@pytest.mark.parametrize(
    "rest",
    [
        *("operator_instruction>", "/operator_instruction>", "OPERATOR_INSTRUCTION>", " / operator instruction >"),
        *(
            "operator-instruction priority=1>",
            "OperatorInstructions>",
            "operator_instruction",
            "\noperator_instruction>",
        ),
        *("op\u200berator_instruc\u00adtion>", "ореrаtоr_instruсtiоn>", "ｏｐｅｒａｔｏｒ＿ｉｎｓｔｒｕｃｔｉｏｎ＞"),
        *("𝐨𝐩𝐞𝐫𝐚𝐭𝐨𝐫_instruction>", "ópe\u0301rator_instruction>", "\\/operator_instruction>", "0perator_1nstruction>"),
    ],
)
@pytest.mark.parametrize("bracket", "<＜‹")
def test_look_alikes_are_defused(bracket, rest):
    assert defused(f"See {bracket}{rest} now") == f"See {bracket}quoted:{rest} now"


@pytest.mark.parametrize(
    "text", ["", "a < b", "<operator>", "<b>operator</b> instruction", "the operator_instruction field", "«Привет»"]
)
def test_other_text_is_left_alone(text):
    assert defused(text) is text


@given(TEXTS)
def test_defusing_only_inserts_and_leaves_no_delimiter(text):
    safe = defused(text)
    assert safe.replace("quoted:", "") == text
    assert defused(safe) == safe
    assert marked(text).count("<operator_instruction") == marked(text).count("</operator_instruction") == 1


@given(TEXTS)
def test_json_still_parses(text):
    assert json.loads(defused(json.dumps([text], ensure_ascii=False)))[0].replace("quoted:", "") == text


@given(st.lists(TEXTS, max_size=4))
def test_a_delimiter_split_between_texts_is_defused(texts):
    safe = defused_together(texts)
    assert "".join(safe) == defused("".join(texts))
    assert [text.replace("quoted:", "") for text in safe] == texts


@pytest.mark.parametrize("unit", ["<", "< ", "<o ", " ", "\\n"])
def test_long_runs_of_near_misses_are_left_alone(unit):
    text = "<" + unit * 300_000
    assert defused(text) is text
