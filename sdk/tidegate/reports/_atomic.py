"""Replaces a file so that readers, and the disk after a crash, see the old one or the new one whole."""

import contextlib
import os
import secrets
import threading
from collections.abc import Iterator
from pathlib import Path

_PRIVATE = 0o600
_OPENS_DIRECTORIES = os.name == "posix"


@contextlib.contextmanager
def opened(directory: Path) -> Iterator[int | None]:
    """A descriptor of `directory`, which must not be a link, or `None` on a system that has no such thing."""
    if not _OPENS_DIRECTORIES:
        os.scandir(directory).close()
        yield None
        return
    with _closing(os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)) as descriptor:
        yield descriptor


def replace(path: Path, directory: int | None, data: bytes, cancelled: threading.Event) -> None:
    """Put `data` at `path`, whose parent is the open `directory`, unless `cancelled` is set before the rename.

    Every step is relative to that descriptor and none follows a link, so no race can redirect the write.
    """
    final = path if directory is None else Path(path.name)
    temporary = final.with_name(f".tidegate-{secrets.token_hex(16)}.tmp")
    try:
        if directory is None or not _write_then_name(temporary, directory, data):
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
            with _closing(os.open(temporary, flags, _PRIVATE, dir_fd=directory)) as file:
                _fill(file, data)
        if cancelled.is_set():
            return
        os.replace(temporary, final, src_dir_fd=directory, dst_dir_fd=directory)
        if directory is not None:
            os.fsync(directory)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary, dir_fd=directory)


def _write_then_name(name: Path, directory: int, data: bytes) -> bool:
    """Write a file that has no name until it is whole, so that even a kill leaves nothing. False if unsupported."""
    try:
        descriptor = os.open(".", os.O_WRONLY | os.O_TMPFILE, _PRIVATE, dir_fd=directory)
    except (AttributeError, OSError):
        return False
    with _closing(descriptor) as file:
        _fill(file, data)
        try:
            os.link(f"/proc/self/fd/{file}", name, dst_dir_fd=directory)
        except OSError:
            return False
    return True


def _fill(file: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(file, rest) :]
    os.fsync(file)


@contextlib.contextmanager
def _closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)
