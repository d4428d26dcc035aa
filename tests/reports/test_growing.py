import os
import random

import pytest

from tests.reports.helpers import sample
from tidegate.reports import FileSink, Report, Timestamp, _files, _growing, encode, load
from tidegate.reports._growing import GrowingReport

AWKWARD = ["a", "é", "<b>&\u2028", ',"samples":[]', "%s", "\\"]


@pytest.fixture(params=["swap", "no swap", "no directory descriptors"])
def file(request, tmp_path, monkeypatch):
    """A report that is not yet written, on each kind of system."""
    if request.param == "no swap":
        monkeypatch.setattr(_growing, "_renameat2", None)
    if request.param == "no directory descriptors":
        monkeypatch.setattr(_files, "_OPENS_DIRECTORIES", False)
    return GrowingReport(FileSink(tmp_path), "run")


def build(samples, start=1, end=2):
    times = {"started_at": Timestamp(unix_nanos=start), "ended_at": Timestamp(unix_nanos=end)}
    return Report.build(samples, id="run", suite=',"samples":[] %s <', target="agent@1", **times)


@pytest.mark.parametrize("seed", range(6))
def test_the_file_always_has_the_bytes_of_the_whole_report(file, tmp_path, seed):
    rng, samples, starts, ends = random.Random(seed), [], [], []
    for step in range(8):
        outcomes = ["crash"] if step % 3 == seed % 3 else ["pass", "fail", "error", "crash"]
        new = [sample(rng.choice(AWKWARD), rng.choice(outcomes), 4 * step + n) for n in range(rng.randint(1, 4))]
        starts.append(rng.randint(1, 100))
        ends.append(rng.randint(100, 200))
        assert file.add(build([*samples[-rng.randint(1, 2) :], *new], starts[-1], ends[-1]))
        samples += new
        assert [path.read_bytes() for path in tmp_path.iterdir()] == [encode(build(samples, min(starts), max(ends)))]


def test_a_file_taken_while_the_next_is_being_written_is_not_brought_back(file, tmp_path, monkeypatch):
    first, second = sample("first"), sample("second")
    file.add(build([first]))
    monkeypatch.setattr(os, "fsync", lambda _: (tmp_path / "run.json").unlink())
    assert not file.add(build([second]))
    assert (file.holds(first), file.holds(second), list(tmp_path.iterdir())) == (True, False, [])


def test_a_swap_has_no_step_at_which_a_move_could_go_unseen(tmp_path, monkeypatch):
    file = GrowingReport(FileSink(tmp_path), "run")
    file.add(build([sample("first")]))
    monkeypatch.setattr(os, "replace", lambda *args, **options: pytest.fail("the file may have gone since the look"))
    assert file.add(build([sample("second")]))
    assert len(load(tmp_path)[0].samples) == 2
