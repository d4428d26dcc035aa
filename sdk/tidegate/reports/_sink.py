"""Where reports go."""

import asyncio
import contextlib
import os
import secrets
import threading
from pathlib import Path
from typing import Protocol, runtime_checkable

from tidegate.reports._encode import encode
from tidegate.reports._errors import DirectoryError, InvalidReportIDError, PathEscapeError, WriteError
from tidegate.reports._report import Report

_MAX_FILE_ID_BYTES = 200


@runtime_checkable
class Sink(Protocol):
    """Anything that stores reports. Store `encode(report)`: a `Report` in memory may still hold content."""

    def write_report(self, report: Report) -> object:
        """Store one report, or raise. It may be called from any thread."""


class FileSink:
    """Writes each report to `<directory>/<id>.json`, atomically and with mode 0600, from any thread or process.

    The directory must exist, unless `create=True` makes it and its parents. A relative path is fixed when the sink
    is made. Raises `DirectoryError` at once if the directory cannot be opened.
    """

    def __init__(self, directory: str | os.PathLike[str], create: bool = False) -> None:
        self._directory = Path(directory).absolute()
        self._create = create
        os.close(self._open_directory())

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
        path = self._directory / name
        directory = self._open_directory()
        try:
            if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(self._directory.resolve()):
                raise PathEscapeError(f"the report's file is a link that leads out of {self._directory}; remove it")
            _replace(directory, name, document, cancelled)
        except OSError as error:
            # The error itself names the file, and so the id.
            cause = error.strerror
        else:
            return path
        finally:
            os.close(directory)
        raise WriteError(f"cannot write a report in {self._directory}: {cause}; check its free space and permissions")

    def _open_directory(self) -> int:
        try:
            if self._create:
                self._directory.mkdir(parents=True, exist_ok=True)
            return os.open(self._directory, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            problem = "it does not exist; make it, or pass create=True"
        except (FileExistsError, NotADirectoryError):
            problem = "it is not a directory; give the folder that the reports go in"
        except OSError as error:
            problem = f"{error.strerror}; choose one that this user can read and write"
        except ValueError:
            problem = "it is not a path that this system allows"
        raise DirectoryError(f"cannot open the report directory {self._directory}: {problem}")


def _file_name(report_id: str) -> str:
    usable = (
        isinstance(report_id, str)
        and 0 < len(report_id.encode(errors="replace")) <= _MAX_FILE_ID_BYTES
        and report_id not in {".", ".."}
        and not any(character in report_id for character in "/\\\0")
    )
    if not usable:
        raise InvalidReportIDError(
            f"the report's id cannot name a file: use 1 to {_MAX_FILE_ID_BYTES} bytes with no slash, backslash or NUL,"
            " and not '.' or '..'"
        )
    return f"{report_id}.json"


def _replace(directory: int, name: str, document: bytes, cancelled: threading.Event) -> None:
    """Every step is relative to the open directory and none follows a link, so no race can redirect the write."""
    temporary = f".tidegate-{secrets.token_hex(16)}.tmp"
    try:
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=directory)
        with os.fdopen(descriptor, "wb") as file:
            os.fchmod(descriptor, 0o600)
            file.write(document)
            file.flush()
            os.fsync(descriptor)
        if not cancelled.is_set():
            os.replace(temporary, name, src_dir_fd=directory, dst_dir_fd=directory)
            os.fsync(directory)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary, dir_fd=directory)
