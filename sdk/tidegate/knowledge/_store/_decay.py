"""Lets recent chunks outrank slightly more relevant old ones."""

from datetime import date
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tidegate._model import Model

_RELEVANCE = 0.7
_RECENCY = 0.3
_PAST_THE_STEP = 0.1


class Decay(Model):
    """Scores become 0.7 × relevance + 0.3 × recency. Give one of the two fields.

    Relevance is a chunk's score divided by the best. Age runs from `effective_from` to the request's `as_of`, or to
    today in UTC. Undated and future chunks have recency 1.
    """

    half_life_days: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Exponential decay: recency halves with each this many days of age."""
    threshold_days: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Step decay: recency is 1 before this age, then 0.1."""

    @property
    def mode(self) -> Literal["exponential", "step"]:
        return "step" if self.half_life_days is None else "exponential"

    @model_validator(mode="after")
    def _has_one_mode(self) -> Self:
        if (self.half_life_days is None) == (self.threshold_days is None):
            raise ValueError("give either half_life_days (exponential decay) or threshold_days (step decay)")
        return self


def recency_of(effective_from: date | None, today: date, decay: Decay) -> float:
    age = 0 if effective_from is None else max((today - effective_from).days, 0)
    if decay.half_life_days is not None:
        return float(2 ** (-age / decay.half_life_days))
    return 1.0 if age < (decay.threshold_days or 0) else _PAST_THE_STEP


def decayed(scores: NDArray[np.floating[Any]], recency: NDArray[np.float64]) -> NDArray[np.float64]:
    """Blend scores with recency. A score of 0 stays 0: being recent does not make a chunk match."""
    relevance = scores.astype(np.float64) / (float(scores.max(initial=0)) or 1)
    return np.where(scores > 0, _RELEVANCE * relevance + _RECENCY * recency, 0)
