"""Programs that the tests run as processes of their own: `python -m tests.steering.workers JOB LOCATION NAME`."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from tests.steering.helpers import SCOPE, TAIL, open_at, overlay
from tidegate.steering import OverlayLimitError
from tidegate.steering._engine import storage_of
from tidegate.steering._overlays import Anchor, pin
from tidegate.steering._scopes import Scope

RACES = 20


def run_together(job, location, names):
    """Start a process for each name, release them at one moment, and return what each job returned."""
    with ExitStack() as stack:
        processes = []
        for name in names:
            command = [sys.executable, "-m", __name__, job.__name__, location, name]
            process = subprocess.Popen(command, cwd=Path(__file__).parents[2], stdin=-1, stdout=-1, text=True)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        for process in processes:
            assert process.stdout.readline() == "ready\n"
        for process in processes:
            process.stdin.close()
        return [json.loads(process.stdout.read()) for process in processes]


def contend(location, name):
    """Rewrite one shared overlay, and fill one conversation with overlays and another with text."""
    won = {"revisions": [], "count": [], "size": []}
    with open_at(location, timeout=60) as store:
        for number in range(25):
            own = f"{name}{number}"
            won["revisions"].append(store.writer(**SCOPE).put(overlay("shared", own)).revision)
            for cap, text in [("count", "x"), ("size", "x" * 10_000)]:
                with suppress(OverlayLimitError):
                    won[cap].append(store.writer(account_id="acme", thread_id=cap).put(overlay(own, text)).overlay_id)
    return won


def race_to_pin(location, name):
    anchor = Anchor(1, "digest", "user", name)
    with open_at(location, timeout=60) as store:
        changes = [
            storage_of(store).update(Scope("acme", str(n)), lambda all_: pin(all_, anchor)) for n in range(RACES)
        ]
    return [(change.overlays[0].anchor.message_id, len(change.changed)) for change in changes]


def die_mid_put(location, name):
    """Kill a writer further and further into a put, until one gets through. Returns what each left behind."""
    outcomes = []
    for calls in count(1, int(name)):
        if (child := os.fork()) == 0:
            _put_until_killed(location, calls)
        killed = os.waitpid(child, 0)[1] == signal.SIGKILL
        with open_at(location) as store:
            [left] = storage_of(store).load(Scope(**SCOPE))
            outcomes.append([killed, left.revision, left.slot, left.placement, "".join(set(left.text)), len(left.text)])
            if left.revision > 1:
                store.writer(**SCOPE).erase()
                store.writer(**SCOPE).put(overlay(text="a" * 50_000))
        if not killed:
            return outcomes
    return None


def _put_until_killed(location, calls):
    returns = count(1)

    def fuse(frame, event, argument):
        if event == "return" and "tidegate" in frame.f_globals["__name__"] and next(returns) == calls:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        writer, request = open_at(location).writer(**SCOPE), overlay(text="b" * 60_000, placement=TAIL)
        sys.setprofile(fuse)
        writer.put(request)
    finally:
        os._exit(0)


if __name__ == "__main__":
    print("ready", flush=True)
    sys.stdin.read()
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
