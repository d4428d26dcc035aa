"""Collects samples into batches and writes them to a sink, when a batch ends or a sample has waited long enough.

A batch has one id, fixed before its first sample, by which transcripts are found. A `FileSink` keeps it in one file,
which grows. Where a batch takes several reports, the later ones are named `<id>.part2`, `<id>.part3` and so on: a sink
that cannot replace a report was written to early, the batch was too large, or its file was taken away.
"""

import math
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Literal

from tidegate import ConfigurationError
from tidegate._telemetry import warn
from tidegate.evals._assessor import Assessor, new_report_id
from tidegate.evals._errors import describe_error
from tidegate.reports import Report, ReportError, ReportTooLargeError, Sample, Sink, Timestamp
from tidegate.reports._growing import GrowingReport, can_grow

FlushInterval = float | Literal["auto"] | None

_FILE_SECONDS = 1.0
"""The flush interval of a `FileSink`. It leaves another second for the disk."""
_REWRITE_BYTES_PER_SECOND = 16 * 1024 * 1024
"""A file so large that rewriting it would pass this rate is rewritten less often."""
_MAX_RETRY_SECONDS = 30.0
_MAX_INTERVAL = 86_400


def checked_interval(value: FlushInterval, sink: Sink) -> float:
    """The seconds for which a finished run may stay unwritten, which are infinite if there is no such limit."""
    if isinstance(value, str) and value == "auto":
        return _FILE_SECONDS if can_grow(sink) else math.inf
    if value is None:
        return math.inf
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= _MAX_INTERVAL:
        raise ConfigurationError(
            f"flush_interval must be seconds, above 0 and at most {_MAX_INTERVAL:,}. Pass None to write only whole "
            "batches, or batch_size=1 to write each run at once."
        )
    return value


@dataclass(eq=False)
class _Batch:
    id: str = field(default_factory=new_report_id)
    samples: int = 0
    reports: int = 0
    file: GrowingReport | None = None
    """The report on disk that later samples are added to."""

    def next_report_id(self) -> str:
        self.reports += 1
        return self.id if self.reports == 1 else f"{self.id}.part{self.reports}"


@dataclass(eq=False)
class _Piece:
    """Samples of one batch that go to the sink together."""

    batch: _Batch
    samples: list[Sample]
    started_at: int
    report: Report | None = None
    """Kept for a retry, so that a write that failed after storing it cannot count its samples twice."""


class BatchWriter:
    """Writes samples to `sink` in batches, and keeps those that fail for a retry. Not thread-safe."""

    def __init__(self, sink: Sink, assessor: Assessor, *, batch_size: int, max_pending: int, interval: float) -> None:
        self._sink = sink
        self._assessor = assessor
        self._batch_size = batch_size
        self._max_pending = max_pending
        self._interval = interval
        self._batch: _Batch | None = None
        self._newest: _Piece | None = None
        self._unwritten: deque[_Piece] = deque()
        self._not_before = -math.inf
        self._retry_seconds = 0.0
        self.due = math.inf
        """When to call `write_if_due`, by `time.monotonic`. It is infinite while nothing is waiting."""
        self.dropped = 0
        """How many samples were given up because too many were waiting to be written."""

    def batch_id(self) -> str:
        """The id of the batch that the next sample goes into. Only `add` and `end_batch` change it."""
        return self._open_batch().id

    def add(self, sample: Sample, started_at: int, finished: float) -> None:
        """Add a run's sample, and write if it fills the batch.

        The run began at `started_at`, in Unix nanoseconds, and ended at `finished`, by `time.monotonic`.
        """
        batch = self._open_batch()
        piece = self._newest = self._newest or _Piece(batch, [], started_at)
        piece.samples.append(sample)
        piece.started_at = min(piece.started_at, started_at)
        batch.samples += 1
        # In a backlog every sample is overdue, and without a pause between writes each would cost one.
        self.due = min(self.due, max(finished + self._interval, self._not_before))
        if batch.samples >= self._batch_size:
            self.end_batch()

    def end_batch(self) -> BaseException | None:
        """Write everything, oldest first. If the sink fails, log it, keep the rest and return its error."""
        self._batch = None
        self._queue_newest()
        if (error := self._write()) is not None:
            self._log(error)
        return error

    def write_if_due(self) -> None:
        """Write everything if a sample has waited for the flush interval, or a retry is due. The batch goes on."""
        if time.monotonic() < self.due:
            return
        was_failing, dropped = bool(self._retry_seconds), self.dropped
        # While the sink is failing, new samples stay together, so that its recovery does not take a write for each try.
        if (error := self._write()) is None:
            self._queue_newest()
            error = self._write()
        if error is not None and (not was_failing or self.dropped > dropped):
            self._log(error)

    def _open_batch(self) -> _Batch:
        self._batch = self._batch or _Batch()
        return self._batch

    def _queue_newest(self) -> None:
        if self._newest is not None:
            self._unwritten.append(self._newest)
            self._newest = None

    def _write(self) -> BaseException | None:
        """Write the queued pieces up to the first that fails, and work out when to write next."""
        if not self._unwritten:
            return None
        began, error = time.monotonic(), None
        while self._unwritten and error is None:
            error = self._write_piece(self._unwritten.popleft())
        size = self._batch.file.size if self._batch and self._batch.file else 0
        self._not_before = began + max(self._interval / 2, size / _REWRITE_BYTES_PER_SECOND)
        if error is None or not (self._unwritten or self._newest):
            self._retry_seconds, self.due = 0.0, math.inf
        else:
            self._retry_seconds = max(self._interval, min(2 * self._retry_seconds, _MAX_RETRY_SECONDS))
            self.due = time.monotonic() + self._retry_seconds
        return error

    def _write_piece(self, piece: _Piece) -> BaseException | None:
        try:
            if not self._add_to_file(piece):
                self._write_report(piece)
        except ReportTooLargeError as error:
            if len(piece.samples) == 1:  # No retry can help, and it would hold up all later reports.
                self.dropped += 1
                return error
            self._split(piece)
        except BaseException as error:
            self._keep_for_retry(piece)
            return error
        return None

    def _add_to_file(self, piece: _Piece) -> bool:
        """Add the piece to its batch's file, if there is one that can take it. Return whether all of it is stored."""
        if (file := piece.batch.file) is None:
            return False
        try:
            if can_grow(self._sink) and file.add(self._report(piece, file.id)):
                return True
        except ReportTooLargeError:
            pass
        piece.batch.file = None
        piece.samples = [sample for sample in piece.samples if not file.holds(sample)]
        return not piece.samples

    def _write_report(self, piece: _Piece) -> None:
        """Write the piece as a new report of its batch."""
        piece.report = piece.report or self._report(piece, piece.batch.next_report_id())
        if self._interval == math.inf or not can_grow(self._sink):
            self._sink.write_report(piece.report)
            return
        file = GrowingReport(self._sink, piece.report.id)
        try:
            file.add(piece.report)
        finally:
            if file.size:
                piece.batch.file, piece.report = file, None

    def _report(self, piece: _Piece, report_id: str) -> Report:
        return self._assessor.report(piece.samples, Timestamp(unix_nanos=piece.started_at), report_id)

    def _split(self, piece: _Piece) -> None:
        middle = len(piece.samples) // 2
        first = _Piece(piece.batch, piece.samples[:middle], piece.started_at)
        first.report = piece.report and self._report(first, piece.report.id)
        self._unwritten.extendleft([_Piece(piece.batch, piece.samples[middle:], piece.started_at), first])

    def _keep_for_retry(self, piece: _Piece) -> None:
        self._unwritten.appendleft(piece)
        kept = sum(len(each.samples) for each in self._unwritten)
        while kept > self._max_pending:
            oldest = len(self._unwritten.popleft().samples)
            self.dropped += oldest
            kept -= oldest

    def _log(self, error: BaseException) -> None:
        # Only our own errors are known to be free of content and credentials.
        cause = str(error) if isinstance(error, ReportError) else describe_error(error)
        warn(
            "evals",
            "A report could not be written (%s). %d samples are kept for the next write, and %d were dropped.",
            cause,
            sum(len(piece.samples) for piece in (*self._unwritten, self._newest) if piece),
            self.dropped,
            level="ERROR",
        )
