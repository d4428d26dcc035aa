"""Finds the manual's pages and runs their Python examples.

A page's examples share one namespace and an empty folder. A `text` block right after an example is its output.
"""

import ast
import asyncio
import inspect
import re
import sys
from pathlib import Path
from types import ModuleType

from langchain_tidegate.testing import ScriptedChatModel

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```python\n(?P<code>.*?)^```\n(?:\s*^```text\n(?P<output>.*?)^```$)?", re.MULTILINE | re.DOTALL)


def pages(root=ROOT):
    return [root / "README.md", *sorted(root.glob("docs/*.md")), root / "cookbook/README.md"]


def anchors(headings):
    """The anchor that GitHub gives each heading. Repeats are numbered."""
    plain = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    return [f"{each}-{seen}" if (seen := plain[:index].count(each)) else each for index, each in enumerate(plain)]


def run_examples(page, request):
    """Run a page's examples in a test. For each that has an output, yields what the page says and what was printed."""
    text = page.read_text(encoding="utf-8")
    monkeypatch, capsys = request.getfixturevalue("monkeypatch"), request.getfixturevalue("capsys")
    module = ModuleType("example")
    if page.name == "README.md":  # Its first example leaves these two to the reader.
        vars(module).update(model=ScriptedChatModel(script=[]), tools=[])
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.chdir(request.getfixturevalue("tmp_path_factory").mktemp("page"))
    with asyncio.Runner() as runner:
        for example in EXAMPLE.finditer(text):
            if "POSTGRES_URL" in example["code"]:
                request.getfixturevalue("own_database")
            if "o200k_base" in example["code"]:
                request.getfixturevalue("o200k")
            source = "\n" * text.count("\n", 0, example.start("code")) + example["code"]
            code = compile(source, page, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if inspect.iscoroutine(result := eval(code, vars(module))):
                runner.run(result)
            printed = capsys.readouterr().out
            if example["output"] is not None:
                yield example["output"].rstrip(), printed.rstrip()
