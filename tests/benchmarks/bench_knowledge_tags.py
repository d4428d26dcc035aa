"""Memory and a new caller's first search, when every chunk has a permission tag of its own.

A hundred new callers with 100 tags each search once. Memory is the growth of the process's peak.
"""

import multiprocessing
import random
import re
import statistics
import tempfile
import time
from pathlib import Path

from tests.benchmarks.measure import show
from tests.benchmarks.retrieval_data import chunk
from tests.benchmarks.retrieval_load import Workload
from tidegate import Principal
from tidegate.knowledge import KnowledgeRequest, SqliteKnowledgeStore

SIZES = (125_000, 250_000, 500_000, 1_000_000)
CACHES = (256 * 2**20, 64 * 2**20)
CALLERS = 100
TAGS_HELD = 100


def peak_memory():
    """Of this process, in bytes. Unlike `ru_maxrss`, it does not start from the parent's."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def new_callers(path, count, cache_bytes, queries):
    """The growth of peak memory, and the median CPU seconds of a first search. Run it in a process of its own."""
    rng, times = random.Random(0), []
    with SqliteKnowledgeStore(path, cache_bytes=cache_bytes) as store:
        before = peak_memory()
        for query in queries[:CALLERS]:
            tags = {f"document:{number}" for number in rng.sample(range(count), TAGS_HELD)}
            principal, start = Principal(account_id="oak", permissions=tags), time.process_time()
            store.retrieve(KnowledgeRequest(account_id="oak", query=query), principal=principal)
            times.append(time.process_time() - start)
        return peak_memory() - before, statistics.median(times)


def main(path):
    workload, per_chunk = Workload(), {}
    rng = random.Random(0)
    for stored, count in zip((0, *SIZES), SIZES, strict=False):
        with SqliteKnowledgeStore(path) as store:
            more = (chunk(f"c{n}", rng.choice(workload.sentences), {f"document:{n}"}) for n in range(stored, count))
            store.upsert(more, account_id="oak")
        for cache_bytes in CACHES:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                memory, seconds = pool.apply(new_callers, (path, count, cache_bytes, workload.queries))
            name = f"{count:,} chunks, a cache of {cache_bytes >> 20} MiB"
            show(f"{name}: memory / cache_bytes", memory / cache_bytes, "x", at_most=2)
            show(f"{name}: a new caller's first search", 1000 * seconds, "ms")
            per_chunk[count, cache_bytes] = seconds / count
    growth = per_chunk[SIZES[-1], CACHES[0]] / per_chunk[SIZES[0], CACHES[0]]
    show(f"first search per chunk at {SIZES[-1]:,} / at {SIZES[0]:,}", growth, "x", at_most=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "knowledge.db")
