"""Typing errors are corrected, to words that the caller can see."""

import random
from string import ascii_lowercase

import pytest

from tests.knowledge.store.helpers import chunk, ids, search
from tidegate.knowledge import MAX_QUERY_CHARS, SqliteKnowledgeStore
from tidegate.knowledge._store import lexical


def ranked(query, *texts, language="en"):
    with SqliteKnowledgeStore(":memory:") as store:
        store.upsert([chunk(str(n), text) for n, text in enumerate(texts)], account_id="oak", language=language)
        return [int(found) for found in ids(store, query)]


def slips(word, letter):
    for at in range(len(word)):
        head, here, tail = word[:at], word[at], word[at + 1 :]
        yield from (head + letter + tail, head + letter + here + tail)
        if at or tail[0].isalpha():  # no word starts with a vowel sign
            yield head + tail[:1] + here + tail[1:]
            yield head + tail if tail else word + letter


def test_a_mistyped_query_finds_its_chunk_at_a_lower_score(store):
    store.upsert(
        [chunk("a", "The refund policy"), chunk("b", "The travel policy"), chunk("c", "Tax")], account_id="oak"
    )
    assert ids(store, "refnud polcy") == ids(store, "Refnud, polcy?") == ids(store, "REFNUD POLCY") == ["a", "b"]
    assert search(store, "refnud polcy").scores[0] < search(store, "refund policy").scores[0]
    assert search(store, "refund refnud").scores == search(store, "refund").scores


@pytest.mark.parametrize(
    ("language", "word", "letter"),
    [
        ("en", "reimbursements", "x"),
        ("de", "gebühren", "x"),
        ("fr", "sécurité", "x"),
        ("sv", "återbetalning", "x"),
        ("tr", "değişiklik", "z"),
        ("ru", "возмещение", "ж"),
        ("sr", "повраћај", "ж"),
        ("el", "επιστροφή", "ξ"),
        ("hy", "վերադարձ", "ֆ"),
        ("ta", "புத்தகங்கள்", "ழ"),
        ("und", "استرداد", "ظ"),
        ("und", "התשלומים", "צ"),
        ("und", "დაბრუნება", "ჯ"),
        ("und", "प्रतिपूर्ति", "झ"),
    ],
)
def test_every_single_slip_is_corrected(language, word, letter):
    with SqliteKnowledgeStore(":memory:") as store:
        store.upsert([chunk("a", word)], account_id="oak", language=language)
        assert [slip for slip in slips(word, letter) if not ids(store, slip)] == []


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("card", "cart"),
        ("water", "cater"),
        ("sprint", "print"),
        ("ways", "wales"),
        ("123456", "123457"),
        ("ab1234", "ac1234"),
        ("model-400", "modek-401x"),
        ("HIPAA", "the HIPPA rule"),
        ("setlabel", "getLabel"),
        ("max_chunks", "min_chunkz"),
        ("witch", "whitch"),
        ("refund policy", "xqzvk blorptangle"),
    ],
)
def test_short_words_codes_and_nonsense_are_not_corrected(text, query):
    assert ranked(query, text) == []


def test_a_word_that_a_visible_chunk_has_is_left_alone():
    assert ranked("trial", "trail", "trial") == [1]


def test_the_likelier_slip_and_then_the_commoner_word_wins():
    assert ranked("stroe", "store", "strove", "strove", "strop", "strop", "strop") == [1, 2]


def test_a_missing_or_a_stray_space_is_bridged_within_one_chunk():
    assert ranked("refundpolicy", "refund policy") == ranked("reimbursement", "reim bursement") == [0]
    assert ranked("refundpolicy", "refund", "policy") == []


def test_each_language_corrects_to_its_own_chunks_unless_one_knows_the_word(store):
    store.upsert([chunk("en", "refund, listen")], account_id="oak")
    store.upsert([chunk("de", "Gebühren, Kisten")], account_id="oak", language="de")
    assert set(ids(store, "refnud Gebürhen")) == {"en", "de"}
    assert ids(store, "Kisten") == ["de"]


def test_a_hidden_word_is_neither_offered_nor_taken_as_known(store):
    hidden = [chunk(f"h{number}", "merger trial", permissions={"board"}) for number in range(5)]
    store.upsert([*hidden, chunk("a", "trail")], account_id="oak")
    assert len(ids(store, "mreger", permissions={"board"})) == 5
    assert ids(store, "mreger") == []
    assert ids(store, "trial") == ["a"]
    assert "a" not in ids(store, "trial", permissions={"board"})


def test_a_correction_follows_writes(store):
    store.upsert([chunk("a", "trail")], account_id="oak")
    assert ids(store, "trial") == ["a"]
    store.upsert([chunk("b", "trial")], account_id="oak")
    assert ids(store, "trial") == ["b"]


@pytest.mark.parametrize("cache_bytes", [0, 2**28])
def test_corrections_equal_those_of_a_store_of_the_visible(open_store, cache_bytes):
    rng, store = random.Random(1), open_store(cache_bytes=cache_bytes)

    def words(count):  # so few letters that most words are a slip away from several
        return " ".join("".join(rng.choices("bcko", k=rng.randint(5, 6))) for _ in range(count))

    chunks = [chunk(f"c{n}", words(3), uri=f"/{words(1)}.md", permissions=["hr"] * (n % 3 > 0)) for n in range(240)]
    with SqliteKnowledgeStore(":memory:") as fresh:
        for start in range(0, 240, 40):
            batch, language = chunks[start : start + 40], rng.choice(["en", "de"])
            store.upsert(batch, account_id="oak", language=language)
            fresh.upsert([each for each in batch if not each.permissions], account_id="oak", language=language)
        found = 0
        for query in [words(rng.choice([1, 2, 12])) for _ in range(30)]:
            search(store, query, permissions={"hr"})
            page = search(store, query)
            assert page == search(fresh, query)
            found += bool(page.chunks)
    assert found > 20


def test_the_work_is_bounded_and_done_once(monkeypatch):
    rng, tried, near_stems = random.Random(1), [], lexical.near_stems
    monkeypatch.setattr(lexical, "near_stems", lambda *args: tried.append(args) or near_stems(*args))
    nonsense = " ".join("".join(rng.choices(ascii_lowercase, k=rng.randint(9, 60))) for _ in range(2_000))
    with SqliteKnowledgeStore(":memory:") as store:
        store.upsert([chunk("a", "refund")], account_id="oak")
        assert ids(store, f"refnud {nonsense}"[:MAX_QUERY_CHARS]) == ids(store, "a refnud") == ["a"]
    assert len(tried) == 8
