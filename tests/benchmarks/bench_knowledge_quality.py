"""nDCG@10 of the knowledge store on judged collections, beside bm25s and LangChain's BM25Retriever.

Both stores rank alike, and this runs on SQLite's. A title is put before its text, so the weight of headings is not
measured. A typing error swaps, drops, adds or changes one letter at random, in a word of four or more.
"""

import random
from string import ascii_lowercase

import bm25s
import Stemmer
from langchain_community.retrievers import BM25Retriever

from tests.benchmarks.measure import show
from tests.benchmarks.retrieval_data import MiniLM, chunk, load
from tidegate import Principal
from tidegate.knowledge import KnowledgeRequest, SqliteKnowledgeStore

# Each collection's language, and the target for lexical search.
COLLECTIONS = {
    "scifact": ("en", 0.68),
    "xquad-en": ("en", 0.93),
    "xquad-de": ("de", 0.93),
    "xquad-ru": ("ru", 0.93),
    "xquad-zh": ("zh", 0.93),
    "xquad-th": ("th", 0.93),
}


def with_tidegate(texts, language, embedder=None, profile="balanced", min_similarity=None):
    store = SqliteKnowledgeStore(":memory:", embedder, min_similarity=min_similarity)
    store.upsert((chunk(key, text) for key, text in texts.items()), account_id="oak", language=language)

    def search(query):
        request = KnowledgeRequest(account_id="oak", query=query, max_chunks=10)
        page = store.search(request, principal=Principal(account_id="oak"), profile=profile)
        assert page.nexus.stage == ("hybrid" if embedder else "lexical")
        return [found.chunk_id for found in page.chunks]

    return search


def with_bm25s(texts, language):
    stemmer = Stemmer.Stemmer(language) if language in ("en", "de", "ru") else None
    options = {"stopwords": None if language == "th" else language, "stemmer": stemmer, "show_progress": False}
    index, keys = bm25s.BM25(), list(texts)
    index.index(bm25s.tokenize(list(texts.values()), **options), show_progress=False)

    def search(query):
        found, _ = index.retrieve(bm25s.tokenize(query, return_ids=False, **options), k=10, show_progress=False)
        return [keys[place] for place in found[0]]

    return search


def with_bm25_retriever(texts):
    retriever = BM25Retriever.from_texts(texts.values(), ids=list(texts), k=10)
    return lambda query: [document.id for document in retriever.invoke(query)]


def nonsense(count=300):
    rng = random.Random(0)
    return [" ".join("".join(rng.choices(ascii_lowercase, k=rng.randint(5, 9))) for _ in "ab") for _ in range(count)]


def floors(scifact, embedder):
    """What a floor costs, and how often a query that the collection cannot answer then finds nothing."""
    unanswerable = {"nonsense": nonsense(), "off-topic": list(load("xquad-en").queries.values())[::4]}
    for floor in (None, 0.3):
        search, name = with_tidegate(scifact.texts, "en", embedder, min_similarity=floor), f"scifact, floor {floor}"
        show(f"{name}: hybrid", scifact.ndcg_at_10(search))
        for kind, queries in unanswerable.items():
            show(f"{name}: {kind} finds nothing", 100 * sum(not search(query) for query in queries) / len(queries), "%")


def main():
    for name, (language, target) in COLLECTIONS.items():
        collection = load(name)
        show(f"{name}: tidegate", collection.ndcg_at_10(with_tidegate(collection.texts, language)), at_least=target)
        show(f"{name}: bm25s, stemmed", collection.ndcg_at_10(with_bm25s(collection.texts, language)))
        show(f"{name}: BM25Retriever", collection.ndcg_at_10(with_bm25_retriever(collection.texts)))
    scifact, embedder = load("scifact"), MiniLM()
    mistyped, name = scifact.with_typing_errors(), "scifact, a typing error in each query"
    show(f"{name}: tidegate", mistyped.ndcg_at_10(with_tidegate(scifact.texts, "en")))
    show(f"{name}: bm25s, stemmed", mistyped.ndcg_at_10(with_bm25s(scifact.texts, "en")))
    show(f"{name}: BM25Retriever", mistyped.ndcg_at_10(with_bm25_retriever(scifact.texts)))
    for profile, target in (("balanced", 0.71), ("deep", None)):
        score = scifact.ndcg_at_10(with_tidegate(scifact.texts, "en", embedder, profile))
        show(f"scifact: tidegate with all-MiniLM-L6-v2, {profile}", score, at_least=target)
    floors(scifact, embedder)


if __name__ == "__main__":
    main()
