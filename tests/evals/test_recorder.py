from hypothesis import given
from hypothesis import strategies as st

from tidegate.evals._recorder import _TrialNumbers


@given(st.text("abcdef", max_size=60))
def test_no_scenario_gets_a_number_twice_however_many_are_forgotten(ids):
    numbers = _TrialNumbers(max_scenarios=2)
    assert len({(scenario, numbers.take(scenario)) for scenario in ids}) == len(ids)


@given(st.text("abc", max_size=30))
def test_within_the_bound_each_scenario_counts_from_zero(ids):
    numbers = _TrialNumbers(max_scenarios=3)
    assert [numbers.take(scenario) for scenario in ids] == [ids[:n].count(ids[n]) for n in range(len(ids))]
