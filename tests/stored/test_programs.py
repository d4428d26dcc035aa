"""Programs written against the first release still work: its manual and its cookbook, from git and unchanged."""

import re
import subprocess
import sys

import pytest

from tests.manual import EXAMPLE, pages, run_examples
from tests.stored.release import FIRST_RELEASE, unpack

TOPICS = [
    "cli",
    "deployment",
    "evals",
    "evidence-guard",
    "knowledge-stores",
    "knowledge",
    "middleware-order",
    "projection",
    "report-format",
    "reports",
    "security",
    "steering",
    "testing",
    "tool-output",
    "trimming",
    "vector-stores",
]
PAGES = ["README.md", *(f"docs/{topic}.md" for topic in TOPICS)]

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


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_its_manual_print_the_same(page, programs, request):
    for said, printed in run_examples(programs / page, request):
        assert MAY_CHANGE.sub("", printed) == MAY_CHANGE.sub("", said)


def test_no_page_with_examples_is_left_out(programs):
    found = [page for page in pages(programs) if EXAMPLE.search(page.read_text(encoding="utf-8"))]
    assert sorted(found) == sorted(programs / page for page in PAGES)


def test_its_cookbook_passes_its_own_tests(programs):
    command = [sys.executable, "-m", "pytest", "--quiet", "--basetemp", programs / "scratch", "tests/cookbook"]
    result = subprocess.run(command, cwd=programs, capture_output=True, text=True)
    # Chroma builds its index at random, and one recipe loses a vector in about 0.2% of runs, as it did on the release.
    if "left out conformance-oak/" in result.stdout:
        result = subprocess.run([*command, "--last-failed"], cwd=programs, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
