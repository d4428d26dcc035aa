"""Numbers the repeats of each scenario, in bounded memory."""

from collections import OrderedDict

MAX_SCENARIOS = 10_000


class TrialNumbers:
    """Counts from 0 for the scenarios most recently seen, and never gives one scenario the same number twice."""

    def __init__(self, max_scenarios: int = MAX_SCENARIOS) -> None:
        self._max_scenarios = max_scenarios
        self._next: OrderedDict[str, int] = OrderedDict()
        self._first = 0

    def take(self, scenario_id: str) -> int:
        """The scenario's next trial index."""
        number = self._next.pop(scenario_id, self._first)
        self._next[scenario_id] = number + 1
        if len(self._next) > self._max_scenarios:
            # A forgotten scenario looks new when it returns, so new ones start above all that were forgotten.
            self._first = max(self._first, self._next.popitem(last=False)[1])
        return number
