import asyncio
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from pydantic import ValidationError

from tidegate import ConfigurationError
from tidegate.tool_output import Rule, process, rule_for_tool, rules_from_context, with_rules


def test_the_empty_rule_changes_nothing():
    text = "\x1b[31mred\r\n\ud800" * 10_000
    assert process(text, Rule()) is text
    assert process(text, Rule(truncation="salient")) is text


@pytest.mark.parametrize(
    "fields",
    [{"max_lines": -1}, {"max_bytes": -1}, {"max_tokens": -1}, {"truncation": "middle"}, {"tokenizer": 4}, {"max": 1}],
)
def test_a_bad_rule_is_refused_when_built(fields):
    with pytest.raises(ValidationError, match=next(iter(fields))):
        Rule(**fields)


def test_rules_are_values():
    rule = Rule(max_bytes=10, tokenizer=len)
    assert {pickle.loads(pickle.dumps(rule))} == {rule}
    with pytest.raises(ValidationError):
        rule.max_bytes = 11


@pytest.mark.parametrize(("text", "rule", "advice"), [(b"secret", Rule(), "decode"), ("secret", 80, "max_bytes=")])
def test_wrong_arguments_name_the_fix(text, rule, advice):
    with pytest.raises(ConfigurationError, match=advice) as caught:
        process(text, rule)
    assert "secret" not in str(caught.value)


def test_cuts_by_position_and_of_json_need_no_heavy_import():
    program = """
import sys
from tidegate.tool_output import Rule, process
process("line\\n" * 999, Rule(max_tokens=50))
process(str(list(range(999))), Rule(max_bytes=200, truncation="salient"))
print(sorted({"numpy", "tiktoken"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_an_inner_block_replaces_the_outer_map():
    outer, inner = {"a": Rule(max_lines=1)}, {"b": Rule(max_lines=2)}
    assert rules_from_context() is None
    with with_rules(outer):
        with with_rules(inner):
            assert (rule_for_tool("a"), rule_for_tool("b")) == (Rule(), inner["b"])
        with pytest.raises(KeyError), with_rules({}):
            rules_from_context()["a"]
        assert rules_from_context() == outer
    assert (rules_from_context(), rule_for_tool("a")) == (None, Rule())


def test_the_map_is_copied():
    rules = {"a": Rule(max_lines=1)}
    with with_rules(rules):
        rules.clear()
        assert rule_for_tool("a").max_lines == 1


@pytest.mark.parametrize("rules", [Rule(), {"a": 5}, {1: Rule()}, None])
def test_only_rules_go_in_context(rules):
    with pytest.raises(ConfigurationError, match="map of tool names"), with_rules(rules):
        pass


def test_threads_do_not_mix():
    together = Barrier(4)

    def work(lines):
        with with_rules({"a": Rule(max_lines=lines)}):
            together.wait()
            return rule_for_tool("a").max_lines

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [0, 1, 2, 3]


async def test_tasks_do_not_mix():
    async def work(lines):
        with with_rules({"a": Rule(max_lines=lines)}):
            await asyncio.sleep(0)
            return rule_for_tool("a").max_lines

    assert await asyncio.gather(*map(work, range(4))) == [0, 1, 2, 3]
