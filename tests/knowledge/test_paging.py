import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.knowledge.helpers import OAK, Careless, chunk, ids, request
from tidegate import Principal
from tidegate._steps import run
from tidegate.knowledge._citations import citation_id_of
from tidegate.knowledge._engine import CheckedSearch, Pager
from tidegate.knowledge._paging import BadCursorError


def pages(chunks, k=4, max_bytes=12_000):
    pager, cursor = Pager(CheckedSearch(Careless(chunks)), "search", k, max_bytes), None
    while True:
        reply = run(pager.page(request(), OAK, cursor))
        page = json.loads(reply.text)
        assert len(reply.text.encode()) <= max_bytes
        assert [record["id"] for record in page["records"]] == [citation_id_of(each) for each in reply.chunks]
        assert page["_nexus"]["result_count"] == len(page["records"])
        yield page
        if not (cursor := page["_nexus"].get("next_cursor")):
            return


texts = st.builds(lambda piece, times: piece * times, st.text(' a"\n\0é🚀', max_size=8), st.integers(0, 300))
entries = st.lists(st.tuples(texts, texts, texts, st.booleans()), max_size=12)


@given(entries, st.integers(1, 6), st.integers(512, 3_000))
def test_pages_join_up_and_fit(entries, k, max_bytes):
    chunks = [
        chunk(str(n), text, label=label, uri=uri, permissions=["hr"] * hidden)
        for n, (text, label, uri, hidden) in enumerate(entries)
    ]
    remaining = [each for each in chunks if not each.permissions]
    for page in pages(chunks, k, max_bytes):
        for record in page["records"]:
            expected = remaining.pop(0)
            assert record["id"] == citation_id_of(expected)
            if record["content"] != expected.text:
                assert expected.text.startswith(record["content"])
                assert (page["_nexus"]["result_count"], page["_nexus"]["truncated"]) == (1, True)
        assert page["_nexus"]["has_more"] == bool(remaining)
    assert remaining == []


def test_a_chunk_that_does_not_fit_whole_opens_the_next_page():
    chunks = [chunk("a", "short"), chunk("b", "word " * 130), chunk("c", "word " * 900), chunk("d", "end")]
    a, b, c, d = pages(chunks, max_bytes=1_000)
    assert [page["records"][0]["content"] for page in (a, b, d)] == ["short", "word " * 130, "end"]
    assert 600 < len(c["records"][0]["content"]) < 800
    assert [page["_nexus"]["truncated"] for page in (a, b, c, d)] == [True, True, True, False]


def test_a_huge_citation_leaves_room_for_the_text():
    huge = chunk("a", "word " * 900, label="title " * 600, uri="https://example.com/" + "x" * 3_000, locator="page 2")
    ((record,),) = (page["records"] for page in pages([huge], max_bytes=1_000))
    assert len(record["content"]) > 350
    assert record["source"].startswith("title title")
    assert "uri" not in record
    assert record["locator"] == "page 2"


def test_paging_ends_at_its_depth_and_says_that_there_is_more():
    read = list(pages([chunk(str(n)) for n in range(300)], k=60))
    assert [len(page["records"]) for page in read] == [60, 60, 60, 20]
    assert read[-1]["_nexus"]["has_more"]


def test_a_cursor_serves_only_its_own_search_and_caller():
    provider = Careless(chunk(str(n)) for n in range(9))
    pager = Pager(CheckedSearch(provider), "search", 4, 12_000)
    cursor = json.loads(run(pager.page(request(), OAK, None)).text)["_nexus"]["next_cursor"]
    assert re.fullmatch(r"[\w-]{12}", cursor)
    assert ids(run(pager.page(request(), OAK, cursor)).chunks) == ["4", "5", "6", "7"]
    for misuse in [
        pager.page(request("other"), OAK, cursor),
        pager.page(request(as_of="2020-01-01"), OAK, cursor),
        pager.page(request(account_id="elm"), Principal(account_id="elm"), cursor),
        pager.page(request(), Principal(account_id="oak", user_id="u2"), cursor),
        pager.page(request(), Principal(account_id="oak", permissions=["hr"]), cursor),
        Pager(CheckedSearch(provider), "other", 4, 12_000).page(request(), OAK, cursor),
        *(pager.page(request(), OAK, bad) for bad in (cursor[:-1], "B" + cursor[1:], "\ud800", "4" * 100_000)),
    ]:
        with pytest.raises(BadCursorError):
            run(misuse)
    assert len(provider.requests) == 2
