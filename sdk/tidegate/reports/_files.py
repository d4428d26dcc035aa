"""`FileSink` writes reports to a directory atomically, and `load` reads them back."""

import asyncio
import contextlib
import os
import secrets
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Protocol, runtime_checkable

from tidegate._imports import keep_stored_path
from tidegate.reports._codec import decode, encode
from tidegate.reports._errors import (
    DirectoryError,
    InvalidReportIDError,
    PathEscapeError,
    ReadError,
    ReportError,
    ReportTooLargeError,
    WriteError,
    file_error,
)
from tidegate.reports._format import MAX_REPORT_BYTES
from tidegate.reports._report import Report

_MAX_FILE_ID_BYTES = 200
_SEPARATORS = "/\\\0" + (":" if os.name == "nt" else "")
_OPENS_DIRECTORIES = os.name == "posix"
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)

Rename = Callable[[Path, Path, int | None], bool]
"""Moves a finished temporary file to its final name, both relative to an open directory, or declines and says so."""


@runtime_checkable
class Sink(Protocol):
    """Anything that stores reports. Store `encode(report)`: a `Report` in memory may still hold content."""

    def write_report(self, report: Report) -> object:
        """Store one report, or raise. It must be a plain function, and may be called from any thread.

        tidegate sets no time limit on it, so give your client a timeout.
        """


class FileSink:
    """Writes each report to `<directory>/<id>.json`, atomically and with mode 0600.

    It fills and syncs a temporary file, renames it and syncs the directory. So any number of threads and processes can
    share a directory, and a reader never sees half a file. A killed process leaves the old file whole, and can leave a
    hidden `.tidegate-*.tmp`, which `load` ignores. A symbolic link is never written through.

    Args:
        directory: Where the files go. A relative path or a link is resolved once, when the sink is made.
        create: Whether to make the directory and its parents. Otherwise it must exist.

    Raises:
        DirectoryError: The directory cannot be opened.

    Example:
        >>> report = Report.build([], id="nightly", suite="support@1", target="agent@7")
        >>> FileSink("reports", create=True).write_report(report).name
        'nightly.json'
    """

    def __init__(self, directory: str | os.PathLike[str], *, create: bool = False) -> None:
        self._directory = Path(directory).absolute()
        if not (name := os.fspath(directory)) or "\0" in name:
            message = "cannot open the report directory: its path is empty or holds a NUL"
            raise file_error(DirectoryError(message), Path(name))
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

        A write that is refused or fails leaves nothing behind and the old file whole. The exception is a failure of the
        last sync, which raises `WriteError` with the new file in place.

        Raises:
            InvalidReportIDError: The report's id cannot name a file.
            EncodeError, ReportTooLargeError: As from `encode`.
            DirectoryError, PathEscapeError, WriteError: The file system refused or failed.
        """
        return self._write(report, rename)

    async def awrite_report(self, report: Report) -> Path:
        """`write_report` in a worker thread.

        Cancelling it abandons the write, unless the file is already in place.
        """
        cancelled = threading.Event()

        def unless_cancelled(temporary: Path, final: Path, directory: int | None) -> bool:
            return not cancelled.is_set() and rename(temporary, final, directory)

        writing = asyncio.get_running_loop().run_in_executor(None, self._write, report, unless_cancelled)
        try:
            return await asyncio.shield(writing)
        except asyncio.CancelledError:
            cancelled.set()
            # Wait for the thread, so that its temporary file is gone before the caller continues.
            await asyncio.gather(writing, return_exceptions=True)
            raise

    def _write(self, report: Report, put_in_place: Rename) -> Path:
        return self._write_document(file_name(report.id), encode(report), put_in_place)

    def _write_document(self, name: str, document: bytes, put_in_place: Rename) -> Path:
        path = self._resolved / name
        with contextlib.ExitStack() as cleanup:
            directory = self._open(cleanup)
            try:
                if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(self._resolved):
                    message = f"the report's file is a link that leads out of {self._directory}; remove it"
                    raise file_error(PathEscapeError(message), self._directory)
                _replace(path, directory, document, put_in_place)
            except OSError as error:
                message = f"cannot write a report in {self._directory}: {error.strerror}"
                failure = WriteError(f"{message}; check its free space and permissions")
                file_error(failure, self._directory, error)
            else:
                return self._directory / name
        raise failure

    def _open(self, cleanup: contextlib.ExitStack) -> int | None:
        """The directory's descriptor, which `cleanup` closes, or `None` on a system that cannot open directories."""
        try:
            if self._resolved.is_symlink():
                message = f"the report directory {self._directory} is now a link; make a new FileSink"
                raise file_error(PathEscapeError(message), self._directory)
            if self._create:
                self._resolved.mkdir(parents=True, exist_ok=True)
            if not _OPENS_DIRECTORIES:
                os.scandir(self._resolved).close()
                return None
            descriptor = os.open(self._resolved, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            cleanup.callback(os.close, descriptor)
            return descriptor
        except OSError as error:
            message = f"cannot open the report directory {self._directory}: {_directory_problem(error)}"
            failure = file_error(DirectoryError(message), self._directory, error)
        raise failure


def _directory_problem(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return "it does not exist; make it, or pass create=True"
    if isinstance(error, FileExistsError | NotADirectoryError):
        return "it is not a directory; give the folder that the reports go in"
    return f"{error.strerror}; choose one that this user can read and write"


def file_name(report_id: str) -> str:
    """The name of a report's file. Raises `InvalidReportIDError` if the id cannot be one."""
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


def rename(temporary: Path, final: Path, directory: int | None) -> bool:
    """The `Rename` that always takes the final name, whether or not a file has it."""
    os.replace(temporary, final, src_dir_fd=directory, dst_dir_fd=directory)
    return True


def _replace(path: Path, directory: int | None, data: bytes, put_in_place: Rename) -> None:
    """Write `data` to a temporary file, and have `put_in_place` move it to `path`.

    Every step is relative to `directory`, the open parent, and none follows a link, so no race can redirect the write.
    """
    final = path if directory is None else Path(path.name)
    temporary = final.with_name(f".tidegate-{secrets.token_hex(16)}.tmp")
    try:
        file = os.open(temporary, _NEW_FILE, 0o600, dir_fd=directory)
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(file, rest) :]
            os.fsync(file)
        finally:
            os.close(file)
        if put_in_place(temporary, final, directory) and directory is not None:
            os.fsync(directory)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary, dir_fd=directory)


def load(path: str | os.PathLike[str]) -> list[Report]:
    """The report in a file, or those in a directory's `*.json` files in order of name.

    Subdirectories are skipped, as are hidden files other than reports whose own id starts with a dot. One bad
    file fails the whole call, so that a gate never judges part of a run: the error is one of `decode`'s or a
    `ReadError`, with the file as its `path`.

    Example:
        >>> report = Report.build([], id="nightly", suite="support@1", target="agent@7")
        >>> path = FileSink("reports", create=True).write_report(report)
        >>> load("reports") == load(path) == [report]
        True
    """
    current = Path(path)
    try:
        reports = []
        for current in _report_files(Path(path)):
            reports.append(decode(_read(current)))
    except OSError as error:
        message = f"cannot be read: {error.strerror}; give a report or a directory of them"
        directory = current if os.path.isdir(current) else current.parent  # noqa: PTH112
        failure: ReportError = file_error(ReadError(message), directory, error)
    except ReportError as error:
        failure = error
    else:
        return reports
    failure.path = str(current)
    raise failure


async def aload(path: str | os.PathLike[str]) -> list[Report]:
    """`load` in a worker thread."""
    return await asyncio.to_thread(load, path)


def _report_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # A set, because a file that is replaced while the directory is being listed may be listed twice.
    named = {file for file in path.iterdir() if file.suffix.lower() == ".json" and not _is_stray(file)}
    # A dangling link is kept so that it is reported, and a pipe is not, since opening it would wait for ever.
    files = sorted(file for file in named if file.is_file() or not file.exists())
    if not files:
        raise file_error(ReadError("holds no *.json report; give the directory that the reports were written to"), path)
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
        # A pipe reports a size of 0, so the read needs a limit too.
        return file.read(MAX_REPORT_BYTES + 1)


keep_stored_path("tidegate.reports._sink", FileSink, Sink)
