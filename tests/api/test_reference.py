"""The generated reference is current, and has a text for everything in it."""

import re

import pytest

from tests.api import reference

PAGES = reference.pages()


def test_it_is_current():
    written = {page.name: page.read_text(encoding="utf-8") for page in reference.FOLDER.iterdir()}
    assert written == PAGES, "run python -m tests.api.reference"


@pytest.mark.parametrize("name", PAGES)
def test_every_name_field_and_option_is_explained(name):
    text = re.sub(r"(?ms)^```py\n.*?^```\n\n?|^Derives from .*?\n\n?", "", PAGES[name])
    names = re.findall(r"(?m)^#+ (.+)\n+(?=#|Async:|\Z)", text)
    fields = re.findall(r"(?m)^- `(\w+): [^`]*`(?:, computed)?$", text)
    options = re.findall(r"(?m)^\| `(.+)` \|  \|$", text)
    assert names + fields + options == []
