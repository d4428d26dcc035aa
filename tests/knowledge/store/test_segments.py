"""The index's parts at sizes that the other tests do not reach."""

import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tidegate.knowledge._store.analysis import term_hash
from tidegate.knowledge._store.search import best
from tidegate.knowledge._store.segments import MAX_SEGMENT_CHUNKS, Postings, Segment, next_merge


def test_merging_stored_segments_equals_indexing_their_live_chunks_up_to_the_largest_offset():
    rng = random.Random(7)
    hashes = [term_hash(str(number)) for number in range(5000)]
    texts = [
        b"".join(hashes[int(rng.paretovariate(0.3)) % 5000] for _ in range(rng.randrange(4))) for _ in range(70_000)
    ]
    kept = np.ones(len(texts), bool)
    kept[rng.sample(range(len(texts)), len(texts) - MAX_SEGMENT_CHUNKS)] = False
    parts = [slice(0, 1), slice(1, 60_000), slice(60_000, None)]
    merged = Postings.merge((Postings.from_blocks(Postings.invert(texts[at]).to_blocks()[2]), kept[at]) for at in parts)
    expected = Postings.invert([text for text, keep in zip(texts, kept, strict=True) if keep])
    assert np.array_equal(merged.keys, expected.keys)
    assert np.array_equal(merged.frequencies, expected.frequencies)


def test_merges_keep_segments_few_and_bounded_without_rewriting_much():
    rng, segments, written, rewritten = random.Random(8), [], 0, 0
    for _ in range(1500):
        size = rng.choice([1, 1, 1, 30, 600])
        segments.append(Segment("oak", 0, 0, 0, 0, 40 * size, np.ones(size, bool)))
        written += size
        while run := next_merge(segments):
            size = sum(len(segment.live) for segment in segments[run])
            segments[run] = [Segment("oak", 0, 0, 0, 0, 40 * size, np.ones(size, bool))]
            rewritten += size
        assert len(segments) <= 25
    assert max(len(segment.live) for segment in segments) <= MAX_SEGMENT_CHUNKS
    assert rewritten <= 8 * written


@given(st.integers(0, 2**32), st.integers(1, 5000), st.integers(1, 300), st.sampled_from([0.001, 0.1, 1]))
def test_the_best_are_those_of_a_full_sort(seed, size, count, share):
    rng = np.random.default_rng(seed)
    scores = (rng.integers(1, 400, size) * (rng.random(size) < share)).astype(np.float32)
    expected = [position for position in np.argsort(-scores, kind="stable") if scores[position]][:count]
    assert best(scores, count, lambda positions: positions).positions.tolist() == expected
