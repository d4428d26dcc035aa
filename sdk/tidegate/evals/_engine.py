"""All that an adapter needs of evals and reports beyond their public names."""

from tidegate.evals._assessor import Assessor, Outcome
from tidegate.evals._concurrency import Waiter, in_thread, when_done
from tidegate.evals._errors import checked_count, describe_error, is_name
from tidegate.evals._evaluator_set import DEFAULT_TIMEOUT, Evaluators, EvaluatorSet
from tidegate.evals._recorder import Recorder, Run
from tidegate.evals._scenarios import is_resume
from tidegate.evals._trial import current_trial
from tidegate.reports._format import MAX_NAME_BYTES
from tidegate.reports._report import classify_error

__all__ = [
    "DEFAULT_TIMEOUT",
    "MAX_NAME_BYTES",
    "Assessor",
    "EvaluatorSet",
    "Evaluators",
    "Outcome",
    "Recorder",
    "Run",
    "Waiter",
    "checked_count",
    "classify_error",
    "current_trial",
    "describe_error",
    "in_thread",
    "is_name",
    "is_resume",
    "when_done",
]
