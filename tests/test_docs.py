"""Runs the Python examples of the README and the manual, and follows their links.

A page's examples share one namespace and an empty folder. A `text` block right after an example is its output.
"""

import ast
import asyncio
import inspect
import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

from langchain_tidegate.testing import ScriptedChatModel

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("cookbook/README.md")]
EXAMPLE = re.compile(r"^```python\n(?P<code>.*?)^```\n(?:\s*^```text\n(?P<output>.*?)^```$)?", re.MULTILINE | re.DOTALL)
FENCED = re.compile(r"^```.*?^```$", re.MULTILINE | re.DOTALL)


def name_of(page):
    return str(page.relative_to(ROOT))


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=name_of)
def test_examples_run_and_print_what_the_page_says(page, request, tmp_path, monkeypatch, capsys):
    text = page.read_text(encoding="utf-8")
    module = ModuleType("example")
    if page == ROOT / "README.md":  # Its first example leaves these two to the reader.
        vars(module).update(model=ScriptedChatModel(script=[]), tools=[])
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.chdir(tmp_path)
    with asyncio.Runner() as runner:
        for example in EXAMPLE.finditer(text):
            if "POSTGRES_URL" in example["code"]:
                request.getfixturevalue("postgres_url")
            if "o200k_base" in example["code"]:
                request.getfixturevalue("o200k")
            source = "\n" * text.count("\n", 0, example.start("code")) + example["code"]
            code = compile(source, page, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if inspect.iscoroutine(result := eval(code, vars(module))):
                runner.run(result)
            printed = capsys.readouterr().out
            if example["output"] is not None:
                assert printed.rstrip() == example["output"].rstrip()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
