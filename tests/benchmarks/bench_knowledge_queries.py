"""Query time of SqliteKnowledgeStore at 100,000 chunks: warm, cold, and after 10,000 single writes.

A chunk is four random SciFact sentences and a number, and a pass asks SciFact's 300 queries for their top ten. Unseen
queries pay for their analysis, and for correcting the words that the caller's chunks lack. bm25s is given tokenized
queries and a mask, and returns only numbers.
"""

import random
import statistics
import tempfile
import time
from itertools import cycle
from pathlib import Path

import bm25s
import numpy as np
import Stemmer
import tantivy
from langchain_community.retrievers import BM25Retriever

from tests.benchmarks.measure import race, show
from tests.benchmarks.retrieval_load import CALLERS, CHUNKS, Workload, asking, filterable_chunk, searcher, team_chunk
from tidegate.knowledge import SqliteKnowledgeStore

WRITES = 10_000


class Bm25s:
    def __init__(self, texts):
        self._options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
        self._index = bm25s.BM25(k1=1.2, b=0.75)
        self._index.index(bm25s.tokenize(texts, **self._options), show_progress=False)

    def tokenize(self, queries):
        return bm25s.tokenize(list(queries), return_ids=False, **self._options)

    def searcher(self, teams):
        """Takes a tokenized query and gives only numbers, which is less work than tidegate's."""
        mask = np.isin(np.arange(CHUNKS) % 100, teams).astype(np.float32)
        return lambda tokens: self._index.retrieve([tokens], k=10, weight_mask=mask, show_progress=False)


class Tantivy:
    def __init__(self, texts):
        builder = tantivy.SchemaBuilder()
        builder.add_text_field("text", stored=True, tokenizer_name="en_stem", index_option="freq")
        builder.add_integer_field("team", indexed=True, fast=True)
        self._index = tantivy.Index(builder.build())
        writer = self._index.writer(num_threads=1)
        for number, text in enumerate(texts):
            writer.add_document(tantivy.Document(text=text, team=number % 100))
        writer.commit()
        writer.wait_merging_threads()
        self._index.reload()

    def searcher(self, teams):
        index, reader = self._index, self._index.searcher()
        allowed = tantivy.Query.range_query(index.schema, "team", tantivy.FieldType.Integer, teams[0], teams[-1])

        def search(query):
            words = bm25s.tokenize(query, stopwords="en", return_ids=False, show_progress=False)[0]
            clauses = (index.parse_query(" ".join(words), ["text"]), allowed)
            both = tantivy.Query.boolean_query([(tantivy.Occur.Must, clause) for clause in clauses])
            return [reader.doc(address) for _, address in reader.search(both, 10, count=False).hits]

        return search


def in_turn(searchers):
    turns = cycle(searchers)
    return lambda query: next(turns)(query)


def compare(name, ours, teams, workload, peers):
    bm25, tantivy_index, retriever_seconds = peers
    queries, theirs = workload.queries, bm25.searcher(teams)
    contenders = {
        "tidegate": asking(ours, queries),
        "bm25s": asking(theirs, bm25.tokenize(queries)),
        "tantivy": asking(tantivy_index.searcher(teams), queries),
    }
    times = {who: seconds / len(queries) for who, seconds in race(contenders, rounds=5).items()}
    for who, seconds in times.items():
        show(f"{name}: {who}", 1000 * seconds, "ms")
    show(f"{name}: tidegate / bm25s", times["tidegate"] / times["bm25s"], "x", at_most=0.5)
    show(f"{name}: tidegate / tantivy", times["tidegate"] / times["tantivy"], "x", at_most=1)
    show(f"{name}: BM25Retriever / tidegate", retriever_seconds / times["tidegate"], "x", at_least=50)

    # Repeated queries find all their terms and chunks in the cache. Real traffic finds most terms and few chunks.
    asking(ours, workload.unseen_queries(seed=2), 3_000)()
    contenders = {
        "tidegate": asking(ours, workload.unseen_queries(), 300),
        "bm25s": asking(theirs, iter(bm25.tokenize(workload.unseen_queries())), 300),
    }
    unseen = race(contenders, rounds=5)
    show(f"{name}, unseen queries: tidegate", 1000 * unseen["tidegate"] / 300, "ms")
    show(f"{name}, unseen queries: tidegate / bm25s", unseen["tidegate"] / unseen["bm25s"], "x")


def cpu_ms(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return 1000 * (time.process_time() - start)


def churn(store, path, workload):
    """Replace, delete and add single chunks, so that the store's size stays about the same."""
    rng, sizes, after_write, search = random.Random(3), [], [], searcher(store, CALLERS["50% visible"])
    before, start = path.stat().st_size, time.perf_counter()
    for step, text in enumerate(workload.texts(WRITES, seed=4), start=1):
        number = rng.randrange(CHUNKS) if step % 3 else CHUNKS + step
        if step % 3 == 1:
            store.delete_source(f"c{number}", account_id="oak")
        else:
            store.upsert([team_chunk(number, text)], account_id="oak")
        if step % 97 == 0:
            after_write.append(cpu_ms(search, rng.choice(workload.queries)))
        sizes.append(path.stat().st_size)
    show("single write, elapsed", 1000 * (time.perf_counter() - start) / WRITES, "ms")
    show("50% visible: first query after a write", statistics.median(after_write), "ms")
    show("file before the writes", before / 1e6, "MB")
    show(f"largest file during {WRITES:,} writes / before", max(sizes) / before, "x")


def turn_over(path, workload):
    """The file's size while every chunk of a small store is replaced ten times."""
    sizes = []
    with SqliteKnowledgeStore(path) as store:
        for turn in range(11):
            chunks = [team_chunk(number, text) for number, text in enumerate(workload.texts(2_000, seed=turn))]
            random.Random(turn).shuffle(chunks)
            for start in range(0, len(chunks), 20):
                store.upsert(chunks[start : start + 20], account_id="oak")
            sizes.append(path.stat().st_size)
    show("file after 10 full turnovers / after 2", sizes[10] / sizes[2], "x", at_most=1.25)


def main(folder):
    workload = Workload()
    texts = list(workload.texts())
    retriever = BM25Retriever.from_texts(texts, k=10)
    retriever_seconds = race({"all": asking(retriever.invoke, workload.queries[::30])}, rounds=1)["all"] / 10
    del retriever
    show("BM25Retriever, which cannot filter", 1000 * retriever_seconds, "ms")
    peers = Bm25s(texts), Tantivy(texts), retriever_seconds

    fresh, used, shared = (SqliteKnowledgeStore(folder / f"{name}.db") for name in ("fresh", "used", "shared"))
    for store in (fresh, used):
        store.upsert((filterable_chunk(number, text) for number, text in enumerate(texts)), account_id="oak")
    for team in range(100):
        shared.upsert((team_chunk(n, texts[n]) for n in range(team, CHUNKS, 100)), account_id=f"account{team}")

    show("50% visible: first query of a process", cpu_ms(searcher(fresh, range(50)), workload.queries[0]), "ms")
    for name, teams in CALLERS.items():
        compare(name, searcher(fresh, teams), teams, workload, peers)
    # Not team 0, whose chunks would be found in the cache.
    compare("a filter that leaves 1%", searcher(fresh, range(100), where={"team": 1}), range(1, 2), workload, peers)
    accounts = in_turn([searcher(shared, [team], f"account{team}") for team in range(100)])
    compare("100 accounts", accounts, range(1), workload, peers)

    churn(used, folder / "used.db", workload)
    for name, teams in CALLERS.items():
        stores = {"fresh": fresh, "used": used}
        times = race({who: asking(searcher(store, teams), workload.queries) for who, store in stores.items()})
        show(f"{name}: after {WRITES:,} writes / fresh", times["used"] / times["fresh"], "x", at_most=2)
    turn_over(folder / "small.db", workload)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
