"""Copies the allowed fields of records, and nothing else."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from tidegate._errors import ConfigurationError
from tidegate.projection._json import MAX_DEPTH, TOO_DEEP, to_tree, unwrap

Record = dict[str, Any]

_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")


def project(records: Iterable[Any], paths: Collection[str], excluded: Collection[str] = ()) -> list[Record]:
    """A JSON copy of each record that holds only `paths`, or everything if there are none, but never `excluded`."""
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
    return _Exclusions(excluded).without(copies, "") if excluded else copies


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


class _Exclusions:
    """Paths are compared as an allowlist's are."""

    def __init__(self, paths: Collection[str]) -> None:
        self._whole = frozenset(paths)
        self._names_under: dict[str, set[str]] = {}
        for path in paths:
            for end in (end for end, char in enumerate(path) if char == "."):
                self._names_under.setdefault(path[: end + 1], set()).add(path.rpartition(".")[2])

    def without(self, tree: Any, prefix: str) -> Any:
        if prefix and prefix not in self._names_under:
            return tree
        if isinstance(tree, list):
            return [self.without(item, prefix) for item in tree if not self._may_hide(item, prefix)]
        if not isinstance(tree, dict):
            return tree
        return {
            key: self.without(value, f"{path}.")
            for key, value in tree.items()
            if not self._is_excluded(path := f"{prefix}{key}") and not self._may_hide(value, f"{path}.")
        }

    def _is_excluded(self, path: str) -> bool:
        """A key spelled "a.b" lies under `a` too."""
        while path and path not in self._whole:
            path = path.rpartition(".")[0]
        return bool(path)

    def _may_hide(self, value: Any, prefix: str) -> bool:
        """Whether a value on the way to an excluded field names it, as JSON in a string, a repr or a pair would."""
        names = self._names_under.get(prefix, ())
        if isinstance(value, list):
            return len(value) == 2 and isinstance(value[0], str) and value[0] in names
        if not names or not isinstance(value, str):
            return False
        unescaped = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), value)
        return any(name in value or name in unescaped for name in names)
