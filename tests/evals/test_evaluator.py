"""Users' own functions, and those of openevals and agentevals."""

import asyncio
import json
import sys
from functools import partial

import numpy as np
import pytest
from agentevals.trajectory.match import create_async_trajectory_match_evaluator
from openevals.exact import exact_match, exact_match_async
from openevals.json import create_json_match_evaluator
from openevals.string.levenshtein import levenshtein_distance
from pydantic import BaseModel

from tests.evals.helpers import assess, figures, outcome
from tidegate import ConfigurationError
from tidegate.evals import Verdict, evaluator, required_text
from tidegate.reports import DiagnosticEvidence, Finding, Measurement


def size(value):
    return Measurement(name="size", value=value, unit="byte")


@pytest.mark.parametrize(
    ("returned", "result"),
    [
        (True, "pass"),
        (False, "fail"),
        (np.True_, "pass"),
        (None, "skipped"),
        (1, "pass"),
        (np.float32(0.99), "fail"),
        (float("nan"), "error non_finite_measurement"),
        (float("inf"), "error non_finite_measurement"),
        (10**400, "error invalid_result"),
        ("yes", "error invalid_result"),
        ({"passed": True}, "error invalid_result"),
        ({"score": "1"}, "error invalid_result"),
        ({"score": None}, "unverified no_score"),
        ([], "unverified no_score"),
        ([{"score": True}, {"score": False}], "fail"),
        (Verdict(status="pass", measurements=[size(3)]), "pass"),
        (Verdict(status="pass", measurements=[size(float("nan"))]), "error non_finite_measurement"),
        (Verdict(status="pass", measurements=[size(1), size(2)]), "error invalid_result"),
        (Verdict(status="pass", findings=[Finding(code="x", severity="high")]), "error invalid_result"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_a_plain_or_async_function_returns(returned, result):
    async def later(observation):
        await asyncio.sleep(0)
        return returned

    assert outcome(lambda _: returned) == outcome(later) == result


@pytest.mark.parametrize("fail", [lambda: 1 / 0, sys.exit, lambda: pytest.fail("no")])
def test_whatever_a_function_raises_is_an_error(fail):
    async def later(observation):
        fail()

    assert outcome(lambda _: fail()) == outcome(later) == "error evaluator_raised"


def test_a_score_is_measured_and_passes_from_its_threshold():
    assessment = assess(evaluator(lambda _: 0.7, name="tone", revision="3", threshold=0.7))
    assert (assessment.evaluator, assessment.revision, assessment.status) == ("tone", "3", "pass")
    assert figures(assessment) == {"score": 0.7}


def test_a_built_in_can_be_given_a_revision():
    assessment = assess(evaluator(required_text("a"), revision="2"), answer="a")
    assert (assessment.evaluator, assessment.revision, assessment.status) == ("required_text", "2", "pass")


def test_a_users_own_evidence_is_written_as_given():
    note = DiagnosticEvidence(id="n", code="style", severity="low", message="too formal")
    assert assess(lambda _: Verdict(status="fail", evidence=[note])).evidence == (note,)


def test_partials_and_callable_objects_are_named_for_what_they_call():
    def longer_than(length, observation):
        return len(observation.answer) > length

    class Polite:
        async def __call__(self, observation):
            return True

    assessments = [assess(each, answer="abc") for each in (partial(longer_than, 2), Polite())]
    assert [(each.evaluator, each.status) for each in assessments] == [("longer_than", "pass"), ("Polite", "pass")]


@pytest.mark.parametrize("function", [exact_match, exact_match_async])
def test_openevals_compares_the_answer_with_what_is_expected(function):
    results = [outcome(function, answer="a", expected=expected) for expected in ("a", "b", None)]
    assert results == ["pass", "fail", "skipped"]
    assert outcome(function, expected="a", interrupts=1) == "skipped"
    assert outcome(partial(function, reference_outputs="a"), answer="a") == "pass"


def test_openevals_scores_meet_a_threshold():
    assessment = assess(evaluator(levenshtein_distance, threshold=0.7), answer="abcd", expected="abcx")
    assert (assessment.status, figures(assessment)) == ("pass", {"score": 0.75})


def test_openevals_gets_the_structured_response_or_what_outputs_chooses():
    class Pair(BaseModel):
        a: int
        b: int

    matching = create_json_match_evaluator()
    assessment = assess(matching, structured=Pair(a=1, b=2), expected={"a": 1, "b": 3})
    assert (assessment.status, figures(assessment)) == ("fail", {"score": 0.5})
    parsed = evaluator(matching, outputs=lambda observation: json.loads(observation.answer))
    assert outcome(parsed, answer='{"a": 1}', expected={"a": 1}) == "pass"


def test_agentevals_gets_the_conversation():
    def asking(tool):
        return [
            {
                "role": "assistant",
                "content": "",
                "tool_calls": [{"id": "1", "type": "function", "function": {"name": tool, "arguments": "{}"}}],
            }
        ]

    superset = create_async_trajectory_match_evaluator(trajectory_match_mode="superset")
    assert [outcome(superset, messages=asking("a"), expected=asking(tool)) for tool in "ab"] == ["pass", "fail"]


def test_a_function_in_their_style_gets_only_what_it_asks_for():
    assert outcome(lambda inputs, outputs: (inputs, outputs) == ("q", "a"), answer="a", expected="x") == "pass"


@pytest.mark.parametrize("function", [lambda: True, lambda a, b: True, lambda outputs, rubric: True])
def test_a_function_that_cannot_be_called_is_refused_at_once(function):
    with pytest.raises(ConfigurationError, match="must take one Observation"):
        evaluator(function)
