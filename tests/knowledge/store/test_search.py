import math
import random
from collections import Counter
from datetime import date

import pytest

from tests.knowledge.store.helpers import WordEmbedder, arguments, chunk, ids, search
from tidegate import Principal
from tidegate.knowledge import MAX_QUERY_CHARS, CaseRef, KnowledgeMalformedError, KnowledgeUnauthorizedError


def textbook_bm25(texts, query):
    words = {name: Counter(text.split()) for name, text in texts.items()}
    mean = sum(counts.total() for counts in words.values()) / len(words)
    scores = Counter()
    for term in query.split():
        holders = [name for name in words if term in words[name]]
        rarity = math.log(1 + (len(words) - len(holders) + 0.5) / (len(holders) + 0.5))
        for name in holders:
            frequency = words[name][term]
            scores[name] += rarity * frequency * 2.2 / (frequency + 1.2 * (0.25 + 0.75 * words[name].total() / mean))
    return scores


def test_scores_are_bm25_over_the_visible_chunks(store):
    rng = random.Random(1)
    texts = {
        f"c{n}": " ".join(f"w{int(rng.paretovariate(0.4))}" for _ in range(rng.randint(1, 30))) for n in range(3000)
    }
    hidden = set(rng.sample(sorted(texts), 900))
    chunks = [chunk(name, text, permissions={"hr"} if name in hidden else ()) for name, text in texts.items()]
    for start in range(0, 3000, 450):
        store.upsert(chunks[start : start + 450], account_id="oak")
    visible = {name: text for name, text in texts.items() if name not in hidden}
    for query in ["w1", "w2 w2 w40", "w1 w3 w77 w500 absent", *rng.sample(sorted(visible.values()), 5)]:
        expected, page = textbook_bm25(visible, query), search(store, query, max_chunks=25)
        assert page.scores == pytest.approx([score for _, score in expected.most_common(25)], rel=1e-5)
        assert page.scores == pytest.approx([expected[found.chunk_id] for found in page.chunks], rel=1e-5)


def test_each_part_of_the_access_rule_hides_a_chunk(store):
    case = CaseRef(workflow="claim", case_id="9")
    store.upsert(
        [
            chunk("cased", "refund", cases=[case]),
            chunk("cited", "refund", uri="https://example.com"),
            chunk("expired", "refund", effective_to=date(2020, 1, 1)),
            chunk("secret", "refund", sensitivity="restricted"),
            chunk("tagged", "refund", permissions={"hr", "finance"}),
            chunk("trusted", "refund", trust="authoritative"),
        ],
        account_id="oak",
    )
    usual = {"cited", "expired", "trusted"}
    for options, expected in [
        ({}, usual),
        ({"permissions": {"hr"}}, usual),
        ({"permissions": {"hr", "finance"}}, usual | {"tagged"}),
        ({"clearance": "restricted"}, usual | {"secret"}),
        ({"clearance": "public"}, set()),
        ({"case_refs": [case]}, usual | {"cased"}),
        ({"as_of": date(2020, 1, 2)}, usual - {"expired"}),
        ({"source_policy": "authoritative_only"}, {"trusted"}),
        ({"source_policy": "require_citations"}, {"cited"}),
        ({"account_id": "elm"}, set()),
    ]:
        assert set(ids(store, "refund", **options)) == expected


@pytest.mark.parametrize("principal", [Principal(account_id="elm"), None])
def test_another_accounts_caller_is_refused_before_the_query_is_embedded(open_store, principal):
    embedder = WordEmbedder()
    with pytest.raises(KnowledgeUnauthorizedError):
        open_store(embedder).search(arguments("refund")["request"], principal=principal)
    assert embedder.queries == []


def test_no_retrieval_touches_neither_the_database_nor_the_embedder(open_store):
    embedder = WordEmbedder()
    store = open_store(embedder)
    store.close()
    page = search(store, "refund", source_policy="no_retrieval")
    assert (page.chunks, page.nexus.stage, page.nexus.semantic_unavailable, embedder.queries) == ([], "none", False, [])


def test_filtering_comes_before_ranking(store):
    hidden = [chunk(f"h{number}", "refund refund", permissions={"hr"}) for number in range(300)]
    store.upsert(hidden + [chunk(name, "a refund takes ten days") for name in "abcd"], account_id="oak")
    assert ids(store, "refund", max_chunks=3) == ["a", "b", "c"]


@pytest.mark.parametrize("padding", [0, 1500])
def test_ties_break_by_code_point(store, padding):
    names = ["b", "B", "a", "_z", "é", "Z", "10", "9", "\uffee", "😀", "a b", "ab"]
    names += [f"😎{number}" for number in range(padding)]
    store.upsert([chunk(name, "refund") for name in reversed(names)], account_id="oak")
    assert ids(store, "refund", max_chunks=12) == sorted(names)[:12]
    assert ids(store, "refund", max_chunks=2) == ["10", "9"]


def test_each_language_reads_the_query_its_own_way_whatever_the_locale(store):
    for language, text in [("en", "gifts die"), ("de", "Häuser"), ("zh", "退款政策"), ("und", "gift")]:
        store.upsert([chunk(language, text)], account_id="oak", language=language)
    assert set(ids(store, "die Haus 退款", locale="fr")) == {"en", "de", "zh"}
    assert ids(store, "gifts") == ["en"]
    assert search(store, "gifts").scores == search(store, "gift").scores[1:]


@pytest.mark.parametrize(
    "query", ['"refund', "NOT refund*", "x\0refund", "x\ud800refund", "(-refund:^) NEAR/2", "'; refund--"]
)
def test_a_query_is_plain_text(store, query):
    store.upsert([chunk("a", "refund")], account_id="oak")
    assert search(store, query).scores == search(store, "refund").scores


def test_the_longest_query_is_answered_and_a_longer_one_refused(store):
    store.upsert([chunk("a", "refund")], account_id="oak")
    longest = "".join(map(chr, range(0x4E00, 0x4E00 + MAX_QUERY_CHARS - 7))) + " refund"
    assert ids(store, longest) == ["a"]
    call = arguments("")
    with pytest.raises(KnowledgeMalformedError, match="16,384"):
        store.search(call["request"].model_copy(update={"query": longest + "s"}), principal=call["principal"])


def test_nexus_describes_a_lexical_search(store):
    store.upsert([chunk(f"c{number:02}", "refund") for number in range(11)], account_id="oak")
    nexus = search(store, "refund", profile="deep").nexus.model_dump()
    assert nexus.pop("next_cursor")
    assert nexus == {
        "stage": "lexical",
        "semantic_unavailable": False,
        "result_count": 10,
        "truncated": False,
        "has_more": True,
        "temporal_decay_applied": False,
        "consistency_score": 1,
        "profile": "deep",
    }
    assert not search(store, "refund", max_chunks=11).nexus.has_more
    assert search(store, "").nexus.result_count == 0
