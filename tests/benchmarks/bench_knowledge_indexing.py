"""Indexing time and memory of SqliteKnowledgeStore, beside bm25s. Add --million for the run of 1,000,000 chunks."""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import bm25s
import Stemmer

from tests.benchmarks.measure import race, show
from tests.benchmarks.retrieval_load import CHUNKS, Workload, asking, searcher, team_chunk
from tidegate.knowledge import SqliteKnowledgeStore


def with_tidegate(texts, path):
    """From raw text to a committed file, building the chunks included."""
    with SqliteKnowledgeStore(path) as store:
        store.upsert((team_chunk(number, text) for number, text in enumerate(texts)), account_id="oak")


def with_bm25s(texts):
    """From raw text to an index in memory."""
    tokens = bm25s.tokenize(texts, stopwords="en", stemmer=Stemmer.Stemmer("english"), show_progress=False)
    bm25s.BM25().index(tokens, show_progress=False)


def in_a_folder(function):
    with tempfile.TemporaryDirectory() as folder:
        return function(Path(folder) / "knowledge.db")


def from_an_iterator(count):
    """CPU seconds, peak memory in MB, file size in MB and warm query time in ms. Run it in a process of its own."""

    def measure(path):
        workload, start = Workload(), time.process_time()
        with_tidegate(workload.texts(count), path)
        seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        with SqliteKnowledgeStore(path) as store:
            query = race({"warm": asking(searcher(store, range(50)), workload.queries[:50])}, rounds=3)["warm"] / 50
        return seconds, peak, path.stat().st_size / 1e6, 1000 * query

    return in_a_folder(measure)


def scale(counts):
    results = {}
    for count in counts:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            results[count] = figures = pool.apply(from_an_iterator, (count,))
        labels = (("time", "s"), ("peak memory", "MB"), ("file", "MB"), ("warm query, 50% visible", "ms"))
        for figure, (name, unit) in zip(figures, labels, strict=True):
            show(f"{count:,} chunks from an iterator: {name}", figure, unit)
    small, large = counts
    time_ratio, memory_ratio = (results[large][column] / results[small][column] for column in (0, 1))
    show(f"time per chunk at {large:,} / at {small:,}", time_ratio * small / large, "x", at_most=1.25)
    show(f"peak memory at {large:,} / at {small:,}", memory_ratio, "x", at_most=1.25)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--million", action="store_true", help="scale to 1,000,000 chunks rather than 300,000")
    scale((CHUNKS, 1_000_000 if parser.parse_args().million else 300_000))
    texts = list(Workload().texts())
    contenders = {
        "tidegate": lambda: in_a_folder(lambda path: with_tidegate(texts, path)),
        "bm25s": lambda: with_bm25s(texts),
    }
    times = race(contenders, rounds=2)
    for name, seconds in times.items():
        show(f"{CHUNKS:,} chunks: {name}", seconds, "s")
    show(f"{CHUNKS:,} chunks: tidegate / bm25s", times["tidegate"] / times["bm25s"], "x", at_most=2)


if __name__ == "__main__":
    main()
