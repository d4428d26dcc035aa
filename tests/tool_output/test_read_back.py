import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidegate.tool_output import Rule
from tidegate.tool_output._budget import capped, fit_together, fits, rules_for_parts, step_share, utf8_size
from tidegate.tool_output._originals import Owner, handle_for, is_handle, pack, unpack
from tidegate.tool_output._read_back import read_page, search_page

texts = st.lists(st.sampled_from(["a", "7,", "\n", "\r\n", "🚀", "\0", "\ud800", "İ", "word " * 30]), min_size=1).map(
    "".join
)
LOG = "".join(f"step {i} ok\n" for i in range(1, 2_001))


def replies(read):
    """Each reply's body, following the footers to the end."""
    offset = 0
    while offset is not None:
        reply = read(offset)
        body, _, footer = reply.rpartition("\n")
        following = re.search(r"next offset=(\d+)", footer)
        assert following is None or int(following[1]) > offset
        offset = following and int(following[1])
        yield reply, body


def test_a_handle_depends_on_the_account_the_thread_and_all_of_the_text():
    scopes = [(None, None), ("a", None), (None, "a"), ("a", "b"), ("ab", ""), ("None", "None"), ("a", "")]
    handles = {handle_for(Owner.of(*scope), LOG * 50 + end) for scope in scopes for end in ("", "x", "\ud800")}
    assert len(handles) == 21
    assert all(map(is_handle, handles))
    assert handle_for(Owner.of("a", "b"), LOG * 50) in handles


@given(texts)
def test_packing_loses_nothing(text):
    assert unpack(pack(text)) == text
    assert unpack(pack(text)[:-1]) is None


@given(texts, st.integers(1, 300))
def test_pages_advance_fit_and_join_up(text, max_bytes):
    pages = list(replies(lambda offset: read_page(text, offset, Rule(max_bytes=max_bytes))))
    assert "".join(body for _, body in pages) == text
    assert all(utf8_size(reply) <= max_bytes or len(body) == 1 for reply, body in pages)


def test_pages_fit_an_exact_token_ceiling(o200k):
    text, rule = "倉庫の在庫を確認" * 400, Rule(max_tokens=300, tokenizer=o200k)
    pages = list(replies(lambda offset: read_page(text, offset, rule)))
    assert "".join(body for _, body in pages) == text
    assert all(fits(reply, rule) for reply, _ in pages)


def test_offsets_from_the_end_and_past_it():
    assert read_page("abcdef", -2, Rule()) == "ef\n[characters 4-6 of 6; end]"
    assert read_page("abcdef", -99, Rule()).startswith("abcdef\n")
    assert read_page("abcdef", 6, Rule()) == "[Nothing at that offset: the output has 6 characters.]"


def test_a_match_comes_with_its_place_and_neighbours():
    assert search_page(LOG, "step 1000 ", 0, Rule()) == (
        f"[line 998, offset {LOG.index('step 998 ')}]\n"
        "step 998 ok\nstep 999 ok\nstep 1000 ok\nstep 1001 ok\nstep 1002 ok\n[1 match in all; end]"
    )


@pytest.mark.parametrize(("needle", "found"), [("(.*", True), ("b.d", False), ("error", True), ("Error", False)])
def test_search_is_literal_and_lower_case_matches_any_case(needle, found):
    assert ("1 match" in search_page("İİİ ERROR bad (.*", needle, 0, Rule())) == found


@pytest.mark.parametrize("separator", ["\n", " ", "\nfiller" * 9 + "\n", "İ" * 500])
def test_paged_searches_show_every_match(separator):
    text = separator.join(f"<{i}> Hit" for i in range(150))
    pages = list(replies(lambda offset: search_page(text, "> hit", offset, Rule(max_bytes=600))))
    assert all(utf8_size(reply) <= 600 and "150 matches" in reply for reply, _ in pages)
    shown = set()
    for _, body in pages:
        for start, excerpt in re.findall(r"\[line \d+, offset (\d+)\]\n(.*?)(?=\n\[line|\Z)", body, re.DOTALL):
            assert text.startswith(excerpt, int(start))
            shown |= {int(start) + match.start() for match in re.finditer("> Hit", excerpt)}
    assert len(shown) == 150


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
    assert [step_share(12_000, 13), step_share(3, 13)] == [923, 1]
    assert [capped(Rule(max_bytes=size), 923).max_bytes for size in (0, 100, 9_000)] == [923, 100, 923]
