import io
import re
import subprocess
import sys
from contextlib import redirect_stdout

import pytest

STEPS = [f"compiled the module with the number {number} and found nothing to remark on" for number in range(2_000)]
LOG = "\n".join([*STEPS[:900], "café.c:7: error: expected ';'", *STEPS[900:], "exit status 2", ""])


def sections(output):
    """The tool's, the model's, the client's and the report's part, each on one line."""
    return [" ".join(part.replace("   | ", "").split()) for part in re.split(r"(?m)^\d\. ", output)[1:]]


def test_each_party_gets_what_is_meant_for_it(run_recipe, cookbook):
    # A traceback's length depends on the version of Python. The tool adds one line, for the exit status.
    suite = subprocess.run([sys.executable, cookbook / "samples/shop_tests.py"], capture_output=True)
    lines = (suite.stdout + suite.stderr).count(b"\n") + 1
    output = run_recipe("quickstart")
    tool, model, client, report = sections(output)
    assert output.startswith("Model: a scripted stand-in")
    assert lines > 4_000
    assert f"{lines:,} lines" in tool
    assert "AssertionError: Decimal('18.04') != Decimal('18.05')" in model
    assert "today: sent tests.md (acme) not sent old.md (acme, expired" in model
    assert "not sent paging.md (globex)" in model
    assert "Releases are frozen" in model
    assert "0 of them with the overlay" in client
    assert re.search(r"18\.04.*round half up\. \[src-\w+\] Ask the release owner", client)
    assert "results_cut=1" in report
    assert "overlays_injected=3" in report


@pytest.mark.parametrize(
    ("flags", "asked", "other"),
    [
        ([], "test_parcels[1234]", "test_restock[777]"),
        (["--ask", "Did test_restock[777] pass?"], "test_restock[777]", "test_parcels[1234]"),
    ],
)
def test_the_question_decides_what_is_kept_beside_the_failure(run_recipe, flags, asked, other):
    _, model, client, _ = sections(run_recipe("quickstart", *flags))
    assert int(re.search(r"received ([\d,]+) bytes", model)[1].replace(",", "")) <= 1_000
    assert "AssertionError" in model
    assert f"{asked} ... ok" in model
    assert other not in model
    assert f"{asked} ... ok" in client


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_log_of_your_own_is_diagnosed_however_it_was_saved(run_recipe, tmp_path, encoding):
    (tmp_path / "ci.log").write_bytes(LOG.replace("\n", "\r\n").encode(encoding))
    tool, _, client, _ = sections(run_recipe("quickstart", "--log", tmp_path / "ci.log"))
    assert f"2,002 lines, {len(LOG.encode()):,} bytes" in tool
    assert "café.c:7: error: expected ';'" in client


@pytest.mark.parametrize(("encoding", "shown"), [("ascii", r"caf\xe9 \u2717"), ("cp1252", r"café \u2717")])
def test_what_the_output_cannot_encode_is_spelled_out(run_recipe, tmp_path, encoding, shown):
    (tmp_path / "ci.log").write_text("error: café ✗\n", encoding="utf-8")
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)) as output:
        run_recipe("quickstart", "--log", tmp_path / "ci.log")
    output.seek(0)
    assert f"error: {shown}" in output.read()


def test_a_log_cannot_command_the_terminal(run_recipe, tmp_path):
    (tmp_path / "ci.log").write_text("\x1b[2Jerror: disk full\x07\n")
    output = run_recipe("quickstart", "--log", tmp_path / "ci.log")
    assert "disk full" in output
    assert output.replace("\n", "").isprintable()


def test_an_empty_log_yields_no_failure(run_recipe, tmp_path):
    (tmp_path / "ci.log").touch()
    client = sections(run_recipe("quickstart", "--log", tmp_path / "ci.log"))[2]
    assert client.endswith("The answer: The output says nothing about a failure.")


def test_a_large_count_is_printed_in_full(run_recipe, tmp_path):
    (tmp_path / "ci.log").write_text(LOG * 8, encoding="utf-8")
    assert re.search(r"bytes_cut=\d{7},", run_recipe("quickstart", "--log", tmp_path / "ci.log"))


def test_a_missing_log_is_named(run_recipe, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run_recipe("quickstart", "--log", tmp_path / "ci.log")
    assert "ci.log: No such file" in capsys.readouterr().err
