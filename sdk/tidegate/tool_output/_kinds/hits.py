"""Search hits, listings and lint findings: counts by file, folder or rule, then entries spread over them."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np

from tidegate.tool_output._arrays import Integers, Reals, closeness, group_sizes, groups_of, log2, rank_in_group
from tidegate.tool_output._kinds.layout import Layout, is_rankable, lines_of
from tidegate.tool_output._kinds.ranked import Ranked, listed
from tidegate.tool_output._kinds.scoring import Scales
from tidegate.tool_output._kinds.strays import worth_of_strays
from tidegate.tool_output._lines import counted, encode
from tidegate.tool_output._output import COUNTS, Output

_LINE_CHARS = 600
_TOP_BYTES = 1 << 16
_LONG_FOLDER_CHARS = 16

# A path may have spaces, if what follows them still looks like one.
_PART = r"[^\s:(\"'=,]"
_PATH = rf"(?:[A-Z]:)?(?!https?:|\d{{4}}[-/]\d\d)[\w./\\~@]{_PART}*+(?:(?: [\w-]++){{1,3}}+[/.]{_PART}++)?"
_FILE_NAME = re.compile(r"[/\\]|\.[A-Za-z]\w{0,9}$")
_HIT = re.compile(rf"({_PATH})(?:[:(](\d+)(?:[:,](\d+))?\)?:|(?<!\d):(?!:|\d*$))")
_STATUS = re.compile(r"[ MADRU?]{1,2}\s+")
_LISTED = re.compile(rf"(?:{_STATUS.pattern}|\d[\d.,]*[KMG]?\s+)?({_PATH})(?::\d*)?")  # or a size, or a count
_HIT_UNDER_PATH = re.compile(r"\d+:|\s+(?:Line )?\d+:(\d+)?")
_CONTEXT = re.compile(r"[\w./\\~@][^\s:]{0,300}?\.\w{1,8}-\d+-|--$|\d+-")
_LISTED_FOLDER = re.compile(rb"\n\n[\w.~]*+/[^\s:]*+:\n")
_LONG_ENTRY = re.compile(r"[-dl][-r][-w]\S{7}")

_ARROW = re.compile(rf" *(?:-->|┌─) ({_PATH}):\d+")
_QUOTED_SOURCE = re.compile(r" *\d* +[|│=]|help: |\d+ +[-+] ")
_FINDING = re.compile(r" (?:error|warning|\[|[A-Z]{1,6}\d{3,5}\b)")
_ERROR = re.compile(r" (?:fatal )?error\b")
_COMPILER = re.compile(rb"\n(?:error(?:\[E\d+\])?|warning): ")
_CODED_RULE = re.compile(r"\s*(?:(?:error|warning|note):? ?\[?)?([A-Z]{1,6}\d{3,5})\b|([a-z]+(?:-[a-z]+)+): ")
_NAMED_RULE = re.compile(r"(?:\s[\[(]([\w@/.=+-]{3,60})[\])]|  ([a-z@][\w@/-]{2,60}))$")
_DETAILS = (_HIT_UNDER_PATH, _CONTEXT, _QUOTED_SOURCE, _CODED_RULE)


class _Entry(NamedTuple):
    """A hit, a finding or a path."""

    line: int
    path: str
    rule: str = ""
    """Or a path's status in version control."""
    is_path: bool = False
    is_error: bool = False


class Hits(Ranked):
    """Every file and every rule gives one entry before any gives two, and the rarest go first."""

    scales: ClassVar[Scales] = {"unit": 1, "entry": 1}
    longest = 300
    counts_share = 0.5
    counts_first = True

    _entries: Sequence[_Entry] = ()

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        if not output.sample or not is_rankable(output.cleaned):
            return None
        if _is_recursive_listing(output.cleaned):
            return cls(output)
        files = others = 0
        for line in (each[:_LINE_CHARS].decode(errors="ignore") for each in output.sample):
            if _file_in(_HIT.match(line)) or _file_in(_LISTED.fullmatch(line)) or _ARROW.match(line):
                files += 1
            elif not any(detail.match(line) for detail in _DETAILS):
                others += 1
                if others > 0.15 * len(output.sample):
                    return None
        # A compiler's errors need the source that it quotes, which a log keeps.
        quotes = any(_QUOTED_SOURCE.match(line.decode(errors="ignore")) for line in output.sample)
        if quotes and (b"--> " not in output.cleaned or _COMPILER.search(output.cleaned)):
            return None
        # Numbered source looks like hits under a path, but names no file, or one and then counts its lines.
        return cls(output) if files > 1 or (files and b"--" in output.sample) else None

    def lay_out(self) -> Layout:
        data = self.output.cleaned
        starts, stops = lines_of(data)
        lines = [line[:_LINE_CHARS] for line in data.decode().split("\n")[: len(starts)]]
        parents = np.full(len(lines), -1)
        is_listing = _is_recursive_listing(data)
        found = list((_read_listing if is_listing else _read_hits)(lines, parents))
        are_paths = 2 * sum(entry.is_path for entry in found) >= len(found)
        self._entries = [entry for entry in found if entry.is_path == are_paths]
        own = np.array([entry.line for entry in self._entries], np.intp)
        companions = {line: [line + 1] for line in own.tolist() if _ARROW.match("".join(lines[line + 1 : line + 2]))}

        # A line that is no entry, and belongs to none, is a title, a total or an error.
        is_stray = parents < 0
        is_stray[parents[parents >= 0]] = is_stray[own] = False
        strays = [
            line
            for line in np.flatnonzero(is_stray).tolist()
            if lines[line].strip() and not _CONTEXT.match(lines[line])
        ]
        prior = np.zeros(len(lines))
        prior[strays] = worth_of_strays(data, starts[strays], stops[strays], self.output.reach)
        prior[own] = _spread(self._entries) if len(own) else 0
        entries = own.searchsorted(np.arange(len(lines)), "right")
        layout = Layout(data, starts, stops, prior, parents, companions.get, {"entry": entries})
        return _by_folder(layout, lines, parents) if is_listing else layout

    def counts(self, max_bytes: int) -> list[str]:
        entries = self._entries
        lead = f"{COUNTS} of all "
        if entries and entries[0].is_path:
            folders = Counter(_folder(entry.path) for entry in entries)
            lead += counted(len(entries), "path")
            statuses = Counter(entry.rule for entry in entries if entry.rule)
            by_status = _counts_line(f"{lead}, by status: ", statuses, max_bytes // 4) if len(statuses) > 1 else []
            return by_status + _by_place(lead, "folder", folders, max_bytes // 2)
        files = Counter(entry.path for entry in entries)
        if not any(entry.rule for entry in entries):
            return _by_place(
                f"{lead}{counted(len(entries), 'hit')} in {counted(len(files), 'file')}", "file", files, max_bytes
            )
        lead += counted(len(entries), "finding")
        rules = Counter(entry.rule or "no rule" for entry in entries)
        by_rule = _counts_line(f"{lead}, by rule: ", rules, max_bytes * 4 // 5)
        return by_rule + _by_place(lead, "file", files, min(max_bytes - len(encode("".join(by_rule))), max_bytes // 3))


# Reading


def _is_recursive_listing(data: bytes) -> bool:
    """`ls -R` sets each folder's path above its names."""
    return len(_LISTED_FOLDER.findall(data, 0, _TOP_BYTES)) >= max(2, 0.8 * data.count(b"\n\n", 0, _TOP_BYTES))


def _read_listing(lines: list[str], parents: Integers) -> Iterator[_Entry]:
    """The entries of `ls -R`. Each line's heading is written to `parents`."""
    heading = -1
    for place, line in enumerate(lines):
        if not line.strip():
            heading = -1
        elif heading < 0:
            heading = place if line.endswith(":") else -1
        else:
            parents[place] = heading
            if not line.startswith("total "):
                names = line.split(None, 8)[-1:] if _LONG_ENTRY.match(line) else re.split(r"\s{2,}|\t", line.strip())
                yield from (_Entry(place, f"{lines[heading][:-1].rstrip('/')}/{name}", is_path=True) for name in names)


def _read_hits(lines: list[str], parents: Integers) -> Iterator[_Entry]:
    """`_read_listing` for the rest. A heading is a path above its hits, or a finding above quoted source."""
    heading, path, has_context = -1, "", "--" in lines
    for place, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        if not line.strip():
            heading = -1
        elif arrow := _ARROW.match(below):
            heading, path = place, ""
            yield _Entry(place, arrow[1], _rule(line) or line.partition(":")[0][:40])
        elif heading >= 0 and (not path or _CONTEXT.match(line)):
            parents[place] = heading
        elif has_context and _CONTEXT.match(line):
            continue
        elif heading >= 0 and (under := _HIT_UNDER_PATH.match(line)):
            parents[place] = heading
            yield _Entry(place, path, _rule(line[under.end() :]) if under[1] else "")
        elif (hit := _HIT.match(line)) and _file_in(hit):
            heading, message = -1, line[hit.end() :]
            is_finding = _FINDING.match(message) or (hit[3] and message[:1] == " " != message[1:2])
            yield _Entry(place, hit[1], _rule(message) if is_finding else "", is_error=bool(_ERROR.match(message)))
        elif file := _file_in(_LISTED.fullmatch(line)):
            if _HIT_UNDER_PATH.match(below) or (_CONTEXT.match(below) and not _file_in(_LISTED.fullmatch(below))):
                heading, path = place, file
            else:
                yield _Entry(place, file, status[0].strip() if (status := _STATUS.match(line)) else "", is_path=True)


def _file_in(match: re.Match[str] | None) -> str:
    """The path of a match, if it looks like a file's or a line number follows it."""
    is_file = match and (_FILE_NAME.search(match[1]) or (match.lastindex != 1 and not match[1].isdigit()))
    return match[1] if match and is_file else ""


def _rule(message: str) -> str:
    found = _CODED_RULE.match(message) or _NAMED_RULE.search(message[-70:])
    return (found[1] or found[2]) if found else ""


def _folder(path: str) -> str:
    return path[: max(path.rfind("/", 0, -1), path.rfind("\\", 0, -1)) + 1] or "./"


def _common_folder(paths: Collection[str]) -> str:
    first, last = min(paths, default=""), max(paths, default="")
    shared = next((place for place, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))
    return _folder(first[:shared] + "_")


def _depth(path: str) -> int:
    return path[:-1].count("/") + path[:-1].count("\\")


# Choosing and counting


def _spread(entries: Sequence[_Entry]) -> Reals:
    rules = groups_of(entry.rule for entry in entries)
    if not entries[0].is_path:
        errors = np.array([entry.is_error for entry in entries])
        spread: Reals = (
            _turns(rules if rules.any() or entries[0].rule else groups_of(entry.path for entry in entries)) / 2
        )
        spread += errors * closeness(np.cumsum(errors), 8) * (2 * errors.sum() < len(errors))
        return spread
    # Of a listing, the upper levels say most, and so does a file of a rare type or status.
    depths = np.array([_depth(entry.path) for entry in entries])
    shallow = closeness(depths - depths.min(), 1) * (3 + _turns(groups_of(_folder(each.path) for each in entries))) / 8
    suffixes = groups_of(each.path[len(_folder(each.path)) :].partition(".")[2].rpartition(".")[2] for each in entries)
    rare_type = _turns(suffixes) * (group_sizes(suffixes) <= 3) * 0.45
    rare_status = _turns(rules) * (10 * group_sizes(rules) < len(rules))
    worth: Reals = np.maximum.reduce([shallow, rare_type, rare_status])
    return worth


def _by_folder(layout: Layout, lines: list[str], headings: Integers) -> Layout:
    """In `ls -R`, a name is as relevant as its folder, and less so if many folders list the same."""
    is_listed = headings >= 0
    # The blank line tells a folder from a name, should the cut be cut again.
    blanks = {line: [line - 1] for line in np.unique(headings).tolist() if line > 0 and not lines[line - 1].strip()}
    return layout._replace(
        companions=blanks.get,
        blocks={"entry": np.where(is_listed, headings, np.arange(len(lines)))},
        emphasis=is_listed * closeness(log2(group_sizes(groups_of(lines))), 2),
    )


def _turns(groups: Integers) -> Reals:
    """A worth that takes groups in turn: the first entry of each before any second, and small groups first."""
    turn = rank_in_group(groups, np.zeros(len(groups)))
    place = np.cumsum(turn == 0) - 1
    apart = np.where(place, place & -place, len(turn)) / len(turn)
    worth: Reals = closeness(turn + 0.9 - 0.9 / group_sizes(groups), 1) + apart / 10_000
    return worth


def _by_place(lead: str, by: str, places: Counter[str], max_bytes: int) -> list[str]:
    """A line of counts by file or folder. If it does not fit, the deepest paths merge into their folders."""
    shared = ""
    if _size(places) > max_bytes - len(lead) and len(above := _common_folder(places)) > _LONG_FOLDER_CHARS:
        shared = f" under {above}"
        places = Counter({place[len(above) :] or "./": count for place, count in places.items()})
    while places and _size(places) > max_bytes - len(lead + shared) - 24 and (deepest := max(map(_depth, places))):
        merged: Counter[str] = Counter()
        for place, count in places.items():
            merged[_folder(place) if _depth(place) == deepest else place] += count
        if len(merged) < 4:
            break
        places, by = merged, "file or folder" if by == "file" else by
    return _counts_line(f"{lead}, by {by}{shared}: ", places, max_bytes)


def _size(counts: Counter[str]) -> int:
    return len(encode("".join(f"{name} ×{count}, " for name, count in counts.items())))


def _counts_line(lead: str, counts: Counter[str], max_bytes: int) -> list[str]:
    ranked = counts.most_common()

    def rest(shown: int) -> str:
        return f"{len(ranked) - shown} others ×{sum(count for _, count in ranked[shown:])}"

    return listed(lead, [f"{name} ×{count}" for name, count in ranked], max_bytes, rest)
