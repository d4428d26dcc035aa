import asyncio
from datetime import date

import pytest

from tests.knowledge.store.helpers import arguments, chunk, ids, search
from tidegate import ConfigurationError, StoreUnavailableError
from tidegate.knowledge import MAX_CHUNK_CHARS, CaseRef, KnowledgeUnauthorizedError, KnowledgeUnavailableError
from tidegate.knowledge._store import write


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(write, "_BATCH_CHUNKS", 3)


def test_a_chunk_comes_back_whole_and_stamped_with_its_account(open_store):
    written = chunk(
        "a'; DROP TABLE knowledge_chunks; -- ? %s",
        "refund \0 \r\n 🚀 \\x00",
        source_version="7",
        uri="https://example.com/a",
        permissions={"hr", "法務"},
        effective_from=date(2020, 1, 1),
        effective_to=date(2030, 1, 1),
        cases=[CaseRef(workflow="claim", case_id="9", expected_revision=4)],
    )
    open_store().upsert([written], account_id="oak")
    page = search(open_store(), "refund", permissions={"hr", "法務"}, case_refs=written.cases)
    assert page.chunks == [written.model_copy(update={"account_id": "oak"})]


def test_upsert_is_idempotent_by_account_and_id(store):
    for account_id, text in [("oak", "old refund"), ("elm", "refund elsewhere"), ("oak", "refund"), ("oak", "refund")]:
        store.upsert([chunk("a", text)], account_id=account_id)
    assert [found.text for found in search(store, "old refund").chunks] == ["refund"]
    assert [found.text for found in search(store, "refund", account_id="elm").chunks] == ["refund elsewhere"]


def test_the_later_of_two_chunks_with_one_id_wins(store, small_batches):
    chunks = [chunk(name, f"refund {number}") for number, name in enumerate("aabcdae")]
    store.replace_source("a", [each.model_copy(update={"source_id": "a"}) for each in chunks], account_id="oak")
    assert {found.chunk_id: found.text[-1] for found in search(store, "refund").chunks} == dict(
        zip("abcde", "52346", strict=True)
    )


def test_replace_source_removes_only_what_that_source_no_longer_has(store):
    store.upsert([chunk(name, "refund", source_id="s") for name in "ab"] + [chunk("x", "refund")], account_id="oak")
    store.replace_source("s", [chunk(name, "refund", source_id="s") for name in "bc"], account_id="oak")
    assert ids(store, "refund") == ["b", "c", "x"]
    store.replace_source("s", [], account_id="oak")
    assert ids(store, "refund") == ["x"]


def test_dated_versions_of_a_source_coexist(store):
    old = chunk("v1", "refund", source_id="s", effective_to=date(2025, 12, 31))
    store.upsert([old, chunk("v2", "refund", source_id="s", effective_from=date(2026, 1, 1))], account_id="oak")
    days = [date(2025, 12, 31), date(2026, 1, 1), None]
    assert [ids(store, "refund", as_of=day) for day in days] == [["v1"], ["v2"], ["v1", "v2"]]


def test_a_revocation_and_a_deletion_hold_from_another_stores_next_search(open_store):
    writer, reader = open_store(), open_store()
    writer.upsert([chunk("a", "refund"), chunk("b", "refund"), chunk("c", "refund")], account_id="oak")
    first = search(reader, "refund").chunks[0]
    writer.upsert([first.model_copy(update={"permissions": ["hr"]})], account_id="oak")
    assert ids(reader, "refund") == ["b", "c"]
    writer.delete_source("b", account_id="oak")
    writer.delete_source("c", account_id="elm")
    assert ids(reader, "refund") == ["c"]


def test_an_account_that_is_erased_and_made_again_is_not_taken_for_its_old_self(open_store):
    writer, reader = open_store(), open_store()
    for account_id in ("oak", "elm"):
        writer.upsert([chunk("a", "refund")], account_id=account_id)
    assert ids(reader, "refund") == ["a"]
    writer.erase_account("oak")
    writer.upsert([chunk("b", "refund", permissions={"hr"})], account_id="oak")
    assert ids(reader, "refund") == []
    assert ids(reader, "refund", account_id="elm") == ["a"]


def test_an_iterator_that_fails_writes_nothing_and_its_error_comes_through(store, small_batches):
    def chunks():
        yield from (chunk(f"new{number}", "refund", source_id="a") for number in range(10))
        raise FileNotFoundError

    store.upsert([chunk("a", "refund")], account_id="oak")
    with pytest.raises(FileNotFoundError):
        store.replace_source("a", chunks(), account_id="oak")
    assert ids(store, "refund") == ["a"]


def test_nothing_is_locked_while_an_iterator_is_read(open_store, small_batches):
    other = open_store(timeout=1)

    def chunks():
        yield from (chunk(f"a{number}", "refund") for number in range(8))
        other.upsert([chunk("b", "refund")], account_id="oak")

    open_store().upsert(chunks(), account_id="oak")
    assert len(ids(other, "refund")) == 9


@pytest.mark.parametrize(
    ("bad", "error", "clue"),
    [
        ("canary", ConfigurationError, r"chunks\[1\] is a str"),
        (chunk("b", "canary", source_id="s", account_id="elm"), KnowledgeUnauthorizedError, "another account"),
        (chunk("b", "canary", source_id="other"), ConfigurationError, "another source_id"),
        (chunk("s", "").model_copy(update={"text": "canary" * MAX_CHUNK_CHARS}), ConfigurationError, "limit"),
        (chunk("s", "canary").model_copy(update={"permissions": "hr"}), ConfigurationError, "permissions"),
        (chunk("s", "canary").model_copy(update={"permission": {"hr"}}), ConfigurationError, "permission is refused"),
        (
            chunk("s", "canary").model_copy(update={"cases": [CaseRef.model_construct(workflow="claim", case_id=" ")]}),
            ConfigurationError,
            r"chunks\[1\], cases",
        ),
    ],
)
def test_one_bad_chunk_refuses_the_whole_write(store, bad, error, clue):
    with pytest.raises(error, match=clue) as refusal:
        store.replace_source("s", [chunk("s", "refund"), bad], account_id="oak")
    assert "canary" not in str(refusal.value)
    assert ids(store, "refund") == []


def test_wrong_arguments_are_named(store, open_store):
    for call, clue in [
        (lambda: store.upsert(chunk("a", "refund"), account_id="oak"), "in a list"),
        (lambda: store.upsert([], account_id=" "), "account_id"),
        (lambda: store.replace_source(None, [], account_id="oak"), "source_id"),
        (lambda: store.erase_account("x" * 513), "limit is 512"),
        (lambda: search(store, "refund", profile="thorough"), "profile"),
        (lambda: search(store, "refund", decay=30), "Decay"),
        (lambda: search(store, "refund", decay=False), "Decay"),
        (lambda: store.retrieve("refund", principal=None), "KnowledgeRequest"),
        (lambda: open_store("text-embedding-3-small"), "embed_documents"),
        (lambda: open_store(cache_bytes=-1), "cache_bytes"),
    ]:
        with pytest.raises(ConfigurationError, match=clue):
            call()


def test_chunks_without_words_and_chunks_at_the_limit_are_stored(store):
    store.upsert([chunk("empty", ""), chunk("stop", "the of ...")], account_id="oak")
    assert ids(store, "refund") == []
    store.upsert([chunk("long", "refund".rjust(MAX_CHUNK_CHARS, "-")), chunk("many", "fee " * 300)], account_id="oak")
    store.upsert([chunk("blank", " ")], account_id="oak")
    store.reindex("oak")
    assert (ids(store, "refund"), ids(store, "fee")) == (["long"], ["many"])


def test_a_closed_store_fails_as_a_store_and_as_a_provider(store):
    store.close()
    store.close()
    with pytest.raises(StoreUnavailableError, match="closed") as failure:
        search(store, "refund")
    assert isinstance(failure.value, KnowledgeUnavailableError)
    assert failure.value.to_dict() == {"kind": "unavailable", "source_id": "store"}


async def test_every_operation_has_an_async_twin(store):
    async def found():
        return [each.chunk_id for each in await store.aretrieve(**arguments("Haus"))]

    async with store:
        await asyncio.gather(*(store.aupsert([chunk(n, "Häuser")], account_id="oak", language="de") for n in "abc"))
        await store.areplace_source("a", [chunk("d", "Häuser", source_id="a")], account_id="oak", language="de")
        await store.adelete_source("b", account_id="oak")
        await store.areindex("oak")
        assert await found() == ["c", "d"]
        await store.aerase_account("oak")
        assert await found() == []
    with pytest.raises(StoreUnavailableError):
        await found()
