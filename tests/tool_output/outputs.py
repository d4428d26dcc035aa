"""Outputs for tests to cut, and ways to read what is left of them."""

import random
import re

from tidegate.tool_output import Rule, process

MODES = ("head", "tail", "head_tail", "salient")
COUNTED_GAP = re.compile(r"\[(\d+) lines? omitted\]")
NUMBERED_GAP = re.compile(r"\[(?:string |output )?lines? (\d+)(?:-(\d+))? omitted\]")
GAP = re.compile(f"{COUNTED_GAP.pattern}|{NUMBERED_GAP.pattern}")
NOTES = ("[tidegate's ", "[Cut by tidegate")
_WRAPPED = re.compile(r'<!-- (\[.*\]) -->|\{"_tidegate":"\[?(.*?)\]?"\}')
_INSIDE_LINE = re.compile(r" ?(?:<!-- )?\[(?:string |output )?part of line (\d+) omitted\](?: -->)? ?|…")
WORDS = (  # noqa: SIM905
    "river stone market window garden silver morning letter harbour winter yellow quiet simple travel bridge "
    "forest number little moment system public notion period stream pocket lumber violin thirty mirror"
).split()


def size(text):
    return len(text.encode())


def salient(text, max_bytes=0, focus=None, **fields):
    result = process(text, Rule(max_bytes=max_bytes, truncation="salient", **fields), focus=focus)
    assert not max_bytes or size(result) <= max_bytes
    return result


def joined(lines):
    return "".join(f"{line}\n" for line in lines)


def numbered(text, form="{:6}\t{}", start=1):
    return joined(form.format(number, line) for number, line in enumerate(text.splitlines(), start))


def steps(start, stop):
    return "".join(f"step {number} ok\n" for number in range(start, stop))


def chatter(count, seed=0):
    """Lines that report nothing and do not repeat."""
    chance = random.Random(seed)
    return "".join(f"{'/'.join(chance.choices(WORDS, k=4))} {chance.randrange(999)} ms\n" for _ in range(count))


def sentence(chance):
    return " ".join(chance.choices(WORDS, k=chance.randint(8, 14))).capitalize() + "."


def assert_faithful(result, text, gap=NUMBERED_GAP):
    """Every line but our notes is the original's own and whole, and the gap marks account for all the others."""
    original = text.removesuffix("\n").split("\n")
    position = 0
    for line in result.split("\n")[:-1]:
        if not (found := gap.fullmatch(line)):
            if not line.startswith("[tidegate's "):
                assert line == original[position]
                position += 1
        elif gap is COUNTED_GAP:
            position += int(found[1])
        else:
            assert int(found[1]) == position + 1
            position = int(found[2] or found[1])
    assert position == len(original)


def shown_lines(result, text):
    """The indexes of the lines of `text` that `result` shows, whole or in part. Its gap marks must name the rest."""
    original = text.removesuffix("\n").split("\n")
    shown, position, is_open = [], 0, False
    for line in map(_unwrapped, result.split("\n")):
        if line.startswith(NOTES):
            continue
        if gap := NUMBERED_GAP.fullmatch(line):
            assert int(gap[1]) in (position + 1, position + 1 - is_open), line
            assert int(gap[1]) <= int(gap[2] or gap[1]), line
            position = int(gap[2] or gap[1])
            continue
        is_open = original[position : position + 1] != [line]
        if is_open:
            assert _INSIDE_LINE.search(line), f"line {position + 1} is not {line!r}"
            if position and line.startswith("…") and _is_part(line, original[position - 1], position):
                position -= 1
            assert _is_part(line, original[position], position + 1), f"line {position + 1} is not {line!r}"
        shown.append(position)
        position += 1
    assert position == len(original)
    return shown


def _unwrapped(line):
    """A mark of ours as it would stand outside XML and JSON Lines."""
    found = _WRAPPED.fullmatch(line)
    return line if not found else found[1] or f"[{found[2]}]"


def _is_part(shown, line, number):
    parts = _INSIDE_LINE.split(shown)
    return all(part in line for part in parts[::2]) and set(parts[1::2]) <= {None, str(number)}


def assert_under_own_headings(result, text, heading):
    """The nearest heading above each kept line is the one that the original has above it."""
    lines = text.split("\n")
    headings = [index for index, line in enumerate(lines) if re.match(heading, line)]
    shown = shown_lines(result, text)
    for index in shown:
        if lines[index].strip() and (above := [each for each in headings if each <= index]):
            assert above[-1] in shown, f"{lines[index]!r} lacks {lines[above[-1]]!r}"


def assert_under_own_parents(result, text, indents=None):
    """Each kept line comes with the line that it is indented under. `indents` is `text` without line numbers."""
    lines = (indents or text).split("\n")
    depths = [len(line) - len(line.lstrip()) if line.strip(" \t{") else None for line in lines]
    shown = shown_lines(result, text)
    for index in filter(depths.__getitem__, shown):
        parent = next(at for at in range(index, -1, -1) if depths[at] is not None and depths[at] < depths[index])
        assert parent in shown, f"{lines[index]!r} lacks {lines[parent]!r}"


def notes(result):
    """Our counts, wherever the kind puts them."""
    return "\n".join(re.findall(r"tidegate's counts.*", result))


def counts(result):
    return {name: int(count) for name, count in re.findall(r"(\S+) ×(\d+)", notes(result))}


def outline(result):
    """The line number and title of each entry."""
    [entries] = re.findall(r"^\[tidegate's outline[^:]*: (.*?)(?:; \d+ more)?\]$", result, re.MULTILINE)
    return [(int(number), title) for number, _, title in (entry.partition(" ") for entry in entries.split("; "))]
