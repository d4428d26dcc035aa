"""Recorded agent runs, replayed through `create_agent`, and what their requests cost and still show."""

import json
import lzma
import re
import statistics
from collections import defaultdict
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import AIMessage, ToolMessage

from langchain_tidegate.testing import ScriptedChatModel
from tests.benchmarks.cut_corpus import ESCAPED_SPACE, intact, windows
from tests.benchmarks.measure import data_folder

SETS = ("openhands", "miniswe")
READ_PRICE, WRITE_PRICE = 0.1, 1.25
TOKEN = re.compile(r"\w(?:[\w.-]*\w)?", re.ASCII)
LIKE_A_VALUE = re.compile(r"[\d_.]|[a-z][A-Z]")


class Score(NamedTuple):
    billed: float
    peaks: int
    """The sum of each run's largest request."""
    most_output: int
    in_view: float
    intact: float


def load_runs(name):
    with lzma.open(data_folder() / "runs" / f"{name}.jsonl.xz") as rows:
        return list(map(json.loads, rows))


def requests_of(run, middleware):
    """What the model is sent while it repeats the recorded replies, and the tools their recorded results."""

    @wrap_tool_call
    def recorded(request, _):
        call = request.tool_call
        return ToolMessage(run["results"][call["id"]], tool_call_id=call["id"], name=call["name"])

    replies = [AIMessage(step["text"], tool_calls=step["calls"]) for step in run["steps"]]
    model = ScriptedChatModel(script=[*replies, ""])
    config = {"recursion_limit": 10 * len(replies) + 10, "configurable": {"thread_id": "replay"}}
    create_agent(model, middleware=[*middleware, recorded]).invoke({"messages": [run["task"]]}, config)
    return model.requests


def written(text, calls):
    return " ".join([text, *(json.dumps(call["args"], ensure_ascii=False) for call in calls)])


@lru_cache(1024)
def contexts(text):
    """For each id, name or figure, the runs of three words in which it stands."""
    found = defaultdict(set)
    tokens = TOKEN.findall(ESCAPED_SPACE.sub(" ", text))
    values = {token for token in tokens if 6 <= len(token) <= 80 and LIKE_A_VALUE.search(token)}
    for run in windows([*tokens, "", ""][: max(len(tokens), 3)], 3):
        for value in values.intersection(run):
            found[value].add(run)
    return dict(found)


def shares_in_view(run, requests):
    """For each step that takes values from earlier results, how many its request showed in their own context."""
    said, given = set(contexts(run["task"])), defaultdict(set)
    for step, request in zip(run["steps"], requests, strict=False):
        used = contexts(written(step["text"], step["calls"])).keys() - said
        if taken := used & given.keys():
            shown = [contexts(message.text) for message in request if message.type == "tool"]
            yield statistics.mean(any(given[value] & each.get(value, set()) for each in shown) for value in taken)
        said |= used
        for call in step["calls"]:
            for value, runs in contexts(run["results"][call["id"]]).items():
                given[value] |= runs


def bill(requests):
    """The bytes billed under a prompt cache that holds the request before, and the largest request."""
    total, peak, cached = 0, 0, []
    for request in requests:
        texts = [written(message.text, getattr(message, "tool_calls", ())).encode() for message in request]
        size = sum(map(len, texts))
        read = sum(len(old) for old, _ in takewhile(lambda pair: pair[0] == pair[1], zip(cached, texts, strict=False)))
        total, peak, cached = total + READ_PRICE * read + WRITE_PRICE * (size - read), max(peak, size), texts
    return total, peak


def score(runs, middleware):
    """`middleware` makes a list for each run. "Intact" is over the changed results of each run's last request."""
    bills, outputs, shares, changed = [], [], [], defaultdict(list)
    for run in runs:
        requests = requests_of(run, middleware())
        bills.append(bill(requests))
        outputs += (sum(len(each.text.encode()) for each in request if each.type == "tool") for request in requests)
        shares += shares_in_view(run, requests)
        for message in requests[-1]:
            if message.type == "tool" and message.text != (original := run["results"][message.tool_call_id]):
                changed[original].append(message.text)
    billed, peaks = map(sum, zip(*bills, strict=True))
    return Score(billed, peaks, max(outputs), 100 * statistics.mean(shares), 100 * intact(changed))
