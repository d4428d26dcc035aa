"""All that an adapter needs of evals and reports beyond their public names."""

from tidegate.evals._assessor import DEFAULT_TIMEOUT, Assessor, Evaluators, EvaluatorSet
from tidegate.evals._errors import MAX_NAME_BYTES, checked_count, is_name
from tidegate.evals._recorder import Recorder, Run
from tidegate.reports._report import classify_error

__all__ = [
    "DEFAULT_TIMEOUT",
    "MAX_NAME_BYTES",
    "Assessor",
    "EvaluatorSet",
    "Evaluators",
    "Recorder",
    "Run",
    "checked_count",
    "classify_error",
    "is_name",
]
