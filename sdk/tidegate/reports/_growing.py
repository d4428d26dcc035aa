"""A report on disk that gains samples. Its file is replaced atomically, and is never brought back once it has gone."""

import ctypes
import os
import sys
from collections import Counter
from pathlib import Path
from typing import TypeGuard

from tidegate.reports._codec import write_document, write_sample
from tidegate.reports._files import FileSink, Sink, file_name, rename
from tidegate.reports._report import Report, Sample, StatusCount, Summary

_WRITE_REPORT = FileSink.write_report
_RENAME_EXCHANGE = 2
_renameat2 = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None


def can_grow(sink: Sink) -> TypeGuard[FileSink]:
    """Whether `sink` is a `FileSink` with its own `write_report`. An override must be given each sample once."""
    return isinstance(sink, FileSink) and getattr(sink.write_report, "__func__", None) is _WRITE_REPORT


class GrowingReport:
    """One file of a `FileSink`. A sample is encoded once, so that a rewrite costs little more than copying bytes."""

    def __init__(self, sink: FileSink, report_id: str) -> None:
        self.id = report_id
        self.size = 0
        """The bytes in the file, or 0 until it is first written."""
        self._sink = sink
        self._heading: Report | None = None
        self._samples: dict[tuple[str, int], bytes] = {}

    def holds(self, sample: Sample) -> bool:
        """Whether the sample reached the file. It may have even if `add` raised, as when only the last sync failed."""
        return _key(sample) in self._samples

    def add(self, report: Report) -> bool:
        """Add the samples of a valid report with this id, suite, target and evaluators. Those it holds are skipped.

        Returns False, having written nothing, if someone has moved or deleted the file. Raises as the sink does.
        """
        new = [sample for sample in report.samples if not self.holds(sample)]
        heading = _joined_heading(self._heading, report, new)
        samples = self._samples | {_key(sample): write_sample(sample) for sample in new}
        document = write_document(heading, [samples[key] for key in sorted(samples)])

        def put_in_place(temporary: Path, final: Path, directory: int | None) -> bool:
            if placed := (_rename_over if self.size else rename)(temporary, final, directory):
                self._heading, self._samples, self.size = heading, samples, len(document)
            return placed

        self._sink._write_document(file_name(self.id), document, put_in_place)
        return self._samples is samples


def _key(sample: Sample) -> tuple[str, int]:
    return sample.scenario_id, sample.trial_index


def _joined_heading(earlier: Report | None, report: Report, new: list[Sample]) -> Report:
    """All but the samples of the report that has `earlier`'s samples and the `new` ones from `report`."""
    if earlier is None:
        return report.model_copy(update={"samples": ()})
    statuses = Counter({each.status: each.count for each in earlier.summary.assessments})
    statuses.update(assessment.status for sample in new for assessment in sample.assessments)
    summary = Summary(
        samples=earlier.summary.samples + len(new),
        target_errors=earlier.summary.target_errors + sum(sample.target_error is not None for sample in new),
        assessments=tuple(StatusCount(status=status, count=count) for status, count in statuses.items()),
    )
    started_at, ended_at = min(earlier.started_at, report.started_at), max(earlier.ended_at, report.ended_at)
    # A report of nothing but target errors names no target and no evaluators.
    assessed = earlier if earlier.target else report
    return assessed.model_copy(
        update={"samples": (), "summary": summary, "started_at": started_at, "ended_at": ended_at}
    )


def _rename_over(temporary: Path, final: Path, directory: int | None) -> bool:
    """The `Rename` that declines unless a file has the final name. Whoever took the file away has its samples."""
    if _swap(temporary, final, directory):
        return True
    try:
        os.stat(final, dir_fd=directory)
    except FileNotFoundError:
        return False
    return rename(temporary, final, directory)


def _swap(first: Path, second: Path, directory: int | None) -> bool:
    """Swap two files, if both exist and the system can. Unlike a look and a rename, it leaves no gap for a move."""
    if _renameat2 is None or directory is None:
        return False
    return bool(_renameat2(directory, bytes(first), directory, bytes(second), _RENAME_EXCHANGE) == 0)
