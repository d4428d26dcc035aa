"""The bases of public models and of enums that have an order."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """Frozen, strict about field names, and silent about the values that it refuses."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, use_attribute_docstrings=True)


class Level(StrEnum):
    """Members, and their values as text, compare in the order of definition. A `StrEnum` would go by the alphabet."""

    def __lt__(self, other: str) -> bool:
        return self._steps_above(other) < 0

    def __le__(self, other: str) -> bool:
        return self._steps_above(other) <= 0

    def __gt__(self, other: str) -> bool:
        return self._steps_above(other) > 0

    def __ge__(self, other: str) -> bool:
        return self._steps_above(other) >= 0

    def _steps_above(self, other: str) -> int:
        levels: list[str] = list(type(self))
        if other not in levels:
            raise TypeError(f"A {type(self).__name__} compares only with {', '.join(levels)}.")
        return levels.index(self) - levels.index(other)
