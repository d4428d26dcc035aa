import pytest

from tests.tool_output.outputs import COUNTED_GAP, MODES, assert_faithful, size, steps
from tidegate.tool_output import Rule, process
from tidegate.tool_output._process import shorten

HANDLE = "q7Zk2mXw9TbV4nRc8LpD3yHs"


@pytest.mark.parametrize("ending", ["\n", ""])
@pytest.mark.parametrize(
    ("mode", "max_lines", "kept"),
    [
        ("head", 2, "a\nb"),
        ("tail", 2, "d\ne"),
        ("head_tail", 3, "a\n[2 lines omitted]\nd\ne"),
        ("head_tail", 4, "a\nb\n[1 line omitted]\nd\ne"),
        ("head_tail", 1, "e"),
    ],
)
def test_lines_are_counted_as_tail_counts_them(mode, max_lines, kept, ending):
    text = "a\nb\nc\nd\ne" + ending
    assert process(text, Rule(max_lines=max_lines, truncation=mode, truncation_message="!")) == f"{kept}\n!"
    assert process(text, Rule(max_lines=5, truncation=mode)) == text


def test_only_lf_ends_a_line():
    text = "a\rb\x0bc\u2028d\x85e\r\nf"
    assert process(text, Rule(max_lines=2)) == text


def test_blank_lines_count():
    assert process("a\nb\n\n\n", Rule(max_lines=3, truncation_message="!")) == "b\n\n\n!"


@pytest.mark.parametrize("count", [1, 371, 372, 373, 1500])
def test_many_lines(count):
    lines = steps(0, 2000).splitlines()
    for mode, kept in (("head", lines[:count]), ("tail", lines[-count:])):
        assert process(steps(0, 2000), Rule(max_lines=count, truncation=mode)).split("\n")[:-1] == kept


@pytest.mark.parametrize("mode", MODES)
def test_the_notice_says_who_cut_and_how_large_the_original_was(mode):
    notice = process(steps(0, 1000), Rule(max_bytes=500, truncation=mode)).split("\n")[-1]
    assert "tidegate" in notice
    assert "1000 lines, 11890 bytes" in notice


def test_the_notice_shrinks_and_then_yields():
    results = [process("x" * 999, Rule(max_bytes=ceiling, truncation="head")) for ceiling in (64, 20, 8)]
    assert results == ["x" * 28 + "…\n[Cut by tidegate from 999 bytes]", "x" * 14 + "\n[cut]", "x" * 8]


def test_a_custom_message_fills_two_fields_and_no_others():
    rule = Rule(max_lines=1, truncation_message="{line_count}/{token_count} {0} {line_count!r} {} {{x}}")
    assert process("one\ntwo\nthree\n", rule) == "three\n3/4 {0} {line_count!r} {} {{x}}"


def test_a_message_that_would_crowd_out_the_content_gives_way():
    result = process(steps(0, 99), Rule(max_bytes=200, truncation_message="m" * 190))
    assert "step 98 ok\n[Cut by tidegate" in result


def test_head_tail_marks_its_gap():
    assert_faithful(process(steps(0, 999), Rule(max_bytes=400, truncation="head_tail")), steps(0, 999), COUNTED_GAP)


def test_head_tail_of_one_line_counts_bytes():
    head, gap, tail, _ = process("a" * 500 + "z" * 500, Rule(max_bytes=300, truncation="head_tail")).split("\n")
    assert (set(head), set(tail), gap) == ({"a"}, {"z"}, f"[{1000 - len(head) - len(tail)} bytes omitted]")


@pytest.mark.parametrize("mode", ["tail", "head_tail", "salient"])
def test_the_last_line_survives_long_ones(mode):
    result = process(("w" * 3000 + "\n") * 4 + "link failed: exit 2", Rule(max_bytes=500, truncation=mode))
    assert "link failed: exit 2" in result.split("\n")
    assert 450 < size(result) <= 500


@pytest.mark.parametrize("mode", MODES)
def test_errors_one_byte_over_the_ceiling(mode):
    text = "".join(f"ERROR {chr(103 + n) * 43}\n" for n in range(20)) + "!"
    rule = Rule(max_bytes=1000, truncation=mode)
    result = process(text, rule)
    lines = result.split("\n")
    assert (size(text), len(set(lines))) == (1001, len(lines))
    assert 900 < size(result) <= 1000
    assert process(result, rule) == result


@pytest.mark.parametrize("mode", MODES)
def test_characters_are_never_split(mode):
    for ceiling in range(1, 61):
        result = process("ab" + "🚀" * 100, Rule(max_bytes=ceiling, truncation=mode))
        assert result
        assert "\ufffd" not in result
        assert size(result) <= ceiling or result == "🚀"


@pytest.mark.parametrize("mode", MODES)
def test_lone_surrogates_become_valid(mode):
    result = process("\ud800\0<|endoftext|>\n" * 99, Rule(max_bytes=300, truncation=mode))
    assert "\ufffd\0<|endoftext|>" in result
    assert size(result) <= 300


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("message", ["", "cut", "m" * 150, '"\n' * 70, "m" * 999])
@pytest.mark.parametrize(
    "text", [steps(0, 999), str(list(range(999))), '{"n":1}\n' * 999], ids=["log", "json", "jsonl"]
)
def test_the_handle_appears_from_256_bytes(mode, message, text):
    for limit in ({"max_bytes": 256}, {"max_tokens": 64}, {"max_lines": 1, "max_bytes": 2000}):
        result = shorten(text, Rule(**limit, truncation=mode, truncation_message=message), handle=HANDLE)
        assert result.cut
        assert HANDLE in result.text
        assert "read_tool_output" in result.text
