import bz2
import gzip
import io
import subprocess
import sys
import tarfile

import pytest

from tests.tool_output.outputs import steps
from tidegate.cli import _trim, main
from tidegate.tool_output import Rule, process
from tidegate.tool_output._engine import DEFAULT_RULE

LOG = steps(0, 2000) + "ERROR café.py:9 bad total\n" + steps(2000, 4000)


@pytest.fixture
def trim(capsysbinary, monkeypatch):
    """Pipes bytes to the command, and gives its exit code, output and error output."""

    def run(data, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        code = main(["trim", *map(str, arguments)])
        return code, *(stream.decode() for stream in capsysbinary.readouterr())

    return run


def test_the_default_is_the_middlewares(trim, tmp_path):
    (tmp_path / "run.log").write_bytes(LOG.encode())
    assert trim(LOG.encode()) == trim(b"", tmp_path / "run.log") == (0, process(LOG, DEFAULT_RULE), "")


@pytest.mark.parametrize(
    "fields",
    [
        {"max_lines": 3000, "truncation": "head"},
        {"max_tokens": 9000},
        {"max_bytes": 0},
        {"max_bytes": 300, "truncation": "head_tail", "truncation_message": "of {line_count}"},
    ],
)
def test_flags_are_the_rules_fields(trim, fields):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in fields.items()]
    assert trim(LOG.encode(), *flags)[1] == process(LOG, Rule(**{"truncation": "salient"} | fields))


def test_exact_tokens(trim, o200k):
    expected = process(LOG, Rule(max_tokens=200, tokenizer=o200k, truncation="salient"))
    assert trim(LOG.encode(), "--max-tokens", 200, "--tokenizer", o200k)[1] == expected


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_a_log_reads_the_same_however_it_was_saved(trim, encoding, ending):
    assert trim(LOG.replace("\n", ending).encode(encoding), "--max-bytes", 400) == trim(
        LOG.encode(), "--max-bytes", 400
    )


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
@pytest.mark.parametrize("text", ["倉庫の在庫を確認できません\n" * 9, "Ошибка: нет файла\n" * 9, "ok", ""])
def test_other_scripts_and_short_texts(trim, text, encoding):
    assert trim(text.encode(encoding)) == (0, text, "")


@pytest.mark.parametrize("text", ["a.txt\0bb.txt\0c.txt\0", "one\n\0two\nsix\n\0ten\nend\n\0"])
def test_nul_bytes_do_not_make_it_utf16(trim, text):
    assert trim(text.encode())[1] == text


def test_stray_bytes_are_replaced_and_reported(trim):
    code, output, errors = trim("café ".encode() + b"\xff\xc3 done")
    assert (code, output) == (0, "café \ufffd\ufffd done")
    assert "offset 6" in errors
    assert "--encoding" in errors


def test_a_named_encoding(trim):
    assert trim("Ошибка".encode("cp1251"), "--encoding", "cp1251") == (0, "Ошибка", "")


def test_a_terminal_is_sent_no_control_characters(trim, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert trim(b"\x1b]0;title\x07\tdone")[1] == "\\x1b]0;title\\x07\tdone\n"


@pytest.mark.parametrize(
    ("data", "arguments", "advice"),
    [
        (b"", ["absent.log"], "No such file"),
        (b"", ["."], "Name a readable text file"),
        (gzip.compress(b"log", mtime=0), [], "gzip archive"),
        pytest.param(bz2.compress(b"log"), [], "bzip2 archive", id="bzip2"),
        pytest.param(tarfile.TarInfo("a.log").tobuf(tarfile.PAX_FORMAT), [], "tar archive", id="posix tar"),
        pytest.param(tarfile.TarInfo("a.log").tobuf(tarfile.GNU_FORMAT), [], "tar archive", id="gnu tar"),
        (b"x", ["--encoding", "klingon"], "not a text encoding"),
        (b"\xff", ["--encoding", "idna"], "not a text encoding"),
        (b"x", ["--tokenizer", "o200k_base"], "add --max-tokens"),
        (b"x", ["--tokenizer", "o200", "--max-tokens", 9], "TIKTOKEN_CACHE_DIR"),
        (b"x" * 101, [], "over 100 bytes"),
        (b"", [__file__], "over 100 bytes"),
    ],
)
def test_bad_input_gets_one_line_with_the_fix(trim, monkeypatch, data, arguments, advice):
    if "over" in advice:
        monkeypatch.setattr(_trim, "MAX_INPUT_BYTES", 100)
    code, output, errors = trim(data, *arguments)
    assert (code, output, errors.count("\n")) == (2, "", 1)
    assert advice in errors


@pytest.mark.parametrize("limit", ["-1", "8k", "1.5", ""])
def test_a_bad_limit_is_a_usage_error(capsys, limit):
    with pytest.raises(SystemExit, match="2"):
        main(["trim", f"--max-bytes={limit}"])
    assert "whole number" in capsys.readouterr().err


def test_a_focus_chooses_what_is_kept(trim):
    rows = "name,size\n" + "".join(f"depot-{n},{n % 7}\n" for n in range(4000))
    assert "depot-2345," not in trim(rows.encode(), "--max-bytes=1000")[1]
    assert "depot-2345," in trim(rows.encode(), "--max-bytes=1000", "--focus=How large is depot-2345?")[1]


def test_a_diff_keeps_the_crs_that_it_removes(trim):
    diff = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-total\r\n+total\n"
    assert trim(diff.encode())[1] == diff


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v")
@pytest.mark.parametrize("source", ["-", "three.txt"])
def test_a_small_input_needs_little_address_space(tmp_path, source):
    (tmp_path / "three.txt").write_bytes(b"abc")
    program = f"from tidegate.cli import main; main(['trim', '{source}'])"
    command = ["sh", "-c", 'ulimit -v 500000 && exec "$0" -c "$1"', sys.executable, program]
    assert subprocess.check_output(command, input=b"abc", cwd=tmp_path) == b"abc"
