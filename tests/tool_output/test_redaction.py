import json
import re
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langsmith.anonymizer import create_secret_anonymizer

from tidegate.tool_output._engine import Redactor


def sub(pattern, replacement="[X]"):
    return Redactor(partial(re.sub, pattern, replacement))


KEYS = sub(r"\bsk-[a-z/é]{4,}")
SECRETS = Redactor(create_secret_anonymizer())


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("a sk-abcd b", "a [X] b"),
        ("\x1b[31mred\x1b[0m \x1b[1msk-abcd\x1b[0m", "\x1b[31mred\x1b[0m [X]"),
        ("sk-abcd\x1b[0mefgh &lt;", "[X] &lt;"),
        ("<p>&lt;b&gt; sk&#45;ab&eacute;d</p><p>&amp;</p>", "<p>&lt;b&gt; [X]</p><p>&amp;</p>"),
        ('<p><b>a</b></p><pre><span class="k">sk-</span>abcd</pre>', "<p><b>a</b></p><pre>[X]</pre>"),
        ('INFO {"a": "sk-ab\\/cd", "b": "\\n"}', 'INFO {"a": "[X]", "b": "\\n"}'),
        (repr({"a": "\x1b[1msk-abcd"}), "{'a': '[X]'}"),
        ("\x1b]8;;https://a/sk-abcd\x07link sk&#45;abcd", "\x1b]8;;https://a/[X]\x07link [X]"),
        ("<p>sk-<small>abcd</small></p><p>sk-<!-- -->abcd</p>", "<p>[X]</p><p>[X]</p>"),
        ('<p>sk-<A href="/">abcd</A></p>', "<p>[X]</p>"),
        ("a sk&amp;#45;abcd sk\\\\u002dabcd sk-&shy;abcd", "a [X] [X] [X]"),
        ("a sk-\x1b7abcd s\bsk\bk-abcd", "a [X] [X]"),
        ("&#" + "9" * 5_000 + "; \\ud800 sk-abcd", "&#" + "9" * 5_000 + "; \\ud800 [X]"),
    ],
    ids=lambda text: repr(text[:30]),
)
def test_no_escape_hides_a_secret_and_the_rest_keeps_its_spelling(text, redacted):
    assert KEYS(text) == redacted


def test_a_colour_code_is_not_taken_for_the_secret_that_follows_it():
    assert sub(r"password: *\S+")("password:\x1b[31m hunter2\n\x1b[1mok") == "[X]\n\x1b[1mok"


def test_a_secret_of_several_coloured_lines_goes():
    assert sub(r"(?s)BEGIN.*END")("a\nBE\x1b[1mGIN\nkey\nEND\nb") == "a\n[X]\nb"


@pytest.mark.parametrize(
    ("redact", "text", "redacted"),
    [
        (
            KEYS,
            '{ "a": "x\\nsk-abcd",\n "n": 1.10, "\\u00e9": NaN }',
            '{ "a": "x\\n[X]",\n "n": 1.10, "\\u00e9": NaN }',
        ),
        (KEYS, '["\\u0073k-ab\\/\\u00e9"]', '["[X]"]'),
        (KEYS, '{"sk-abcd": 1}\n{"b": "sk&#45;abcd"}\n', '{"[X]": 1}\n{"b": "[X]"}\n'),
        (
            KEYS,
            json.dumps([json.dumps([json.dumps(["\nsk-abcd"])])]),
            json.dumps([json.dumps([json.dumps(["\n[X]"])])]),
        ),
        (sub(r"\d{16}"), '{"card":4111111111111111,"n":2}', '{"card":"[X]","n":2}'),
        (sub("secret", '"\n\\\\'), '["a secret"]', '["a \\"\\n\\\\"]'),
        (sub(r"token=\S+"), '{"url":"/?token=abc","b":"x y"}', '{"url":"/?[X]","b":"x y"}'),
        (sub(r"(token=)\S+", r"\1*"), '{"log":"token=abc\\nnext","b":"x y"}', '{"log":"token=*\\nnext","b":"x y"}'),
        (sub(r"(?m)^pin .*"), '{"a":"pin 1234"}', '{"a":"[X]"}'),
        (sub(r'("password": ")[^"]*', r"\1*"), '{"password":"x","b":"x"}', '{"password":"*","b":"x"}'),
        (sub(r'("password":")[^"]*', r"\1*"), '{"p\\u0061ssword" : ["x"]}', '{"p\\u0061ssword" : ["*"]}'),
        (sub(r'("password": ")[^"]*', r"\1*"), '{"password": "a\\"b"}', '{"password": "[REDACTED]"}'),
        (sub(r'"password": "[^"]*"'), '{"password": "x", "b": 1}', '{"password": "[REDACTED]", "b": 1}'),
        (sub(r'("PIN","value":")\w+', r"\1*"), '{"name":"PIN","value":"12"}', '{"name":"PIN","value":"*"}'),
        (sub(r'"pins": \[.*?\]'), '{"pins": [12, "ab"], "b": 3}', '{"pins": ["[REDACTED]", "[REDACTED]"], "b": 3}'),
        (
            SECRETS,
            '{"token": 12345678, "is_secret": false, "a": 1}',
            '{"token": "[REDACTED]", "is_secret": false, "a": 1}',
        ),
        (SECRETS, '{"db":{"password":"hunter22"},"a":1}', '{"db":{"password":"[SECRET_DETECTED]"},"a":1}'),
        (SECRETS, '["-----BEGIN PRIVATE KEY-----","MIIE","-----END PRIVATE KEY-----"]', '["[SECRET_DETECTED]"]'),
    ],
)
def test_json_is_redacted_and_still_parses(redact, text, redacted):
    assert redact(text) == redacted


def test_json_below_a_harnesss_lines_still_parses():
    above, body = SECRETS("Output:\n" + json.dumps({"a": json.dumps({"password": "hunter22"})})).split("\n")
    assert (above, json.loads(json.loads(body)["a"])) == ("Output:", {"password": "[SECRET_DETECTED]"})


STRINGS = st.lists(st.sampled_from([" sk-a/bé ", '"', "\\", "\n", "\x1b[1m", "&amp;", "\ud800", "x", "1", ":", "{"]))
TREES = st.recursive(
    STRINGS.map("".join) | st.integers() | st.none(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(STRINGS.map("".join), inner, max_size=3) | inner.map(json.dumps)
    ),
    max_leaves=8,
)
DOCUMENTS = st.lists(
    st.builds(json.dumps, st.lists(TREES, max_size=3), ensure_ascii=st.booleans()), min_size=1, max_size=3
)


@given(DOCUMENTS, st.sampled_from([r"sk-a/bé", r"sk-a/bé.*", r"(?s).*sk-a/bé\s\S*", "(?s).+"]), st.sampled_from('"*\n'))
def test_any_json_lines_lose_their_secrets_and_still_parse(lines, pattern, replacement):
    redacted = sub(pattern, replacement)("\n".join(lines))
    assert "sk-" not in redacted
    assert json.loads("[" + re.sub(r"\]\s*\n\s*\[", "],[", redacted) + "]", strict=True) is not None


@given(DOCUMENTS.map("\n".join) | STRINGS.map("".join))
def test_a_text_with_nothing_to_redact_is_unchanged(text):
    assert sub("absent")(text) == text


@pytest.mark.parametrize(
    ("text", "pattern", "redacted"),
    [
        (r"SET password='k3\'tail';", r"password='(?:[^'\\]|\\.)*'", "SET [X];"),
        (r'SET password="k3\" tail";', r'password="(?:[^"\\]|\\.)*"', "SET [X];"),
        (r"say \"it\" token=k3\nnext", r"token=\S+", 'say \\"it\\" [X]\nnext'),
        (r"b'token=k3\xc2\xa0tail end'", r"token=\S+", "b'[X] end'"),
        (r"b'token=k3\x0ctail end'", r"token=\S+", "b'[X] end'"),
    ],
)
def test_reading_escapes_neither_shortens_a_match_nor_lets_it_take_the_next_line(text, pattern, redacted):
    assert sub(pattern)(text) == redacted
