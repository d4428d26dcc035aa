"""All that may be told of an exception from users' code, whose text can quote a run."""

import asyncio
import concurrent.futures
import traceback

from tidegate.reports import DecodedTargetError, TargetErrorClass

_CANCELLATIONS = (asyncio.CancelledError, concurrent.futures.CancelledError, GeneratorExit, KeyboardInterrupt)


def classify_error(error: BaseException) -> TargetErrorClass:
    """The class of an agent's exception, from its type alone."""
    if isinstance(error, DecodedTargetError):
        return error.error_class
    if isinstance(error, _CANCELLATIONS):
        return TargetErrorClass.CANCELLED
    # The timeouts of httpx, requests, LangGraph and the providers' clients do not derive from TimeoutError.
    if any("Timeout" in base.__name__ or base.__name__ == "DeadlineExceeded" for base in type(error).__mro__):
        return TargetErrorClass.TIMEOUT
    return TargetErrorClass.FAILED


def describe(error: BaseException) -> str:
    """An exception's type and where it was raised, which is all of it that a log may hold."""
    frames = list(traceback.walk_tb(error.__traceback__))
    place = f" at {frames[-1][0].f_code.co_filename}:{frames[-1][1]}" if frames else ""
    return type(error).__name__ + place
