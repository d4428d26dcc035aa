"""What a cut keeps of the evidence for a task, and its CPU time beside bm25s and Headroom's ContentRouter.

Each case goes through `create_agent`. "Intact" is the share of the cut's runs of eight words and marks that stand so in
the original, which a cut made of scraps would fail. Pages have no target for it, since they are rewritten as text.
bm25s stems and indexes the same sentences or lines, and answers the query. A cut has a fixed cost of some milliseconds,
so short results compare worst. `python -m tests.benchmarks.fit_scales` cross-validates the weights for prose and code.
"""

import argparse
import logging
import os
import re
import time
from collections import Counter
from functools import partial

import bm25s
import Stemmer
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.benchmarks.cut_corpus import SETS, cut_directly, larger_than, load_cases, recall, score
from tests.benchmarks.measure import race, show
from tidegate.tool_output import Rule

BUDGETS = (4000, 16_000)
TIMED_BUDGET = 4000
RECALL_TARGETS = {
    "documents": (92, 99),
    "stories": (72, 95),
    "meetings": (40, 70),
    "pages": (76, 98),
    "source": (45, 70),
    "tables": (85, 94),
    "records": (95, 98),
    "steps": (75, 92),
}
INTACT_TARGET = 65
PROSE = ("documents", "stories", "meetings")
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


def cut_in_an_agent(case, budget):
    reply = call_tool(case.tool, **case.arguments).model_copy(update={"content": case.thought})
    model = ScriptedChatModel(script=[reply, "Done."])
    schema = {"type": "object", "properties": {}}
    tool = StructuredTool(name=case.tool, description="Replays.", args_schema=schema, func=lambda **_: case.output)
    middleware = ToolOutputMiddleware(default=Rule(max_bytes=budget, truncation="salient"))
    agent = create_agent(model, [tool], middleware=[middleware])
    agent.invoke({"messages": [("user", case.task)]}, {"configurable": {"thread_id": "benchmark"}})
    result = model.requests[-1][-1]
    assert result.status == "success"
    assert len(result.text.encode()) <= budget
    return result.text


def query(case):
    return " ".join([case.task, case.thought, *map(str, case.arguments.values())])


def units(name, case):
    return [unit for unit in (SENTENCE_END.split if name in PROSE else str.splitlines)(case.output) if unit.strip()]


def rank_with_bm25s(searches):
    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    for texts, question in searches:
        index = bm25s.BM25()
        index.index(bm25s.tokenize(texts, **options), show_progress=False)
        index.retrieve(
            bm25s.tokenize(question, return_ids=False, **options), k=min(50, len(texts)), show_progress=False
        )


def cut_all(cases):
    return [cut_directly(case, TIMED_BUDGET) for case in cases]


def load_headroom():
    os.environ.update(HEADROOM_OFFLINE="1", HEADROOM_BEACON="off", DO_NOT_TRACK="1", HF_HUB_OFFLINE="1")
    logging.disable(logging.WARNING)
    try:
        from headroom.transforms.content_router import ContentRouter, ContentRouterConfig
    except ImportError:
        print("Headroom is not installed, so it is left out")
        return None
    # Its model for prose needs a download, and its store of originals is no part of selection.
    router = ContentRouter(ContentRouterConfig(enable_kompress=False, ccr_enabled=False))
    return lambda case: router.compress(case.output, context=query(case), question=case.task).compressed


def show_quality(name, cases):
    for budget, target in zip(BUDGETS, RECALL_TARGETS[name], strict=True):
        if large := larger_than(budget, cases):
            result = score(large, [cut_in_an_agent(case, budget) for case in large])
            show(f"{name}: recall, {budget:,} bytes, {len(large)} cases", result.recall, "%", at_least=target)
            # A page is shown as text, which its source does not hold word for word.
            target = None if name == "pages" else INTACT_TARGET
            show(f"{name}: intact, {budget:,} bytes", result.intact, "%", at_least=target)


def show_headroom(name, cases, compress):
    """Prints its recall, and returns its seconds. It takes no budget, and runs once because it caches results."""
    compress(cases[0]._replace(output=cases[0].output[:-1]))
    start = time.process_time()
    outputs = [compress(case).encode() for case in cases]
    seconds = time.process_time() - start
    for budget in BUDGETS:
        pairs = [pair for pair in zip(cases, outputs, strict=True) if larger_than(budget, pair[:1])]
        if recalls := [recall(output[:budget].decode(errors="ignore"), case.evidence) for case, output in pairs]:
            show(f"{name}: recall of Headroom, cut to {budget:,} bytes", 100 * sum(recalls) / len(recalls), "%")
    return seconds


def show_time(name, seconds, megabytes):
    for contender, spent in seconds.items():
        show(f"{name}: CPU time of {contender}", 1000 * spent / megabytes, "ms/MB")
    show(f"{name}: tidegate / bm25s", seconds["tidegate"] / seconds["bm25s"], "x", at_most=0.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every Nth case, for a quick look")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS, help="use only these sets")
    parser.add_argument("--only", choices=("quality", "time"), help="take only these figures")
    options = parser.parse_args()
    headroom = None if options.only == "quality" else load_headroom()

    all_seconds, all_megabytes = Counter(), 0
    for name in options.sets:
        cases = larger_than(TIMED_BUDGET, load_cases(name))[:: options.every]
        if options.only != "time":
            show_quality(name, cases)
        if options.only != "quality":
            # bm25s is given its sentences or lines already split, which favours it.
            searches = [(units(name, case), query(case)) for case in cases]
            seconds = race({"tidegate": partial(cut_all, cases), "bm25s": partial(rank_with_bm25s, searches)}, rounds=3)
            if headroom:
                seconds["Headroom"] = show_headroom(name, cases, headroom)
            megabytes = sum(len(case.output.encode()) for case in cases) / 1e6
            show_time(name, seconds, megabytes)
            all_seconds.update(seconds)
            all_megabytes += megabytes
    if all_seconds:
        show_time("all sets", all_seconds, all_megabytes)


if __name__ == "__main__":
    main()
