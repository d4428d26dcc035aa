"""Runs recipes in this process, since their imports take longer than they do."""

import io
import runpy
import sys
import tempfile
from pathlib import Path

import mcp.client.stdio  # noqa: F401  It keeps sys.stderr on import for its servers, and that of capsys is no file.
import pytest

COOKBOOK = Path(__file__).parents[2] / "cookbook"


@pytest.fixture
def cookbook(monkeypatch):
    monkeypatch.syspath_prepend(COOKBOOK)
    return COOKBOOK


@pytest.fixture
def load_recipe(cookbook):
    """A recipe's names, without running it."""
    return lambda name: runpy.run_path(str(cookbook / f"{name}.py"))


@pytest.fixture
def run_recipe(cookbook, monkeypatch, capsys, tmp_path_factory):
    """Runs a recipe as a script and gives its output. It must fit a screen and leave no file behind."""
    scratch = tmp_path_factory.mktemp("recipe")
    monkeypatch.chdir(scratch)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(sys, "stdin", io.StringIO())

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(cookbook / f"{name}.py"), run_name="__main__")
        output = capsys.readouterr().out
        assert len(output.splitlines()) <= 50
        assert not list(scratch.iterdir())
        return output

    return run
