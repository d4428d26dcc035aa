"""Whatever a cut showed can be found."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tool_output.reading import ask, replies
from tests.tool_output.samples import SAMPLES
from tidegate.tool_output import Rule, process
from tidegate.tool_output._process import shorten

PODS = {"items": [{"name": f"pod-{n}", "city": "Zürich" if n == 7 else "Bern, CH"} for n in range(200)]}
MARKUP = '<html><head><meta name="robots"></head><body>\n<p>Fish &amp; <b>chips</b></p><p>Tea</p></body></html>'
VIEW = "Menu\n\nFish & chips\n\nTea"


def hide(text):
    return re.sub(r"sk-\w+", "[KEY]", text)


@pytest.mark.parametrize("query", [{"search": '"name":"pod-9","city"'}, {"regex": r'"name":"pod-9",\S'}])
def test_compact_json_is_found_at_its_line_of_the_original(query):
    text = json.dumps(PODS, indent=2, ensure_ascii=False)
    heading, excerpt, footer = ask(text, **query).split("\n")
    assert text.split("\n")[int(re.fullmatch(r"\[line (\d+)\]", heading)[1]) - 1].strip() == '"name": "pod-9",'
    assert '{"name":"pod-9","city":"Bern, CH"}' in excerpt
    assert footer == "[1 match in all, in the compact JSON; end]"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (json.dumps(PODS), "Zürich"),
        (json.dumps(PODS), '"pod-7","city":"Zürich"'),
        (json.dumps({"a": "🚀 倉庫"}), "🚀 倉庫"),
        (r'{"url": "http:\/\/a\/b"}', "http://a/b"),
        (json.dumps({"a": float("nan"), "b": 1}), '"a":"NaN","b":1'),
        (json.dumps({"log": "\x1b[31mFAIL\x1b[0m one\r\ntwo"}), r"FAIL one\ntwo"),
        (json.dumps({"log": "one\r\ntwo"}, indent=1), r'{"log":"one\r\ntwo"}'),
        ('{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n', '"b":2}\n{"a":3'),
        (f"<output>\n{json.dumps(PODS)}\n</output>", '"pod-9","city"'),
        (json.dumps({"stdout": json.dumps(PODS, indent=2)}), r"\"pod-7\",\"city\":\"Zürich\""),
        (json.dumps({"body": MARKUP.replace("Tea", "Tea " * 99)}), "Fish & chips"),
        ("ok\n\x1b[1;31mERROR\x1b[0m disk full\n", "ERROR disk full"),
        ("one\r\ntwo\r\n", "one\ntwo"),
        ("N\bNA\bAM\bME\bE\n", "NAME"),
        ("caf\udce9.txt\n", "caf\ufffd.txt"),
    ],
    ids=ascii,
)
def test_text_is_found_as_a_cut_shows_it(text, shown):
    for reply in (ask(text, search=shown), ask(text, regex=re.escape(shown))):
        assert shown in reply
        assert "[1 match in all" in reply


values = st.recursive(
    st.none() | st.integers() | st.text(' ,:"\\/[}é🚀\n\ta', max_size=9),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text("k :é", max_size=3), inner, max_size=4),
)


@given(st.lists(values, min_size=1, max_size=4), st.sampled_from([None, 0, 2, "\t"]), st.booleans(), st.data())
def test_any_part_of_json_that_was_made_compact_is_found(value, indent, escaped, data):
    text = json.dumps(value, indent=indent, ensure_ascii=escaped).replace("\n", "\r\n") + " " * 9_000
    shown = process(text, Rule(max_bytes=8_000, truncation="salient"))
    start = data.draw(st.integers(0, len(shown) - 1))
    assert not ask(text, search=shown[start : start + data.draw(st.integers(1, 40))]).startswith("[No match")


def test_text_is_found_inside_a_json_string_without_its_escapes():
    text = json.dumps({"stdout": json.dumps(PODS, indent=2), "stderr": "one\ntwo"})
    assert r"{\"name\":\"pod-9\"" in ask(text, search='"name":"pod-9"')
    assert ask(text, search="one\ntwo").endswith("[1 match in all; end]")


@pytest.mark.parametrize("in_a_string", [False, True], ids=["bare", "in a string"])
@pytest.mark.parametrize("name", [name for name in SAMPLES if not name.startswith(("JSON", "arrays"))])
def test_gap_marks_lead_to_the_lines_around_them(name, in_a_string):
    text = json.dumps({"out": SAMPLES[name](30_000)}) if in_a_string else SAMPLES[name](30_000)
    cut = shorten(text, Rule(max_bytes=4_000, truncation="salient"))
    shown = json.loads(cut.text)["out"] if in_a_string else cut.text
    gaps = re.findall(r"^(?!\[|.*omitted\])(.{9,})\n+\W*\[(?:string )?lines (\d+)-\d+ omitted\]", shown, re.MULTILINE)
    assert gaps
    for above, first in gaps[:3]:
        # A gap starts in a line that is shown in part, and otherwise after a line and perhaps a blank one.
        start = int(first) if above.endswith("…") else max(int(first) - 2, 1)
        assert above.strip("…") in ask(text, view=cut.view, jmespath="out" * in_a_string, start_line=start, max_lines=2)
        assert not ask(text, view=cut.view, search=above).startswith("[No match")


def test_a_plain_match_does_not_hide_the_coloured_ones():
    text = "ERROR one\r\n" + "ok\r\n" * 9 + "\x1b[31mERROR\x1b[0m one\r\n"
    assert ask(text, regex="^ERROR one$", max_lines=2) == (
        "[line 1]\nERROR one\n[line 11]\nERROR one\n[2 matches in all, in the cleaned text; end]"
    )
    assert "[2 matches in all" in ask(text, search="ERROR one")


def test_searches_of_a_derived_form_page_to_the_end():
    text = json.dumps(PODS, indent=2)
    pages = list(replies(lambda offset: ask(text, Rule(max_bytes=900), search='"name":"pod-', offset=offset)))
    assert {name for _, body in pages for name in re.findall(r'"name":"(pod-\d+)"', body)} >= {
        f"pod-{n}" for n in range(200)
    }
    assert all(reply.endswith(" with the same search]") and "offset" not in body for reply, body in pages[:-1])


def test_lines_and_searches_use_a_pages_text_and_offsets_its_markup():
    assert ask(MARKUP, view=VIEW, start_line=3, max_lines=1) == (
        "Fish & chips\n[lines 3-3 of 5 in the cleaned text; next start_line=4]"
    )
    assert ask(MARKUP, view=VIEW, search="& chips", max_lines=1) == (
        "[line 3]\nFish & chips\n[1 match in all, in the cleaned text; end]"
    )
    assert ask(MARKUP, view=VIEW) == f"{MARKUP}\n[characters 0-{len(MARKUP)} of {len(MARKUP)}; end]"


def test_what_a_pages_text_lacks_is_sought_in_its_markup():
    assert ask(MARKUP, view=VIEW, regex="name=.robots") == (
        f"[offset 0]\n{MARKUP}\n[1 match in all, in the raw output only; end]"
    )


def test_a_search_with_no_match_offers_the_nearest_passages():
    filler = "".join(f"Parcel {n} left the depot on time.\n\n" for n in range(300))
    text = f"{filler}Refunds are paid within five working days.\n\n{filler}"
    reply = ask(text, search="days until refunds")
    assert reply.startswith("[No match. ")
    [(line, offset, passage), *_] = re.findall(r"\[line (\d+), offset (\d+)\]\n(.*?)(?=\n\[line|\Z)", reply, re.DOTALL)
    assert "Refunds are paid within five working days." in passage
    assert text.startswith(passage, int(offset))
    assert text.count("\n", 0, int(offset)) + 1 == int(line)
    assert ask(text, search="zebra") == "[No match. The search is for literal text; regex takes a pattern.]"


@pytest.mark.parametrize(
    ("text", "view", "query"),
    [
        ("\x1b[1mkey\x1b[0m is s\x1b[0mk-hunter2\n", None, {"search": "key is"}),
        (r'{"key": "\u0073k-hunter2"}', None, {"search": '"key":"'}),
        (r'{"key": "\u0073k-hunter2"}', None, {"jmespath": "key", "start_line": 1}),
        (r'{"\u0073k-hunter2": 1}', None, {"jmespath": "other"}),
        ('{"a": ["sk", "hunter2"]}', None, {"jmespath": "{key: join('-', a)}"}),
        ("<p>sk&#45;hunter2</p>", "sk-hunter2", {"start_line": 1}),
    ],
)
def test_derived_text_is_redacted_or_else_withheld(text, view, query, caplog):
    def broken(text):
        raise ValueError(text)

    assert "sk-hunter2" in ask(text, view=view, **query)
    reply = ask(text, view=view, redact=hide, **query)
    assert ("[KEY]" in reply, "hunter2" in reply) == (True, False)
    assert ask(text, view=view, redact=broken, **query) == "[Withheld by tidegate: the reply could not be redacted.]"
    assert ("ValueError" in caplog.text, "hunter2" in caplog.text) == (True, False)
