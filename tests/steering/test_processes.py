"""Atomicity, with real processes."""

import os

import pytest

from tests.steering.helpers import PREFIX, SCOPE, TAIL, open_at, overlay
from tests.steering.workers import RACES, contend, die_mid_put, race_to_pin, run_together


def test_processes_that_create_and_write_one_store_lose_no_update_and_keep_the_caps(location):
    results = run_together(contend, location, "abcd")

    assert sorted(revision for won in results for revision in won["revisions"]) == list(range(1, 101))
    with open_at(location) as store:
        for cap, room in [("count", 64), ("size", 26)]:
            states = store.writer(account_id="acme", thread_id=cap).states()
            assert [state.slot_ordinal for state in states] == list(range(1, room + 1))
            assert sorted(state.overlay_id for state in states) == sorted(name for won in results for name in won[cap])


def test_workers_that_pin_one_overlay_agree(location):
    with open_at(location) as store:
        for thread_id in range(RACES):
            store.writer(account_id="acme", thread_id=thread_id).put(overlay(placement=TAIL))

    for (first, first_won), (second, second_won) in zip(*run_together(race_to_pin, location, "ab"), strict=True):
        assert first_won + second_won == 1
        assert first == second == ("a" if first_won else "b")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
def test_a_writer_killed_anywhere_in_a_put_leaves_the_old_state_or_the_new(location):
    with open_at(location) as store:
        store.writer(**SCOPE).put(overlay(text="a" * 50_000))
    old, new = (1, 1, PREFIX, "a", 50_000), (2, 2, TAIL, "b", 60_000)

    [outcomes] = run_together(die_mid_put, location, ["1" if location.startswith("sqlite") else "5"])

    assert set(map(tuple, outcomes)) == {(True, *old), (True, *new), (False, *new)}
