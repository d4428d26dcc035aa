"""Copies the allowed fields of records, and nothing else."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from tidegate._errors import ConfigurationError
from tidegate.projection._json import MAX_DEPTH, TOO_DEEP, to_tree, unwrap

Record = dict[str, Any]


def project(records: Iterable[Any], paths: Collection[str]) -> list[Record]:
    """A JSON copy of each record that holds only `paths`, or everything if there are none."""
    if isinstance(records, Mapping | str | bytes) or not isinstance(records, Iterable):
        raise ConfigurationError(f"records must be a list of records, not a {type(records).__name__}.")
    allowlist = _Allowlist(paths)
    copies = []
    for index, record in enumerate(records):
        fields = unwrap(record)
        if not isinstance(fields, dict):
            raise ConfigurationError(
                f"Record {index} is a {type(record).__name__}. Pass mappings, dataclasses or pydantic models."
            )
        copies.append(allowlist.select(fields, "", 0) if paths else to_tree(fields))
    return copies


class _Allowlist:
    """Paths are compared as text, so `a.b` also finds a key that is itself spelled "a.b"."""

    def __init__(self, paths: Collection[str]) -> None:
        self._whole = frozenset(paths)
        self._parents = frozenset(path[:end] for path in paths for end, char in enumerate(path) if char == ".")

    def select(self, fields: Record, prefix: str, depth: int) -> Record:
        selected = {}
        for key, value in fields.items():
            path = f"{prefix}{key}"
            if path in self._whole:
                selected[key] = to_tree(value, depth + 1)
            elif path in self._parents and (inner := self._inside(value, f"{path}.", depth + 1)) is not None:
                selected[key] = inner
        return selected

    def _inside(self, value: Any, prefix: str, depth: int) -> Record | list[Any] | str | None:
        """None for a scalar: the path allows a part of it, and it has no parts to tell apart."""
        opened = unwrap(value)
        if depth >= MAX_DEPTH and isinstance(opened, dict | list):
            return TOO_DEEP
        if isinstance(opened, dict):
            return self.select(opened, prefix, depth)
        if isinstance(opened, list):
            return [inner for item in opened if (inner := self._inside(item, prefix, depth + 1)) is not None]
        return None
