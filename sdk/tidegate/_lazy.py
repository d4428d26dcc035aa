"""Lets a package export names whose modules are imported on first use."""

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
