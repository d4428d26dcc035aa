"""Lines up the cases of two runs, and finds which were revised, edited or held to the exact rule."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tidegate._errors import ConfigurationError
from tidegate.reports._assessment import ExcerptEvidence
from tidegate.reports._format import BUILT_IN
from tidegate.reports._report import Sample
from tidegate.reports._tally import Trials, group_trials


class Pair(NamedTuple):
    """One scenario under one evaluator. A run that lacks the case has `None` and no outcomes."""

    scenario_id: str
    evaluator: str
    before: Trials | None
    after: Trials | None
    outcomes_before: bytes
    outcomes_after: bytes
    revised: bool
    edited: bool
    exact: bool
    exact_crashes: bool
    """Whether crashes are held to the exact rule, which naming `tidegate.run` does for every case."""


def pair_cases(old: Sequence[Sample], new: Sequence[Sample], exact: Iterable[str]) -> list[Pair]:
    """The cases of both runs, by scenario and evaluator."""
    before, after = group_trials(old, peers=new), group_trials(new, peers=old)
    keys = sorted(before | after)
    held = _named(exact, {BUILT_IN, *(evaluator for _, evaluator in keys)})
    edited = _edited(before, after)
    pairs = []
    for key in keys:
        (scenario, evaluator), one, other = key, before.get(key), after.get(key)
        revised = bool(one and other and one.assessments and other.assessments and one.revisions() != other.revisions())
        outcomes = one.outcomes() if one else b"", other.outcomes() if other else b""
        pairs.append(
            Pair(*key, one, other, *outcomes, revised, scenario in edited, evaluator in held, BUILT_IN in held)
        )
    return pairs


def _named(names: Iterable[str], evaluators: set[str]) -> set[str]:
    """The evaluators with one of these names, alone or before `:detail` or the `#2` that tells namesakes apart."""
    given = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else None
    if given is None or not all(isinstance(name, str) and name for name in given):
        raise ConfigurationError('exact takes a list of evaluators\' names, such as ["forbidden_tool"]')
    found = set()
    for name in given:
        pattern = re.compile(rf"{re.escape(name)}(:.*|#\d+)?", re.DOTALL)
        if not (matches := set(filter(pattern.fullmatch, evaluators))):
            known = sorted(evaluators - {""})
            listed = ", ".join(map(repr, known[:10])) + (f" and {len(known) - 10:,} more" if len(known) > 10 else "")
            raise ConfigurationError(f"exact names {name!r}, but neither run has such an evaluator; there are {listed}")
        found |= matches
    return found


def _edited(before: dict[tuple[str, str], Trials], after: dict[tuple[str, str], Trials]) -> set[str]:
    """The scenarios whose hashes differ under a key that both runs used."""
    old = _hashes(before)
    new = _hashes(after) if old else {}
    return {scenario for scenario, key in old.keys() & new.keys() if old[scenario, key] != new[scenario, key]}


def _hashes(cases: dict[tuple[str, str], Trials]) -> dict[tuple[str, str], set[str]]:
    """The digests of each scenario under each key. A hash reads `algorithm:key id:digest`."""
    found = defaultdict(set)
    for (scenario, evaluator), trials in cases.items():
        for assessment in trials.assessments if evaluator == BUILT_IN else ():
            for piece in assessment.evidence:
                if piece.id == "scenario" and isinstance(piece, ExcerptEvidence) and piece.hash.count(":") == 2:
                    key, _, digest = piece.hash.rpartition(":")
                    found[scenario, key].add(digest)
    return found
