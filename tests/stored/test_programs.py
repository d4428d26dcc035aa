"""Programs written against the first release still work: its manual and its cookbook, from git and unchanged."""

import re
import subprocess
import sys

import pytest

from tests.manual import pages, run_examples
from tests.stored.release import FIRST_RELEASE, unpack

# What docs/compatibility.md lets a release change.
RANKING_SCORE = r"^\d\.\d\d(?= )"
GAP_NOTICE = r"^\[.* omitted\]$"
CONFORMANCE_CORPUS = r"conformance-oak/.* and \d+ more"
MAY_CHANGE = re.compile("|".join([RANKING_SCORE, GAP_NOTICE, CONFORMANCE_CORPUS]), re.MULTILINE)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The release without its source, so that its programs import this checkout."""
    folder = tmp_path_factory.mktemp("programs")
    if not unpack(folder, "README.md", "docs", "cookbook", "tests", "pyproject.toml"):
        pytest.skip(f"git lacks commit {FIRST_RELEASE}")
    return folder


def test_the_examples_of_its_manual_print_the_same(programs, request):
    compared = 0
    for page in pages(programs):
        for said, printed in run_examples(page, request):
            assert MAY_CHANGE.sub("", printed) == MAY_CHANGE.sub("", said), page.name
            compared += 1
    assert compared > 30


def test_its_cookbook_passes_its_own_tests(programs):
    command = [sys.executable, "-m", "pytest", "--quiet", "--basetemp", programs / "scratch", "tests/cookbook"]
    result = subprocess.run(command, cwd=programs, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
