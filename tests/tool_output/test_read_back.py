import json
import random
import re
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tool_output.reading import ask, replies
from tidegate.tool_output import Rule
from tidegate.tool_output._budget import Limit, capped, fit_together, fits, rules_for_parts, utf8_size
from tidegate.tool_output._originals import Owner, handle_for, is_handle, pack, unpack

texts = st.lists(st.sampled_from(["a", "7,", "\n", "\r\n", "🚀", "\0", "\ud800", "İ", "word " * 30]), min_size=1).map(
    "".join
)
LOG = "".join(f"step {i} ok\n" for i in range(1, 2_001))


def test_a_handle_depends_on_the_account_the_thread_and_all_of_the_text():
    scopes = [(None, None), ("a", None), (None, "a"), ("a", "b"), ("ab", ""), ("None", "None"), ("a", "")]
    handles = {handle_for(Owner.of(*scope), LOG * 50 + end) for scope in scopes for end in ("", "x", "\ud800")}
    assert len(handles) == 21
    assert all(map(is_handle, handles))
    assert handle_for(Owner.of("a", "b"), LOG * 50) in handles


@given(texts, st.none() | st.just("") | texts)
def test_packing_loses_nothing(text, view):
    assert unpack(pack(text, view)) == (text, view)
    assert unpack(pack(text, view)[:-1]) is None


@given(texts, texts)
def test_a_reader_that_knows_no_views_still_gets_the_original(text, view):
    assert zlib.decompress(pack(text, view)).decode(errors="surrogatepass") == text


@given(texts, st.integers(1, 300))
def test_pages_advance_fit_and_join_up(text, max_bytes):
    pages = list(replies(lambda offset: ask(text, Rule(max_bytes=max_bytes), offset=offset)))
    assert "".join(body for _, body in pages) == text.replace("\ud800", "\ufffd")
    assert all(len(reply.encode()) <= max_bytes or len(body) == 1 for reply, body in pages)


def test_pages_fit_an_exact_token_ceiling(o200k):
    text, rule = "倉庫の在庫を確認" * 400, Rule(max_tokens=300, tokenizer=o200k)
    pages = list(replies(lambda offset: ask(text, rule, offset=offset)))
    assert "".join(body for _, body in pages) == text
    assert all(fits(reply, rule) for reply, _ in pages)


def test_offsets_from_the_end_and_past_it():
    assert ask("abcdef", offset=-2) == "ef\n[characters 4-6 of 6; end]"
    assert ask("abcdef", offset=-99).startswith("abcdef\n")
    assert ask("abcdef", offset=6) == "[Nothing at that offset: the output has 6 characters.]"


def test_a_match_comes_with_its_place_and_neighbours():
    assert ask(LOG, search="step 1000 ") == (
        f"[line 998, offset {LOG.index('step 998 ')}]\n"
        "step 998 ok\nstep 999 ok\nstep 1000 ok\nstep 1001 ok\nstep 1002 ok\n[1 match in all; end]"
    )


@pytest.mark.parametrize("seed", range(20))
def test_a_matching_line_is_shown_whole_whatever_matches_near_it(seed):
    chance = random.Random(seed)
    lines = [
        f"{'a' * chance.randrange(200)} {chance.choice(['hit', 'miss'])} {number} {'z' * chance.randrange(200)}"
        for number in range(30)
    ]
    shown = ask("\n".join(lines), search="hit").split("\n")
    assert [line for line in shown if "hit" in line] == [line for line in lines if "hit" in line]


@pytest.mark.parametrize(("needle", "found"), [("(.*", True), ("b.d", False), ("error", True), ("Error", False)])
def test_search_is_literal_and_lower_case_matches_any_case(needle, found):
    assert ("1 match" in ask("İİİ ERROR bad (.*", search=needle)) == found


@pytest.mark.parametrize("separator", ["\n", " ", "\nfiller" * 9 + "\n", "İ" * 500])
@pytest.mark.parametrize("query", [{"search": "> hit"}, {"regex": r">\shi."}], ids=["literal", "regex"])
def test_paged_searches_show_every_match(separator, query):
    text = separator.join(f"<{i}> Hit" for i in range(150))
    pages = list(replies(lambda offset: ask(text, Rule(max_bytes=600), offset=offset, **query)))
    assert all(utf8_size(reply) <= 600 and "150 matches" in reply for reply, _ in pages)
    shown = set()
    for _, body in pages:
        for start, excerpt in re.findall(r"\[line \d+, offset (\d+)\]\n(.*?)(?=\n\[line|\Z)", body, re.DOTALL):
            assert text.startswith(excerpt, int(start))
            shown |= {int(start) + match.start() for match in re.finditer("> Hit", excerpt)}
    assert len(shown) == 150


def test_lines_are_read_from_a_start_for_a_length():
    assert ask(LOG, start_line=12, max_lines=2) == "step 12 ok\nstep 13 ok\n[lines 12-13 of 2000; next start_line=14]"
    assert ask(LOG, max_lines=1) == "step 1 ok\n[lines 1-1 of 2000; next start_line=2]"
    assert ask(LOG, start_line=-1) == "step 2000 ok\n[lines 2000-2000 of 2000; end]"
    assert ask("a\rb\u2028c\n\nd", start_line=2) == "\nd\n[lines 2-3 of 3; end]"
    assert ask(LOG * 9, start_line=17_999, max_lines=1).startswith("step 1999 ok\n[lines 17999-")


@given(texts, st.integers(90, 400), st.integers(0, 4))
def test_pages_of_lines_are_numbered_rightly_and_join_up(text, max_bytes, max_lines):
    joined, query = "", {"start_line": 1}
    while query:
        reply = ask(text, Rule(max_bytes=max_bytes), max_lines=max_lines, **query)
        body, _, footer = reply.rpartition("\n")
        first, last = map(int, re.match(r"\[lines (\d+)-(\d+)", footer).groups())
        assert len(reply.encode()) <= max_bytes
        assert (first, last - first) == (joined.count("\n") + 1, body.count("\n"))
        assert not max_lines or last - first < max_lines
        query = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", footer)}
        joined += body + "\n" * ("offset" not in query)
    assert joined == text.replace("\ud800", "\ufffd").removesuffix("\n") + "\n"


def test_a_line_past_the_end_of_json_points_to_its_strings():
    assert ask(LOG, start_line=2_001) == "[Nothing at that line: the output has 2000 lines.]"
    assert ask(json.dumps({"log": LOG}), start_line=40) == (
        '[Nothing at that line: the output has 1 line. For "string lines" in JSON, also give the jmespath of that '
        "string.]"
    )


def test_a_search_starts_at_a_line_and_shows_few_lines():
    assert ask(LOG, search="00 ok", start_line=1_850, max_lines=1) == (
        f"[line 1900, offset {LOG.index('step 1900 ')}]\nstep 1900 ok\n"
        f"[20 matches in all; next offset={LOG.index('2000 ok') + 2}]"
    )
    assert ask(LOG, search="step 7 ", start_line=8) == "[No match from that line on; 1 match in all.]"


@pytest.mark.parametrize("query", [{"search": "x"}, {"regex": "x"}], ids=["literal", "regex"])
def test_more_matches_than_are_held_at_once_are_all_reached(query):
    pages = list(replies(lambda offset: ask("x" * 25_000 + "!", Rule(max_bytes=99_000), offset=offset, **query)))
    assert pages[-1][1].endswith("x!")


numbers = st.sampled_from([0, 0, 0, 1, 3, -1, 2**63, -(2**63), 10**30, -(10**30)])
queries = st.fixed_dictionaries(
    {"offset": numbers, "start_line": numbers, "max_lines": numbers},
    optional={
        "search": st.sampled_from(["a", "\ud800", "word word", "no word", '":[']),
        "regex": st.sampled_from(["", "^", "$", r"\W*", "(", "\ud800", "(?s).+"]),
        "jmespath": st.sampled_from(["", "@", "t", "t[0]", "t[", "\ud800", "none", "[t,t]"]),
    },
)


@given(texts, st.booleans(), st.none() | texts, queries, st.integers(1, 700))
def test_any_request_gets_valid_text_within_the_ceiling(text, as_json, view, query, max_bytes):
    reply = ask(json.dumps({"t": [text]}, indent=1) if as_json else text, Rule(max_bytes=max_bytes), view, **query)
    assert 0 < len(reply.encode()) <= max_bytes or reply[1:].startswith("\n[characters")


def test_requests_that_make_no_sense_are_told_why():
    assert "negative start_line" in ask(LOG, max_lines=-5)
    assert ask(LOG, search="a", regex="b") == "[Give search or regex, not both.]"
    assert ask(LOG, start_line=10**5_000).startswith("[Nothing at that line")


def test_short_parts_stay_whole_and_long_ones_share_the_rest():
    rules = rules_for_parts(["x" * 9_000, "short", "y" * 5_000], Rule(max_tokens=500))
    assert [rule.max_bytes for rule in rules] == [998, 5, 997]
    assert rules_for_parts(["x" * 900] * 50, Rule(max_bytes=2_000)) is None


def test_parts_add_up_in_lines_and_exact_tokens():
    rule = Rule(max_lines=10, max_tokens=400, tokenizer=lambda text: len(text.split()))
    parts = ["a b\nc", "word\n" * 900]
    assert not fit_together(parts, rule)
    assert [(part.max_lines, part.max_tokens) for part in rules_for_parts(parts, rule)] == [(2, 3), (8, 397)]


def test_a_step_share_only_ever_lowers_a_ceiling():
    assert [Limit.of(Rule()).shared(size, 13).rule.max_bytes for size in (12_000, 3)] == [923, 1]
    assert [capped(Rule(max_bytes=size), 923).max_bytes for size in (0, 100, 9_000)] == [923, 100, 923]
