"""Time and memory of sync_documents: a first load, nothing changed, and a few changes.

PostgreSQL is measured too if TIDEGATE_POSTGRES_URL is set. Its times are elapsed, and SQLite's are CPU time. Both leave
out the making of the documents.
"""

import multiprocessing
import os
import resource
import tempfile
import time
from pathlib import Path
from uuid import uuid4

import numpy as np
from langchain_core.documents import Document

from langchain_tidegate.knowledge import sync_documents
from tests.benchmarks.measure import show
from tests.benchmarks.retrieval_load import CHUNKS, Workload
from tidegate.knowledge import PostgresKnowledgeStore, SqliteKnowledgeStore


class InstantEmbedder:
    """Takes next to no time, so that the first load is not flattered by a slow model."""

    texts = 0

    def embed_documents(self, texts):
        self.texts += len(texts)
        return np.ones((len(texts), 384))

    def embed_query(self, text):
        return np.ones(384)


def documents(workload, count, per_source, edited):
    """Split files, as a PDF loader and a splitter give them. When `edited`, one chunk in a thousand differs."""
    for number, text in enumerate(workload.texts(count)):
        source, piece = divmod(number, per_source)
        metadata = {
            "source": f"files/{source}.pdf",
            "permissions": [f"team{source % 100}"],
            "page_label": str(1 + piece // 4),
            "start_index": piece % 4 * 600,
        }
        yield Document(f"{text} Edited." if edited and number % 1_000 == 0 else text, metadata=metadata)


def one_sync(place, count, per_source, hybrid, edited=False):
    """Seconds, growth of peak memory in MB, and texts embedded. Run it in a process of its own."""
    workload, embedder = Workload(), InstantEmbedder()
    clock = time.process_time if isinstance(place, Path) else time.perf_counter
    start = clock()
    for _ in documents(workload, count, per_source, edited):
        pass
    making = clock() - start
    with open_store(place, embedder if hybrid else None) as store:
        before, start = peak(), clock()
        given = documents(workload, count, per_source, edited)
        sync_documents(given, store, account_id="oak", part="files", defaults={"sensitivity": "internal"})
        return clock() - start - making, peak() - before, embedder.texts


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def open_store(place, embedder):
    if isinstance(place, Path):
        return SqliteKnowledgeStore(place, embedder)
    return PostgresKnowledgeStore(os.environ["TIDEGATE_POSTGRES_URL"], embedder, schema=place)


def measure(name, place, *, count=CHUNKS, per_source=20, hybrid=False):
    def run(**options):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return pool.apply(one_sync, (place, count, per_source, hybrid), options)

    results = {"first load": run(), "nothing changed": run(), "0.1% changed": run(edited=True)}
    for step, (seconds, memory, _) in results.items():
        show(f"{name}, {step}: time", seconds, "s")
        show(f"{name}, {step}: memory", memory, "MB")
    ratio = results["nothing changed"][0] / results["first load"][0]
    show(f"{name}: nothing changed / first load", ratio, "x", at_most=1 / 3)
    if hybrid:
        show(f"{name}, nothing changed: texts embedded", results["nothing changed"][2], at_most=0)
        show(f"{name}, 0.1% changed: texts embedded, with one probe", results["0.1% changed"][2])


def main():
    shapes = {
        "SQLite": {},
        "SQLite, vectors": {"hybrid": True},
        "SQLite, a source for each chunk": {"per_source": 1},
        "SQLite, one source": {"per_source": CHUNKS},
        "SQLite, 300,000 chunks": {"count": 3 * CHUNKS},
    }
    for name, shape in shapes.items():
        with tempfile.TemporaryDirectory() as folder:
            measure(name, Path(folder) / "knowledge.db", **shape)
    if url := os.environ.get("TIDEGATE_POSTGRES_URL"):
        import psycopg

        schema = f"bench_{uuid4().hex}"
        try:
            measure("PostgreSQL", schema)
        finally:
            with psycopg.connect(url) as connection:
                connection.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")


if __name__ == "__main__":
    main()
