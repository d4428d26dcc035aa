"""Runs a model's regular expression in bounded time and memory.

`regex` can time a match out, but it limits neither what a pattern compiles to nor what backtracking keeps. So a
pattern is measured before it is compiled, and is matched against one window of the text at a time.
"""

import re
import time
from collections.abc import Iterator

import regex

from tidegate.tool_output._pages import NoAnswerError

_MAX_CHARS = 2_000
_MAX_COMPILED_SIZE = 100_000
_WINDOW_CHARS = 1 << 16
_LONGEST_MATCH_CHARS = 1 << 14
_WINDOW_SECONDS = 0.25
_SECONDS = 2.0
_SECONDS_PER_CHAR = 1e-7

_ESCAPE = r"\\[pPN]\{[\w =^-]+\}|\\."
_ESCAPE_OR_STRAY_BRACE = re.compile(_ESCAPE + r"|\{(?![0-9]*,?[0-9]*\})", re.DOTALL)
_UNSUPPORTED_GROUP = re.compile(r"\(\?(?![=!>]|<[=!\w]|P[<=]|[aimsu]*(?:-[ims]+)?[:)])")
_REPEAT = re.compile(r"(?<=(.))(?:\+|\{([0-9]+))", re.DOTALL)
_LEADING_WILDCARD = re.compile(r"^(\(\?i\))?\.\*\??(?=[^+*?{|])")

_TOO_COSTLY = "The regex takes too much time or memory. Avoid nested repeats, and start it with literal text."


class Pattern:
    """A pattern in the syntax of Python's `re`. `^` and `$` match at each line, and lower case matches any case.

    Raises `NoAnswerError` if it is not valid or costs too much. All its searches share one time limit.
    """

    def __init__(self, source: str) -> None:
        if len(source) > _MAX_CHARS:
            raise NoAnswerError(f"The regex is too long: the limit is {_MAX_CHARS} characters.")
        # To `regex`, braces such as {e<=2} or {i} ask for fuzzy matching. To `re` they are text.
        source = _ESCAPE_OR_STRAY_BRACE.sub(lambda found: r"\{" if found[0] == "{" else found[0], source)
        # A leading .* finds the same lines in quadratic time.
        source = _LEADING_WILDCARD.sub(r"\1", source)
        outline = re.sub(_ESCAPE, "_", source, flags=re.DOTALL)
        if _UNSUPPORTED_GROUP.search(outline):
            raise NoAnswerError("The regex may not use recursion, conditions, comments, or flags other than aimsu.")
        if len(source) * _copies(outline) > _MAX_COMPILED_SIZE:
            raise NoAnswerError("The regex repeats too much. Use * or smaller counts, and do not nest repeats.")
        flags = regex.VERSION0 | regex.MULTILINE | (regex.IGNORECASE if outline.replace("(?P", "").islower() else 0)
        try:
            self._compiled = regex.compile(source, flags, cache_pattern=False)
        except Exception as error:  # Besides its own error, the parser raises ValueError, RecursionError and others.
            reason = getattr(error, "msg", "it cannot be compiled")[:80]
            raise NoAnswerError(f"The regex is not valid: {reason}. For literal text, use search.") from None
        finally:
            # `regex` notes even an uncached pattern in a table, which it trims only when its cache is full.
            regex.purge()
        self._seconds_left = _SECONDS

    def spans(self, text: str, start: int) -> Iterator[tuple[int, int]]:
        """The start and stop of each match from `start` on."""
        while start < len(text):
            border = min(start + _WINDOW_CHARS, len(text))
            match = self._search(text, start, border + _LONGEST_MATCH_CHARS)
            if match is None or match.start() >= border:
                following = border
            else:
                # \K can put a match's start before the search's, or after its own end.
                found = max(match.start(), start)
                yield found, max(match.end(), found)
                following = max(match.end(), found + 1)
            self._seconds_left += (following - start) * _SECONDS_PER_CHAR
            start = following

    def _search(self, text: str, start: int, stop: int) -> "regex.Match[str] | None":
        while self._seconds_left > 0:
            began = time.thread_time()
            try:
                # It keeps the GIL, since taking that back after each match would cost far more than the match.
                return self._compiled.search(text, start, stop, concurrent=False, timeout=_WINDOW_SECONDS)
            except TimeoutError:
                # The library's clock counts every thread's work, so this one may not have had its turn.
                if time.thread_time() - began > _WINDOW_SECONDS / 4:
                    break
            except (MemoryError, RuntimeError):
                break
            finally:
                self._seconds_left -= time.thread_time() - began
        raise NoAnswerError(_TOO_COSTLY)


def _copies(outline: str) -> int:
    """The most times that any part of a pattern can be compiled: a repeat is written out to its least count, plus one.

    Every repeated group is assumed to hold all the others, so that no reading of the brackets can prove this too low.
    """
    of_groups = of_characters = 1
    for before, least in _REPEAT.findall(outline):
        copies = int(least or 1) + 1
        if before in ")}?*+":
            of_groups *= copies
        else:
            of_characters = max(of_characters, copies)
    return of_groups * of_characters
