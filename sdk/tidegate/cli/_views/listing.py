"""Lists cases without saying the same thing once for every evaluator."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from tidegate.cli._views.page import Cell, identifier
from tidegate.cli._views.wording import NOTHING, plural

Entry = tuple[str, str, tuple[Cell, ...]]
"""A scenario, an evaluator and the cells that describe their case."""

_MOST_NAMED = 2


def merged_rows(entries: Iterable[Entry], evaluators_of: Counter[str]) -> list[list[Cell]]:
    """A scenario's rows together, with one for all its evaluators that have the same story, as after a crash."""
    scenarios: defaultdict[str, defaultdict[tuple[Cell, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    for scenario, evaluator, cells in entries:
        scenarios[scenario][cells].append(evaluator)
    return [
        [identifier(scenario), _evaluators(names, evaluators_of[scenario]), *cells]
        for scenario, stories in scenarios.items()
        for cells, names in stories.items()
    ]


def _evaluators(names: Sequence[str], total: int) -> Cell:
    return Cell(f"all {total} evaluators", "muted") if len(names) == total > _MOST_NAMED else listed(names)


def count_cases(entries: Sequence[Entry]) -> str:
    """Such as `6 cases in 3 scenarios`, which explains why there are fewer rows than cases."""
    return f"{plural(len(entries), 'case')} in {plural(len({entry[0] for entry in entries}), 'scenario')}"


def listed(names: Iterable[str]) -> Cell:
    """Identifiers in one cell, or a dash for none."""
    cell = identifier(*names)
    return cell if cell.text else NOTHING
