"""Base classes for the public models and for ordered enums."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """A frozen model that rejects unknown fields. The text of its validation errors leaves out the rejected values."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, use_attribute_docstrings=True)


class Level(StrEnum):
    """An enum that compares in order of definition, with members or their strings. `StrEnum` compares by alphabet."""

    def __lt__(self, other: str) -> bool:
        return self._compare(other) < 0

    def __le__(self, other: str) -> bool:
        return self._compare(other) <= 0

    def __gt__(self, other: str) -> bool:
        return self._compare(other) > 0

    def __ge__(self, other: str) -> bool:
        return self._compare(other) >= 0

    def _compare(self, other: str) -> int:
        levels: list[str] = list(type(self))
        if other not in levels:
            raise TypeError(f"A {type(self).__name__} compares only with {', '.join(levels)}.")
        return levels.index(self) - levels.index(other)
