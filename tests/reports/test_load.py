import os
import threading
import tracemalloc

import pytest

from tests.reports.helpers import report
from tidegate.reports import FileSink, MalformedReportError, ReadError, ReportTooLargeError, aload, encode, load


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
