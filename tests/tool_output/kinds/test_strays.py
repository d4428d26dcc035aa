"""What is no part of a kind's structure, above all the failure that ended the command."""

import pytest

from tests.tool_output.outputs import joined, notes, salient
from tests.tool_output.samples import SAMPLES

ENDINGS = {
    "traceback": 'Traceback (most recent call last):\n  File "run.py", line 9, in <module>\n    main()\nKeyError: 7\n',
    "fatal": "fatal: unable to read tree 4b825dc\nExit code 128\n",
    "signal": "Segmentation fault (core dumped)\n",
    "curl": "curl: (18) transfer closed with 9000 bytes remaining to read\n",
}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("kind", [kind for kind in SAMPLES if not kind.startswith("arrays")])
def test_a_failure_after_any_kind_of_output_is_kept(kind, ending):
    result = salient(f"{SAMPLES[kind](40_000).rstrip()}\n{ENDINGS[ending]}", 4000, "Where is the violin harbour?")
    assert all(line in result for line in ENDINGS[ending].splitlines())


def test_a_page_that_is_cut_short_says_why():
    assert "curl: (18)" in salient(f"{SAMPLES['HTML'](60_000)[:30_000]}\n{ENDINGS['curl']}", 4000)


@pytest.mark.parametrize("kind", ["diff", "grep hits", "paths", "CSV", "aligned table"])
def test_a_failure_in_the_middle_is_kept(kind):
    text = SAMPLES[kind](40_000)
    at = text.index("\ncommit " if kind == "diff" else "\n", 20_000) + 1
    assert ENDINGS["signal"] in salient(text[:at] + ENDINGS["signal"] + text[at:], 4000)


def test_what_a_recursive_diff_says_between_files_is_kept():
    hunk = "@@ -1,60 +1,60 @@\n" + "-old\n" * 60 + "+new\n" * 60
    text = joined(f"diff -ru a/{n} b/{n}\n--- a/{n}\n+++ b/{n}\n{hunk}Only in b: new{n}.txt" for n in range(20))
    result = salient(text + "Binary files a/logo.png and b/logo.png differ\n", 4000)
    assert "Only in b: new7.txt" in result
    assert "logo.png differ" in result


def test_a_test_run_that_was_cut_short_is_no_list_of_hits():
    text = joined(f"test_shop.py::test_total[{n}] {'FAILED' if n == 311 else 'PASSED'} [{n // 6}%]" for n in range(600))
    result = salient(text, 4000)
    assert "test_total[311] FAILED" in result
    assert "hits" not in notes(result)


def test_a_compilers_warnings_keep_their_source_and_its_last_word():
    warning = (
        "a.c:{0}:5: warning: unused variable 'v{0}' [-Wunused-variable]\n  {0} |     int v{0};\n      |         ^~\n"
    )
    result = salient("".join(map(warning.format, range(100, 500))) + "collect2: error: ld returned 1\n", 4000)
    assert "collect2: error" in result
    assert result.count("int v") <= result.count("warning:") + 2


def test_the_only_error_among_findings_is_kept():
    findings = [f"src/part{n // 30}.py:{n}:5: N{100 + n % 136} Name is not in the agreed form" for n in range(900)]
    findings[400] = "src/sock.c:88:12: error: 'MSG_ZC' undeclared"
    assert "MSG_ZC" in salient(joined(findings), 3000, "Which name is not in the agreed form in part3?")
