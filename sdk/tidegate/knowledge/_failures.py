"""Turns the exceptions of other people's code into ours, leaving behind their text, which may quote content."""

import logging
import traceback
from pathlib import Path
from typing import Any

from tidegate._errors import TidegateError
from tidegate._steps import Call, Steps
from tidegate.knowledge._errors import KnowledgeError, KnowledgeTimeoutError, KnowledgeUnavailableError

logger = logging.getLogger("tidegate.knowledge")


def describe(error: BaseException) -> str:
    """The message of an error that tidegate itself raised; of any other, only its type and where it was raised."""
    frames = list(traceback.walk_tb(error.__traceback__))
    if not frames:
        return type(error).__name__
    frame, line = frames[-1]
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    if isinstance(error, TidegateError) and package in ("tidegate", "langchain_tidegate"):
        return str(error)
    return f"{type(error).__name__} at {Path(frame.f_code.co_filename).name}:{line}."


def attempt(call: Call, source_id: str) -> Steps[Any]:
    """The result of `call`, which can fail only with a `KnowledgeError`."""
    failure: KnowledgeError
    try:
        return (yield call)
    except KnowledgeError:
        raise
    except TimeoutError:
        failure = KnowledgeTimeoutError(f"{call.name} timed out.")
    except Exception as error:
        failure = KnowledgeUnavailableError(f"{call.name} failed: {describe(error)}", source_id=source_id)
    # Raised out here so that the original is not kept as its __context__.
    raise failure
