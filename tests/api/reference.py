"""Writes docs/reference from the docstrings and the command line's parsers: `python -m tests.api.reference`.

Signatures are read from the source, and help from the parsers' own fields, so that every Python gives the same pages.
"""

import argparse
import importlib
import re
import textwrap
from enum import Enum

import griffe

from tests.api.surface import exports, is_ours
from tests.manual import ROOT, anchors
from tidegate.cli._main import build_parser

FOLDER = ROOT / "docs/reference"
HEADER = "<!-- Written by `python -m tests.api.reference`. Edit the docstrings and parsers, not this page. -->"
SECTION = re.compile(r"^(Args|Returns|Yields|Raises|Example):\n((?:(?: {4}.*)?\n)+)", re.MULTILINE)
PRIVATE_NAME = re.compile(r"\b_[A-Z]\w*")
SHOWN_AS = {
    "AnyProvider": "KnowledgeProvider",
    "AwareDatetime": "datetime",
    "Embedder": "Embeddings",
    "NonNegativeInt": "int",
    "PositiveInt": "int",
    "StrictBool": "bool",
}
EMPTY = {"FrozenDict()": "{}", "dict()": "{}", "list()": "[]"}
LINE_LENGTH = 100
CONVENTIONS = """\
Examples assume the page's own names, LangChain's `create_agent`, and a chat `model` that answers "Done.". A class that
lists fields takes them as keyword arguments. "Async" names a function's twin, which takes the same arguments."""

LOADER = griffe.GriffeLoader(search_paths=[ROOT / "sdk", ROOT / "adapters"], allow_inspection=False)
for package in ("tidegate", "langchain_tidegate"):
    LOADER.load(package)


def source_of(path):
    found = LOADER.modules_collection[path]
    return found.final_target if found.is_alias else found


def homes():
    """The public modules with the names that each documents. A name belongs to the deepest one that exports it."""
    best = {}
    for path, _ in exports():
        target = source_of(path).path
        rank = (path.partition(".")[0] == target.partition(".")[0], path.count("."))
        if target not in best or rank > best[target][0]:
            best[target] = rank, path
    return {target: path for target, (_, path) in best.items()}


HOMES = homes()


def code(expression, expanding=()):
    """An annotation or a default, with private aliases and constants spelt out and validators left out."""
    if isinstance(expression, str):
        return expression
    if isinstance(expression, griffe.ExprSubscript):
        if str(expression.left) in ("Annotated", "SkipValidation"):
            return code(getattr(expression.slice, "elements", [expression.slice])[0], expanding)
        if is_private_value(expression.canonical_path):  # A generic alias, whose type variable is private too.
            return PRIVATE_NAME.sub(code(expression.slice, expanding), code(expression.left, expanding))
    if isinstance(expression, griffe.ExprName):
        path = expression.canonical_path
        if expression.name not in SHOWN_AS and is_private_value(path) and path not in expanding:
            return code(source_of(path).value, (*expanding, path))
        return SHOWN_AS.get(expression.name, expression.name)
    if isinstance(expression, griffe.ExprAttribute):
        return str(expression)
    return "".join(code(part, expanding) for part in expression.iterate(flat=False))


def is_private_value(path):
    try:
        found = source_of(path)
    except (KeyError, griffe.AliasResolutionError):
        return False
    is_value = found.is_attribute and found.parent.is_module and found.value is not None
    return is_value and found.path not in HOMES and not str(found.value).startswith(("TypeVar(", "object("))


def prose(source):
    """A docstring as Markdown."""
    text = source.docstring.value + "\n" if source.docstring else ""
    return SECTION.sub(lambda found: section(found[1], textwrap.dedent(found[2]).strip()) + "\n\n", text).strip()


def section(title, body):
    if title == "Example":
        return f"```pycon\n{body}\n```"
    if title in ("Returns", "Yields"):
        return f"**{title}:** {body}"
    items = re.sub(r"(?m)^([\w*][\w*., ]*):", r"- `\1`:", re.sub(r"(?m)^ {4}", "  ", body))
    return f"**{'Arguments' if title == 'Args' else title}**\n\n{items}"


def signature(function, name):
    parts, kinds = [], griffe.ParameterKind
    for parameter in (each for each in function.parameters if each.name not in ("self", "cls")):
        stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(parameter.kind, "")
        if parameter.kind is kinds.keyword_only and not any(part.startswith("*") for part in parts):
            parts.append("*")
        default = "" if parameter.default is None or stars else f" = {code(parameter.default)}"
        annotation = re.sub(r"^'(.*)'$", r"\1", code(parameter.annotation))
        parts.append(f"{stars}{parameter.name}: {annotation}{default}")
    head = f"async {name}" if "async" in function.labels else name
    tail = "" if function.name == "__init__" else f" -> {code(function.returns)}"
    if any(str(each.value).endswith("contextmanager") for each in function.decorators):
        tail = tail.replace("Iterator", "ContextManager")
    line = f"{head}({', '.join(parts)}){tail}"
    return line if len(line) <= LINE_LENGTH else f"{head}(\n{''.join(f'    {part},{chr(10)}' for part in parts)}){tail}"


def fenced(text):
    return f"```py\n{text}\n```"


def function_entry(function, twin):
    blocks = [fenced(signature(function, function.name)), prose(function)]
    if twin is not None:
        more = prose(twin).partition("\n\n")[2]  # Its first line only names the other.
        blocks += [f"Async: `{twin.name}`.", more]
    return blocks


def default_of(field):
    value = field.value
    if not (isinstance(value, griffe.ExprCall) and str(value.function) in ("Field", "field")):
        return None if value is None else code(value)
    given = {getattr(each, "name", "default"): getattr(each, "value", each) for each in value.arguments}
    if "default_factory" in given:
        factory = code(given["default_factory"])
        return factory.removeprefix("lambda: ") if factory.startswith("lambda: ") else f"{factory}()"
    return code(given["default"]) if "default" in given else None


def field_item(field):
    if field.annotation is None:  # A member of an enum.
        head = f"`{field.name} = {field.value}`"
    elif "property" in field.labels:
        head = f"`{field.name}: {code(field.annotation)}`, computed"
    else:
        default = default_of(field)
        default = "..." if PRIVATE_NAME.search(default or "") else EMPTY.get(default, default)
        head = f"`{field.name}: {code(field.annotation)}{'' if default is None else f' = {default}'}`"
    return f"- {head}" + textwrap.indent(f". {prose(field)}" if field.docstring else "", "  ").lstrip(" ")


def members_of(source, value):
    """What a user of a class needs: its public members and those of our own bases, less the framework's hooks."""
    foreign = [base for base in value.__mro__ if not is_ours(base)]
    declared = {name for base in filter(is_ours, value.__mro__) for name in (*vars(base), *fields_of(base))}
    found = {}
    for cls in (*reversed(source.mro()), source):
        for name, member in cls.members.items():
            is_hook = any(hasattr(base, name) for base in foreign)
            is_shown = name in declared or member.docstring
            if is_shown and not name.startswith("_") and not is_hook and (member.docstring or name not in found):
                found[name] = member
    return found


def fields_of(cls):
    return vars(cls).get("__annotations__", ())


def without_twins(members):
    """Each member with its `a`-prefixed twin, if it has one."""
    twins = {name[1:]: each for name, each in members.items() if name[0] == "a" and name[1:] in members}
    return [(each, twins.get(name)) for name, each in members.items() if each not in twins.values()]


def documenting_class(member):
    """The public class that a method is shown under: the one that defines it, or else the first that inherits it."""
    classes = [source_of(path) for path in HOMES if source_of(path).is_class]
    heirs = [cls for cls in classes if any(member is each.members.get(member.name) for each in (cls, *cls.mro()))]
    return min(heirs, key=lambda cls: (cls is not member.parent, cls.module.path, cls.lineno))


def public_bases(source):
    """The bases that tell a user something: our public classes, and those of Python and LangChain."""
    for base in source.bases:
        path = base.canonical_path
        if path.startswith(("tidegate.", "langchain_tidegate.")) and source_of(path).path not in HOMES:
            yield from public_bases(source_of(path))
        elif base.canonical_name not in ("ABC", "BaseModel", "Generic"):
            yield code(base)


def class_entry(source, value):
    members = members_of(source, value)
    is_error = issubclass(value, BaseException)
    # An error's public base lists its own fields, with its own values.
    repeats = [
        each for each in members.values() if is_error and each.parent is not source and each.parent.path in HOMES
    ]
    fields = [field_item(each) for each in members.values() if each.is_attribute and each not in repeats]
    blocks = []
    if is_ours(value.__init__) and not is_error and "dataclass" not in source.labels:
        is_base = any(is_ours(each) for each in value.__subclasses__())  # Users build the subclasses.
        blocks.append("" if is_base else fenced(signature(source.all_members["__init__"], source.name)))
    if bases := [f"`{name}`" for name in public_bases(source)]:
        blocks.append(f"Derives from {' and '.join(bases)}.")
    blocks += [
        prose(source),
        *([f"**{'Members' if issubclass(value, Enum) else 'Fields'}**", "\n".join(fields)] if fields else []),
    ]
    methods = without_twins({name: each for name, each in members.items() if each.is_function})
    owners = {method.name: documenting_class(method) for method, _ in methods}
    for other in dict.fromkeys(each for each in owners.values() if each is not source):
        shared = ", ".join(f"`{name}`" for name, owner in owners.items() if owner is other)
        blocks.append(f"Has these methods of {link(HOMES[other.path])}: {shared}.")
    for method, twin in methods:
        if owners[method.name] is source:
            blocks += [f"### `{source.name}.{method.name}`", *function_entry(method, twin)]
    return blocks


def entry(source, twin, value):
    if source.is_class:
        return class_entry(source, value)
    if source.is_function:
        return function_entry(source, twin)
    return [fenced(f"{source.name} = {value if isinstance(value, int) else code(source.value)}"), prose(source)]


def link(path):
    module, _, name = path.rpartition(".")
    return f"[`{name}`]({module}.md#{name.lower()})"


def module_page(module):
    package = importlib.import_module(module)
    sources = {name: source_of(f"{module}.{name}") for name in package.__all__}
    own = {name: each for name, each in sources.items() if HOMES[each.path] == f"{module}.{name}"}
    # Errors and constants come last, after what people look for first.
    entries = sorted(without_twins(own), key=lambda pair: (pair[0].name.isupper(), pair[0].name.endswith("Error")))
    blocks = [f"# `{module}`", prose(source_of(module))]
    if len(entries) > 3:
        names = [each.name for each, _ in entries]
        links = (f"[`{name}`](#{anchor})" for name, anchor in zip(names, anchors(names), strict=True))
        blocks.append(", ".join(links))
    if others := [link(HOMES[each.path]) for name, each in sources.items() if name not in own]:
        blocks.append(f"Also exports {', '.join(others)}.")
    for source, twin in entries:
        blocks += [f"## `{source.name}`", *entry(source, twin, getattr(package, source.name))]
    return blocks


def value_name(action):
    return action.metavar or ("\\|".join(map(str, action.choices)) if action.choices else action.dest.upper())


def option_row(action):
    usage = " ".join(filter(None, [", ".join(action.option_strings), "" if action.nargs == 0 else value_name(action)]))
    meaning = ((action.help or "") % vars(action)).replace("|", "\\|").replace("<", "&lt;")
    is_required = action.required and action.option_strings
    return f"| `{usage}` | {meaning[:1].upper()}{meaning[1:]}{'. Required' if is_required else ''} |"


def command_entries(parser, summary=None, depth=1):
    commands = [each for each in parser._actions if isinstance(each, argparse._SubParsersAction)]
    options = [each for each in parser._actions if each not in commands and each.dest not in ("help", "version")]
    positionals = [each for each in options if not each.option_strings]
    rows = [option_row(each) for each in sorted(options, key=lambda each: each not in positionals)]
    yield f"{'#' * depth} `{parser.prog}`"
    if not commands:
        names = [("[{}]" if each.nargs == "?" else "{}").format(value_name(each)) for each in positionals]
        yield f"```sh\n{' '.join([parser.prog, *names])} [options]\n```"
    yield parser.description or f"{summary.capitalize()}."
    yield "\n".join(["| Argument | Meaning |", "|---|---|", *rows]) if rows else ""
    yield parser.epilog
    for group in commands:
        for choice in group._choices_actions:
            yield from command_entries(group.choices[choice.dest], choice.help, depth + 1)


def index(modules):
    rows = [f"| [`{module}`]({module}.md) | {prose(source_of(module)).splitlines()[0]} |" for module in modules]
    command_line = "| [The command line](cli.md) | Every command of `tidegate`, with its options. |"
    return ["# Reference", CONVENTIONS, "\n".join(["| Page | Holds |", "|---|---|", command_line, *rows])]


def pages():
    """The text of each page, by its file's name."""
    modules = list(dict.fromkeys(path.rpartition(".")[0] for path, _ in exports()))
    found = {f"{module}.md": module_page(module) for module in modules}
    found |= {"README.md": index(modules), "cli.md": command_entries(build_parser())}
    return {name: "\n\n".join(filter(None, [HEADER, *blocks])) + "\n" for name, blocks in found.items()}


if __name__ == "__main__":
    written = pages()
    FOLDER.mkdir(exist_ok=True)
    for stale in FOLDER.glob("*.md"):
        stale.unlink()
    for file_name, page in written.items():
        (FOLDER / file_name).write_text(page, encoding="utf-8")
