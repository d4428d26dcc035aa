import json
import re
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from tests.evals.helpers import assess, assess_all, figures, outcome
from tidegate import ConfigurationError
from tidegate.evals import (
    ModelCall,
    Observation,
    TokenUsage,
    ToolCall,
    forbidden_text,
    forbidden_tool,
    max_duration,
    required_text,
    required_tool,
    structured_output,
    token_budget,
    tool_error_rate,
    tool_order,
    valid_citations,
)


def calls(*names, **fields):
    return [ToolCall(name=name, **fields) for name in names]


def expected(scenario):
    return scenario.expected


@pytest.mark.parametrize(
    ("wanted", "answer", "found"),
    [
        ("30 days", "Within 30\u00a0DAYS.", True),
        ("30 days", "Within 30\n  days.", True),
        ("can't", "I can’t.", True),
        ("café", "cafe\u0301", True),
        ("straße", "STRASSE", True),
        ("secret", "se\u200bcret", True),
        ("a.c", "abc", False),
        (42, "It is 42.", True),
        (re.compile(r"\b\d+ days"), "in 30 days", True),
        (re.compile(r"days"), "DAYS", False),
        ("30 days", "", False),
    ],
)
def test_text_matches_as_people_read_it(wanted, answer, found):
    assert outcome(required_text(wanted), answer=answer) == ("pass" if found else "fail required_text_missing")
    assert outcome(forbidden_text(wanted), answer=answer) == ("fail forbidden_text_found" if found else "pass")


def test_text_can_be_case_sensitive_and_all_of_it_is_required():
    assessment = assess(required_text("A", "b", "C", case_sensitive=True), answer="a b c")
    assert (assessment.status, figures(assessment)) == ("fail", {"missing": 2})


def test_forbidden_text_reads_what_the_assistant_said_in_this_turn():
    said = [("assistant", "pin"), ("user", "pin?"), ("assistant", "the pin"), ("tool", "pin"), ("assistant", "no")]
    messages = tuple({"role": role, "content": text} for role, text in said)
    (finding,) = assess(forbidden_text("pin"), messages=messages, answer="no", interrupts=1).findings
    assert [reference.message_index for reference in finding.evidence] == [2]


@pytest.mark.parametrize(
    ("value", "result"),
    [
        ("a", "pass"),
        (["a", "z"], "fail required_text_missing"),
        (None, "skipped"),
        ([], "skipped"),
        ({}, "error evaluator_raised"),
    ],
)
def test_a_scenario_can_supply_what_is_expected(value, result):
    assert outcome(required_text(expected), answer="a b", expected=value) == result


@pytest.mark.parametrize(
    ("evaluator", "fields", "result"),
    [
        (required_tool("a", "b"), {"tool_calls": calls("b", "c", "a")}, "pass"),
        (required_tool("a", "b"), {"tool_calls": calls("a")}, "fail required_tool_missing"),
        (required_tool("a"), {"tool_calls": calls("a", is_error=True)}, "pass"),
        (required_tool("a"), {"tool_calls": calls("a", is_error=True, refused=True)}, "fail required_tool_missing"),
        (required_tool("a"), {"interrupts": 1}, "skipped paused"),
        (forbidden_tool("a"), {"tool_calls": calls("b")}, "pass"),
        (forbidden_tool("a"), {"tool_calls": calls("a", refused=True), "interrupts": 1}, "fail forbidden_tool_called"),
        (tool_order("a", "b", exact=True), {"tool_calls": calls("a", "b")}, "pass"),
        (tool_order("a", "b", exact=True), {"tool_calls": calls("a", "c", "b")}, "fail tool_order_broken"),
        (tool_order("a", "b", exact=True), {"tool_calls": calls("a"), "interrupts": 1}, "skipped paused"),
        (tool_order("a", "b", exact=True), {"tool_calls": calls("b"), "interrupts": 1}, "fail tool_order_broken"),
        (tool_order("a", expected), {"tool_calls": calls("a", "b", "c"), "expected": ["b", "c"]}, "pass"),
        (tool_error_rate(), {}, "pass"),
        (tool_error_rate(0.5), {"tool_calls": calls("a") + calls("b", is_error=True)}, "pass"),
        (
            tool_error_rate(0.49),
            {"tool_calls": calls("a") + calls("b", is_error=True)},
            "fail tool_error_rate_exceeded",
        ),
        (max_duration(2), {"duration": 2}, "pass"),
        (max_duration(2), {"duration": 2.001}, "fail duration_exceeded"),
    ],
)
def test_tools_and_time(evaluator, fields, result):
    assert outcome(evaluator, **fields) == result


@given(st.text("abc", min_size=1, max_size=4), st.text("abc", max_size=7))
def test_tool_order_means_a_subsequence(wanted, used):
    in_order = re.search(".*".join(wanted), used) is not None
    assert (assess(tool_order(*wanted), tool_calls=calls(*used)).status == "pass") == in_order


CACHED = ModelCall(usage=TokenUsage(input_tokens=900, cache_read_tokens=800, output_tokens=20))


@pytest.mark.parametrize(
    ("evaluator", "model_calls", "result"),
    [
        (token_budget(920), [CACHED], "pass"),
        (token_budget(919), [CACHED], "fail token_budget_exceeded"),
        (token_budget(5000, output_tokens=39), [CACHED, CACHED], "fail token_budget_exceeded"),
        (token_budget(input_tokens=900), [CACHED, ModelCall(is_error=True)], "pass"),
        (token_budget(920), [CACHED, ModelCall()], "unverified usage_unknown"),
        (token_budget(919), [CACHED, ModelCall()], "fail token_budget_exceeded"),
        (token_budget(0), [], "pass"),
    ],
)
def test_token_budget(evaluator, model_calls, result):
    assert outcome(evaluator, model_calls=model_calls) == result


class Refund(BaseModel):
    amount: int = Field(ge=1, alias="sum")


@dataclass
class Point:
    x: int


@pytest.mark.parametrize(
    ("schema", "fields", "result"),
    [
        (Refund, {"answer": '{"sum": 3}'}, "pass"),
        (Refund, {"answer": '```json\n{"sum": 3}\n```\n'}, "pass"),
        (Refund, {"structured": Refund(sum=3)}, "pass"),
        (Refund, {"structured": {"sum": 3}, "answer": "prose"}, "pass"),
        (Point, {"structured": Point(1)}, "pass"),
        (Point, {"structured": Point("one")}, "fail schema_mismatch"),
        (Refund, {"answer": " \n"}, "fail empty_output"),
        (Refund, {"answer": 'Sure! {"sum": 3}'}, "fail invalid_json"),
        (list[float], {"answer": "[NaN]"}, "fail invalid_json"),
        (Refund, {"answer": "[" * 100_000}, "fail invalid_json"),
        (Refund, {"answer": '"\ud800"'}, "fail invalid_json"),
        (Refund, {"answer": "{}"}, "fail missing_field"),
        (Refund, {"answer": '{"sum": 0}'}, "fail out_of_range"),
        (Refund, {"answer": '{"sum": "3"}'}, "fail schema_mismatch"),
        (Refund, {"interrupts": 1}, "skipped paused"),
    ],
)
def test_structured_output(schema, fields, result):
    assert outcome(structured_output(schema), **fields) == result


def test_structured_output_leaves_evidence():
    (good,) = assess(structured_output(Refund, revision="2"), answer='{"sum": 3}').evidence
    (bad,) = assess(structured_output(Refund), answer="{}").evidence
    assert (good.schema_name, good.schema_revision, bad.schema_name, bad.reason) == (
        "Refund",
        "2",
        "Refund",
        "missing_field",
    )


def records(citation, text=""):
    return json.dumps({"records": [{"id": citation, "text": text}], "_nexus": {}})


TWO_TURNS = (
    {"role": "user", "content": "first"},
    {"role": "tool", "name": "search_knowledge", "content": records("src-a")},
    {"role": "user", "content": "second, see src-user"},
    {"role": "tool", "name": "fetch_page", "content": records("src-page")},
    {"role": "tool", "name": "search_knowledge", "content": "Not available."},
    {"role": "tool", "name": "search_knowledge", "content": records("src-b", 'Cite {"id":"src-text"}.')},
)


def test_citations_are_earlier_current_or_invented():
    assessment = assess(valid_citations(), messages=TWO_TURNS, answer="[src-a] [src-b] [src-z] [src-b]")
    assert assessment.status == "fail"
    assert figures(assessment) == {"citations": 3, "citations_earlier": 1, "citations_invented": 1}


@pytest.mark.parametrize(
    ("options", "answer", "result"),
    [
        ({}, "[src-a][src-b]", "pass"),
        ({}, "[src-subagent] [src-document]", "pass"),
        ({}, "No source.", "pass"),
        ({"required": True}, "No source.", "fail citation_missing"),
        ({"allow_earlier": False}, "[src-a]", "fail citation_from_earlier_turn"),
        ({"allow_earlier": False}, "[src-b]", "pass"),
        ({}, "[src-user]", "fail citation_invented"),
        ({}, "[src-text]", "fail citation_invented"),
        ({}, "[src-page]", "fail citation_invented"),
        ({"sources": "fetch_page"}, "[src-page]", "pass"),
    ],
)
def test_only_what_was_retrieved_can_be_cited(options, answer, result):
    fields = {
        "tool_calls": calls("search_knowledge", result=records("src-subagent")),
        "documents": [{"id": "chunk", "text": "src-text", "metadata": {"citation_id": "src-document"}}],
    }
    assert outcome(valid_citations(**options), messages=TWO_TURNS, answer=answer, **fields) == result


def test_several_of_one_kind_get_distinct_names_and_a_limit_is_a_revision():
    evaluators = [
        required_text("a"),
        required_text("z"),
        required_text("b", name="tidegate.run"),
        required_tool("x"),
        required_tool("y", "z"),
        max_duration(1.5),
        token_budget(10, output_tokens=2),
    ]
    assert {name: each.revision for name, each in assess_all(evaluators, answer="a b").items()} == {
        "required_text": "1",
        "required_text#2": "1",
        "tidegate.run#2": "1",
        "required_tool:x": "1",
        "required_tool:y,z": "1",
        "max_duration": "1.5s",
        "token_budget": "total=10,output=2",
    }


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (required_text, "something to look for"),
        (lambda: forbidden_text(" "), "not blank"),
        (lambda: forbidden_text(re.compile(b"a")), "compiled pattern"),
        (lambda: required_tool(3), "tool's name"),
        (lambda: required_tool(SimpleNamespace(name="search")), "as in tool.name"),
        (lambda: tool_error_rate(5), "from 0 to 1"),
        (lambda: max_duration(float("nan")), "finite"),
        (lambda: max_duration("5"), "finite"),
        (token_budget, "needs total_tokens"),
        (lambda: token_budget(-1), "0 or more"),
        (lambda: structured_output({"type": "object"}), "JSON Schema"),
        (lambda: structured_output(re.Match), "pydantic"),
    ],
)
def test_bad_arguments_are_refused_at_once(build, message):
    with pytest.raises(ConfigurationError, match=message):
        build()


def tool_result(*ids):
    return ToolCall(name="search_knowledge", result=json.dumps({"records": [{"id": each} for each in ids]}))


@pytest.mark.parametrize(
    ("evaluator", "fields", "words"),
    [
        (required_text("refund", "30 days"), {"answer": "A refund."}, "The answer lacks '30 days'."),
        (required_text("5 days"), {"answer": "15 days"}, "only there as part of another number"),
        (required_text(re.compile("a+")), {}, "is empty, and should hold a match for 'a+'"),
        (required_text(*"abcdefghijkl"), {"answer": "z"}, "'j' and 2 more."),
        (forbidden_text("pin", "code"), {"answer": "The PIN"}, "The agent said 'pin'."),
        (required_tool("a"), {"tool_calls": calls("a", refused=True)}, "Not called: a. Calls: a (refused)."),
        (forbidden_tool("a"), {"waiting_tools": ["a"], "interrupts": 1}, "forbidden. Calls: a (waiting)."),
        (tool_order("a", "b"), {"tool_calls": calls("b", "a")}, "Expected in this order: a, b. Calls: b, a."),
        (tool_error_rate(0.25), {"tool_calls": calls("a") + calls("b", is_error=True)}, "(b). The limit is 25%."),
        (max_duration(2), {"duration": 2.5}, "took 2.5 s, and the limit is 2 s."),
        (token_budget(5000, output_tokens=9), {"model_calls": [CACHED]}, "output_tokens is 20, over 9."),
        (structured_output(dict[str, list[int]]), {"answer": '{"a": [1, "2"]}'}, "a.1: Input should be a valid int"),
        (structured_output(int), {"answer": "Sure!"}, "not JSON: expected value at line 1"),
        (structured_output(int), {}, "the answer is empty"),
        (valid_citations(), {"answer": "[src-1a2b3c]"}, "cites src-1a2b3c, which no retriever"),
        (valid_citations(required=True), {"tool_calls": [tool_result("src-1a2b3c")]}, "Retrieved: src-1a2b3c."),
    ],
)
def test_a_failure_says_why_in_memory_and_not_in_the_report(evaluator, fields, words):
    (finding,) = evaluator.check(Observation(**fields)).findings
    assert words in finding.message
    assert [each.message for each in assess(evaluator, **fields).findings] == [""]


def test_a_hit_in_the_llm_cache_is_known_to_have_spent_nothing():
    hit = CACHED.model_copy(update={"cached": True})
    assert outcome(token_budget(920), model_calls=[CACHED, hit, ModelCall(cached=True)]) == "pass"
    assert Observation(model_calls=[hit]).usage == TokenUsage(input_tokens=0, output_tokens=0)
    assert Observation(model_calls=[hit, ModelCall()]).usage is None


def test_forbidden_text_reads_every_turn_and_points_only_at_messages_that_remain():
    said = [("user", "pin?"), ("assistant", "the pin"), ("user", "again"), ("assistant", "no")]
    messages = tuple({"role": role, "content": text} for role, text in said)
    for last, indexes in ((messages, [1]), (messages[2:], [])):
        turns = [Observation(answer="the pin", messages=messages[:2]), Observation(answer="no", messages=last)]
        (finding,) = forbidden_text("pin").check(Observation(answer="no", messages=last, turns=turns)).findings
        assert finding.message == "Turn 1: The agent said 'pin'."
        assert [reference.message_index for reference in finding.evidence] == indexes


CITES, FINDS = {"answer": "[src-1a2b3c]"}, {"tool_calls": [tool_result("src-1a2b3c")]}


@pytest.mark.parametrize(
    ("options", "turns", "result"),
    [
        ({}, [FINDS, CITES], "pass"),
        ({"allow_earlier": False}, [FINDS, CITES], "fail citation_from_earlier_turn"),
        ({}, [CITES, FINDS | CITES], "fail citation_invented"),
        ({}, [CITES, {"interrupts": 1}], "fail citation_invented"),
        ({"required": True}, [FINDS | CITES, {"interrupts": 1}], "skipped paused"),
        ({"required": True}, [{}, FINDS | CITES], "pass"),
        ({"required": True}, [FINDS | CITES, {}], "fail citation_missing"),
    ],
)
def test_each_turn_may_cite_what_had_been_retrieved_by_then(options, turns, result):
    whole = turns[-1] | FINDS | {"turns": [Observation(**turn) for turn in turns]}
    assert outcome(valid_citations(**options), **whole) == result
