"""Query time at 100,000 chunks, over the first release's. Each runs in a process of its own, and they take turns.

That release matches plain words alone, and has a permission in place of the filter.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.benchmarks.measure import show
from tests.benchmarks.retrieval_load import CALLERS, Workload, asking, filterable_chunk, searcher, team_chunk
from tests.stored.release import ROOT, unpack_release
from tidegate.knowledge import KnowledgeRequest, SqliteKnowledgeStore

FILTER = "a filter that leaves 1%"
ROUNDS = 15


def serve(path):
    """For each line that names a caller and a kind of query, print the CPU seconds of 300 searches."""
    workload, store, can_filter = Workload(), SqliteKnowledgeStore(path), "where" in KnowledgeRequest.model_fields
    store.upsert(map(filterable_chunk if can_filter else team_chunk, range(10**9), workload.texts()), account_id="oak")
    searchers = {name: searcher(store, teams) for name, teams in CALLERS.items()}
    # The release has no filters, so it finds the same chunks by permission.
    searchers[FILTER] = searcher(store, range(100), where={"team": 1}) if can_filter else searcher(store, [1])
    queries = {"warm": workload.queries, "unseen": workload.unseen_queries()}
    for name, kind in map(json.loads, sys.stdin):
        start = time.process_time()
        asking(searchers[name], queries[kind], 300)()
        print(time.process_time() - start, flush=True)


def main(folder):
    with ExitStack() as stack:
        workers = [
            stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-m", __spec__.name, folder / f"{number}.db"],
                    cwd=ROOT,
                    env=environment,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            for number, environment in enumerate([None, unpack_release(folder) or sys.exit("git lacks the release")])
        ]

        def seconds(worker, *task):
            print(json.dumps(task), file=worker.stdin, flush=True)
            return float(worker.stdout.readline())

        for name in (*CALLERS, FILTER):
            for kind, target in (("warm", 1.25), ("unseen", None)):
                rounds = [[seconds(worker, name, kind) for worker in workers] for _ in range(ROUNDS + 1)][1:]
                ours, theirs = map(statistics.median, zip(*rounds, strict=True))
                show(f"{name}, {kind}: {ours / 0.3:.2f} ms / {theirs / 0.3:.2f} ms", ours / theirs, "x", at_most=target)


if __name__ == "__main__":
    if sys.argv[1:]:
        serve(sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(Path(temporary))
