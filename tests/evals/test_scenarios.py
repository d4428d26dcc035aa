import copy
import pickle

import pytest
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command

from tidegate.evals import Runner, Scenario, load_scenarios

FLOW = Scenario(id="a", turns=["go", Command(resume={"ok": True}), {"messages": ["more"]}], expected="done")


@pytest.mark.parametrize(
    ("turns", "asked"),
    [
        (["a"], "a"),
        (["a", {"resume": None}, Command(resume=1, update={"x": 1})], "a"),
        (("a", {"resume": 1, "for": "ask"}, "b"), ["a", "b"]),
        ([{"resume": "a CV"}], {"resume": "a CV"}),
        (["a", {"resume": "a CV", "messages": []}], ["a", {"resume": "a CV", "messages": []}]),
    ],
)
def test_the_input_is_all_that_was_asked(turns, asked):
    assert Scenario(id="a", turns=turns).input == FLOW.model_copy(update={"turns": turns}).input == asked


def test_a_flow_survives_copies_dumps_pickles_and_checkpoints(tmp_path):
    (tmp_path / "dump.jsonl").write_text(FLOW.model_dump_json())
    serde = JsonPlusSerializer(allowed_msgpack_modules=[Scenario])
    assert [
        copy.deepcopy(FLOW),
        FLOW.model_copy(deep=True),
        Scenario(**FLOW.model_dump()),
        Scenario(**FLOW.model_dump(exclude={"input"})),
        Scenario.model_validate_json(FLOW.model_dump_json()),
        pickle.loads(pickle.dumps(FLOW)),
        serde.loads_typed(serde.dumps_typed(FLOW)),
        *load_scenarios(tmp_path / "dump.jsonl"),
    ] == [FLOW] * 8
    assert repr(FLOW) == "Scenario(id='a')"


def test_a_scenario_without_turns_dumps_none():
    assert Scenario(id="a", input=None, turns=[]).model_dump().keys() == {"id", "input", "expected", "metadata"}


def test_a_function_that_reads_only_the_input_gets_every_turn():
    runner = Runner(suite="s", target="t", progress=False)
    report = runner.run(lambda scenario: str(scenario.input), [Scenario(id="a", turns=["I am Ann.", "Who am I?"])])
    assert report.samples[0].observation.answer == "['I am Ann.', 'Who am I?']"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, 'needs "input", or "turns"'),
        ({"turns": []}, "at least one turn"),
        ({"turns": "SECRET"}, "must be a list"),
        ({"turns": {"SECRET"}}, "must be a list"),
        ({"input": "SECRET", "turns": ["more"]}, "not both"),
        ({"turns": ["SECRET", None]}, "Turn 2 is null"),
        ({"turns": [Command(resume="SECRET")]}, "Begin with an input"),
        ({"turns": ["a", {"resume": 1, "SECRET": "refund"}]}, "Turn 2 may hold only"),
        ({"turns": ["a", {"resume": 1, "for": ["SECRET"]}]}, "Turn 2 may hold only"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_quoted(fields, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        Scenario(id="a", **fields)
    assert "SECRET" not in str(caught.value)
