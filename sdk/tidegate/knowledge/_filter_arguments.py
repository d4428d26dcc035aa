"""The metadata keys that a search tool offers to its model as arguments."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError

from tidegate._errors import ConfigurationError
from tidegate._principal import checked_key
from tidegate.knowledge._access import texts_of
from tidegate.knowledge._errors import KnowledgeMalformedError
from tidegate.knowledge._types import KnowledgeRequest

FilterBy = Mapping[str, str | Collection[object]]
"""Each key that a model may filter on, with a description or its allowed values."""

_MAX_KEYS = 32
_MAX_ALLOWED_VALUES = 1_000
_MAX_ASKED_VALUES = 100
_MAX_NAME_CHARS = 64


class BadFilterError(KnowledgeMalformedError):
    """A model gave a value that an argument does not take. The message is for the model."""


class FilterArgument(NamedTuple):
    """One metadata key as a tool's argument."""

    name: str
    key: str
    description: str
    allowed: Mapping[str, object]
    """Each allowed value, by its text. If there are none, any value is allowed."""

    def schema(self) -> dict[str, Any]:
        """A list of strings, since strict modes require every argument and an empty list needs no union with null."""
        return {"type": "array", "items": {"type": "string", **({"enum": list(self.allowed)} if self.allowed else {})}}

    def values_in(self, given: object) -> tuple[object, ...]:
        """What the model asked for. Models also send one value alone, and null or "" for none."""
        items = [item for item in (given if isinstance(given, list | tuple) else [given]) if item not in (None, "")]
        values = _plain_values(items) if len(items) <= _MAX_ASKED_VALUES else None
        if values is None:
            raise BadFilterError(f"{self.name} takes a list of up to {_MAX_ASKED_VALUES} short texts.")
        if self.allowed and not values.keys() <= self.allowed.keys():
            raise BadFilterError(f"{self.name} takes only these values: {', '.join(map(repr, self.allowed))}.")
        return tuple((self.allowed or values)[text] for text in values)


def filter_arguments(filter_by: FilterBy | None, is_taken: Callable[[str], bool]) -> list[FilterArgument]:
    """Read a `filter_by=` option. `is_taken` says whether the framework keeps an argument's name for itself."""
    if filter_by is None:
        return []
    if not isinstance(filter_by, Mapping) or len(filter_by) > _MAX_KEYS:
        raise ConfigurationError(
            f"filter_by= takes up to {_MAX_KEYS} metadata keys, each with a description or its allowed values, "
            "as in {'product': ['tent', 'stove'], 'year': 'The year of issue.'}."
        )
    arguments: dict[str, FilterArgument] = {}
    for position, (key, offer) in enumerate(filter_by.items(), 1):
        name = _name_for(checked_key(key, "Each key of filter_by"), position, is_taken)
        if name in arguments:
            raise ConfigurationError(
                f"The filter_by keys {arguments[name].key!r} and {key!r} would both be the argument {name}. "
                "Offer one of them, or store one under another key."
            )
        arguments[name] = _argument(name, key, offer)
    if sum(len(argument.allowed) for argument in arguments.values()) > _MAX_ALLOWED_VALUES:
        raise ConfigurationError(
            f"filter_by= takes up to {_MAX_ALLOWED_VALUES:,} allowed values in all. Describe the largest key instead."
        )
    return list(arguments.values())


def asked_filter(arguments: Sequence[FilterArgument], given: Mapping[str, object]) -> dict[str, object]:
    """The filter in a model's call, by metadata key."""
    return {each.key: values for each in arguments if (values := each.values_in(given.get(each.name)))}


def _name_for(key: str, position: int, is_taken: Callable[[str], bool]) -> str:
    """The key, in the letters, digits and underscores that every provider allows."""
    name = "_".join(re.findall("[A-Za-z0-9]+", key)) or str(position)
    return (f"filter_{name}" if name[0].isdigit() or is_taken(name) else name)[:_MAX_NAME_CHARS]


def _argument(name: str, key: str, offer: object) -> FilterArgument:
    usage = f'Keep only records whose "{key}" is one of these. Leave it empty for any.'
    if isinstance(offer, str):
        return FilterArgument(name, key, f"{offer} {usage}".strip(), {})
    allowed = _plain_values(offer) if isinstance(offer, list | tuple | set | frozenset) else None
    if not allowed or "" in allowed:
        raise ConfigurationError(
            f"filter_by[{key!r}] takes a description, or a list of one or more texts, numbers, booleans or dates. "
            "A text cannot be empty."
        )
    return FilterArgument(name, key, usage, allowed)


def _plain_values(values: Collection[object]) -> dict[str, object] | None:
    """Each value by the text that a filter compares, or None if a filter cannot hold them."""
    try:
        request = KnowledgeRequest(account_id="any", query="", where={"values": values})
    except ValidationError:
        return None
    return {text: value for value in request.where["values"] for text in texts_of(value)}
