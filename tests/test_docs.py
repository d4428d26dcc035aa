"""Runs the examples of the README and the manual, and follows their links."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.manual import ROOT, anchors, pages, run_examples

FENCED = re.compile(r"^```.*?^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.+)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)


def name_of(page):
    return str(page.relative_to(ROOT))


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def headings(page):
    return re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)


def without_times(text):
    return re.sub(r"\d\.\d{3}s", "", text).strip()


@pytest.mark.parametrize("page", [page for page in pages() if "```python" in page.read_text("utf-8")], ids=name_of)
def test_examples_run_and_print_what_the_page_says(page, request):
    for said, printed in run_examples(page, request):
        assert printed == said


def test_the_readmes_commands_print_what_it_says():
    commands = COMMAND.findall((ROOT / "README.md").read_text(encoding="utf-8"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # Pythons underline tracebacks differently, so that is turned off.
    environment = os.environ | {"PATH": path, "PWD": str(ROOT.resolve()), "PYTHONNODEBUGRANGES": "1"}
    assert commands
    for command, said in commands:
        printed = subprocess.check_output(command, shell=True, cwd=ROOT, env=environment, encoding="utf-8")
        assert without_times(printed) == without_times(said)


@pytest.mark.parametrize("page", [*pages(), *sorted(ROOT.glob("docs/reference/*.md"))], ids=name_of)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(headings(target))):
            broken.append(link)
    assert broken == []
