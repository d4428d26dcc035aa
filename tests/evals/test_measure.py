"""The hash by which an edited scenario is known."""

import os
import re
import subprocess
import sys

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from tests.evals.helpers import runner
from tidegate.evals import Scenario
from tidegate.reports import decode, encode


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
    ],
    ids=["key order", "metadata", "message id", "address"],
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


def test_it_names_its_key():
    (one,), (edited,), (rekeyed,) = hashes(input="q"), hashes(input="r"), hashes(input="q", key="other")
    assert one.split(":")[1] == edited.split(":")[1] != rekeyed.split(":")[1]
