"""Where reports go."""

import asyncio
import contextlib
import os
import threading
from pathlib import Path
from typing import Protocol, runtime_checkable

from tidegate.reports import _atomic
from tidegate.reports._encode import encode
from tidegate.reports._errors import DirectoryError, InvalidReportIDError, PathEscapeError, WriteError
from tidegate.reports._report import Report

_MAX_FILE_ID_BYTES = 200
_SEPARATORS = "/\\\0" + (":" if os.name == "nt" else "")


@runtime_checkable
class Sink(Protocol):
    """Anything that stores reports. Store `encode(report)`: a `Report` in memory may still hold content."""

    def write_report(self, report: Report) -> object:
        """Store one report, or raise. It may be called from any thread."""


class FileSink:
    """Writes each report to `<directory>/<id>.json`, atomically and with mode 0600, from any thread or process.

    The directory must exist, unless `create=True` makes it and its parents. A relative path or a link is
    resolved once, when the sink is made. Raises `DirectoryError` at once if the directory cannot be opened.
    """

    def __init__(self, directory: str | os.PathLike[str], *, create: bool = False) -> None:
        self._directory = Path(directory).absolute()
        if not (name := os.fspath(directory)) or "\0" in name:
            raise DirectoryError("cannot open the report directory: its path is empty or holds a NUL")
        self._resolved = Path(os.path.realpath(directory))
        self._create = create
        with contextlib.ExitStack() as cleanup:
            self._open(cleanup)

    def __repr__(self) -> str:
        return f"FileSink({str(self._directory)!r})"

    @property
    def directory(self) -> Path:
        """Where the files go."""
        return self._directory

    def write_report(self, report: Report) -> Path:
        """Write one report, in place of any with the same id, and return its path once it is on disk.

        A write that is refused or fails leaves nothing behind and the old file whole.
        """
        return self._write(report, threading.Event())

    async def awrite_report(self, report: Report) -> Path:
        """`write_report` in a worker thread. Cancelling it abandons the write, unless the file is already in place."""
        cancelled = threading.Event()
        writing = asyncio.get_running_loop().run_in_executor(None, self._write, report, cancelled)
        try:
            return await asyncio.shield(writing)
        except asyncio.CancelledError:
            cancelled.set()
            # Waiting for the thread means that its temporary file is gone by the time the caller carries on.
            await asyncio.gather(writing, return_exceptions=True)
            raise

    def _write(self, report: Report, cancelled: threading.Event) -> Path:
        name = _file_name(report.id)
        document = encode(report)
        path = self._resolved / name
        with contextlib.ExitStack() as cleanup:
            directory = self._open(cleanup)
            try:
                if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(self._resolved):
                    raise PathEscapeError(f"the report's file is a link that leads out of {self._directory}; remove it")
                _atomic.replace(path, directory, document, cancelled)
            except OSError as error:
                # The error itself names the file, and so the id.
                cause = error.strerror
            else:
                return self._directory / name
        raise WriteError(f"cannot write a report in {self._directory}: {cause}; check its free space and permissions")

    def _open(self, cleanup: contextlib.ExitStack) -> int | None:
        try:
            if self._resolved.is_symlink():
                raise PathEscapeError(f"the report directory {self._directory} is now a link; make a new FileSink")
            if self._create:
                self._resolved.mkdir(parents=True, exist_ok=True)
            return cleanup.enter_context(_atomic.opened(self._resolved))
        except FileNotFoundError:
            problem = "it does not exist; make it, or pass create=True"
        except (FileExistsError, NotADirectoryError):
            problem = "it is not a directory; give the folder that the reports go in"
        except OSError as error:
            problem = f"{error.strerror}; choose one that this user can read and write"
        raise DirectoryError(f"cannot open the report directory {self._directory}: {problem}")


def _file_name(report_id: str) -> str:
    usable = (
        isinstance(report_id, str)
        and 0 < len(report_id.encode(errors="replace")) <= _MAX_FILE_ID_BYTES
        and report_id not in {".", ".."}
        and not any(character in report_id for character in _SEPARATORS)
    )
    if not usable:
        raise InvalidReportIDError(
            f"the report's id cannot name a file: use 1 to {_MAX_FILE_ID_BYTES} bytes with no slash, backslash or NUL,"
            " and not '.' or '..'"
        )
    return f"{report_id}.json"
