"""Runs reach the sink without a flush, once each. How soon is measured in `bench_callback`."""

import errno
import math
import os
import random
import signal
import socket
import stat
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import httpx
import pytest

from tests.adapters.reports.helpers import callback, config, echo, statuses
from tidegate import ConfigurationError
from tidegate.evals import _batches, _recorder
from tidegate.reports import FileSink, WriteError, _codec, _files, _growing, decode, load

SOON = 0.01


def ping(handler, times=1):
    for _ in range(times):
        echo.invoke("a", config(handler))


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def trials(reports):
    """The trial indexes in each report, by what follows the batch's id in its own."""
    assert len({report.id.partition(".")[0] for report in reports}) <= 1
    return {report.id.partition(".")[2]: [sample.trial_index for sample in report.samples] for report in reports}


def stored(folder):
    return [decode(path.read_bytes()) for path in sorted(folder.rglob("*.json"))]


def indexes(folder):
    return sorted(sample.trial_index for report in stored(folder) for sample in report.samples)


def ping_and_wait(handler, folder):
    before = len(indexes(folder))
    ping(handler)
    until(lambda: len(indexes(folder)) > before)


@pytest.fixture
def writes(monkeypatch):
    """The size of each document that a `FileSink` sets out to write."""
    sizes, replace = [], _files._replace
    monkeypatch.setattr(_files, "_replace", lambda *args: (sizes.append(len(args[2])), replace(*args)))
    return sizes


@pytest.fixture
def disk(monkeypatch):
    """Set `fails` to "file" or "directory", and syncing one fails as on a full disk."""
    state, fsync = SimpleNamespace(fails=None, failures=0), os.fsync

    def sync(descriptor):
        if state.fails == ("directory" if stat.S_ISDIR(os.fstat(descriptor).st_mode) else "file"):
            state.failures += 1
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", sync)
    return state


class Labelled(FileSink):
    label = "A subclass that leaves the writing alone."


@pytest.mark.parametrize("kind", [FileSink, Labelled])
def test_by_default_a_batchs_one_file_grows_without_a_flush(tmp_path, kind):
    with callback(kind(tmp_path)) as handler:
        ping_and_wait(handler, tmp_path)
        (path,) = tmp_path.glob("*.json")
        ping_and_wait(handler, tmp_path)
        ping(handler)
    assert list(tmp_path.iterdir()) == [path]
    assert (trials(load(path)), stat.S_IMODE(path.stat().st_mode)) == ({"": [0, 1, 2]}, 0o600)


def test_a_batch_ends_when_it_is_full_flushed_or_closed_and_at_no_other_time(tmp_path):
    with callback(FileSink(tmp_path), batch_size=3, flush_interval=SOON) as handler:
        for runs, end in [(4, handler.flush), (2, handler.close), (1, handler.flush)]:
            for _ in range(runs):
                ping_and_wait(handler, tmp_path)
            end()
    assert [trials([report]) for report in load(tmp_path)] == [{"": [0, 1, 2]}, {"": [3]}, {"": [4, 5]}, {"": [6]}]


def test_an_idle_callback_neither_wakes_nor_writes(tmp_path, writes, monkeypatch):
    timeouts, seconds_until = [], _recorder._seconds_until
    monkeypatch.setattr(_recorder, "_seconds_until", lambda at: timeouts.append(seconds_until(at)) or timeouts[-1])
    with callback(FileSink(tmp_path), flush_interval=SOON) as handler:
        ping_and_wait(handler, tmp_path)
        until(lambda: timeouts[-1] is None)
    assert len(writes) == 1


def test_a_later_runs_slow_evaluator_holds_up_no_earlier_run(tmp_path):
    queued, release, calls = threading.Event(), threading.Event(), []

    def judge(observation):
        calls.append(None)
        return (queued if len(calls) == 1 else release).wait(90)

    with callback(FileSink(tmp_path), judge, flush_interval=0.3) as handler:
        ping(handler, 2)
        until(lambda: calls)
        queued.set()
        until(lambda: indexes(tmp_path) == [0])
        release.set()
    (report,) = load(tmp_path)
    assert [statuses(sample) for sample in report.samples] == [{"judge": "pass"}] * 2


def test_an_evaluator_still_times_out_while_writes_keep_falling_due(sink):
    release, calls = threading.Event(), iter([True])
    sink.error = WriteError("disk full")
    options = {"flush_interval": SOON, "evaluator_timeout": 0.3}
    with callback(sink, lambda _: next(calls, False) or release.wait(90), **options) as handler:
        ping(handler, 2)
        with pytest.raises(WriteError):
            handler.flush()
        sink.error = None
    release.set()
    assert list(statuses(sink.samples[1]).values()) == ["error"]


@pytest.fixture
def clock(monkeypatch):
    """The time as the writer sees it, which starts at the real time and moves only when `now` is set."""
    state = SimpleNamespace(now=time.monotonic())
    monkeypatch.setattr(_batches, "time", SimpleNamespace(monotonic=lambda: state.now))
    return state


@pytest.mark.parametrize(("bytes_per_second", "count"), [(math.inf, 10), (1, 2)], ids=["small file", "large file"])
def test_a_backlog_is_written_as_it_goes_at_a_bounded_rate(
    tmp_path, clock, writes, monkeypatch, bytes_per_second, count
):
    monkeypatch.setattr(_batches, "_REWRITE_BYTES_PER_SECOND", bytes_per_second)
    queued, add, encoded, write_sample = threading.Event(), _batches.BatchWriter.add, [], _growing.write_sample
    monkeypatch.setattr(_growing, "write_sample", lambda sample: encoded.append(None) or write_sample(sample))
    clock.now = math.ceil(clock.now) + 1000  # Every run is long overdue.

    def add_slowly(*args):
        queued.wait(60)
        clock.now += 0.125
        add(*args)

    monkeypatch.setattr(_batches.BatchWriter, "add", add_slowly)
    handler = callback(FileSink(tmp_path), batch_size=1000)
    ping(handler, 36)
    queued.set()
    handler.close()
    # 4.5 seconds of work: a write at once, one each half second, and the last at the close.
    assert (len(writes), len(encoded), trials(load(tmp_path))) == (count, 36, {"": list(range(36))})


class Uploading(FileSink):
    def __init__(self, directory):
        super().__init__(directory)
        self.seen = []

    def write_report(self, report):
        self.seen.append(report)
        return super().write_report(report)


class Wrapper:
    def __init__(self, directory):
        self.inner, self.seen = FileSink(directory), []

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def write_report(self, report):
        self.seen.append(report)
        self.inner.write_report(report)


def patched(directory):
    sink = FileSink(directory)
    sink.seen, write = [], sink.write_report
    sink.write_report = lambda report: (sink.seen.append(report), write(report))
    return sink


OWN_SINKS = pytest.mark.parametrize("kind", [Uploading, Wrapper, patched])


@OWN_SINKS
def test_with_an_interval_any_other_sink_is_given_each_sample_once(tmp_path, kind):
    with callback(sink := kind(tmp_path), flush_interval=SOON) as handler:
        for _ in range(3):
            ping_and_wait(handler, tmp_path)
    assert trials(sink.seen) == trials(load(tmp_path)) == {"": [0], "part2": [1], "part3": [2]}


@pytest.mark.parametrize(
    ("kind", "options"), [(Uploading, {}), (Wrapper, {}), (patched, {}), (FileSink, {"flush_interval": None})]
)
def test_without_one_only_whole_batches_are_written(tmp_path, clock, writes, kind, options):
    clock.now += 10**6
    with callback(kind(tmp_path), **options) as handler:
        ping(handler, 3)
    assert (len(writes), trials(load(tmp_path))) == (1, {"": [0, 1, 2]})


def test_a_write_report_that_is_replaced_in_mid_batch_sees_only_later_samples(tmp_path):
    seen = []
    with callback(sink := FileSink(tmp_path), flush_interval=SOON) as handler:
        ping_and_wait(handler, tmp_path)
        sink.write_report = seen.append
        ping(handler)
    assert trials(load(tmp_path) + seen) == {"": [0], "part2": [1]}


def ship(folder, to):
    to.mkdir(exist_ok=True)
    for path in folder.glob("*.json"):
        assert not (to / path.name).exists()
        path.rename(to / path.name)


def test_a_file_that_is_taken_away_is_not_written_again(tmp_path):
    with callback(sink := FileSink(tmp_path / "out", create=True), flush_interval=SOON) as handler:
        for _ in range(2):
            ping_and_wait(handler, tmp_path)
            ping_and_wait(handler, tmp_path)
            ship(sink.directory, tmp_path / "shipped")
    assert (trials(stored(tmp_path)), list(sink.directory.iterdir())) == ({"": [0, 1], "part2": [2, 3]}, [])


def test_a_file_that_is_listed_twice_as_it_is_replaced_is_loaded_once(tmp_path, monkeypatch):
    with callback(FileSink(tmp_path)) as handler:
        ping(handler)
    listed = [*tmp_path.iterdir()] * 2
    monkeypatch.setattr(type(tmp_path), "iterdir", lambda self: iter(listed))
    assert len(load(tmp_path)) == 1


def test_a_failed_write_is_tried_again_unasked_and_logged_once(tmp_path, disk, caplog):
    with callback(FileSink(tmp_path), flush_interval=SOON) as handler:
        ping_and_wait(handler, tmp_path)
        until(lambda: not list(tmp_path.glob(".*")))
        disk.fails = "file"
        ping(handler, 2)
        until(lambda: disk.failures >= 4)
        assert indexes(tmp_path) == [0]
        disk.fails = None
        until(lambda: indexes(tmp_path) == [0, 1, 2])
    assert (trials(load(tmp_path)), caplog.text.count("No space left")) == ({"": [0, 1, 2]}, 1)


def test_flush_raises_an_error_that_tells_a_full_disk(tmp_path, disk):
    disk.fails = "file"
    with pytest.raises(WriteError) as caught, callback(FileSink(tmp_path)) as handler:
        ping(handler)
    assert (caught.value.errno, caught.value.directory) == (errno.ENOSPC, tmp_path)


def test_another_sinks_retry_is_the_same_report(sink):
    tried, write = [], sink.write_report
    sink.write_report = lambda report: (tried.append(report), write(report))
    sink.error = ConnectionError()
    with callback(sink, flush_interval=SOON) as handler:
        ping(handler)
        until(lambda: tried)
        ping(handler)
        until(lambda: len(tried) >= 3)
        sink.error = None
        until(lambda: len(sink.samples) == 2)
    assert trials(sink.reports) == {"": [0], "part2": [1]}
    assert all(report is tried[0] for report in tried[:-1])


@pytest.fixture
def small_files(monkeypatch):
    monkeypatch.setattr(_codec, "MAX_REPORT_BYTES", 3000)


@pytest.mark.parametrize("interval", [SOON, 3600, None])
def test_a_batch_that_outgrows_a_file_goes_on_in_numbered_parts(tmp_path, small_files, interval):
    with callback(FileSink(tmp_path), flush_interval=interval) as handler:
        for _ in range(12):
            ping_and_wait(handler, tmp_path) if interval == SOON else ping(handler)
    parts = trials(load(tmp_path))
    assert list(parts) == ["", *(f"part{number}" for number in range(2, len(parts) + 1))] != [""]
    assert [index for part in parts.values() for index in part] == list(range(12))


@pytest.mark.parametrize("seed", range(8))
def test_each_sample_is_stored_once_through_faults_moves_splits_and_flushes(tmp_path, disk, small_files, seed):
    rng, runs, sink = random.Random(seed), 0, FileSink(tmp_path / "out", create=True)
    with callback(sink, batch_size=rng.choice([2, 5, 100]), flush_interval=0.001) as handler:
        for _ in range(60):
            disk.fails = rng.choice([None, None, "file", "directory"])
            ping(handler, count := rng.randint(0, 2))
            runs += count
            time.sleep(rng.random() / 300)
            if rng.random() < 0.3:
                ship(sink.directory, tmp_path / "shipped")
            if rng.random() < 0.05:
                disk.fails = None
                handler.flush()
        disk.fails = None
    assert indexes(tmp_path) == list(range(runs))


@pytest.mark.parametrize(
    "value", [0, -1, math.nan, math.inf, 10**400, True, "1", "AUTO", [1]], ids=lambda v: f"{v}"[:5]
)
def test_a_bad_interval_is_refused_at_once(sink, value):
    with pytest.raises(ConfigurationError, match="flush_interval must be seconds"):
        callback(sink, flush_interval=value)


PRELUDE = """
import os, pathlib, socket, sys, time
from langchain_core.runnables import RunnableLambda
from langchain_tidegate import EvalReportCallback
from tidegate.reports import FileSink

handler = EvalReportCallback(FileSink(sys.argv[1]), suite="s", target="t")
agent, options = RunnableLambda(str), lambda name: {"callbacks": [handler], "metadata": {"tidegate_scenario": name}}
"""

FORKS = """
def serve(name):
    agent.invoke(1, options(name))
    while not any(f'"{name}"' in path.read_text() for path in pathlib.Path(sys.argv[1]).glob("*.json")):
        time.sleep(0.01)

serve("before")
child = os.fork()
serve("parent" if child else "child")
child and os.wait()
os._exit(0)
"""


def test_a_child_forked_in_mid_batch_has_a_batch_of_its_own(tmp_path):
    subprocess.run([sys.executable, "-W", "ignore", "-c", PRELUDE + FORKS, tmp_path], check=True, timeout=120)
    batches = [[sample.scenario_id for sample in report.samples] for report in load(tmp_path)]
    assert batches == [["before", "parent"], ["child"]]


SERVES = """
import uvicorn

async def app(scope, receive, send):
    await agent.ainvoke(1, options(scope["path"]))
    await send({"type": "http.response.start", "status": 204})
    await send({"type": "http.response.body"})

uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="error")).run([socket.socket(fileno=int(sys.argv[2]))])
"""


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_thirty_runs_under_uvicorn_outlast_a_signal_once_each(tmp_path, stop):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-c", PRELUDE + SERVES, tmp_path, str(listener.fileno())]
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = subprocess.Popen(command, pass_fds=[listener.fileno()])
    with server, httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
        try:
            for number in range(30):
                assert client.get(f"/{number:02}").status_code == 204
            until(lambda: len(indexes(tmp_path)) >= 30)
            server.send_signal(stop)
            server.wait(60)
        finally:
            server.kill()
    (report,) = load(tmp_path)
    assert [sample.scenario_id for sample in report.samples] == [f"/{number:02}" for number in range(30)]
