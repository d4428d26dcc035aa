"""Lays out our examples as a user's project, for `.ci/types`: `python -m tests.api.user_project FOLDER [FILE...]`."""

import doctest
import importlib
import re
import shutil
import sys
import textwrap
from pathlib import Path

from tests.api.surface import docstring_examples
from tests.manual import EXAMPLE, ROOT, pages

# The names that an example may take for granted. One line, so that errors give the page's own line numbers.
GIVEN = (
    "from langchain.agents import create_agent; from langchain_core.language_models import BaseChatModel; "
    "from langchain_core.tools import BaseTool"
)


def page_program(page):
    """A page's examples, on the lines where they stand, in one function so that they may `await`."""
    text = page.read_text(encoding="utf-8")
    lines = [""] * (text.count("\n") + 1)
    for example in EXAMPLE.finditer(text):
        start = text.count("\n", 0, example.start("code"))
        code = textwrap.indent(example["code"], "    ").splitlines()
        lines[start : start + len(code)] = code
    given = "model: BaseChatModel, tools: list[BaseTool]" if page == ROOT / "README.md" else ""
    return "\n".join([GIVEN if given else "", f"async def page({given}) -> None:", *lines[2:]])


def docstring_program(name, text):
    module = importlib.import_module(name)
    code = "".join(each.source for each in doctest.DocTestParser().get_examples(text))
    body = textwrap.indent(code, "    ")
    given = "" if re.search(r"(?m)^model = ", code) else "model: BaseChatModel"
    head = f"# pyright: reportUnusedExpression=false\n{GIVEN}\nfrom {name} import {', '.join(module.__all__)}"
    return f"{head}\ndef example({given}) -> None:\n{body}"


def module_name(text):
    return re.sub(r"\W", "_", text) + ".py"


def lay_out(folder, files):
    for file in files:
        if file.suffix != ".md":
            shutil.copy(file, folder)
        elif EXAMPLE.search(file.read_text(encoding="utf-8")):
            (folder / module_name(file.name)).write_text(page_program(file), encoding="utf-8")
    if any("cookbook" in file.parts for file in files):
        shutil.copy(ROOT / "cookbook/_shared.py", folder)


if __name__ == "__main__":
    project, *named = (Path(each).resolve() for each in sys.argv[1:])
    recipes = [*ROOT.glob("cookbook/*.py"), *ROOT.glob("cookbook/langgraph_server/*.py")]
    lay_out(project, named or [Path(__file__).with_name("user_program.py"), *pages(), *recipes])
    if not named:
        for path, (package, docstring) in docstring_examples().items():
            (project / module_name(path)).write_text(docstring_program(package, docstring), encoding="utf-8")
