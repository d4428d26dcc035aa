"""Reuses connections, and closes them all before a fork.

SQLite notes its file locks per process, and a child inherits the notes without the locks. Were any connection open
during a fork, even the child's new ones would go unlocked, and the parent could delete the log that they write to.
"""

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tidegate._errors import StoreUnavailableError
from tidegate._sql.database import closed
from tidegate._sql.sqlite._connection import Connection

_FORK_WAIT_SECONDS = 5

_guard = threading.Condition()
_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()
_forks_waiting = 0
_open_during_fork: set[str] = set()


class Pool:
    """The connections to one database. There are as many as threads have needed at once."""

    def __init__(self, name: str, connect: Callable[[], Connection]) -> None:
        self._name = name
        self._connect = connect
        self._idle: list[Connection] = []
        self._lent = 0
        self._closed = False
        with _guard:
            _pools.add(self)
        weakref.finalize(self, _close_all, self._idle).atexit = False

    @contextmanager
    def borrow(self) -> Iterator[Connection]:
        with _guard:
            while _forks_waiting:
                _guard.wait()
            self._check_usable()
            self._lent += 1
            connection = self._idle.pop() if self._idle else None
        try:
            connection = connection or self._connect()
            yield connection
        finally:
            if connection:
                self._idle.append(connection)
            if self._closed:
                _close_all(self._idle)
            with _guard:
                self._lent -= 1
                _guard.notify_all()

    def close(self) -> None:
        with _guard:
            self._closed = True
        _close_all(self._idle)

    def _check_usable(self) -> None:
        if self._closed:
            raise closed()
        if self._name in _open_during_fork:
            raise StoreUnavailableError(
                f"This process was forked in the middle of a call on {self._name}, so it cannot use the file safely. "
                "Fork between calls, or start workers with spawn."
            )


def _close_all(connections: list[Connection]) -> None:
    while True:
        try:
            connection = connections.pop()
        except IndexError:
            return
        connection.close()


def _before_fork() -> None:
    global _forks_waiting
    _guard.acquire()
    _forks_waiting += 1
    _guard.wait_for(lambda: not any(pool._lent for pool in _pools), _FORK_WAIT_SECONDS)
    for pool in _pools:
        _close_all(pool._idle)


def _after_fork_in_parent() -> None:
    global _forks_waiting
    _forks_waiting -= 1
    _guard.notify_all()
    _guard.release()


def _after_fork_in_child() -> None:
    global _forks_waiting, _guard
    _forks_waiting, _guard = 0, threading.Condition()
    for pool in _pools:
        if pool._lent:
            _open_during_fork.add(pool._name)
            pool._lent = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
