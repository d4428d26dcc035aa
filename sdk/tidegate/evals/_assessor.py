"""Turns a run into a sample, and samples into a report, for both the runner and the recorder."""

import os
import secrets
from collections.abc import Iterable
from typing import NamedTuple

from tidegate import ConfigurationError
from tidegate._telemetry import Event, SpanRef, emit, is_heard, warn
from tidegate.evals._concurrency import Waiter
from tidegate.evals._errors import checked_name, describe_error
from tidegate.evals._evaluator_set import EvaluatorSet
from tidegate.evals._measure import hash_scenario, is_verdict, measure
from tidegate.evals._observation import Observation
from tidegate.evals._scenarios import Scenario
from tidegate.evals._transcripts import TranscriptWriter
from tidegate.reports import Assessment, Report, Sample, TargetErrorClass, Timestamp


class Outcome(NamedTuple):
    """How a run ended. One that crashed has an `error`, and may have the observation of what it did until then."""

    observation: Observation | None = None
    error: BaseException | TargetErrorClass | None = None
    span: SpanRef | None = None
    account: str | None = None
    """The caller's, if telemetry asks for it."""
    scenario_hash: str = ""


class Assessor:
    """Builds samples and reports, and passes each sample to the transcripts and to telemetry."""

    def __init__(
        self,
        *,
        suite: str,
        target: str,
        evaluators: EvaluatorSet,
        hash_key: bytes | str | None,
        transcripts: str | os.PathLike[str] | None = None,
    ) -> None:
        self._suite = checked_name(suite, "suite")
        self._target = checked_name(target, "target")
        self.evaluators = evaluators
        if hash_key is not None and not (isinstance(hash_key, bytes | str) and hash_key):
            raise ConfigurationError("hash_key must be a secret, as bytes or text, or None to write no hashes.")
        self._hash_key = hash_key.encode(errors="surrogatepass") if isinstance(hash_key, str) else hash_key
        self._transcripts = None if transcripts is None else TranscriptWriter(transcripts)

    def reads_content(self, *, crashed: bool) -> bool:
        """Whether anything reads the conversation of such a run."""
        return self._transcripts is not None or (bool(self.evaluators) and not crashed)

    def reads_crashes(self) -> bool:
        """Whether anything reads the observation of a run that crashed. Its sample has only the error's class."""
        return self._transcripts is not None or is_heard("evals", "DEBUG")

    def scenario_hash(self, scenario: Scenario) -> str:
        """What tells an edited scenario from the same one. It is empty without a key, or if it cannot be worked out."""
        try:
            return hash_scenario(scenario, self._hash_key) if self._hash_key else ""
        except Exception as error:
            warn(
                "evals",
                "The scenario %r has no hash, so edits to it will not show: %s.",
                scenario.id,
                describe_error(error),
            )
            return ""

    def sample(self, report_id: str, scenario_id: str, trial: int, outcome: Outcome, waiter: Waiter) -> Sample:
        """The sample for one run, content included. An evaluator's failure becomes a status and is never raised."""
        observation, error = outcome.observation, outcome.error
        assessments: tuple[Assessment, ...] = ()
        if error is None and observation is not None:
            try:
                summary = measure(observation, self._hash_key, outcome.scenario_hash)
            except Exception as fault:
                warn("evals", "A run could not be measured: %s.", describe_error(fault))
            else:
                assessments = (summary, *self.evaluators.assess(observation, waiter))
        if error is None and not assessments:
            error = TargetErrorClass.INVALID_OBSERVATION
        sample = Sample(scenario_id=scenario_id, trial_index=trial, target_error=error, assessments=assessments)
        if self._transcripts is not None:
            self._transcripts.write(report_id, sample, observation or Observation(), outcome.span)
        if is_heard("evals", "DEBUG"):
            self._announce(report_id, sample, observation or Observation(), outcome)
        return sample

    def report(self, samples: Iterable[Sample], started_at: Timestamp, report_id: str | None = None) -> Report:
        """A report that ends now."""
        ended_at = max(started_at, Timestamp.now())  # The clock may have been set back.
        report_id = report_id or new_report_id()
        return Report.build(
            samples, id=report_id, suite=self._suite, target=self._target, started_at=started_at, ended_at=ended_at
        )

    def _announce(self, report_id: str, sample: Sample, observation: Observation, outcome: Outcome) -> None:
        names = {
            "suite": self._suite,
            "target": self._target,
            "report_id": report_id,
            "scenario_id": sample.scenario_id,
            "trial": sample.trial_index,
        }

        def announce(name: str, **values: object) -> None:
            emit(Event("evals", name, {**names, **values}, outcome.account, outcome.span), level="DEBUG")

        error = sample.target_error_class
        announce("run", error=error, duration=observation.duration, model_calls=observation.model_calls)
        for each in sample.assessments:
            if is_verdict(each):
                score = next((found.value for found in each.measurements if found.name == "score"), None)
                announce("verdict", evaluator=each.evaluator, revision=each.revision, status=each.status, score=score)


def new_report_id() -> str:
    """An id that sorts by time. Its random part keeps processes apart."""
    return f"{Timestamp.now().to_datetime():%Y%m%dT%H%M%S%fZ}-{secrets.token_hex(8)}"


def without_content(sample: Sample) -> Sample:
    """The sample without its exception, messages and explanations, to keep in memory or to give to a sink."""
    if sample.target_error is not None:
        return Sample(
            scenario_id=sample.scenario_id, trial_index=sample.trial_index, target_error=sample.target_error_class
        )
    if not any(each.explanation or any(finding.message for finding in each.findings) for each in sample.assessments):
        return sample
    return sample.model_copy(update={"assessments": tuple(map(_without_reasons, sample.assessments))})


def _without_reasons(assessment: Assessment) -> Assessment:
    findings = tuple(finding.model_copy(update={"message": ""}) for finding in assessment.findings)
    return assessment.model_copy(update={"findings": findings, "explanation": ""})
