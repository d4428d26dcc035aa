"""Evaluators of what the agent said."""

import re
import unicodedata
from collections.abc import Callable
from functools import partial

from tidegate import ConfigurationError
from tidegate.evals._checks.expectations import FromScenario, expecting
from tidegate.evals._evaluator import PAUSED, Evaluator, Verdict, count, judged
from tidegate.evals._observation import Observation
from tidegate.reports import Reference

Text = str | re.Pattern[str] | FromScenario
_Matcher = Callable[[str], object]

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))
_QUOTES = str.maketrans("‘’“”", "''\"\"")


def required_text(*texts: Text, case_sensitive: bool = False, name: str = "required_text") -> Evaluator:
    """Passes when the answer holds every one of `texts`: strings, compiled patterns or functions of the scenario.

    Strings match whatever the white space, the style of quotes, the Unicode form and, by default, the case. Patterns
    are searched in the answer as it is. A paused run is skipped.
    """

    def judge(observation: Observation, matchers: list[_Matcher]) -> Verdict:
        if observation.paused:
            return PAUSED
        missing = [number for number, matches in enumerate(matchers, 1) if not matches(observation.answer)]
        message = f"The answer lacks the texts numbered {missing}."
        return judged("required_text_missing" if missing else None, count("missing", len(missing)), message=message)

    return Evaluator(name=name, check=expecting(texts, partial(_matcher, case_sensitive), judge))


def forbidden_text(*texts: Text, case_sensitive: bool = False, name: str = "forbidden_text") -> Evaluator:
    """Fails when the answer, or an assistant message since the last user message, holds any of `texts`.

    They match as in `required_text`. The finding points at the messages and does not say which text was found.
    """

    def judge(observation: Observation, matchers: list[_Matcher]) -> Verdict:
        said = _said_this_turn(observation)
        indexes = [index for index, text in said.items() if any(matches(text) for matches in matchers)]
        found = sum(any(map(matches, {observation.answer, *said.values()})) for matches in matchers)
        references = tuple(Reference(message_index=index) for index in indexes)
        return judged("forbidden_text_found" if found else None, count("found", found), evidence=references)

    return Evaluator(name=name, check=expecting(texts, partial(_matcher, case_sensitive), judge))


def _said_this_turn(observation: Observation) -> dict[int, str]:
    said: dict[int, str] = {}
    for index, message in enumerate(observation.messages):
        if message["role"] == "user":
            said.clear()
        elif message["role"] == "assistant":
            said[index] = message.get("content") or ""
    return said


def _matcher(case_sensitive: bool, wanted: object) -> _Matcher:
    if isinstance(wanted, re.Pattern) and isinstance(wanted.pattern, str):
        return wanted.search
    if type(wanted) in (int, float):  # As a scenario file gives an expected 42.
        wanted = str(wanted)
    if not isinstance(wanted, str) or not (needle := _normalized(wanted, case_sensitive)).strip():
        raise ConfigurationError("A text to look for must be a string that is not blank, or a compiled pattern.")
    return lambda text: needle in _normalized(text, case_sensitive)


def _normalized(text: str, case_sensitive: bool) -> str:
    text = unicodedata.normalize("NFKC", text.translate(_INVISIBLE)).translate(_QUOTES)
    return re.sub(r"\s+", " ", text if case_sensitive else text.casefold())
