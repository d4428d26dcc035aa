"""One run of one scenario."""

import asyncio
import concurrent.futures
from typing import Annotated, Any

from pydantic import Field, PlainSerializer, PlainValidator

from tidegate._model import Model
from tidegate.reports._assessment import Assessment
from tidegate.reports._enums import TargetErrorClass
from tidegate.reports._errors import DecodedTargetError
from tidegate.reports._field_rules import Items, not_one_of

_CLASSES = frozenset(TargetErrorClass)
_CANCELLATIONS = (asyncio.CancelledError, concurrent.futures.CancelledError, KeyboardInterrupt, GeneratorExit)


def _as_error(value: object) -> BaseException:
    if isinstance(value, BaseException):
        return value
    if isinstance(value, str) and value in _CLASSES:
        return DecodedTargetError(value)
    raise not_one_of("a target error", TargetErrorClass)


def classify_error(value: object) -> TargetErrorClass:
    """The class of an agent's exception, from its type alone."""
    error = _as_error(value)
    if isinstance(error, DecodedTargetError):
        return error.error_class
    if isinstance(error, _CANCELLATIONS):
        return TargetErrorClass.CANCELLED
    # The timeouts of httpx, requests, LangGraph and the providers' clients do not derive from TimeoutError.
    if any("Timeout" in base.__name__ or base.__name__ == "DeadlineExceeded" for base in type(error).__mro__):
        return TargetErrorClass.TIMEOUT
    return TargetErrorClass.FAILED


_TargetError = Annotated[
    BaseException | TargetErrorClass,
    PlainValidator(_as_error, json_schema_input_type=TargetErrorClass),
    PlainSerializer(classify_error),
]


class Sample(Model):
    """One run of one scenario: the evaluators' assessments, or the error that left nothing to assess."""

    scenario_id: str
    trial_index: int = 0
    """Counts the repeats of a scenario from 0."""
    target_error: _TargetError | None = Field(default=None, repr=False)
    """The agent's exception, of which `encode` writes only the class. A class alone becomes a `DecodedTargetError`."""
    assessments: Items[Assessment] = ()
    observation: Any = Field(default=None, repr=False, exclude=True)
    """What the evaluators saw, in memory only: `encode` never writes it."""

    @property
    def target_error_class(self) -> TargetErrorClass | None:
        """As given, or `timeout` for any client's timeout, `cancelled` for a cancellation or Ctrl-C, else `failed`."""
        return None if self.target_error is None else classify_error(self.target_error)
