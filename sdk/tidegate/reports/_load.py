"""Reads a report file, or a directory of batches."""

import asyncio
import os
from pathlib import Path

from tidegate.reports._decode import decode
from tidegate.reports._errors import ReadError, ReportError, ReportTooLargeError
from tidegate.reports._limits import MAX_REPORT_BYTES
from tidegate.reports._report import Report


def load(path: str | os.PathLike[str]) -> list[Report]:
    """The report in a file, or those in a directory's `*.json` files in order of name.

    Subdirectories are passed over, as are hidden files other than reports whose own id starts with a dot. One bad
    file fails the whole call, so that a gate never judges part of a run: the error is one of `decode`'s or a
    `ReadError`, with the file as its `path`.
    """
    current = Path(path)
    try:
        reports = []
        for current in _files(Path(path)):
            reports.append(decode(_read(current)))
    except OSError as error:
        failure: ReportError = ReadError(f"cannot be read: {error.strerror}; give a report or a directory of them")
    except ReportError as error:
        failure = error
    else:
        return reports
    failure.path = str(current)
    raise failure


async def aload(path: str | os.PathLike[str]) -> list[Report]:
    """`load` in a worker thread."""
    return await asyncio.to_thread(load, path)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    named = (file for file in path.iterdir() if file.suffix.lower() == ".json" and not _is_stray(file))
    # A dangling link is kept so that it is reported, and a pipe is not, since opening it would wait for ever.
    files = sorted(file for file in named if file.is_file() or not file.exists())
    if not files:
        raise ReadError("holds no *.json report; give the directory that the reports were written to")
    return files


def _is_stray(file: Path) -> bool:
    """Whether a hidden file is an editor's or the system's, and not one that `FileSink` named after its id."""
    if not file.name.startswith("."):
        return False
    try:
        return not file.is_file() or decode(_read(file)).id != file.stem
    except (OSError, ReportError):
        return True


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > MAX_REPORT_BYTES:
            raise ReportTooLargeError(size, MAX_REPORT_BYTES)
        # A pipe states no size.
        return file.read(MAX_REPORT_BYTES + 1)
