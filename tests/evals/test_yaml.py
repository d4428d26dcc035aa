"""Scenario files in YAML."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tidegate.evals import Runner, Scenario, ScenarioFileError, aload_scenarios, load_scenarios, required_text

CLEAN = """\
- id: refund
  turns:
    - Où est mon colis ? 🚀  # A comment.
    - resume: approve
      for: refund
    - |
      Two
      lines
  expected: [30 days]
- id: 2
  input: {messages: ["a\\r\\nb"]}
  metadata:
"""
SCENARIOS = [
    Scenario(
        id="refund",
        turns=["Où est mon colis ? 🚀", {"resume": "approve", "for": "refund"}, "Two\nlines\n"],
        expected=["30 days"],
    ),
    Scenario(id=2, input={"messages": ["a\r\nb"]}),
]
DUMPS = [scenario.model_dump(mode="json") for scenario in SCENARIOS]
SAVED = {
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32")},
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "markers": f"%YAML 1.2\n---\n{CLEAN}...\n---\n".encode(),
    "a document each": yaml.safe_dump_all(DUMPS).encode(),
    "a list in each document": CLEAN.replace("- id", "---\n- id").encode(),
    "joined files": (CLEAN.replace("- id", "\ufeff- id") + "\x1a").encode(),
    "pasted from a chat": f"```yaml\n{CLEAN}```\n".encode(),
    "json": json.dumps(DUMPS, ensure_ascii=False, indent=2).encode(),
}
GOOD = "- id: a\n  input: SECRET\n"
LAUGHS = "".join(f"    k{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'SECRET'] * 9)}]\n" for n in range(12))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "scenarios.yaml"


def load(path, text):
    path.write_text(text, encoding="utf-8")
    return load_scenarios(path)


@pytest.mark.parametrize("form", SAVED)
async def test_files_as_people_save_them_read_alike(path, form):
    path.write_bytes(SAVED[form])
    assert load_scenarios(path) == await aload_scenarios(path) == SCENARIOS


@pytest.mark.parametrize("name", ["suite.yml", "SUITE.YAML"])
def test_the_runner_takes_a_yaml_file(tmp_path, name):
    (tmp_path / name).write_text("id: 007\ninput: Is it late?\nexpected: no\n")
    runner = Runner(suite="s", target="t", evaluators=[required_text(lambda each: each.expected)], progress=False)
    report = runner.run(lambda scenario: "No.", tmp_path / name)
    assert (report.samples[0].scenario_id, report.summary.count("pass")) == ("007", 2)


@pytest.mark.parametrize(
    "text",
    [
        "no",
        "Yes",
        "ON",
        "off",
        "007",
        "1:30",
        "2026-01-02",
        "2026-01-02 03:04:05",
        "0x1F",
        "1_000",
        "+4930123",
        "=",
        "C#",
    ],
)
def test_what_yaml_1_1_would_convert_stays_text(path, text):
    (scenario,) = load(path, f"id: {text}\nturns:\n- {text}\nexpected:\n  {text}: {text}\n")
    assert (scenario.id, scenario.turns, scenario.expected) == (text, (text,), {text: text})


def test_jsons_own_values_keep_their_types(path):
    values = "[30, -1, 1.5, 2.0, 0.00001, 1.0e+20, true, False, null, ~, '1.10', !!str 1.10, {1: a, null: b}]"
    expected = [30, -1, 1.5, 2.0, 1e-5, 1e20, True, False, None, None, "1.10", "1.10", {"1": "a", "null": "b"}]
    assert repr(load(path, f"{GOOD}  expected: {values}")[0].expected) == repr(expected)


def test_aliases_and_merges_share_nothing(path):
    text = "- &base\n  id: a\n  input: &ask [hi]\n  expected: 1\n"
    text += "- <<: [{expected: 2}, *base]\n  id: b\n- {id: c, input: *ask}"
    first, second, third = load(path, text)
    first.input.append("changed")
    assert [second, third] == [Scenario(id="b", input=["hi"], expected=2), Scenario(id="c", input=["hi"])]


FAULTS = {
    "empty": ("# Nothing yet.\n---\n", None, "no scenarios"),
    "same id": (f"{GOOD}---\n{GOOD}", 4, "same as on line 1"),
    "same key": (f"{GOOD}  id: b\n", 3, "same key twice"),
    "same key quoted": (f"{GOOD}  expected: {{1: a, '1': b}}\n", 3, "same key twice"),
    "two merges": (f"{GOOD}  <<: {{}}\n  <<: {{}}\n", 4, "same key twice"),
    "bad merge": (f"{GOOD}  <<: SECRET\n", 3, "takes an object"),
    "unknown key": (f"{GOOD}- {{id: b, input: x, SECRET: 1}}", 3, "key number 3"),
    "no input": (f"{GOOD}- id: b\n  input:\n", 3, '"input" is missing'),
    "not an object": (f"{GOOD}- SECRET", 3, "is an object"),
    "wrapped": (f"scenarios:\n{GOOD}", 1, 'Remove the key "scenarios"'),
    "version": (f"{GOOD}  expected: 1.10", 3, "would change as a number"),
    "exponent": (f"{GOOD}- id: 12e4567", 3, "would change as a number"),
    "long fraction": (f"{GOOD}  expected: 0.12345678901234567890123", 3, "would change as a number"),
    "long number": (f"{GOOD}  expected: {'9' * 5000}", 3, "too many digits"),
    "yes or no": ("id: a\nturns:\n- SECRET\n- resume: no", 4, "text or a boolean"),
    "hash": (f"{GOOD}  expected: é🚀 SECRET #7", 3, "cuts a value short"),
    "only a hash": (f"{GOOD}  expected: #7 SECRET", 3, "cuts a value short"),
    "no-break space": ("id: a\nturns:\n- SECRET\n- resume:\xa0approve", 4, "no-break"),
    "no-break indent": (f"{GOOD}  metadata:\n  \xa0\xa0SECRET: 1", 4, "no-break"),
    "comma in braces": (f"{GOOD}  expected: {{content: Hello, SECRET}}", 3, "comma in quotes"),
    "optional": ("id: a\nturns:\n- SECRET\n- {resume: approve, optional: yes}", 1, 'true or false in "optional"'),
    "colon": (f"{GOOD}  expected: SECRET: yes", 3, "has a colon in quotes"),
    "tab": (f"{GOOD}\texpected: SECRET", 3, "Indent with spaces"),
    "open quote": (f'{GOOD}  expected: "SECRET\n\n- id: b', 3, "Close the quotes"),
    "open bracket": (f"{GOOD}  expected: [SECRET\n\n", 3, "Close the brackets"),
    "backslash": (f'{GOOD}  expected: "C:\\SECRET"', 3, "single quotes"),
    "indent": (f"{GOOD} expected: SECRET", 3, "Check the indentation"),
    "template": (f"{GOOD}  expected: {{{{SECRET}}}}", 3, "key is not text"),
    "tag": (f"{GOOD}  expected: !!python/name:SECRET.x", 3, "makes it a tag"),
    "tag on the list": (f"!SECRET\n{GOOD}", 1, "makes it a tag"),
    "unknown alias": (f"{GOOD}  expected: *SECRET", 3, "no earlier anchor"),
    "cycle": (f"{GOOD}  expected: &SECRET [*SECRET]", 3, "no earlier anchor"),
    "laughs": (f"{GOOD}  expected:\n{LAUGHS}", 10, "aliases expand"),
    "deep": (f"{GOOD}  expected: {'[' * 100_000}", 3, "nested too deeply"),
    "control": (f"{GOOD}  expected: SECRET\x1b", 3, "control character"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_with_its_line_and_nothing_is_quoted(path, fault):
    text, line, cause = FAULTS[fault]
    with pytest.raises(ScenarioFileError, match=cause) as caught:
        load(path, text)
    assert (caught.value.line, caught.value.__context__) == (line, None)
    assert "SECR" not in str(caught.value)


TEXT = st.text("aoN 019:.#-_'\"\n\té🚀*&!<[{,") | st.sampled_from(
    ["no", "null", "1.10", "007", "<<", "~", "2026-01-02"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES, st.booleans())
def test_a_file_gives_the_same_scenarios_as_its_json_twin(tmp_path_factory, value, flow):
    records = [{"id": "a", "turns": ["go", {"resume": value}], "expected": value}]
    twin = tmp_path_factory.getbasetemp() / "twin"
    from_json = load(twin.with_suffix(".jsonl"), json.dumps(records))
    try:
        from_yaml = load(twin.with_suffix(".yaml"), yaml.safe_dump(records, default_flow_style=flow, sort_keys=False))
    except ScenarioFileError as error:
        from_yaml = error
    if isinstance(from_yaml, ScenarioFileError):  # PyYAML writes text such as -.1 without quotes.
        assert "would change as a number" in str(from_yaml)
        assert "." in json.dumps(value)
    else:
        assert from_yaml[0].model_dump_json() == from_json[0].model_dump_json()


@given(st.sampled_from(list(SAVED.values())), st.integers(0, 250), st.integers(0, 8), st.binary(max_size=4))
def test_any_damage_gives_scenarios_or_the_typed_error(tmp_path_factory, data, start, length, patch):
    path = tmp_path_factory.getbasetemp() / "damaged.yaml"
    path.write_bytes(data[:start] + patch + data[start + length :])
    try:
        scenarios = load_scenarios(path)
    except ScenarioFileError:
        return
    assert 1 <= len(scenarios) <= 2
