"""Tells a log from a document, and removes the times that a CI server puts before its lines.

Colour codes, a closing exit status or failure count, a compiler's diagnostics, or a report such as `not ok 7` outside a
Markdown code block make a log of what would pass for code, YAML or prose.
"""

import re

from tidegate._vocabulary import CLOSING_LINE, FAILURE_LINE, LOG_LINE
from tidegate.tool_output._lines import blocks
from tidegate.tool_output._output import Output

_BLOCK = 1 << 16
_END_BYTES = 2048
_LINE_BYTES = 400
_LAST_LINES = 8

_CLOSING_LINE = re.compile(CLOSING_LINE)
_LOG_LINE = re.compile(LOG_LINE)
_FAILURE_LINE = re.compile(FAILURE_LINE)
_SCRIPT_EXIT = re.compile(rb"(?:^\s*+|[;&|{] ?)exit \d{1,3}\W{0,2}$")
_STATEMENT = re.compile(
    rb"\s*+(?:\d{1,7}\t\s*+)?(?:(?:return|raise|throw|except|catch|assert|echo|if|case)\b|//|/?\*|#[ !]|- )"
)

# GitHub Actions and Azure Pipelines give seven decimals, GitLab adds a stream's code, and Jenkins uses brackets.
_INSTANT = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d"
_STAMP = re.compile(
    rb"\n(?P<step>[^\t\n]{1,200}+\t[^\t\n]{1,200}+\t)?(?:\xef\xbb\xbf)?"  # `gh run view --log` names the job and step
    rb"(?:%b(?:\.\d{7}Z(?: |(?=\n))|\.\d{6}Z \d\d[OE][ +])|\[%b\.\d{3}Z\] ?)" % (_INSTANT, _INSTANT)
)
_CI_MARKS = (b"Z ##[", b"Z 00O ", b"Z 01O ", b"[Pipeline] ")


def is_coloured(output: Output) -> bool:
    """Documents and code seldom are, and this is quick to tell."""
    return b"\x1b[" in output.data


def looks_like_log(output: Output) -> bool:
    """Whether lines open as a log's do, one reports a failure, or it ends as a failed run does."""
    return output.passes(_reads_as_a_log) or output.passes(_reports_a_failure)


def _reads_as_a_log(output: Output) -> bool:
    if 12 * sum(bool(_LOG_LINE.match(line)) for line in output.sample) > len(output.sample):
        return True
    last = [line[:_LINE_BYTES] for line in output.cleaned[-_END_BYTES:].split(b"\n") if line.strip()][-_LAST_LINES:]
    closes = (line for line in last if _CLOSING_LINE.match(line))
    return any(not (_SCRIPT_EXIT.search(line) or _STATEMENT.match(line)) for line in closes) or has_ci_times(output)


def _reports_a_failure(output: Output) -> bool:
    """Whether any line opens with one. Samples can miss a log's only failure. Markdown's fences only quote one."""
    data = output.cleaned
    fences = counted = 0
    for failure in _FAILURE_LINE.finditer(data):
        fences += data.count(b"\n```", counted, failure.start())
        counted = failure.start()
        if (fences + data.startswith(b"```")) % 2 == 0:
            return True
    return False


def has_ci_times(output: Output) -> bool:
    """Whether most lines open with a CI server's time. Without the server's own marks, times may be data."""
    return output.passes(_opens_with_ci_times)


def _opens_with_ci_times(output: Output) -> bool:
    data = output.cleaned
    sample = b"\n" + data[: _END_BYTES * 4]
    lines = sample.count(b"\n", 0, -1)
    if 2 * sample.count(b"Z") <= lines or 2 * len(_STAMP.findall(sample)) <= lines:
        return False
    return any(mark in data for mark in _CI_MARKS)


def without_ci_times(data: bytes) -> bytes:
    """Every line keeps its number. The name of a job and step stays where it changes."""
    step = None

    def name_new_step(stamp: re.Match[bytes]) -> bytes:
        nonlocal step
        previous, step = step, stamp["step"]
        return b"\n" + step if step and step != previous else b"\n"

    return b"".join(_STAMP.sub(name_new_step, b"\n" + data[start:stop])[1:] for start, stop in blocks(data, _BLOCK))
