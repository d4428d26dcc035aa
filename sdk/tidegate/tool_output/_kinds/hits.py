"""Search hits, listings and lint findings: counts by file, folder or rule, then entries spread over them."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np

from tidegate.tool_output._arrays import Integers, Reals, closeness, group_sizes, groups_of, rank_in_group
from tidegate.tool_output._kinds.ranked import Layout, Ranked, Scales, is_rankable, lines_of, listed
from tidegate.tool_output._lines import counted, encode
from tidegate.tool_output._output import Output

_LINE_CHARS = 600
_SAMPLES = 48

_PATH = r"(?:[A-Z]:)?(?!https?:|\d{4}[-/]\d\d)[\w./\\~@][^\s:(\"'=,]{0,300}+(?: [\w-][^\s:(\"'=,]{0,99}+(?<=\.\w\w)|(?: [\w-]++){1,3}+[/.][^\s:(\"'=,]{1,99}+)?"
_HIT = re.compile(rf"({_PATH})(?:(?::|\()(\d+)(?:[:,](\d+))?\)?:|:(?=.)(?<=[^\d]:))")
_CONTEXT = re.compile(r"[\w./\\~@][^\s:]{0,300}?\.\w{1,8}-\d+-|--$|\d+-")
_ENTRY = re.compile(rf"(?:[ MADRU?]{{1,2}}\s+|\d[\d.,]*[KMG]?\s+)?({_PATH}):?")
_UNDER_HEADING = re.compile(r"\d+:|\s+(?:Line )?\d+:(\d+)?")
_ARROW = re.compile(rf" *(?:-->|┌─) ({_PATH}):\d+")
_FRAME = re.compile(r" *\d* +[|│=]|help: |\d+ +[-+] ")
_FILE_NAME = re.compile(r"[/\\]|\.[A-Za-z]\w{0,9}$")
_CODED_RULE = re.compile(r"\s*(?:(?:error|warning|note):? ?\[?)?([A-Z]{1,6}\d{3,5})\b|([a-z]+(?:-[a-z]+)+): ")
_NAMED_RULE = re.compile(r"(?:\s[\[(]([\w@/.=+-]{3,60})[\])]|  ([a-z@][\w@/-]{2,60}))$")


class _Entry(NamedTuple):
    """A hit, a finding or a path."""

    line: int
    path: str
    rule: str = ""
    is_path: bool = False


class Hits(Ranked):
    """Every file and every rule gives one entry before any gives two, and the rarest go first."""

    scales: ClassVar[Scales] = {"unit": 1, "entry": 1}
    longest = 300
    counts_share = 0.5
    counts_first = True

    _entries: Sequence[_Entry] = ()

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        sample = output.sample
        lines = [line[:_LINE_CHARS].decode(errors="ignore") for line in sample[:: len(sample) // _SAMPLES + 1]]
        if not lines or not is_rankable(output.cleaned):
            return None
        if _is_recursive_listing(output.cleaned):
            return cls(output)
        named = sum(
            bool(_file_in(_HIT.match(line)) or _file_in(_ENTRY.fullmatch(line)) or _ARROW.match(line)) for line in lines
        )
        others = sum(
            bool(_UNDER_HEADING.match(line) or _CONTEXT.match(line) or _FRAME.match(line) or _CODED_RULE.match(line))
            for line in lines
        )
        if named + others < 0.85 * len(lines):
            return None
        # Numbered source looks like hits under a heading, but names no files.
        files = (
            sum(
                bool(_file_in(_ENTRY.fullmatch(text)) or _ARROW.match(text) or _file_in(_HIT.match(text)))
                for text in (line[:_LINE_CHARS].decode(errors="ignore") for line in sample)
            )
            if named < 3
            else named
        )
        return cls(output) if files >= 2 else None

    def lay_out(self) -> Layout:
        data = self.output.cleaned
        starts, stops = lines_of(data)
        lines = [line[:_LINE_CHARS] for line in data.decode().split("\n")[: len(starts)]]
        parents, companions, self._entries = _read(lines, is_listing=_is_recursive_listing(data))
        is_stray = np.fromiter((bool(line.strip()) for line in lines), np.bool_, len(lines)) & (parents < 0)
        is_stray[parents[parents >= 0]] = False
        is_stray[[place for place in np.flatnonzero(is_stray).tolist() if _CONTEXT.match(lines[place])]] = False
        own = np.array([entry.line for entry in self._entries], np.intp)
        is_stray[own] = False

        prior = np.zeros(len(lines))
        if len(own):
            prior[own] = self._spread()
        # A line that is no entry is a title, a total or an error.
        around = np.cumsum((stops - starts)[is_stray].clip(0, self.longest))
        prior[is_stray] = 0.8 * closeness(np.minimum(around, around[-1:] - around), self.output.reach / 32 + 1)
        entries = np.searchsorted(own, np.arange(len(lines)), "right")
        return Layout(data, starts, stops, prior, parents, companions, {"entry": entries})

    def _spread(self) -> Reals:
        entries = self._entries
        if any(entry.rule for entry in entries):
            return _turns(groups_of(entry.rule for entry in entries)) / 2
        if not any(entry.is_path for entry in entries):
            return _turns(groups_of(entry.path for entry in entries)) / 2
        depths = np.array([entry.path.rstrip("/").count("/") for entry in entries])
        by_folder = _turns(groups_of(map(_folder, (entry.path for entry in entries))))
        suffixes = groups_of(
            entry.path.rpartition("/")[2].rpartition(".")[2] * ("." in entry.path[2:]) for entry in entries
        )
        shallow = closeness(depths - depths.min(), 1)
        return np.maximum(shallow * (3 + by_folder) / 8, _turns(suffixes) * (group_sizes(suffixes) <= 3) * 0.45)

    def counts(self, max_bytes: int) -> list[str]:
        entries = self._entries
        rules = Counter(entry.rule for entry in entries if entry.rule)
        is_listing = any(entry.is_path for entry in entries)
        lead = (
            f"tidegate's counts of all {counted(len(entries), 'finding' if rules else 'path' if is_listing else 'hit')}"
        )
        notes = [_counted(f"{lead}, by rule: ", rules, max_bytes * 2 // 3)] if rules else []
        max_bytes = (
            max_bytes // (2 if is_listing or rules else 1)
            if not rules
            else min(max_bytes - len(encode(notes[0])), max_bytes // 3)
        )
        places = Counter(_folder(entry.path) if is_listing else entry.path for entry in entries)
        by = "folder" if is_listing else "file"
        if not rules and not is_listing:
            lead += f" in {counted(len(places), 'file')}"
        # Past what fits, counts go to the folders above, as long as these still tell places apart.
        while sum(len(place) + 7 for place in places) > max_bytes:
            depth = max(place.rstrip("/").count("/") for place in places)
            above: Counter[str] = Counter()
            for place, count in places.items():
                above[_folder(place) if place.rstrip("/").count("/") == depth else place] += count
            if not depth or len(above) < 4:
                break
            places, by = above, "file or folder" if by == "file" else by
        return list(filter(None, [*notes, _counted(f"{lead}, by {by}: ", places, max_bytes)]))


def _counted(lead: str, counts: Counter[str], max_bytes: int) -> str:
    ranked = counts.most_common()

    def rest(shown: int) -> str:
        return f"{len(ranked) - shown} others ×{sum(count for _, count in ranked[shown:])}"

    return listed(lead, [f"{name} ×{count}" for name, count in ranked], max_bytes, rest) if ranked else ""


def _turns(groups: Integers) -> Reals:
    """1 for the first of each group, then less, and a little more where the group is small."""
    turn = rank_in_group(groups, np.zeros(len(groups)))
    # Of equals, those taken first lie far apart.
    place = np.cumsum(turn == 0) - 1
    return (
        closeness(turn + 0.9 - 0.9 / group_sizes(groups), 1)
        + np.where(place, place & -place, len(turn)) / len(turn) / 1e4
    )


def _folder(path: str) -> str:
    return path[: max(path.rstrip("/").rfind("/"), path.rfind("\\")) + 1] or "./"


def _file_in(match: re.Match[str] | None) -> str:
    return (
        match[1]
        if match and (_FILE_NAME.search(match[1]) or (match.lastindex or 0) > 1) and not match[1].isdigit()
        else ""
    )


_LISTED_FOLDER = re.compile(rb"\n\n[\w./~][^\s:]*+:\n")


def _is_recursive_listing(data: bytes) -> bool:
    """`ls -R` sets each folder's path above its names."""
    folders = _LISTED_FOLDER.findall(data, 0, 1 << 13)
    return sum(b"/" in folder for folder in folders) >= max(3, data.count(b"\n\n", 0, 1 << 13) * 0.8)


def _read(lines: list[str], *, is_listing: bool) -> tuple[Integers, dict[int, list[int]], list[_Entry]]:
    """The parent of each line, the lines that go with it, and the entries."""
    parents = np.full(len(lines), -1)
    companions: dict[int, list[int]] = {}
    entries: list[_Entry] = []
    heading, path = -1, ""
    for place, line in enumerate(lines):
        below = lines[place + 1] if place + 1 < len(lines) else ""
        if not line.strip():
            heading = -1
        elif is_listing:
            if line.endswith(":") and (heading < 0 or not path):
                heading, path = place, line[:-1].rstrip("/")
            elif heading >= 0 and not line.startswith("total "):
                parents[place] = heading
                names = (
                    line.split(None, 8)[-1:]
                    if re.match(r"[-dl][-r][-w]\S{7}", line)
                    else re.split(r"\s{2,}|\t", line.strip())
                )
                entries += (_Entry(place, f"{path}/{name}", is_path=True) for name in names)
        elif arrow := _ARROW.match(below):
            heading, path, companions[place] = place, "", [place + 1]
            entries.append(_Entry(place, arrow[1], _rule(line) or line.partition(":")[0][:40]))
        elif heading >= 0 and (under := _UNDER_HEADING.match(line)) and path:
            parents[place] = heading
            entries.append(_Entry(place, path, _rule(line[under.end() :]) if under[1] else ""))
        elif heading >= 0 and (not path or _CONTEXT.match(line)):
            parents[place] = heading
        elif file := _file_in(hit := _HIT.match(line)):
            rest = line[hit.end() :] if hit else ""
            is_finding = hit and (
                hit[3]
                or rest.startswith((" error", " warning", " ["))
                or (_CODED_RULE.match(rest) and rest[:1] == " " != rest[1:2])
            )
            heading = -1
            entries.append(_Entry(place, file, _rule(rest) if is_finding else ""))
        elif file := _file_in(_ENTRY.fullmatch(line)):
            if _UNDER_HEADING.match(below) or (re.match(r"\d+-", below) and not _ENTRY.fullmatch(below)):
                heading, path = place, file
            else:
                entries.append(_Entry(place, file, is_path=True))
    hits = [entry for entry in entries if not entry.is_path]
    return parents, companions, hits if 2 * len(hits) > len(entries) else [entry for entry in entries if entry.is_path]


def _rule(message: str) -> str:
    found = _CODED_RULE.match(message) or _NAMED_RULE.search(message[-70:])
    return (found[1] or found[2]) if found else ""
