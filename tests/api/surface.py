"""Describes the public API. After a deliberate addition, `python -m tests.api.surface` rewrites the pinned files."""

import enum
import importlib
import inspect
import json
import pkgutil
import sys
from pathlib import Path

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

import langchain_tidegate
import tidegate
from tidegate.reports._tally import Tally

NAMES = Path(__file__).with_name("names.txt")
SCHEMAS = Path(__file__).with_name("schemas.json")


def public_modules(package):
    yield package
    for found in pkgutil.iter_modules(getattr(package, "__path__", [])):
        if not found.name.startswith("_"):
            yield from public_modules(importlib.import_module(f"{package.__name__}.{found.name}"))


def exports():
    for module in [*public_modules(tidegate), *public_modules(langchain_tidegate)]:
        for name in module.__all__:
            yield f"{module.__name__}.{name}", getattr(module, name)


def is_ours(value):
    return (getattr(value, "__module__", None) or "").startswith(("tidegate", "langchain_tidegate"))


def docstring_examples():
    """The docstrings that hold an example, of public modules, names and methods, each with its module's name."""
    found = {}
    for path, value in exports():
        module = path.rpartition(".")[0]
        owners = {module: sys.modules[module]}
        if is_ours(value):
            methods = inspect.getmembers(value, inspect.isroutine) if inspect.isclass(value) else []
            owners |= {path: value, **{f"{path}.{name}": each for name, each in methods if is_ours(each)}}
        for name, owner in owners.items():  # A name is exported last by its own subpackage.
            found[owner.__doc__] = name, module
    return {name: (module, text) for text, (name, module) in found.items() if ">>> " in (text or "")}


def default_of(parameter):
    """A plain default is pinned. Of any other, only that there is one."""
    plain = type(parameter.default) in (type(None), bool, int, float, str)
    return parameter.default if plain or parameter.default is parameter.empty else ...


def parameters(function):
    """Names, kinds and defaults. Annotations print differently from one Python to the next."""
    plain = [
        each.replace(annotation=each.empty, default=default_of(each))
        for each in inspect.signature(function).parameters.values()
        if each.name not in ("self", "cls")
    ]
    return str(inspect.Signature(plain)).replace("Ellipsis", "")


def members(cls):
    """What our own code defines on the class, leaving out what LangChain's and pydantic's bases bring."""
    found = {}
    for base in filter(is_ours, reversed(cls.__mro__)):
        found |= dict.fromkeys(inspect.get_annotations(base), "")
        for name, member in vars(base).items():
            function = getattr(member, "__func__", member)
            if inspect.isfunction(function) and is_ours(function):
                found[name] = parameters(function)
            elif isinstance(member, property):
                found[name] = ""
    if found.get("__init__", "").startswith("(_"):  # Only our own code calls a constructor of private fields.
        del found["__init__"]
    return [name + found[name] for name in sorted(found) if name == "__init__" or not name.startswith("_")]


def public_bases(cls):
    """The names of a class's bases, with those of a private base in its place."""
    private = {base: public_bases(base) for base in cls.__bases__ if base.__name__.startswith("_")}
    return [name for base in cls.__bases__ for name in private.get(base, [base.__name__])]


def describe(name, value):
    if isinstance(value, enum.EnumType):
        return [f"{name}: {', '.join(f'{each.name}={each.value}' for each in value)}"]
    if inspect.isclass(value):
        bases = public_bases(value) if issubclass(value, BaseException) else []
        return [f"{name}: {', '.join(bases) or 'class'}", *(f"{name}.{member}" for member in members(value))]
    if inspect.isfunction(value):
        return [name + parameters(value)]
    return [f"{name} = {value}" if isinstance(value, int) else name]


def names():
    """A line for each name, under the first module that exports it. Later ones list it without its members."""
    seen, lines = set(), []
    for name, value in exports():
        lines += [name] if callable(value) and id(value) in seen else describe(name, value)
        seen.add(id(value))
    return [*lines, *describe("(returned) Tally", Tally)]


class AllowingFunctions(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema, error_info):
        return {"$comment": "a Python object"}


def without_prose(schema):
    if isinstance(schema, dict):
        prose = {key for key in ("title", "description") if isinstance(schema.get(key), str)}
        return {key: without_prose(value) for key, value in schema.items() if key not in prose}
    return [without_prose(item) for item in schema] if isinstance(schema, list) else schema


def schemas():
    """The JSON schema of each of the sdk's models, and of the types that they refer to, by name."""
    found = {}
    for name, value in exports():
        if name.startswith("tidegate") and inspect.isclass(value) and issubclass(value, BaseModel):
            schema = without_prose(value.model_json_schema(schema_generator=AllowingFunctions))
            found |= schema.pop("$defs", {}) | {value.__name__: schema}
    return found


if __name__ == "__main__":
    NAMES.write_text("\n".join(names()) + "\n")
    SCHEMAS.write_text(json.dumps(schemas(), indent=1, sort_keys=True) + "\n")
