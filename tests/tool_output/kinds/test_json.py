import gzip
import json
import re

import pytest

from tests.tool_output.outputs import salient, size, steps
from tidegate.tool_output import Rule
from tidegate.tool_output._kinds import json as json_kinds
from tidegate.tool_output._process import shorten


def test_escapes_fit_every_budget():
    for budget in range(80, 401):
        result = salient(json.dumps({"note": 'a"\n' * 900}), budget)
        assert size(result) <= budget
        assert "_tidegate" in json.loads(result)


def test_the_model_sees_how_many_were_left_out():
    rooms = json.loads(salient(json.dumps({"rooms": [f"room-{i}" for i in range(80)]}), 250))["rooms"]
    [note] = [room for room in rooms if not room.startswith("room-")]
    assert int(re.search(r"\d+", note)[0]) == 80 - (len(rooms) - 1)


def test_json_that_fits_is_unchanged():
    text = '{"id":4,"labels":["red"],"owner":null,"note":""}'
    assert salient(text, 4000) == text


@pytest.mark.parametrize("dress", ["{}", "\ufeff{}", "\x1b[1m{}\x1b[0m\r\n"])
def test_json_that_fits_once_compact_loses_nothing(dress):
    compact = '{"big":123456789012345678901234567890,"price":1.10,"far":1e400,"name":"é"}'
    text = dress.format(compact.replace(",", ",\r\n" + " " * 40))
    assert shorten(text, Rule(max_bytes=100, truncation="salient")) == (compact, False)


@pytest.mark.parametrize(
    ("value", "find_notice"),
    [
        ({str(n): n for n in range(999)}, lambda result: result["_tidegate"]),
        (list(range(999)), lambda result: result[-1]),
        ("word " * 999, lambda result: result),
    ],
)
def test_the_notice_is_part_of_the_json(value, find_notice):
    assert find_notice(json.loads(salient(json.dumps(value), 300, truncation_message="see more"))).endswith("see more")


def test_under_64_bytes_json_is_cut_as_text():
    assert salient(json.dumps(list(range(999))), 40) == "…, 993, 994, 995, 996, 997, 998]\n[cut]"


def test_a_log_inside_json_keeps_its_error():
    stdout = steps(0, 2000) + "\x1b[31mERROR cart.py:9 bad total\x1b[0m\n" + steps(2000, 4000)
    text = salient(json.dumps({"exit_code": 1, "stdout": stdout}), 1000)
    result = json.loads(text)
    assert result["exit_code"] == 1
    assert "step 1999 ok\nERROR cart.py:9 bad total\nstep 2000 ok" in result["stdout"]
    assert 900 < size(text) <= 1000


@pytest.mark.parametrize("text", ["[" * 50_000 + "]" * 50_000, '{"cut": [' + "1," * 999, "[INFO] up\n" * 999])
def test_what_only_looks_like_json_is_cut_as_text(text):
    assert salient(text, 500).startswith(text[:9])


def test_json_past_the_limit_is_cut_as_text(monkeypatch):
    monkeypatch.setattr(json_kinds, "MAX_JSON_BYTES", 1000)
    assert salient(json.dumps(list(range(999))), 300).startswith("[0, 1,")


def test_json_lines_are_chosen_like_log_lines_and_kept_whole():
    records = [{"level": "info", "error": None, "message": f"served {n}"} for n in range(2000)]
    records[700] = {"level": "error", "message": "disk full"}
    kept = [json.loads(line) for line in salient("\n".join(map(json.dumps, records)), 1000).split("\n")]
    assert all(records[n] in kept for n in (0, 700, -1))
    own = [record for record in kept if "_tidegate" not in record]
    assert all(record in records for record in own)
    assert len(own) + sum(int(record.get("_tidegate", "0").split()[0]) for record in kept[:-1]) == 2000


def test_json_lines_without_a_failure_keep_both_ends():
    lines = salient("".join(f'{{"id":{n}}}\n' for n in range(999)), 400).split("\n")
    assert lines[:2] + lines[-3:-1] == ['{"id":0}', '{"id":1}', '{"id":997}', '{"id":998}']
    assert sum("omitted" in line for line in lines) == 1


def test_a_record_larger_than_the_ceiling_still_parses():
    text = "".join(json.dumps({"id": n, "body": "word " * 999}) + "\n" for n in range(5))
    assert json.loads(salient(text, 600).split("\n")[0])["id"] == 0


@pytest.mark.parametrize("budget", [300, 2000, 16_000])
def test_real_replies_parse_and_fill_the_budget(data, budget):
    for path in sorted((data / "json").iterdir()):
        result = salient(gzip.decompress(path.read_bytes()).decode(), budget)
        assert size(result) <= budget
        documents = [json.loads(part) for part in (result.split("\n") if ".jsonl" in path.name else [result])]
        assert "tidegate" not in result or budget < 2000 or size(result) > 0.85 * budget
        assert all(documents)


@pytest.mark.parametrize(("levels", "cut"), [(100, False), (101, True)])
def test_json_that_nests_too_deeply_is_elided_with_a_notice(levels, cut):
    result = shorten("[   " * levels + "   ]" * levels, Rule(max_bytes=600, truncation="salient"))
    assert (result.cut, "nested too deeply" in result.text, "tidegate" in result.text) == (cut, cut, cut)
    assert json.loads(result.text)
