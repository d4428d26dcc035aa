"""Keeps import paths working: names that load on first use, and the paths that stored data remembers."""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module


def lazy_exports(package: str, **names_by_module: Sequence[str]) -> Callable[[str], object]:
    """A module-level `__getattr__` for `package` that finds each name in the submodule it is listed under."""
    modules = {name: module for module, names in names_by_module.items() for name in names}

    def find(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return find


def keep_stored_path(path: str, *classes: type) -> None:
    """Make `path`, a module that has no file, the one that pickles and checkpoints name for `classes`.

    Stored data names a class by the module that it was released in, and so does LangGraph's allowlist of types. The
    classes must share a module, which the parent package of `path` must import.
    """
    sys.modules[path] = sys.modules[classes[0].__module__]
    for each in classes:
        each.__module__ = path
