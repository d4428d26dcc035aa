"""Runs the example in each public docstring, in an empty folder.

An example may use the names that its package exports, `create_agent`, and a chat model called `model`.
"""

import doctest
import importlib

import pytest
from langchain.agents import create_agent

from langchain_tidegate.testing import ScriptedChatModel
from tests.api.surface import docstring_examples

EXAMPLES = docstring_examples()


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_runs_and_prints_what_it_says(name, request, tmp_path, monkeypatch):
    module, text = EXAMPLES[name]
    if "POSTGRES_URL" in text:
        request.getfixturevalue("own_database")
    package = importlib.import_module(module)
    names = {each: getattr(package, each) for each in package.__all__}
    names.update(create_agent=create_agent, model=ScriptedChatModel(script=lambda messages: "Done."))
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed == 0
