"""Diffs and `git log -p`: every commit and file with its counts, then hunks under their headers."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from tidegate.tool_output._arrays import Flags, Integers, closeness, last_flagged, lines_since, lines_until
from tidegate.tool_output._kinds.layout import Layout, from_the_top, is_rankable, lines_of, nest
from tidegate.tool_output._kinds.ranked import Ranked, listed
from tidegate.tool_output._kinds.scoring import Scales
from tidegate.tool_output._kinds.strays import worth_of_strays
from tidegate.tool_output._lines import counted, encode
from tidegate.tool_output._output import COUNTS, Output
from tidegate.tool_output._terminal import without_colours

_TOP_BYTES = 1 << 14
_SUBJECT_CHARS = 50
_COMMIT, _FILE, _HUNK = range(3)

_OPENING = re.compile(rb"(?:^|\n)(?:diff -|commit [0-9a-f]{7}|--- [^\n]*+\n\+\+\+ [^\n]*+\n@@ -)")
_LINE = re.compile(
    rb"[-+ @\\]|diff |index |commit |Author|Date:|Merge:|(?:new|old|deleted) |similarity |rename |Binary "
)
_COMMIT_LINE = re.compile(rb"(?:commit|From) ([0-9a-f]{7,64})\b|([0-9a-f]{7,40}) (.+)")
_HUNK_LINE = re.compile(rb"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@|(@@@)")
_FILE_DETAIL = re.compile(rb"(?:index|---|\+\+\+|new|old|deleted|(?:dis)?similarity|rename|copy|Binary) ")
_NEW_PATH = re.compile(rb'(?:\+\+\+ (?!/dev/null)"?(?:b/)?|(?:rename|copy) to )(.*)')
_GIT_PATH = re.compile(rb'diff --git .* "?b/(.*)')
_NOTES = {b"new file": " (new)", b"deleted": " (deleted)", b"rename": " (renamed)", b"Binary": " (binary)"}
_COMMIT_DETAIL = (b"Merge:", b"Author", b"Date:", b"Commit")
_GENERATED = re.compile(
    r"(?:[.-]lock(?:\.\w+)?|shrinkwrap\.json|go\.sum|\.min\.\w+|\.map|\.snap|\.svg|\.pb\.\w+"
    r"|_pb2\w*\.pyi?|\.generated\.\w+)$"
    r"|(?:^|/)(?:dist|vendor|node_modules|generated|__snapshots__|locks)/"
)


@dataclass(slots=True)
class _Change:
    """A file's part of a diff, or a commit, which has no counts."""

    name: str
    line: int
    is_commit: bool = False
    added: int = 0
    removed: int = 0
    note: str = ""

    def __str__(self) -> str:
        return f"commit {self.name}" if self.is_commit else f"{self.name} +{self.added} -{self.removed}{self.note}"


class Diff(Ranked):
    """Small changes come before large ones and generated files last. CRs stay, since they may be the change."""

    scales: ClassVar[Scales] = {"unit": 0.2, "hunk": 1, "file": 0.5, 800: 0.5}
    longest = 1500
    counts_share = 0.7
    counts_first = True

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        data = without_colours(output.data)
        if output.redact and data != output.data:
            data = encode(output.redact(data.decode()))
        self._keeps_crs = data.count(b"\n") == output.cleaned.count(b"\n")  # Or else they end its lines.
        self._data = data if self._keeps_crs else output.cleaned
        self._changes: list[_Change] = []

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        data, sample = output.cleaned, output.sample
        if not any(word in data[:_TOP_BYTES] for word in (b"diff -", b"commit ", b"\n+++ ")) or not is_rankable(data):
            return None
        is_diff = _OPENING.search(data, 0, _TOP_BYTES) and sum(map(bool, map(_LINE.match, sample))) >= 0.8 * len(sample)
        return cls(output) if is_diff else None

    def changes(self, cut: str) -> set[str]:
        return set() if self._keeps_crs else super().changes(cut)

    def compact(self) -> bytes:
        return self._data if self._keeps_crs else b""

    def lay_out(self) -> Layout:
        starts, stops = lines_of(self._data)
        levels, joined, changed, is_stray = self._read(self._data.split(b"\n")[: len(starts)])
        # A small hunk is one unit with its header, since a part of it would show only context.
        opens_piece = (levels >= 0) | is_stray
        piece = np.cumsum(opens_piece)
        is_hunk = np.append(-1, levels[opens_piece])[piece] == _HUNK
        is_small = is_hunk & (np.bincount(piece, stops - starts + 1)[piece] <= min(self.longest, self.output.reach / 4))
        joined |= is_small & (levels < 0)

        # Each file gives its first hunks before any gives more, and small changes go before large ones.
        file_of = np.searchsorted([change.line for change in self._changes], np.arange(len(starts)), "right")
        sizes = np.bincount(file_of, stops - starts + 1)[file_of]
        into_file = starts - starts[last_flagged(np.diff(file_of, prepend=-1) > 0)]
        share = self.output.reach / 8 + 1
        prior = closeness(into_file + sizes.clip(0, 4 * share) / 4, share) / 2
        prior[is_hunk & ~is_small & (np.minimum(lines_since(changed), lines_until(changed)) > 1) & ~changed] /= 3
        prior[~is_hunk] /= 3  # A commit's message
        is_generated = np.array([False, *(bool(_GENERATED.search(change.name)) for change in self._changes)])[file_of]
        prior[is_generated] = prior[is_generated] / 100 - 0.25
        # A header is shown for what lies under it.
        prior[(levels >= 0) & ~is_small] = -1
        if not is_hunk.any():  # A plain `git log` is read from the top, and its subjects first.
            prior = from_the_top(starts, stops, self.output.reach, end=False) / np.where(levels >= 0, 1, 4)
        prior[is_stray] = worth_of_strays(self._data, starts[is_stray], stops[is_stray], self.output.reach)

        opens = np.flatnonzero(~joined)
        levels = np.where(is_small, -1, levels)[opens]
        headers = np.flatnonzero(levels >= 0)
        parents = nest(len(opens), zip(headers.tolist(), levels[headers].tolist(), strict=True))
        # A small hunk does not lie under the header of a large one before it.
        under_hunk = is_small[opens] & (np.append(levels, -1)[parents] == _HUNK)
        parents[under_hunk] = parents[parents[under_hunk]]
        parents[is_stray[opens]] = -1
        blocks = {"hunk": piece[opens].astype(np.intp), "file": file_of[opens]}
        stops = stops[np.append(opens[1:], 0) - 1]
        return Layout(
            self._data,
            starts[opens],
            stops,
            prior[opens],
            parents,
            blocks=blocks,
            emphasis=1 - 0.6 * is_generated[opens],
        )

    def _read(self, lines: list[bytes]) -> tuple[Integers, Flags, Flags, Flags]:
        """Each line's level as a header, and whether it continues a header, is a change, or is no part of a diff."""
        levels, (joined, changed, is_stray) = np.full(len(lines), -1), np.zeros((3, len(lines)), np.bool_)
        last = _Change("", -1, is_commit=True)
        old = new = columns = 0  # What the hunk's header says is still to come. A removed line can look like a header.
        for place, line in enumerate(lines):
            if (old > 0 or new > 0) and line[:1] in b"+- \\\r":
                added, removed = b"+" in line[:columns], b"-" in line[:columns]
                changed[place] = added or removed
                last.added, last.removed = last.added + added, last.removed + removed
                if line[:1] != b"\\":
                    old, new = old - (not added), new - (not removed)
                continue
            old = new = 0
            follows_header = place > 0 and (levels[place - 1] in (_COMMIT, _FILE) or joined[place - 1])
            below = lines[place + 1] if place + 1 < len(lines) else b""
            if (hunk := _HUNK_LINE.match(line)) and not last.is_commit:
                levels[place], columns = _HUNK, 2 if hunk[3] else 1
                old, new = (len(lines), len(lines)) if hunk[3] else (int(hunk[1] or 1), int(hunk[2] or 1))
            elif follows_header and not last.is_commit and _FILE_DETAIL.match(line):
                joined[place] = True
                last.name = _path(path[1]) if (path := _NEW_PATH.match(line)) else last.name
                last.note = next((note for opening, note in _NOTES.items() if line.startswith(opening)), last.note)
            elif follows_header and last.is_commit and _leads_to_subject(lines[place - 1], line, below):
                joined[place] = True
            elif line.startswith(b"diff -") or (line.startswith(b"--- ") and below.startswith(b"+++ ")):
                name = path[1] if (path := _GIT_PATH.match(line)) else line.partition(b"\t")[0].rpartition(b" ")[2]
                levels[place], last = _FILE, _Change(_path(name), place)
                self._changes.append(last)
            elif commit := _COMMIT_LINE.match(line):
                indented = (each for each in lines[place : place + 8] if each.startswith(b"    "))
                subject = (commit[3] or next(indented, b"")).decode().strip()[:_SUBJECT_CHARS]
                name = (commit[1] or commit[2])[:8]
                levels[place], last = _COMMIT, _Change(f"{name.decode()} {subject}".strip(), place, is_commit=True)
                self._changes.append(last)
            else:
                is_stray[place] = bool(line.strip()) and not line.startswith((b"\\", b" ") if last.line >= 0 else b"\\")
                is_stray[place] |= place > 0 and is_stray[place - 1] and bool(line.strip())
        return levels, joined, changed, is_stray

    def counts(self, max_bytes: int) -> list[str]:
        files = [change for change in self._changes if not change.is_commit]
        if not files:
            return []
        commits = len(self._changes) - len(files)
        what = f"{counted(commits, 'commit')}, " * bool(commits) + counted(len(files), "file change")
        added, removed = sum(file.added for file in files), sum(file.removed for file in files)
        lead = f"{COUNTS} of all {what} (+{added} -{removed})"
        # The fullest form that fits says where the hunks are, or what changed, or at least in which commit or folder.
        placed = f"{lead}, with the line where each starts: " + ", ".join(f"{c} at {c.line + 1}" for c in self._changes)
        named = f"{lead}: " + ", ".join(map(str, self._changes))
        if len(encode(placed)) <= max_bytes / 2:
            return [placed]
        if len(encode(named)) <= max_bytes:
            return [named]
        by, entries = ("commit", _by_commit(self._changes)) if commits else ("folder", _by_folder(files))
        if not commits and 3 * len(entries) > len(files):  # Folders would save little, and lose the names.
            by, entries = "file", list(map(str, sorted(files, key=lambda file: bool(_GENERATED.search(file.name)))))
        return listed(f"{lead}, by {by}: ", entries, max_bytes, lambda shown: f"{len(entries) - shown} more")


def _leads_to_subject(above: bytes, line: bytes, below: bytes) -> bool:
    """Whether a line is part of a commit's header, which ends with the subject."""
    if line.startswith(b"    "):
        return not above.strip()
    return line.startswith(_COMMIT_DETAIL) or (above.startswith(_COMMIT_DETAIL) and below.startswith(b"    "))


def _path(name: bytes) -> str:
    return name.decode().strip().partition("\t")[0].strip('"')


def _by_commit(changes: list[_Change]) -> list[str]:
    commits: list[_Change] = []
    for change in changes:
        if change.is_commit:
            commits.append(_Change(change.name, change.line))
        elif commits:
            commits[-1].added += change.added
            commits[-1].removed += change.removed
    return list(map(str, commits))


def _by_folder(files: list[_Change]) -> list[str]:
    folders: dict[str, _Change] = {}
    sizes: Counter[str] = Counter()
    for file in files:
        name = file.name.rpartition("/")[0] + "/" if "/" in file.name else file.name
        folder = folders.setdefault(name, _Change(name, file.line))
        folder.added += file.added
        folder.removed += file.removed
        sizes[name] += 1
    return [f"{folder} in {counted(sizes[name], 'file')}" for name, folder in folders.items()]
