"""Serves sync and async callers from one generator: it yields each call that does I/O, and a driver makes it."""

import asyncio
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, Self, TypeVar

from tidegate._errors import ConfigurationError

T = TypeVar("T")
ErrorTypes = tuple[type[BaseException], ...]


class AsyncOnlyError(ConfigurationError):
    """Something that can only be awaited was reached from a sync call."""


@dataclass(frozen=True)
class Call:
    """Work in its blocking form, its awaitable form, or both. Async callers run blocking work in a thread."""

    name: str
    blocking: Callable[..., Any] | None
    awaitable: Callable[..., Any] | None = None
    args: tuple[Any, ...] = field(default=(), repr=False)

    @classmethod
    def function(cls, name: str, function: Callable[..., Any], /, *args: Any) -> Self:
        """A user's function, which may be of either kind."""
        return (
            cls(name, None, function, args)
            if inspect.iscoroutinefunction(function)
            else cls(name, function, None, args)
        )

    @classmethod
    def method(cls, owner: object, name: str, /, *args: Any, **kwargs: Any) -> Self:
        """The method `name` of `owner` and its `a` twin, of which one may be missing."""
        blocking, awaitable = (
            partial(method, **kwargs) if (method := getattr(owner, twin, None)) else None for twin in (name, f"a{name}")
        )
        return cls(f"{type(owner).__name__}.{name}", blocking, awaitable, args)

    def run(self) -> Any:
        if self.blocking is not None:
            result = self.blocking(*self.args)
            if not inspect.isawaitable(result):
                return result
            if inspect.iscoroutine(result):
                result.close()
        raise async_only(self.name)

    async def arun(self) -> Any:
        if self.awaitable is not None:
            result = self.awaitable(*self.args)
        elif self.blocking is not None:
            result = await asyncio.to_thread(self.blocking, *self.args)
        else:
            raise ConfigurationError(f"{self.name} does not exist.")
        return await result if inspect.isawaitable(result) else result


Steps = Generator[Call, Any, T]
"""A procedure that gives a `T`. Each yield evaluates to the call's result, or raises the call's exception."""


def async_only(name: str) -> AsyncOnlyError:
    return AsyncOnlyError(f"{name} is async only, and this call is sync. Use ainvoke or the a-prefixed method.")


def run(steps: Steps[T], reraise: ErrorTypes = ()) -> T:
    """Drive `steps` in this thread. Errors of the types in `reraise` are raised here, not passed to the generator."""
    driver = _Driver(steps, reraise)
    while call := driver.next_call():
        with driver:
            driver.reply = call.run()
    return driver.result


async def arun(steps: Steps[T], reraise: ErrorTypes = ()) -> T:
    """As `run`, without blocking the event loop."""
    driver = _Driver(steps, reraise)
    while call := driver.next_call():
        with driver:
            driver.reply = await call.arun()
    return driver.result


class _Driver(Generic[T]):
    """Hands each call's outcome back to the procedure. Its `with` block catches the call's exception."""

    result: T

    def __init__(self, steps: Steps[T], reraise: ErrorTypes) -> None:
        self.reply: object = None
        self._steps = steps
        self._reraise: ErrorTypes = (AsyncOnlyError, *reraise)
        self._error: Exception | None = None

    def next_call(self) -> Call | None:
        try:
            return self._steps.send(self.reply) if self._error is None else self._steps.throw(self._error)
        except StopIteration as done:
            self.result = done.value
            return None

    def __enter__(self) -> None:
        self._error = None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Exception) and not isinstance(error, self._reraise):
            self._error = error
        return self._error is not None


class Closing(ABC):
    """Makes a store with a `close` method a context manager, sync or async."""

    @abstractmethod
    def close(self) -> None: ...

    async def aclose(self) -> None:
        """As `close`, away from the event loop."""
        await asyncio.to_thread(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
