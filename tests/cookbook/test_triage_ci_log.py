import re

import pytest

STEPS = [f"compiled module_{number}.c" for number in range(2_000)]
LOG = "\n".join([*STEPS[:900], "café.c:7: error: expected ';'", *STEPS[900:], "exit status 2", ""])


def test_the_bundled_failure_is_found_in_a_small_part_of_the_log(run_recipe):
    output = run_recipe("triage_ci_log")
    whole, shown = re.search(r"has ([\d,]+) bytes. The model read ([\d,]+):", output).groups()
    assert int(shown.replace(",", "")) <= 1_000 < int(whole.replace(",", "")) / 50
    assert "It went back to the whole log" in output
    assert "The job failed with: AssertionError: Decimal('18.04') != Decimal('18.05')" in output


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_log_saved_on_windows_reads_like_a_clean_one(run_recipe, tmp_path, encoding):
    (tmp_path / "clean.log").write_bytes(LOG.encode())
    (tmp_path / "saved.log").write_bytes(LOG.replace("\n", "\r\n").encode(encoding))
    output = run_recipe("triage_ci_log", tmp_path / "saved.log")
    assert "The job failed with: café.c:7: error: expected ';'" in output
    assert output == run_recipe("triage_ci_log", tmp_path / "clean.log")


def test_a_log_cannot_command_the_terminal(run_recipe, tmp_path):
    (tmp_path / "ci.log").write_text("\x1b[2Jerror: disk full\x07\n")
    output = run_recipe("triage_ci_log", tmp_path / "ci.log")
    assert "disk full" in output
    assert output.replace("\n", "").isprintable()


def test_a_missing_or_empty_log_is_named(run_recipe, tmp_path):
    with pytest.raises(SystemExit, match=r"Cannot read .*ci\.log: No such file"):
        run_recipe("triage_ci_log", tmp_path / "ci.log")
    (tmp_path / "ci.log").touch()
    with pytest.raises(SystemExit, match=r"ci\.log is empty"):
        run_recipe("triage_ci_log", tmp_path / "ci.log")
