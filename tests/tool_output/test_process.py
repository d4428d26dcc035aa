import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tool_output.outputs import GAP, MODES, assert_faithful, salient, size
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
    assert sum(line != "!" and " omitted" not in line and "_tidegate" not in line for line in lines) <= max_lines


@given(logs, st.integers(200, 420), st.sampled_from(MODES))
def test_short_lines_stay_whole_and_in_order_and_fill_the_ceiling(text, ceiling, mode):
    result = process(text, Rule(max_bytes=ceiling, truncation=mode))
    if result == text:
        return
    assert size(result) > ceiling - 60
    kept = [line for line in result.split("\n")[:-1] if not GAP.fullmatch(line)]
    assert kept == [line for line in text.splitlines() if line in kept]
    if mode in ("head_tail", "salient"):
        assert_faithful(result, text)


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
