import re
import threading
import tracemalloc

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from tests.tool_output.reading import ask

TEXT = "GET /users/{id} 200\nERROR 10.0.0.1 f'{i}'\nerror 123e4567-e89b-12d3-a456-426614174000 é\n"


def count(reply):
    return 0 if reply == "[No match for that regex.]" else int(re.search(r"\[(\d+) match(es)? in all", reply)[1])


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        (r"^error\s\S", 2),
        ("^ERROR", 1),
        ("(?-i)^error", 1),
        ("(?i)^Error", 2),
        (r"\d$", 1),
        (r"200\nERROR", 1),
        (r"(\d{1,3}\.){3}\d{1,3}", 1),
        (r"[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}", 1),
        (r"(?P<verb>GET|PUT)(?= )(?<!x)", 1),
        (r" \p{Ll}$", 1),
        ("/{id}|'{i}'", 2),
        ("(?:ERRXR){e<=1}", 0),
        (".*(GET|PUT).*", 1),
    ],
)
def test_everyday_patterns(pattern, matches):
    assert count(ask(TEXT, regex=pattern)) == matches


@given(st.lists(st.sampled_from(["a", "b+", "[ab]{2}", r"\b", "^", "$", "(a|b )", "(?<=a)", r"\n"]), max_size=4))
def test_windows_change_no_count(parts):
    text, pattern = ("ab b a\nbba " + "." * 211) * 700, "".join(parts) + "[ab]"
    assert count(ask(text, regex=pattern)) == len(re.findall(pattern, text, re.MULTILINE))


def test_a_match_across_the_edge_of_a_window_counts_once():
    text = "." * 65_000 + "<" + "x" * 2_000 + ">" + "." * 99_000
    assert [count(ask(text, regex=pattern)) for pattern in ("<x+>", "x+", r"\.$", r"\A\.")] == [1, 1, 1, 1]


def test_a_match_larger_than_a_page_is_shown_in_part():
    assert ask("BEGIN" + "x" * 50_000, regex="BEGIN.*").endswith("xx\n[the match goes on]\n[1 match in all; end]")


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        ("(a{3000}){3000}", "repeats too much"),
        ("((a{200}[)]){200}){200}", "repeats too much"),
        ("(a{3000})(?i){3000}", "repeats too much"),
        ("a{99999999}", "repeats too much"),
        ("(" * 30 + "a" + ")+" * 30, "repeats too much"),
        ("(?x)(a{3 000}) {3 000}", "flags other than"),
        ("(?V1)[[a]--[b]]", "flags other than"),
        ("(?R)", "recursion"),
        ("(a|(?1))", "recursion"),
        ("(?P<n>(?P>n))", "recursion"),
        ("a" * 2_001, "too long"),
        ("(" * 900 + ")" * 900, "not valid"),
        ("[a", "not valid: unterminated character set"),
        ("(?au)a", "not valid"),
    ],
    ids=lambda value: value[:24],
)
def test_a_pattern_is_refused_before_it_takes_memory(pattern, reason):
    ask("a", regex="a")
    tracemalloc.start()
    try:
        assert reason in ask("a" * 999, regex=pattern)
        assert tracemalloc.get_traced_memory()[1] < 9_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("pattern", ["(a|aa)+$", "(?:(?=(.)*).)*"])
def test_a_search_that_would_not_end_is_stopped(pattern):
    assert "too much time or memory" in ask("a" * 60_000 + "!", regex=pattern)


def test_a_search_that_is_slow_everywhere_is_stopped():
    assert "too much time or memory" in ask(("a" * 22 + "!x\n") * 9_000, regex="(a|aa)+$|x")


def test_a_busy_thread_does_not_use_up_a_searchs_time():
    done = threading.Event()

    def spin():
        while not done.is_set():
            pass

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        assert count(ask("hit\n" * 5_000, regex="h.t")) == 5_000
    finally:
        done.set()
        thread.join()


def test_the_library_keeps_no_pattern():
    ask(TEXT, regex="canary")
    tables = [value for value in regex.compile.__globals__.values() if isinstance(value, dict)]
    assert not any("canary" in repr(list(table)) for table in tables)
