"""Lets one generator serve sync and async callers.

The generator yields a `Call` for each piece of I/O. `run` or `arun` makes the call and sends the result back.

Example:
    >>> def shout(text):
    ...     loud = yield Call.function("upper", str.upper, text)
    ...     return f"{loud}!"
    >>> run(shout("hi")), asyncio.run(arun(shout("hi")))
    ('HI!', 'HI!')
"""

import asyncio
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self, TypeVar, cast

from tidegate._errors import ConfigurationError

T = TypeVar("T")
ErrorTypes = tuple[type[BaseException], ...]


class AsyncOnlyError(ConfigurationError):
    """A sync call needed a function or method that is only async."""


@dataclass(frozen=True)
class Call:
    """A call to make, with a blocking function, an async one or both. `arun` uses a thread if there is no async one."""

    name: str
    blocking: Callable[..., Any] | None
    awaitable: Callable[..., Any] | None = None
    args: tuple[Any, ...] = field(default=(), repr=False)

    @classmethod
    def function(cls, name: str, function: Callable[..., Any], /, *args: Any) -> Self:
        """A call to a user's function, plain or async. `name` is for error messages."""
        if inspect.iscoroutinefunction(function):
            return cls(name, None, function, args)
        return cls(name, function, None, args)

    @classmethod
    def method(cls, owner: object, name: str, /, *args: Any, **kwargs: Any) -> Self:
        """A call to `owner.<name>` or its async version, `owner.a<name>`. One of the two may be missing."""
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
"""A generator that returns a `T`. Each `yield` evaluates to the call's result, or raises the call's exception."""


def async_only(name: str) -> AsyncOnlyError:
    """The error for a sync call to `name`, which is only async."""
    return AsyncOnlyError(f"{name} is async only, and this call is sync. Use ainvoke or the a-prefixed method.")


def run(steps: Steps[T], reraise: ErrorTypes = ()) -> T:
    """Run `steps` in this thread. Errors of the types in `reraise` are raised without passing them to the generator."""
    resume = partial(steps.send, None)
    while True:
        try:
            call = resume()
        except StopIteration as done:
            return cast("T", done.value)
        try:
            resume = partial(steps.send, call.run())
        except Exception as error:
            resume = _throwing(steps, error, reraise)


async def arun(steps: Steps[T], reraise: ErrorTypes = ()) -> T:
    """Like `run`, without blocking the event loop."""
    resume = partial(steps.send, None)
    while True:
        try:
            call = resume()
        except StopIteration as done:
            return cast("T", done.value)
        try:
            resume = partial(steps.send, await call.arun())
        except Exception as error:
            resume = _throwing(steps, error, reraise)


def _throwing(steps: Steps[Any], error: Exception, reraise: ErrorTypes) -> "partial[Call]":
    """The throw waits until the `except` block has ended, or the generator's own errors would chain to this one."""
    if isinstance(error, (AsyncOnlyError, *reraise)):
        raise error
    return partial(steps.throw, error)


class Closing(ABC):
    """A base class that gives a store with a `close` method `aclose`, `with` and `async with`."""

    @abstractmethod
    def close(self) -> None: ...

    async def aclose(self) -> None:
        """Like `close`, without blocking the event loop."""
        await asyncio.to_thread(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
