"""Titles, headings and file names are searched."""

import pytest

from tests.knowledge.store.helpers import chunk, ids, search
from tidegate.knowledge import Citation, SqliteKnowledgeStore

TEXT = "Staff get sixteen paid weeks."


def cited(chunk_id="a", text=TEXT, *, source_id="s", label=None, uri=None, locator=None, **fields):
    citation = Citation(source_id=source_id, label=label or source_id, uri=uri, locator=locator)
    return chunk(chunk_id, text, source_id=source_id, **fields).model_copy(update={"citation": citation})


def finds(query, language="en", **citation):
    with SqliteKnowledgeStore(":memory:") as store:
        store.upsert([cited(**citation)], account_id="oak", language=language)
        return ids(store, query) == ["a"]


@pytest.mark.parametrize(
    "citation",
    [
        {"label": "Parental leave"},
        {"label": "Parental/adoption leave"},
        {"label": "Parental leave.docx"},
        {"source_id": "Parental leave"},
        {"source_id": "parental-leave"},
        {"locator": "Benefits > Parental leave"},
        {"locator": "page 3, 4.2 Parental leave"},
        {"source_id": "hr/parental_leave.md", "label": "Handbook"},
        {"source_id": "C:\\HR files\\ParentalLeave.PDF"},
        {"source_id": "hr/parental-leave/index.html"},
        {"source_id": "parental-leave.pdf#page=2"},
        {"source_id": "https://example.com/hc/360001234567-Parental-leave?lang=en#top"},
        {"uri": "https://example.com/wiki/Parental%20leave/"},
        {"uri": "https://example.com/display/HR/Parental+leave"},
        {"uri": "s3://bucket/parental.leave.v2.pdf"},
    ],
    ids=str,
)
def test_a_chunk_is_found_by_what_it_is_called(citation):
    assert finds("parents", **citation)
    assert finds("leave", **citation)


@pytest.mark.parametrize(
    ("language", "citation", "query"),
    [
        ("en", {"label": "Form I-9"}, "i9"),
        ("en", {"label": "IT handbook"}, "IT"),
        ("en", {"label": "Error 404"}, "404"),
        ("en", {"label": "Parental leave"}, "parentl"),
        ("en", {"source_id": "manuals/TM-400.pdf"}, "TM400"),
        ("en", {"source_id": "forms/1099.pdf"}, "1099"),
        ("en", {"source_id": "ASP.NET"}, ".net"),
        ("en", {"locator": "Article 17"}, "article17"),
        ("en", {"locator": "Page layout"}, "page"),
        ("en", {"locator": "Product line"}, "line"),
        ("en", {"locator": "Galaxy S24"}, "s24"),
        ("en", {"locator": "Form P-45"}, "p45"),
        ("de", {"label": "Häuser"}, "Haus"),
        ("ru", {"uri": "https://example.com/%D0%BE%D1%82%D0%BF%D1%83%D1%81%D0%BA"}, "отпуска"),
        ("zh", {"source_id": "人事/育儿假政策.pdf"}, "育儿假"),
    ],
    ids=str,
)
def test_a_heading_is_analysed_as_text_is(language, citation, query):
    assert finds(query, language, **citation)


@pytest.mark.parametrize(
    ("citation", "query"),
    [
        ({"locator": "page 3"}, "page 3"),
        ({"locator": "pages 103-104"}, "pages 103 104"),
        ({"locator": "page iv"}, "page iv"),
        ({"locator": "p. 120"}, "p 120"),
        ({"locator": "Leave, row 700"}, "row 700"),
        ({"locator": "Seite 3"}, "Seite 3"),
        ({"locator": "第3页"}, "第3页"),
        ({"locator": "4 Leave"}, "4"),
        ({"source_id": "/srv/data/leave.md"}, "srv data md"),
        ({"source_id": "leave.PDF", "label": "leave.PDF"}, "PDF"),
        ({"source_id": "scans/007-leave.tar.gz"}, "007 tar gz"),
        ({"source_id": "https://www.example.com/"}, "https www example com"),
        ({"uri": "https://example.com/leave.html?user=ann#top"}, "example html user ann top"),
        ({"source_id": "refund", "label": "Handbook"}, "refund"),
        ({"source_id": "550e8400-e29b-41d4-a716-446655440000"}, "550e8400 e29b 41d4 a716"),
        ({"source_id": "9f86d081884c7d65.txt"}, "9f86d081884c7d65"),
        ({"source_id": "1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74OgvE2upms"}, "Bxi Ogv"),
        ({"source_id": "doc-17"}, "17"),
        ({"source_id": "2024"}, "2024"),
    ],
    ids=str,
)
def test_places_extensions_folders_and_opaque_ids_are_not_searched(citation, query):
    assert not finds(query, **citation)


def test_a_name_counts_once_however_often_it_is_given(store):
    repeated = cited("a", source_id="leave.md", uri="https://example.com/leave", locator="Leave")
    store.upsert([repeated, cited("b", label="Leave"), cited("c")], account_id="oak")
    first, second = search(store, "leave").scores
    assert first == second


def test_a_title_outranks_a_mention_in_passing(store):
    passing = cited("a", "Sick pay is separate from parental leave.")
    store.upsert([passing, cited("b", label="Parental leave"), cited("c")], account_id="oak")
    assert ids(store, "parental leave") == ["b", "a"]


def test_a_title_on_every_chunk_does_not_drown_the_one_that_answers(store):
    chunks = [cited(f"c{number}", label="Parental leave") for number in range(30)]
    chunks += [cited(f"d{number}", "Give notice of a move.") for number in range(5)]
    chunks += [
        cited("intro", "Parental leave is open to all.", label="Parental leave"),
        cited("notice", "Give a month's notice.", label="Parental leave"),
        cited("other", "Contractors cannot take parental leave, whatever their hours."),
    ]
    store.upsert(chunks, account_id="oak")
    assert ids(store, "parental leave notice")[0] == "notice"
    assert ids(store, "parental leave")[:2] == ["intro", "other"]


def test_a_new_title_replaces_the_old_and_a_hidden_one_changes_nothing(store):
    store.upsert([cited(label="Maternity"), cited("b", "Leave")], account_id="oak")
    store.upsert([cited(label="Leave")], account_id="oak")
    before = search(store, "leave")
    store.upsert([cited(f"h{number}", label="Leave", permissions={"hr"}) for number in range(9)], account_id="oak")
    assert search(store, "leave") == before
    assert ids(store, "maternity") == []
