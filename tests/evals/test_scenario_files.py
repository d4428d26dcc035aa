import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidegate.evals import Scenario, ScenarioFileError, aload_scenarios, load_scenarios

RECORDS = [
    {"id": "refund", "input": "Où est\u2028mon colis ? # // 🚀", "expected": ["30 days"]},
    {"id": 2, "input": {"messages": ["a\r\nb"]}, "metadata": {"account": "oak"}},
]
FIRST, SECOND = (json.dumps(record, ensure_ascii=False) for record in RECORDS)
CLEAN = f"{FIRST}\n{SECOND}\n"
GOOD = b'{"id": "a", "input": "SECRET"}\n'

SAVED = {
    "clean": CLEAN.encode(),
    "no final newline": CLEAN.rstrip().encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "crlf twice": CLEAN.replace("\n", "\r\r\n").encode(),
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "joined files": f"\ufeff{FIRST}\n\ufeff{SECOND}\n\x1a".encode(),
    "blank lines and comments": f"\n# Refunds\n  {FIRST} \t\n\n// {SECOND}\n{SECOND},\n\n".encode(),
    "pasted from a chat": f"```jsonl\n{CLEAN}```\n".encode(),
    "indented": "\n".join(json.dumps(record, indent=2) for record in RECORDS).encode(),
    "array": json.dumps(RECORDS, indent=2).encode(),
    "data frame": "\n".join(
        json.dumps({"expected": None, "metadata": None, "turns": None, **record}) for record in RECORDS
    ).encode(),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "scenarios.jsonl"


@pytest.mark.parametrize("form", SAVED)
async def test_files_as_people_save_them_read_alike(path, form):
    path.write_bytes(SAVED[form])
    assert load_scenarios(path) == await aload_scenarios(str(path)) == [Scenario(**record) for record in RECORDS]


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        (b"", None, "no scenarios"),
        (gzip.compress(GOOD, mtime=0), None, "archive"),
        (GOOD + '{"id": "b", "input": "SECRET é"}'.encode("cp1252"), 2, "Save it as UTF-8"),
        (b"\xef\xbb\xbf" + GOOD + b"\xff", 2, "not valid UTF-8"),
        (GOOD.decode().encode("utf-16") + b"{", 2, "not valid UTF-16"),
        (GOOD + b"\r\n" + GOOD, 3, "same as on line 1"),
        (b'{"id": 1, "input": ""}\n{"id": "1", "input": ""}', 2, "same as on line 1"),
        (GOOD + b"{'id': 'SECRET'}", 2, "straight double quotes"),
        (GOOD + "{“id”: “SECRET”}".encode(), 2, "straight double quotes"),
        (GOOD + b'{"id": "b", "input": "SECRET\nSECRET"}', 2, "line break inside text"),
        (GOOD + b'{"id": "b", "input": "SECR', 2, "Close the text"),
        (b'{"id": "b", "input": "x"\n' + GOOD, 1, "at line 2, column 1"),
        (b"id,input\na,SECRET\n", 1, "one JSON object on each line"),
        (b'{"id": "a", "input": "SECRET", }', 1, "Remove the comma"),
        (b"[\n" + GOOD, 2, "never closed"),
        (GOOD + b'"SECRET"', 2, "is an object"),
        (b'{"input": "SECRET"}', 1, '"id" is missing'),
        (b'{"id": "a", "question": "SECRET"}', 1, '"input" is missing'),
        (b'{"id": "a", "input": "x", "SECRET": 1}', 1, "key number 3"),
        (b'{"id": "a", "input": "x", "input": "SECRET"}', 1, "same key twice"),
        (b'{"id": true, "input": "SECRET"}', 1, '"id" must be'),
        (b'{"id": "\\ud800", "input": "SECRET"}', 1, '"id" must be'),
        (b'{"id": "a", "input": "x", "metadata": "SECRET"}', 1, '"metadata" must be an object'),
        (b'{"id": "a", "turns": []}', 1, '"input" is missing'),
        (GOOD + b'{"id": "b", "turns": "SECRET"}', 2, '"turns" must be a list'),
        (GOOD + b'{"id": "b", "input": "x", "turns": ["SECRET"]}', 2, "not both"),
        (GOOD + b'{"input":' + b"[" * 100_000, 2, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_line_and_nothing_is_quoted(path, data, line, cause):
    path.write_bytes(data)
    with pytest.raises(ScenarioFileError, match=cause) as caught:
        load_scenarios(path)
    assert caught.value.line == line
    assert str(caught.value).startswith(f"{path}, line {line}: " if line else f"{path}: ")
    assert "SECR" not in str(caught.value)
    assert caught.value.__context__ is None


def test_a_missing_or_oversized_file_is_refused(path):
    with pytest.raises(ScenarioFileError, match="No such file"):
        load_scenarios(path)
    with path.open("wb") as file:
        file.truncate(64 * 2**20 + 1)
    with pytest.raises(ScenarioFileError, match="larger than 64 MiB"):
        load_scenarios(path)


@given(st.sampled_from(list(SAVED.values())), st.integers(0, 300), st.integers(0, 8), st.binary(max_size=4))
def test_any_damage_gives_scenarios_or_the_typed_error(tmp_path_factory, data, start, length, patch):
    path = tmp_path_factory.getbasetemp() / "damaged.jsonl"
    path.write_bytes(data[:start] + patch + data[start + length :])
    try:
        scenarios = load_scenarios(path)
    except ScenarioFileError:
        return
    assert 1 <= len(scenarios) <= 3
