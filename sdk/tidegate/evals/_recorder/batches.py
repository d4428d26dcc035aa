"""Gathers samples into reports and writes them, keeping those that cannot be written yet."""

import logging
from collections import deque

from tidegate.evals._assessor import Assessor
from tidegate.evals._errors import describe
from tidegate.reports import Report, ReportError, ReportTooLargeError, Sample, Sink, Timestamp

logger = logging.getLogger("tidegate.evals")


class Batches:
    """For one thread at a time."""

    def __init__(self, sink: Sink, assessor: Assessor, *, batch_size: int, max_pending: int) -> None:
        self._sink = sink
        self._assessor = assessor
        self._batch_size = batch_size
        self._max_pending = max_pending
        self._samples: list[Sample] = []
        self._started_at = 0
        # A retry keeps the report's id, so a write that failed after storing it cannot count its samples twice.
        self._unwritten: deque[Report] = deque()
        self.dropped = 0
        """How many samples were given up because too many were waiting to be written."""

    def add(self, sample: Sample, started_at: int) -> None:
        """Add the sample of a run that began at this Unix time in nanoseconds, and write if it fills the batch."""
        self._started_at = min(self._started_at, started_at) if self._samples else started_at
        self._samples.append(sample)
        if len(self._samples) >= self._batch_size:
            self.write()

    def write(self) -> BaseException | None:
        """Write everything, oldest first. If the sink fails, log it, keep the rest and return its error."""
        samples, self._samples = self._samples, []
        if samples:
            self._unwritten.append(self._assessor.report(samples, Timestamp(unix_nanos=self._started_at)))
        while self._unwritten:
            report = self._unwritten.popleft()
            try:
                self._sink.write_report(report)
            except BaseException as error:
                if isinstance(error, ReportTooLargeError) and len(report.samples) > 1:
                    self._split(report)
                    continue
                self._keep(report, error)
                return error
        return None

    def _split(self, report: Report) -> None:
        middle = len(report.samples) // 2
        for half in (report.samples[middle:], report.samples[:middle]):
            self._unwritten.appendleft(self._assessor.report(half, report.started_at))

    def _keep(self, report: Report, error: BaseException) -> None:
        if isinstance(error, ReportTooLargeError):  # No retry can help, and it would hold up all later reports.
            self.dropped += len(report.samples)
        else:
            self._unwritten.appendleft(report)
        kept = sum(len(each.samples) for each in self._unwritten)
        while kept > self._max_pending:
            oldest = len(self._unwritten.popleft().samples)
            self.dropped += oldest
            kept -= oldest
        # Only our own errors are known to be free of content and credentials.
        cause = str(error) if isinstance(error, ReportError) else describe(error)
        logger.error(
            "A report could not be written (%s). %d samples are kept for the next write, and %d were dropped.",
            cause,
            kept,
            self.dropped,
        )
