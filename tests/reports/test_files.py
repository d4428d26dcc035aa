import asyncio
import errno
import os
import pickle
import signal
import stat
import subprocess
import sys
import textwrap
import threading
import traceback
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.reports.helpers import CANARY, report
from tidegate.reports import (
    DirectoryError,
    EncodeError,
    FileSink,
    InvalidReportIDError,
    MalformedReportError,
    PathEscapeError,
    ReadError,
    ReportTooLargeError,
    Sink,
    WriteError,
    _files,
    aload,
    encode,
    load,
)

OLD, NEW = report({"old": "pass"}), report({"new": "fail"})


@pytest.fixture(params=["directory descriptors", "no directory descriptors"])
def sink(request, tmp_path, monkeypatch):
    """A sink that holds `OLD`, on each kind of system."""
    if request.param == "no directory descriptors":
        monkeypatch.setattr(_files, "_OPENS_DIRECTORIES", False)
    sink = FileSink(tmp_path / "reports", create=True)
    sink.write_report(OLD)
    return sink


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def start(directory, script):
    """Run `script` in another process, in `directory`, with a `sink` for it."""
    prelude = "import os, sys; from tests.reports.helpers import report; from tidegate.reports import *\n"
    prelude += "os.chdir(sys.argv[1]); sink = FileSink('.')\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(script), directory]
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, text=True)


def test_a_report_replaces_the_one_with_its_id(sink):
    path = sink.write_report(NEW)
    assert isinstance(sink, Sink)
    assert path == sink.directory / "run.json"
    assert contents(sink.directory) == {"run.json": encode(NEW)}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_the_file_is_synced_before_the_rename_and_the_directory_after(tmp_path, monkeypatch):
    steps = []
    monkeypatch.setattr(os, "fsync", lambda fd: steps.append((stat.S_ISDIR(os.fstat(fd).st_mode), path.exists())))
    path = tmp_path / "run.json"
    FileSink(tmp_path).write_report(OLD)
    assert steps[-2:] == [(False, False), (True, True)]


def test_the_directory_must_exist_unless_it_may_be_made(tmp_path):
    with pytest.raises(DirectoryError, match="create=True"):
        FileSink(tmp_path / "a" / "b")
    path = FileSink(tmp_path / "a" / "b", create=True).write_report(OLD)
    for create in (True, False):
        with pytest.raises(DirectoryError, match="not a directory"):
            FileSink(path, create=create)


@pytest.mark.parametrize("path", ["", "a\0b"])
def test_an_unset_variable_is_not_the_working_directory(path):
    with pytest.raises(DirectoryError, match="empty or holds a NUL"):
        FileSink(path)


def test_a_relative_directory_does_not_move_with_the_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sink = FileSink("reports", create=True)
    monkeypatch.chdir(tmp_path / "reports")
    sink.write_report(OLD)
    assert load(tmp_path / "reports") == [OLD]


@pytest.mark.parametrize("name", ["", ".", "..", f"../{CANARY}", f"{CANARY}\\b", f"{CANARY}\0", "é" * 100 + "x"])
def test_an_id_that_cannot_name_a_file_is_refused_and_withheld(tmp_path, name):
    with pytest.raises(InvalidReportIDError) as caught:
        FileSink(tmp_path).write_report(OLD.model_copy(update={"id": name}))
    assert CANARY not in repr(caught.value)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("name", ["é" * 100, "a b@1", "...", ".hidden"])
def test_any_other_id_is_written(tmp_path, name):
    assert load(FileSink(tmp_path).write_report(report(id=name)))[0].id == name


def test_an_invalid_report_leaves_the_old_file(sink):
    with pytest.raises(EncodeError):
        sink.write_report(NEW.model_copy(update={"suite": ""}))
    assert contents(sink.directory) == {"run.json": encode(OLD)}


@pytest.mark.parametrize("step", ["write", "fsync", "replace"])
@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device", CANARY), KeyboardInterrupt()])
def test_a_failure_at_any_step_leaves_only_the_old_file(sink, monkeypatch, step, failure):
    def fail(*args, **options):
        raise failure

    with monkeypatch.context() as patch:
        patch.setattr(os, step, fail)
        with pytest.raises(WriteError if isinstance(failure, OSError) else KeyboardInterrupt) as caught:
            sink.write_report(NEW)
    assert CANARY not in str(caught.value)
    assert caught.value.__context__ is None
    assert contents(sink.directory) == {"run.json": encode(OLD)}


@pytest.mark.parametrize("step", ["write", "fsync", "replace"])
@pytest.mark.parametrize(("number", "kind"), [(errno.ENOSPC, OSError), (errno.EACCES, PermissionError)])
def test_code_can_tell_a_full_disk_from_a_denied_write_and_never_the_reports_id(sink, monkeypatch, step, number, kind):
    def fail(*args, **options):
        raise OSError(number, os.strerror(number), f"{CANARY}.json", None, f"{CANARY}.json")

    with monkeypatch.context() as patch:
        patch.setattr(os, step, fail)
        with pytest.raises(WriteError) as caught:
            sink.write_report(report(id=CANARY))
    stored = pickle.dumps(caught.value)
    for error in (caught.value, pickle.loads(stored)):
        assert (error.errno, error.directory) == (number, sink.directory)
    cause = caught.value.__cause__
    assert (type(cause), cause.errno, cause.strerror) == (kind, number, os.strerror(number))
    assert (cause.__context__, cause.__traceback__) == (None, None)
    assert CANARY not in "".join(traceback.format_exception(caught.value)) + stored.decode("latin-1")


def test_every_failure_of_the_file_system_names_its_directory_and_number(tmp_path):
    def failure(kind, call):
        with pytest.raises(kind) as caught:
            call()
        assert caught.value.__context__ is None
        copy = pickle.loads(pickle.dumps(caught.value))
        cause = caught.value.__cause__
        assert (str(copy), copy.errno) == (str(caught.value), cause and cause.errno)
        return copy.errno, copy.directory

    assert failure(ReadError, lambda: load(tmp_path)) == (None, tmp_path)
    assert failure(ReadError, lambda: load(tmp_path / "typo.json")) == (errno.ENOENT, tmp_path)
    assert failure(DirectoryError, lambda: FileSink(tmp_path / "a")) == (errno.ENOENT, tmp_path / "a")
    sink = FileSink(tmp_path)
    file = sink.write_report(report(id="file"))
    assert failure(DirectoryError, lambda: FileSink(file)) == (errno.ENOTDIR, file)
    (tmp_path / "run.json").mkdir()
    assert failure(WriteError, lambda: sink.write_report(OLD)) == (errno.EISDIR, tmp_path)
    (tmp_path / "out.json").symlink_to("../out")
    assert failure(PathEscapeError, lambda: sink.write_report(report(id="out"))) == (None, tmp_path)


FAULTS = {
    "File too large": "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))",
    # Root may write anywhere, so that process gives it up. Its directory is then out of reach, or only read-only.
    "Permission denied": "os.chmod('.', 0o555); os.geteuid() == 0 and os.setuid(65534)",
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_disk_that_fills_part_way_or_a_read_only_directory(tmp_path, cause):
    FileSink(tmp_path).write_report(OLD)
    script = f"""
        {FAULTS[cause]}
        try:
            sink.write_report(report())
        except (DirectoryError, WriteError) as error:
            print(error, os.strerror(error.errno))
    """
    assert start(tmp_path, script).communicate()[0].count(cause) == 2
    tmp_path.chmod(0o700)
    assert contents(tmp_path) == {"run.json": encode(OLD)}


def test_a_kill_in_mid_write_leaves_the_old_file_and_no_other_batch(tmp_path):
    FileSink(tmp_path).write_report(OLD)
    script = """
        write = os.write
        os.write = lambda file, data: (write(file, data[:100]), os.kill(os.getpid(), 9))
        sink.write_report(report())
    """
    with start(tmp_path, script) as process:
        assert process.wait() == -signal.SIGKILL
    assert load(tmp_path) == [OLD]


def test_a_reader_sees_only_whole_files_while_processes_write(tmp_path):
    FileSink(tmp_path).write_report(OLD)
    script = """
        large = report({{str(n): "pass" for n in range(100 + {0})}})
        for turn in range(15):
            sink.write_report(large)
            sink.write_report(report(id=f"own-{0}-{{turn}}"))
    """
    writers = [start(tmp_path, script.format(number)) for number in range(3)]
    for writer in writers:
        with writer:
            while writer.poll() is None:
                assert len(load(tmp_path / "run.json")[0].samples) in {1, 100, 101, 102}
                threading.Event().wait(0.005)
        assert writer.returncode == 0
    assert len(load(tmp_path)) == len(contents(tmp_path)) == 46


def test_threads_share_a_sink(sink):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: sink.write_report(report(id=str(number % 5))), range(40)))
    assert len(load(sink.directory)) == len(contents(sink.directory)) == 6


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_never_carries_a_write_outside(sink, tmp_path, exists):
    outside = tmp_path / "outside"
    outside.mkdir()
    if exists:
        (outside / "file").write_bytes(b"mine")
    (sink.directory / f"{CANARY}.json").symlink_to("../outside/file")
    with pytest.raises(PathEscapeError) as caught:
        sink.write_report(report(id=CANARY))
    assert CANARY not in str(caught.value)
    assert contents(outside) == ({"file": b"mine"} if exists else {})


def test_a_link_within_the_directory_is_replaced_and_not_followed(sink):
    (sink.directory / "latest.json").symlink_to("run.json")
    sink.write_report(report(id="latest"))
    assert contents(sink.directory) == {"run.json": encode(OLD), "latest.json": encode(report(id="latest"))}


def test_the_directory_may_be_a_link_but_not_turn_into_one(sink, tmp_path):
    (tmp_path / "link").symlink_to(sink.directory)
    FileSink(tmp_path / "link").write_report(NEW)
    moved = sink.directory.rename(tmp_path / "moved")
    sink.directory.symlink_to(moved)
    with pytest.raises(PathEscapeError):
        sink.write_report(OLD)
    assert load(moved) == [NEW]


async def test_awrite_report_writes(sink):
    assert load(await sink.awrite_report(NEW)) == [NEW]


async def test_a_cancelled_write_leaves_only_the_old_file(sink, monkeypatch):
    syncing, carry_on = threading.Event(), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda file: (syncing.set(), carry_on.wait(30)))
    writing = asyncio.create_task(sink.awrite_report(NEW))
    await asyncio.to_thread(syncing.wait, 30)
    writing.cancel()
    await asyncio.sleep(0)
    carry_on.set()
    with pytest.raises(asyncio.CancelledError):
        await writing
    assert contents(sink.directory) == {"run.json": encode(OLD)}


async def test_a_directory_gives_its_reports_in_order_of_name(tmp_path):
    batches = [report(id="a"), report(id="b")]
    for batch in reversed(batches):
        FileSink(tmp_path).write_report(batch)
    (tmp_path / "b.json").rename(tmp_path / "b.JSON")
    for stray in ("._a.json", "notes.txt", ".tidegate-1.tmp"):
        (tmp_path / stray).write_text("not a report")
    FileSink(tmp_path / "older.json", create=True).write_report(report(id="c"))
    os.mkfifo(tmp_path / "pipe.json")
    assert load(tmp_path) == await aload(str(tmp_path)) == batches


def test_a_batch_whose_id_starts_with_a_dot_counts_and_a_hidden_copy_does_not(tmp_path):
    path = FileSink(tmp_path).write_report(batch := report(id=".shard"))
    (tmp_path / ".backup.json").write_bytes(path.read_bytes())
    assert load(tmp_path) == [batch]


def test_one_bad_file_fails_the_directory_and_is_named(tmp_path):
    FileSink(tmp_path).write_report(report())
    (tmp_path / "z\x1b.json").write_text("{\n oops")
    with pytest.raises(MalformedReportError, match=r"z\\x1b.json: malformed report: invalid JSON \(line 2") as caught:
        load(tmp_path)
    assert (caught.value.path, caught.value.__context__) == (str(tmp_path / "z\x1b.json"), None)


def test_nothing_to_read_is_an_error(tmp_path):
    with pytest.raises(ReadError, match=r"holds no \*.json"):
        load(tmp_path)
    with pytest.raises(ReadError, match="typo: cannot be read: No such file"):
        load(tmp_path / "typo")
    (tmp_path / "shard.json").symlink_to("gone")
    with pytest.raises(ReadError, match=r"shard\.json"):
        load(tmp_path)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(2**32)
    tracemalloc.start()
    with pytest.raises(ReportTooLargeError) as caught:
        load(tmp_path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert caught.value.size == 2**32
    assert peak < 2**20


def test_a_pipe_is_read_and_an_endless_stream_is_cut_off(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[encode(report())], daemon=True).start()
    assert load(pipe) == [report()]
    with pytest.raises(ReportTooLargeError):
        load("/dev/zero")
