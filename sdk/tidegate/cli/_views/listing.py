"""Lists cases without saying the same thing once for every evaluator."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from tidegate.cli._views.page import Cell, identifier
from tidegate.cli._views.wording import NOTHING, plural

Entry = tuple[str, str, tuple[Cell, ...]]
"""A scenario, an evaluator and the cells that describe their case."""

_MOST_NAMED = 2


def merged_rows(entries: Iterable[Entry], evaluators_of: Counter[str]) -> list[list[Cell]]:
    """One row for the evaluators of a scenario that have the same story, as they all do after a crash."""
    stories = defaultdict(list)
    for scenario, evaluator, cells in entries:
        stories[scenario, cells].append(evaluator)
    rows = []
    for (scenario, cells), names in stories.items():
        everyone = len(names) == evaluators_of[scenario] > _MOST_NAMED
        rows.append([identifier(scenario), Cell(f"all {len(names)}", "muted") if everyone else listed(names), *cells])
    return rows


def count_cases(entries: Sequence[Entry]) -> str:
    """Such as `6 cases in 3 scenarios`, which explains why there are fewer rows than cases."""
    return f"{plural(len(entries), 'case')} in {plural(len({entry[0] for entry in entries}), 'scenario')}"


def listed(names: Iterable[str]) -> Cell:
    """Identifiers in one cell, or a dash for none."""
    cell = identifier(*names)
    return cell if cell.text else NOTHING
