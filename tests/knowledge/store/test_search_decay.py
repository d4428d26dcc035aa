from datetime import UTC, date, datetime, timedelta

import pytest
from pydantic import ValidationError

from tests.knowledge.store.helpers import WordEmbedder, chunk, ids, search
from tidegate.knowledge import Decay

TODAY = date(2026, 6, 1)


def aged(days, text="refund", today=TODAY):
    return chunk(f"{days} days", text, effective_from=today - timedelta(days))


@pytest.mark.parametrize(
    ("decay", "mode", "recencies"),
    [
        (Decay(half_life_days=30), "exponential", [1, 2 ** (-29 / 30), 0.5, 0.25]),
        (Decay(threshold_days=30), "step", [1, 1, 0.1, 0.1]),
    ],
)
def test_scores_blend_relevance_and_recency(store, decay, mode, recencies):
    store.upsert([aged(60), aged(30), aged(29), chunk("undated", "refund"), aged(0, "fee")], account_id="oak")
    page = search(store, "refund", as_of=TODAY, decay=decay)
    scores = {found.chunk_id: score for found, score in zip(page.chunks, page.scores, strict=True)}
    names = ["undated", "29 days", "30 days", "60 days"]
    assert scores == pytest.approx({name: 0.7 + 0.3 * recency for name, recency in zip(names, recencies, strict=True)})
    assert (page.nexus.temporal_decay_applied, page.nexus.temporal_decay_mode) == (True, mode)


@pytest.mark.parametrize("embedder", [None, WordEmbedder()])
def test_a_recent_chunk_overtakes_many_slightly_better_old_ones(open_store, embedder):
    today = datetime.now(UTC).date()
    store = open_store(embedder, decay=Decay(half_life_days=10))
    store.upsert([aged(days, today=today) for days in range(500, 520)], account_id="oak")
    store.upsert([aged(-5, "refund refund fee", today)], account_id="oak")
    assert ids(open_store(embedder), "refund", max_chunks=1) == ["500 days"]
    page = search(store, "refund", max_chunks=1)
    assert page.chunks[0].chunk_id == "-5 days"
    assert 0.7 < page.scores[0] < 1


def test_decay_is_reported_only_when_it_changed_the_order(store):
    store.upsert([aged(1), aged(2)], account_id="oak")
    nexus = search(store, "refund", as_of=TODAY, decay=Decay(half_life_days=1)).nexus
    assert (nexus.temporal_decay_applied, nexus.temporal_decay_mode) == (False, None)


@pytest.mark.parametrize("fields", [{}, {"half_life_days": 1, "threshold_days": 1}, {"half_life_days": 0}])
def test_a_decay_has_one_positive_period(fields):
    with pytest.raises(ValidationError):
        Decay(**fields)
