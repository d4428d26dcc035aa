"""Writes `--output` so that a failure leaves the old file or none, and never half of the new one."""

import contextlib
import errno
import os
import secrets
import shutil
import stat
from pathlib import Path

_OWNER_ONLY = 0o600
_ANYONE = 0o666  # less the umask, as for any new file
_IRREPLACEABLE = {errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY, errno.EXDEV, errno.EINVAL, errno.ENOTSUP}
"""The directory is read-only, the file is a mount point, or its owner or mode cannot be given to a new one."""


def write_output(path: Path, data: bytes, *, private: bool) -> None:
    """Write a file, a device or a pipe. A file keeps its links, owner and mode, but a `private` one gets mode 0600."""
    try:
        old = path.stat()
    except FileNotFoundError:
        old = None
    if old and not stat.S_ISREG(old.st_mode):
        path.write_bytes(data)
    elif old and (old.st_nlink > 1 or _names_a_descriptor(path)):
        _overwrite(path, data, private)
    elif old:
        os.close(os.open(path, os.O_WRONLY))  # A rename would replace even a read-only file.
        try:
            _replace(path.resolve(), data, old, private)
        except OSError as error:
            if error.errno not in _IRREPLACEABLE:
                raise
            _overwrite(path, data, private)
    else:
        _replace(path.resolve(), data, None, private)


def _names_a_descriptor(path: Path) -> bool:
    """Whether the path leads to an open file, as /dev/stdout does. Whoever holds it would not see a replacement."""
    descriptors = Path("/dev/fd").resolve()
    while path.parent.resolve() != descriptors:
        if not path.is_symlink():
            return False
        path = path.parent / path.readlink()
    return True


def _replace(path: Path, data: bytes, old: os.stat_result | None, private: bool) -> None:
    mode = _OWNER_ONLY if private or old else _ANYONE
    temporary = path.with_name(f".tidegate-{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # Some file systems report a full disk only now.
        if old and not private:
            new = temporary.stat()
            if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
                os.chown(temporary, old.st_uid, old.st_gid)
            shutil.copystat(path, temporary)  # the mode, and any access control list
            os.utime(temporary)
        temporary.replace(path)
    except BaseException:
        with contextlib.suppress(OSError):
            temporary.unlink()
        raise


def _overwrite(path: Path, data: bytes, private: bool) -> None:
    """Write over a file that cannot be replaced, and put its bytes back if that fails."""
    with path.open("r+b", buffering=0) as file:
        old, written = file.read(), 0
        if private:
            path.chmod(_OWNER_ONLY)
        file.seek(0)
        try:
            while written < len(data):
                written += file.write(data[written:])
            os.fsync(file.fileno())
        except BaseException:
            overwritten = old[: file.tell()]
            restored = False
            with contextlib.suppress(OSError):
                file.truncate(len(old))
                file.seek(0)
                restored = file.write(overwritten) == len(overwritten)
            if not restored:
                file.truncate(0)
            raise
        file.truncate()
