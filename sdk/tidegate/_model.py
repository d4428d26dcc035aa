"""Base classes for the public models, for their mappings and for ordered enums."""

from enum import StrEnum
from typing import Any, NoReturn

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """A frozen model that rejects unknown fields. The text of its validation errors leaves out the rejected values."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, use_attribute_docstrings=True)

    def __setstate__(self, state: dict[Any, Any]) -> None:
        super().__setstate__(with_new_fields(type(self), state))


def with_new_fields(kind: type[BaseModel], state: dict[Any, Any]) -> dict[Any, Any]:
    """A pickle's state with the defaults of the fields that were added since the release that wrote it."""
    held = state["__dict__"]
    fields = {
        name: held[name] if name in held else field.get_default(call_default_factory=True)
        for name, field in kind.model_fields.items()
        if name in held or not field.is_required()
    }
    return {**state, "__dict__": fields | held}


def is_unset(value: object) -> bool:
    """For `exclude_if=`, so that a field added after a release stays out of JSON while it is None or holds no items."""
    return not value and value != ""


class FrozenDict(dict[str, Any]):
    """A dict that cannot change, so that a model which holds one can be hashed and shared."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("This mapping is frozen. Copy it with dict().")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse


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
