import json
import pickle

import pytest
import tiktoken
from pydantic import ValidationError

from tests.tool_output.outputs import MODES, chatter, size, steps
from tidegate import ConfigurationError
from tidegate.tool_output import Rule, process
from tidegate.tool_output._process import shorten

TEXTS = {
    "japanese": "倉庫の在庫を確認" * 400,
    "log": chatter(900) + "ERROR disk full\n" + steps(0, 900),
    "json": json.dumps([{"id": n, "name": f"room {n}"} for n in range(900)]),
    "json lines": "".join(json.dumps({"id": n}) + "\n" for n in range(900)),
    "uneven": "-" * 9000 + "🚀" * 3000 + "-" * 9000,
    "equals signs": "=" * 3_000_000,
    "spaces": " " * 3_000_000,
    "special tokens": "<|endoftext|>" * 9000,
}


@pytest.fixture
def count(o200k):
    return lambda text: len(tiktoken.get_encoding(o200k).encode_ordinary(text))


def test_without_a_tokenizer_four_bytes_are_a_token():
    assert process("é" * 200, Rule(max_tokens=100)) == "é" * 200
    assert 397 <= size(process("é" * 201, Rule(max_tokens=100))) <= 400


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", TEXTS)
def test_an_exact_ceiling_is_met_and_nearly_filled(o200k, count, mode, name):
    limit = 100 if len(TEXTS[name]) > 1_000_000 else 1000
    rule = Rule(max_tokens=limit, tokenizer=o200k, truncation=mode)
    result = process(TEXTS[name], rule)
    assert 0.9 * limit <= count(result) <= limit
    assert process(result, rule) == result


@pytest.mark.parametrize("mode", MODES)
def test_tiny_token_ceilings(o200k, count, mode):
    for limit in range(1, 40):
        for name in ("japanese", "json"):
            result = process(TEXTS[name][:3000], Rule(max_tokens=limit, tokenizer=o200k, truncation=mode))
            assert result
            assert count(result) <= limit or len(result) == 1


def test_text_at_the_ceiling_is_unchanged(o200k, count):
    text = ("=" * 79 + "\n") * 300
    assert process(text, Rule(max_tokens=count(text), tokenizer=o200k)) == text
    assert process(text, Rule(max_tokens=count(text) - 1, tokenizer=o200k)) != text


def test_white_space_that_overflows_tiktoken_is_still_counted(o200k):
    text = " " * 1_100_000
    assert process(text, Rule(max_tokens=9000, tokenizer=o200k)) == text


def test_a_name_an_encoding_and_a_function_agree(o200k, count):
    tokenizers = (o200k, tiktoken.get_encoding(o200k), count)
    assert len({process(TEXTS["log"], Rule(max_tokens=300, tokenizer=each)) for each in tokenizers}) == 1


def test_the_tighter_ceiling_wins(o200k, count):
    assert 280 < size(process(TEXTS["log"], Rule(max_tokens=900, max_bytes=300, tokenizer=o200k))) <= 300
    assert 90 < count(process(TEXTS["log"], Rule(max_tokens=100, max_bytes=9000, tokenizer=o200k))) <= 100


@pytest.mark.parametrize("mode", MODES)
def test_what_is_discarded_is_not_tokenized(mode):
    seen = []

    def words(text):
        seen.append(len(text))
        return len(text.split())

    rule = Rule(max_tokens=200, tokenizer=words, truncation=mode, truncation_message="of {token_count}")
    result = process(steps(10_000, 50_000), rule)
    assert 190 <= len(result.split()) <= 200
    assert int(result.split()[-1]) == pytest.approx(120_000, rel=0.02)
    assert sum(seen) < 30_000


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["log", "json", "json lines"])
def test_the_handle_appears_from_64_tokens(o200k, count, mode, name):
    handle = "q7Zk2mXw9TbV4nRc8LpD3yHs"
    result = shorten(TEXTS[name], Rule(max_tokens=64, tokenizer=o200k, truncation=mode), handle=handle).text
    assert handle in result
    assert count(result) <= 64


def test_an_unknown_encoding_lists_the_known_ones():
    with pytest.raises(ValidationError, match=r"o200k_base.*TIKTOKEN_CACHE_DIR"):
        Rule(tokenizer="o200k")


def test_a_vocabulary_that_cannot_be_fetched_fails_when_the_rule_is_built(monkeypatch, tmp_path):
    def offline(_):
        raise ConnectionError

    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("tiktoken.load.read_file", offline)
    with pytest.raises(ValidationError, match=r"ConnectionError.*TIKTOKEN_CACHE_DIR"):
        Rule(max_tokens=10, tokenizer="r50k_base")
    from_another_process = pickle.dumps(Rule.model_construct(max_tokens=10, tokenizer="r50k_base"))
    with pytest.raises(ConfigurationError, match="TIKTOKEN_CACHE_DIR"):
        pickle.loads(from_another_process)
