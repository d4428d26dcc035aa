import errno
import os
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.reports.helpers import assessment, report
from tidegate.cli import main
from tidegate.reports import FileSink

SHOW = ["report", "show", "run.json", "--format", "html", "-o"]


@pytest.fixture(autouse=True)
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FileSink(".").write_report(report())


def in_a_process(output, before="pass", **options):
    script = f"from resource import *; from tidegate.cli import main; {before}; exit(main())"
    command = [sys.executable, "-Bc", script, *SHOW, output]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False, **options)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("old_size", "link"),
    [(None, None), (10, os.symlink), (10, os.link), (50_000, None), (50_000, os.link)],
    ids=["new", "soft", "hard", "long", "long and hard"],
)
def test_a_full_disk_leaves_the_old_file_or_none(old_size, link):
    if old_size:
        Path("old.html").write_bytes(b"x" * old_size)
        (link or os.rename)("old.html", "page.html")
    before = files()
    result = in_a_process("page.html", "setrlimit(RLIMIT_FSIZE, (2000, 2000))")
    assert result.returncode == 2
    assert result.stderr == "tidegate: cannot write page.html: File too large; check --output\n"
    assert files() == before


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_file_keeps_its_links_and_its_mode(link):
    old = Path("old.html")
    old.write_bytes(b"x" * 50_000)
    old.chmod(0o640)
    link(old, "page.html")
    assert main([*SHOW, "page.html"]) == 0
    assert old.samefile("page.html")
    assert old.read_text().endswith("</html>\n")
    assert stat.S_IMODE(old.stat().st_mode) == 0o640
    assert files().keys() == {"run.json", "old.html", "page.html"}


def test_a_new_file_has_the_usual_mode_even_through_a_link():
    Path("usual").touch()
    Path("page.html").symlink_to("new.html")
    assert main([*SHOW, "page.html"]) == 0
    assert Path("new.html").stat().st_mode == Path("usual").stat().st_mode


def test_a_file_that_cannot_be_replaced_is_written_over(monkeypatch):
    def mount_point(*_):
        raise OSError(errno.EBUSY, "Device or resource busy")

    Path("page.html").write_text("old")
    monkeypatch.setattr(Path, "replace", mount_point)
    assert main([*SHOW, "page.html"]) == 0
    assert Path("page.html").read_text().endswith("</html>\n")
    assert files().keys() == {"run.json", "page.html"}


def test_an_error_that_lists_a_reports_names_is_no_ci_command(capsys):
    FileSink(".").write_report(report({"a": assessment(evaluator="##[error]x")}, id="odd"))
    assert main(["report", "diff", "odd.json", "odd.json", "--exact", "typo"]) == 2
    assert "\\x23#[error]x" in capsys.readouterr().err


def test_a_named_pipe_is_written_to():
    os.mkfifo("pipe")
    read = []
    reader = threading.Thread(target=lambda: read.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    assert main([*SHOW, "pipe"]) == 0
    reader.join(10)
    assert read[0].endswith("</html>\n")


def test_dev_stdout_reaches_a_pipe_and_an_open_file():
    expected = in_a_process("/dev/stdout", stdout=subprocess.PIPE).stdout
    assert expected.endswith("</html>\n1 of 1 sample passed\n")
    with Path("log").open("a+") as log:
        in_a_process("/dev/stdout", stdout=log)
        log.seek(0)
        assert log.read() == expected
