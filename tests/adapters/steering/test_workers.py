"""One conversation served by several workers."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from langchain_tidegate.steering import steer
from tests.adapters.steering.helpers import (
    CANARY,
    assert_append_only,
    holders,
)
from tests.steering.helpers import SCOPE, TAIL, open_at, overlay


def test_turns_that_alternate_between_two_processes_on_postgres(postgres_schema, pytestconfig):
    command = [sys.executable, "-m", "tests.adapters.steering.worker", postgres_schema]
    requests = []
    with ExitStack() as stack:
        writer = stack.enter_context(open_at(f"postgres:{postgres_schema}")).writer(**SCOPE)
        writer.put(overlay("prefix", f"{CANARY} prefix"))
        options = {"cwd": pytestconfig.rootpath, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        workers = [stack.enter_context(subprocess.Popen(command, **options)) for _ in range(2)]
        for turn, text in enumerate(["yes", "yes", "look", "yes", "look", "yes"]):
            if turn in (1, 4):
                writer.put(overlay(f"turn{turn}", f"{CANARY} {turn}", TAIL, strict=True))
            print(text, file=workers[turn % 2].stdin, flush=True)
            reply = json.loads(workers[turn % 2].stdout.readline())
            requests += reply["requests"]
            assert CANARY not in reply["history"]

    assert_append_only(requests)
    places = [[index for index, message in enumerate(each) if CANARY in message["content"]] for each in requests]
    assert places == [[0], *[[0, 3]] * 4, *[[0, 3, 12]] * 3]


def test_requests_that_both_saw_an_overlay_unpinned_agree_on_its_place(any_store, monkeypatch):
    any_store.writer(**SCOPE).put(overlay("rule", CANARY, TAIL))
    barrier, update = threading.Barrier(2, timeout=30), any_store._storage.update

    def update_together(*arguments):
        barrier.wait()
        return update(*arguments)

    monkeypatch.setattr(any_store._storage, "update", update_together)
    histories = [["one"], ["one", ("ai", "ok"), "two"]]
    with ThreadPoolExecutor(2) as pool:
        raced = list(pool.map(lambda history: steer(history, any_store, **SCOPE), histories))

    assert raced == [steer(history, any_store, **SCOPE) for history in histories]
    assert [len(holders(request, CANARY)) for request in raced] == [1, 1]
