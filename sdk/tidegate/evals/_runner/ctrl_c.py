"""Lets async runs stop on Ctrl-C and still return."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

WAKE_SECONDS = 0.2
"""Any thread may be given a signal, but only the main one runs its handler, and not until it wakes."""


@contextmanager
def on_ctrl_c(action: Callable[[], object]) -> Iterator[None]:
    """Take the first Ctrl-C, which `asyncio.run` would turn into a cancellation that leaves no result to return.

    Blocks may overlap, and one Ctrl-C then reaches them all. It does nothing off the main thread.
    """
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    handler = previous if isinstance(previous, _Handler) else _Handler(previous)
    handler.actions.append(action)
    signal.signal(signal.SIGINT, handler)
    waker = asyncio.create_task(_keep_waking())
    try:
        yield
    finally:
        waker.cancel()
        handler.actions.remove(action)
        if not handler.actions:
            handler.step_aside()


async def _keep_waking() -> None:
    while True:  # noqa: ASYNC110
        await asyncio.sleep(WAKE_SECONDS)


class _Handler:
    def __init__(self, previous: Callable[[int, FrameType | None], object]) -> None:
        self._previous = previous
        self.actions: list[Callable[[], object]] = []

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.step_aside()
        for action in self.actions:
            action()

    def step_aside(self) -> None:
        installed: object = signal.getsignal(signal.SIGINT)
        if installed is self:
            signal.signal(signal.SIGINT, self._previous)
