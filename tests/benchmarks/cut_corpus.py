"""Tool results with a task and the evidence that it needs, and two measures of a cut: recall and intactness."""

import json
import lzma
import re
import statistics
from collections import defaultdict
from itertools import islice
from typing import NamedTuple

from tests.benchmarks.measure import data_folder
from tidegate.tool_output import Rule
from tidegate.tool_output._focus import Focus
from tidegate.tool_output._process import shorten

SETS = ("documents", "stories", "meetings", "pages", "source", "tables", "records", "steps")
RECALL_RUN, INTACT_RUN = 4, 8
ESCAPED_SPACE = re.compile(r"\\[nrt]")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Case(NamedTuple):
    task: str
    thought: str
    tool: str
    arguments: dict
    output: str
    evidence: list[str]
    group: str


class Score(NamedTuple):
    recall: float
    intact: float


def load_cases(name):
    with lzma.open(data_folder() / "cuts" / f"{name}.jsonl.xz") as rows:
        return [Case(*(row[field] for field in Case._fields)) for row in map(json.loads, rows)]


def larger_than(budget, cases):
    return [case for case in cases if len(case.output.encode()) > budget]


def cut_directly(case, budget):
    focus = Focus((case.task,), case.thought, case.tool, case.arguments)
    return shorten(case.output, Rule(max_bytes=budget, truncation="salient"), focus=focus).text


def windows(items, width):
    return zip(*(islice(items, skip, None) for skip in range(width)), strict=False)


def lower_words(text):
    return re.findall(r"\w+", ESCAPED_SPACE.sub(" ", text).lower())


def recall(cut, evidence):
    """How much of the evidence the cut holds, from 0 to 1, in windows of four words or a whole shorter piece."""
    wanted = []
    for piece in filter(None, map(lower_words, evidence)):
        wanted += windows(piece, min(len(piece), RECALL_RUN))
    words = lower_words(cut)
    held = {window for width in set(map(len, wanted)) for window in windows(words, width)}
    return sum(window in held for window in wanted) / len(wanted) if wanted else 1.0


def token_windows(text):
    return windows(re.findall(r"\w+|\S", ESCAPED_SPACE.sub(" ", COLOUR.sub(" ", text))), INTACT_RUN)


def intact(cuts_by_original):
    """The share of the cuts' windows of eight words and punctuation marks that their originals have too."""
    found = total = 0
    for original, cuts in cuts_by_original.items():
        shown = [window for cut in cuts for window in token_windows(cut)]
        known = set(shown).intersection(token_windows(original))
        found += sum(window in known for window in shown)
        total += len(shown)
    return found / total if total else 1.0


def score(cases, cuts):
    """Both measures in percent. Every case counts alike in recall, and every window in intactness."""
    recalls, cuts_by_original = [], defaultdict(list)
    for case, cut in zip(cases, cuts, strict=True):
        recalls.append(recall(cut, case.evidence))
        cuts_by_original[case.output].append(cut)
    return Score(100 * statistics.mean(recalls), 100 * intact(cuts_by_original))
