import json
import os
import random
import re
import subprocess
import sys
from functools import cache
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tool_output.outputs import COUNTED_GAP, GAP, MODES, NUMBERED_GAP, assert_faithful, salient, shown_lines, size
from tests.tool_output.samples import SAMPLES
from tidegate.tool_output import Rule, process

FRAGMENTS = [
    *("\n", "\n", "\n", "\r\n", "\r", " ", "\t", "\0", "\x08", "\x1b[31m", "\x1b", "\ud800", "\ufeff", "é", "倉", "🚀"),
    *("ERROR: ", "failed", "exit 1", "  at f (a.js:1)", "$ ", "##[group]Run ", "##[endgroup]", "##[error]", "ok", "7"),
    *("2025-01-02T03:04:05.0000000Z ", '{"a":1}', "[", '"', ",", "<|endoftext|>", "w" * 150),
]
texts = st.builds(
    lambda parts, times: "".join(parts) * times,
    st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=40),
    st.sampled_from([1, 1, 3, 40]),
)
ceilings = st.integers(1, 80) | st.integers(80, 1500)
logs = st.lists(
    st.sampled_from(["ok", "ERROR bad", "  at f (a.js:1)", "warning: old", "x" * 30, "3 failed"]), min_size=60
).map(lambda kinds: "".join(f"{kind} #{number}\n" for number, kind in enumerate(kinds)))
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=20) | texts,
    lambda inner: st.lists(inner, max_size=12) | st.dictionaries(st.text(max_size=8), inner, max_size=8),
    max_leaves=20,
)


@settings(max_examples=600)
@given(texts, ceilings, st.sampled_from([*MODES, "salient", "salient"]), st.sampled_from(["", "cut {line_count}"]))
def test_any_text_under_any_byte_ceiling(text, ceiling, mode, message):
    rule = Rule(max_bytes=ceiling, truncation=mode, truncation_message=message)
    result = process(text, rule)
    if len(text.encode(errors="surrogatepass")) <= ceiling:
        assert result == text
    else:
        assert result
        assert size(result) <= ceiling or len(result) == 1
        assert process(text, rule) == result
        assert process(result, rule) == result


@settings(max_examples=200)
@given(texts, st.integers(1, 200), st.sampled_from(MODES))
def test_any_text_under_a_counting_function(text, ceiling, mode):
    def count(text):
        return len(text.split()) + len(text) // 9

    rule = Rule(max_tokens=ceiling, tokenizer=count, truncation=mode)
    result = process(text, rule)
    assert result
    assert count(result) <= ceiling
    assert process(result, rule) == result


@settings(max_examples=200)
@given(texts, st.integers(1, 12), st.sampled_from([0, 300]), st.sampled_from(MODES))
def test_any_text_under_a_line_limit(text, max_lines, max_bytes, mode):
    result = process(text, Rule(max_lines=max_lines, max_bytes=max_bytes, truncation=mode, truncation_message="!"))
    lines = result.removesuffix("\n").split("\n")
    ours = re.compile(r"^(?:\[Shown without [^]]*\] )?!$| omitted|_tidegate|^\[tidegate's ")
    assert sum(not ours.search(line) for line in lines) <= max_lines


@given(logs, st.integers(200, 420), st.sampled_from(MODES))
def test_short_lines_stay_whole_and_in_order_and_fill_the_ceiling(text, ceiling, mode):
    result = process(text, Rule(max_bytes=ceiling, truncation=mode))
    if result == text:
        return
    assert size(result) > ceiling - 60
    kept = [line for line in result.split("\n")[:-1] if not GAP.fullmatch(line)]
    assert kept == [line for line in text.splitlines() if line in kept]
    if mode in ("head_tail", "salient"):
        assert_faithful(result, text, NUMBERED_GAP if mode == "salient" else COUNTED_GAP)


@settings(max_examples=60)
@given(st.lists(values, min_size=1, max_size=4), st.integers(64, 900), st.sampled_from([None, 2]))
def test_json_stays_json(value, ceiling, indent):
    result = salient(json.dumps(value, indent=indent), ceiling)
    assert size(result) <= ceiling
    assert json.loads(result) == value or "cut" in json.loads(result)[-1].lower()


@settings(max_examples=30)
@given(st.lists(st.dictionaries(st.text(max_size=5), values, max_size=3), min_size=2), st.integers(64, 900))
def test_json_lines_stay_json_lines(records, ceiling):
    result = salient("".join(json.dumps(record) + "\n" for record in records * 9), ceiling)
    assert size(result) <= ceiling
    assert all(isinstance(json.loads(line), dict) for line in result.removesuffix("\n").split("\n"))


# Every kind of output, whole and damaged

LINED = [name for name in SAMPLES if name not in ("HTML", "JSON") and not name.startswith("arrays")]
COUNTERS = [None, len, lambda text: len(text.split()) + len(text) // 9]


@cache
def sample(name):
    return SAMPLES[name](600 if name.startswith("arrays") else 9000)


def damaged(text, chance):
    """`text` as it is after a pipe, another tool's cut, or two writers at once."""
    lines, at = text.split("\n"), chance.randrange(len(text))
    other = sample(chance.choice(list(SAMPLES)))
    return chance.choice(
        [
            text[: at + 1],
            text[at:],
            text[:at] + text[at + chance.randrange(900) :] + "end",
            text[:at] + other[:3000] + text[at:],
            text[:at] + "".join(chance.choices(FRAGMENTS, k=9)) + text[at:],
            "\n".join(chance.sample(lines, len(lines))),
            "\n".join(line for line in lines if chance.random() < 0.7) + "end",
            "\n".join(line[: chance.randrange(90)] for line in lines) + "end",
            text.replace("\n", chance.choice(["\r\n", "\r", "\n\n", " "])),
            text.replace("e", chance.choice(["é", "倉", "🚀"])),
            json.dumps({"exit_code": 0, "stdout": text}),
        ]
    )


def any_focus(text, chance):
    at = chance.randrange(len(text))
    return chance.choice([None, "", "Go on.", text[at : at + 40], text[at : at + 900], "倉庫 CrashLoopBackOff \ud800"])


def any_case(name, seed):
    chance = random.Random(f"{name} {seed}")
    text = damaged(sample(name), chance) if seed % 4 else sample(name)
    limits = {
        "max_bytes": chance.choice([chance.randint(4, 300), chance.randint(300, 5000)]),
        "max_tokens": chance.randint(8, 1500),
        "max_lines": chance.randint(1, 60),
    }
    fields = dict(chance.sample(sorted(limits.items()), chance.choice([1, 1, 2, 3])))
    keep = chance.choice([(), (), ("river",), (re.compile(r"\d7$"),)])
    mode = chance.choice(MODES) if keep else "salient"
    return text, Rule(**fields, tokenizer=chance.choice(COUNTERS), truncation=mode, keep=keep), any_focus(text, chance)


@pytest.mark.parametrize("name", SAMPLES)
def test_any_output_stays_within_its_ceilings_and_is_cut_once(name):
    for seed in range(8 if name.startswith("arrays") else 30):
        text, rule, focus = any_case(name, seed)
        result = process(text, rule, focus)
        assert result, seed
        if result != text:
            assert size(result) <= (rule.max_bytes or size(result)), seed
            tokens = rule.tokenizer(result) if rule.tokenizer else size(result) / 4
            assert tokens <= (rule.max_tokens or tokens), seed
        assert process(text, rule, focus) == result, seed
        if not rule.max_lines:
            assert process(result, rule, focus) == result, seed


@pytest.mark.parametrize("name", LINED)
def test_gap_marks_name_exactly_the_lines_left_out(name):
    chance = random.Random(name)
    for turn in range(16):
        lines = sample(name).splitlines(keepends=True)
        start, stop = chance.randrange(len(lines) // 5), len(lines) - chance.randrange(len(lines) // 5)
        text = "".join([lines, lines[start:], lines[:stop], lines[:start] + lines[start + 3 :]][turn % 4])
        result = salient(text, chance.randint(700, 4000), any_focus(text, chance))
        assert 0 < len(shown_lines(result, text)) < len(lines)


@pytest.mark.parametrize("name", LINED)
def test_a_line_limit_counts_the_tools_own_lines(name):
    chance, text = random.Random(name), sample(name)
    for max_lines in (5, 12, 30):
        result = salient(text, focus=any_focus(text, chance), max_lines=max_lines)
        assert 0 < len(shown_lines(result, text)) <= max_lines


@pytest.mark.parametrize(
    ("name", "parse"),
    [
        ("JSON", json.loads),
        ("JSON Lines", lambda text: [json.loads(line) for line in text.split("\n")]),
        ("XML", ElementTree.fromstring),
    ],
)
def test_what_parsed_still_parses(name, parse):
    chance, text = random.Random(name), sample(name)
    for budget in range(300, 5000, 190):
        assert len(parse(salient(text, budget, any_focus(text, chance))))


def test_cuts_do_not_depend_on_the_hash_seed():
    program = """
from tests.tool_output.test_process import SAMPLES, any_case, process
for name in SAMPLES:
    for seed in range(5):
        print(ascii(process(*any_case(name, seed))))
"""
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(sys.path)}
    other = subprocess.check_output([sys.executable, "-c", program], text=True, env=environment)
    assert other.splitlines() == [ascii(process(*any_case(name, seed))) for name in SAMPLES for seed in range(5)]


@pytest.mark.parametrize(
    "blank", [" ", "\t", "\n", " " * 2500 + "\n", "\xa0", "\x0c"], ids=lambda text: ascii(text[-2:])
)
@pytest.mark.parametrize("wrap", [str, lambda text: json.dumps({"out": text}), lambda text: str(text.encode())])
def test_a_long_blank_text_is_cut_whatever_the_focus(blank, wrap):
    assert "Cut by tidegate" in salient(wrap(blank * (6000 // len(blank))), 500, "Where is the violin?")
