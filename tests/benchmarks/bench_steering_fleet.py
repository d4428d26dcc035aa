"""Wider overlays in a store of 100,000 conversations, on SQLite and, with TIDEGATE_POSTGRES_URL, on PostgreSQL.

The first release fills the store, and a copy is migrated. A step is `bench_steering_step`'s, with 20 messages. The
release's has the thread's three overlays, and ours has one more in each wider scope. Each runs in a process of its own,
and they take turns. Then four workers run an agent without pause while an account's overlay is replaced 200 times.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

import psycopg
from langchain.agents import create_agent

from langchain_tidegate import SteeringMiddleware
from langchain_tidegate.testing import ScriptedChatModel
from tests.benchmarks.bench_steering_step import CALLER, conversation, put_overlays, step
from tests.benchmarks.measure import show
from tests.steering.helpers import given, open_at, overlay
from tests.stored.release import ROOT, unpack_release

ROUNDS, STEPS, PUTS, WORKERS = 200, 10, 200, 4

# Half of the conversations belong to the account that is measured, and the rest to 100 others.
FILL = """
    INSERT INTO steering_overlays
    WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 99999)
    SELECT CASE WHEN n % 2 = 0 THEN 'acme' ELSE 'account-' || n / 1000 END, 'thread-' || n, overlay_id, revision, slot,
           placement, policy, reason, role, body, anchor_length, anchor_digest, anchor_speaker, anchor_message_id
    FROM numbers, steering_overlays
"""


def fill(location):
    with open_at(location, timeout=600) as store:
        put_overlays(store, "t1", conversation(20, "kept"))
        with store._storage._database.write("fill") as session:
            session.execute(FILL)


def time_steps(location):
    """For each line that names a mode, print the seconds that a step takes."""
    with open_at(location) as store, asyncio.Runner() as runner:
        middleware, messages = SteeringMiddleware(store), conversation(20, "kept")
        loops = {"sync": None, "async": runner.get_loop()}
        steps = {mode: step(middleware, messages, "t1", loop) for mode, loop in loops.items()}
        for line in sys.stdin:
            start = time.perf_counter()
            for _ in range(STEPS):
                steps[line.strip()]()
            print((time.perf_counter() - start) / STEPS, flush=True)


def keep_running(location):
    """Run on thread after thread until told to stop. Then print when each run began, and which notice it saw."""
    with open_at(location) as store:
        model = ScriptedChatModel(script=lambda messages: messages[0].text, record=False)
        agent, runs = create_agent(model, middleware=[SteeringMiddleware(store)]), []
        print("ready", flush=True)
        while not runs or runs[-1][1] < PUTS:
            began, config = time.monotonic(), {"configurable": {"thread_id": f"new-{len(runs)}"}}
            reply = agent.invoke({"messages": ["hi"]}, config, context=CALLER)["messages"][-1].text
            runs.append((began, int(reply.partition("Notice ")[2].partition(".")[0])))
    print(json.dumps(runs), flush=True)


def start(job, location, environment=None):
    command = [sys.executable, "-m", __spec__.name, job.__name__, location]
    return subprocess.Popen(
        command, cwd=ROOT, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def migrate_and_widen(name, location):
    began = time.perf_counter()
    with open_at(location, timeout=600) as store:
        show(f"{name}: migrating 300,000 overlays", time.perf_counter() - began, "s")
        writers = [store.global_writer(), store.account_writer(account_id="acme")]
        for writer in [*writers, store.user_writer(account_id="acme", user_id=CALLER.user_id)]:
            writer.put(overlay("rule", "Refunds are paused until six."))
        assert given(store, user_id=CALLER.user_id, thread_id="new") == ["Refunds are paused until six."] * 3


def compare_steps(name, ours, theirs, release):
    def seconds(worker, mode):
        print(mode, file=worker.stdin, flush=True)
        return float(worker.stdout.readline())

    with start(time_steps, ours) as new, start(time_steps, theirs, release) as old:
        for mode in ("sync", "async"):
            rounds = [[seconds(worker, mode) for worker in (new, old)] for _ in range(ROUNDS + 5)][5:]
            now, before = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
            show(f"{name}, {mode} step: {now:.2f} ms / {before:.2f} ms", now / before, "x", at_most=1.1)


def put_under_load(name, location):
    with open_at(location) as store, ExitStack() as stack:
        writer, database, writes = store.account_writer(account_id="acme"), store._storage._database, []
        writer.put(overlay("notice", "Notice 0."))
        database.write = lambda lock, write=database.write: writes.append(lock) or write(lock)
        workers = [stack.enter_context(start(keep_running, location)) for _ in range(WORKERS)]
        assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * WORKERS
        done = []
        for number in range(1, PUTS + 1):
            writer.put(overlay("notice", f"Notice {number}."))
            done.append(time.monotonic())
            time.sleep(0.02)
        runs = [run for worker in workers for run in json.loads(worker.stdout.readline())]
    show(f"{name}: transactions for each account-wide put", len(writes) / PUTS, at_most=1)
    missed = sum(seen < PUTS and done[seen] <= began for began, seen in runs)
    show(f"{name}: of {len(runs):,} runs, those that missed an earlier put", missed, at_most=0)


def compare_puts(name, location):
    with open_at(location) as store:
        writers, rounds = [store.account_writer(account_id=account) for account in ("acme", "empty")], []
        for number in range(ROUNDS):
            rounds.append([])
            for writer in writers:
                began = time.perf_counter()
                writer.put(overlay("timed", f"Text {number}."))
                rounds[-1].append(1000 * (time.perf_counter() - began))
    large, empty = map(statistics.median, zip(*rounds, strict=True))
    show(f"{name}: a put for 50,000 threads / none: {large:.2f} ms / {empty:.2f} ms", large / empty, "x")


@contextmanager
def schemas(url):
    names = [f"bench_{uuid4().hex}" for _ in range(2)]
    try:
        yield [f"postgres:{name}" for name in names]
    finally:
        with psycopg.connect(url) as connection:
            connection.execute(f"DROP SCHEMA IF EXISTS {', '.join(names)} CASCADE")


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        release = unpack_release(folder) or sys.exit("git lacks the release")
        stores = {"SQLite": [f"sqlite:{folder / name}" for name in ("ours.db", "theirs.db")]}
        if url := os.environ.get("TIDEGATE_POSTGRES_URL"):
            stores["PostgreSQL"] = stack.enter_context(schemas(url))
        for name, (ours, theirs) in stores.items():
            for location in (ours, theirs):
                with start(fill, location, release) as filling:
                    assert filling.wait() == 0
            migrate_and_widen(name, ours)
            compare_steps(name, ours, theirs, release)
            compare_puts(name, ours)
            put_under_load(name, ours)


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2]) if sys.argv[1:] else main()
