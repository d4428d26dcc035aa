"""Turns the outcome of a run into a sample, and samples into a report."""

import logging
import secrets
from collections.abc import Iterable

from tidegate import ConfigurationError
from tidegate.evals._arguments import checked_name
from tidegate.evals._errors import describe
from tidegate.evals._observation import Observation
from tidegate.evals._panel import Panel
from tidegate.evals._run_summary import summarize
from tidegate.evals._threads import Awaiter
from tidegate.reports import Report, Sample, TargetErrorClass, Timestamp

logger = logging.getLogger("tidegate.evals")


class Assessor:
    """The settings that all samples of a report share, checked once."""

    def __init__(self, *, suite: str, target: str, panel: Panel, hash_key: bytes | str | None) -> None:
        self._suite = checked_name(suite, "suite")
        self._target = checked_name(target, "target")
        self.panel = panel
        if hash_key is not None and not (isinstance(hash_key, bytes | str) and hash_key):
            raise ConfigurationError("hash_key must be a secret, as bytes or text, or None to write no hashes.")
        self._hash_key = hash_key.encode(errors="surrogatepass") if isinstance(hash_key, str) else hash_key

    def sample(self, scenario_id: str, trial: int, outcome: Observation | TargetErrorClass, awaiter: Awaiter) -> Sample:
        """The sample for one run. Whatever the evaluators do, it does not raise."""
        if isinstance(outcome, Observation):
            try:
                summary = summarize(outcome, self._hash_key)
            except Exception as error:
                logger.warning("A run could not be measured: %s.", describe(error))
                outcome = TargetErrorClass.INVALID_OBSERVATION
            else:
                assessments = (summary, *self.panel.assess(outcome, awaiter))
                return Sample(scenario_id=scenario_id, trial_index=trial, assessments=assessments)
        return Sample(scenario_id=scenario_id, trial_index=trial, target_error=outcome)

    def report(self, samples: Iterable[Sample], started_at: Timestamp, report_id: str | None = None) -> Report:
        """A report that ends now. The default id sorts by time, and its random part keeps processes apart."""
        ended_at = max(started_at, Timestamp.now())  # The clock may have been set back.
        report_id = report_id or f"{ended_at.to_datetime():%Y%m%dT%H%M%S%fZ}-{secrets.token_hex(8)}"
        return Report.build(
            samples, id=report_id, suite=self._suite, target=self._target, started_at=started_at, ended_at=ended_at
        )
