"""The hash by which an edited scenario is known."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass, field

import numpy as np
import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.types import Command
from pydantic import BaseModel

from tests.evals.helpers import runner
from tidegate.evals import Scenario, load_scenarios
from tidegate.reports import decode, encode


@dataclass
class Wanted:
    tools: object = field(repr=False)


class Note(BaseModel):
    id: int
    content: str = ""


def hashes(*, key="k", agent=lambda _: "Yes", trials=1, **fields):
    report = runner(hash_key=key, trials=trials).run(agent, [Scenario(**{"id": "a", **fields})])
    return [piece.hash for sample in decode(encode(report)).samples for piece in sample.assessments[0].evidence]


def test_there_is_no_hash_without_a_key():
    assert hashes(key=None, input="q") == []


def test_every_edit_changes_it():
    scenarios = [
        {"input": "q"},
        {"input": "q "},
        {"input": "\ud800"},
        {"input": ["q"]},
        {"input": [HumanMessage("q")]},
        {"input": [AIMessage("q")]},
        {"input": "q", "expected": "q"},
        {"input": "q", "expected": 1},
        {"input": "q", "expected": "1"},
        {"input": "q", "expected": ["a,b"]},
        {"input": "q", "expected": ["a", "b"]},
        {"input": "q", "expected": ["b", "a"]},
        {"input": "q", "expected": re.compile("a" * 300)},
        {"input": "q", "expected": re.compile("a" * 300 + "b")},
        *({"input": "q", "expected": Wanted(tools)} for tools in "ab"),
        *({"input": "q", "expected": Note(id=number)} for number in (1, 2)),
        *({"input": "q", "expected": np.eye(1, 2000, place)} for place in (1000, 1001)),
        {"turns": ["q", "r"]},
        {"turns": ["q", {"resume": True}, "r"]},
        {"turns": ["q", {"resume": False}, "r"]},
    ]
    assert len({hashes(**fields)[0] for fields in scenarios}) == len(scenarios)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"input": {"a": 1, "b": [2]}}, {"input": {"b": (2,), "a": 1}}),
        ({"input": "q"}, {"input": "q", "id": "b", "metadata": {"owner": "sales"}}),
        ({"input": [HumanMessage("q")]}, {"input": [HumanMessage("q", id="7")]}),
        ({"input": object()}, {"input": object()}),
        ({"input": "q"}, {"turns": ["q"]}),
        ({"input": Command(update={0, 8})}, {"input": Command(update={8, 0})}),
    ],
    ids=["key order", "metadata", "message id", "address", "one turn", "order of a set"],
)
def test_what_is_no_edit_keeps_it(one, other):
    assert hashes(**one) == hashes(**other) != []


def test_an_agent_that_changes_the_scenario_does_not_change_it():
    def agent(scenario):
        scenario.expected.append("x")
        return "Yes"

    assert hashes(input="q", expected=[], agent=agent, trials=2) == hashes(input="q", expected=[]) * 2


def test_it_is_the_same_in_every_process_and_release():
    program = "from tests.evals.test_measure import hashes; print(*hashes(input='q', expected=set('abcdefg')))"
    printed = subprocess.check_output([sys.executable, "-c", program], env={**os.environ, "PYTHONHASHSEED": "1"})
    assert (
        [printed.decode().strip()]
        == hashes(input="q", expected=set("abcdefg"))
        == ["hmac-sha256:ea2fbfbb:b2e9bc7a815d7f268ec2150a2dc4143d8928975096d1d88d18d53b01b7e6c78f"]
    )


def test_it_is_the_same_in_json_lines_and_yaml(tmp_path):
    files = {
        "a.jsonl": '{"id": 1, "turns": ["é\\n", {"for": "x", "resume": true}], "expected": [1.5, "no", "2026-01-02"]}',
        "a.yaml": "id: 1\nturns:\n- |\n  é\n- resume: true\n  for: x\nexpected: [1.5, no, 2026-01-02]",
    }
    found = []
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
        found.append(hashes(**dict(*load_scenarios(tmp_path / name))))
    assert found[0] == found[1] != []


def test_it_names_its_key():
    (one,), (edited,), (rekeyed,) = hashes(input="q"), hashes(input="r"), hashes(input="q", key="other")
    assert one.split(":")[1] == edited.split(":")[1] != rekeyed.split(":")[1]
