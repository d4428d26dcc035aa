"""Chunks as flat metadata, and the filters on it, with more inputs than a real store has time for."""

import math
from types import SimpleNamespace

from hypothesis import given

from tests.knowledge.helpers import TAGS, may_see, random_caller, random_chunk, randoms
from tidegate import Principal
from tidegate.knowledge import KnowledgeChunk
from tidegate.knowledge._access import Viewer
from tidegate.knowledge._vectors.filters import fitted, holds, one_of
from tidegate.knowledge._vectors.format import clauses_for, flatten, unflatten

VALUES = ["none", "several", "size:2", *map(str, range(9))]
KEYS = ["a", "_a", "a b", *"bcdefgh"]


def some(rng, items):
    return rng.sample(items, rng.choice([0, 1, 1, 2, 3, 5, len(items)]))


@given(randoms)
def test_flat_metadata_loses_nothing_and_no_filter_hides_what_is_visible(rng):
    asked, principal = random_caller(rng)
    where = {key: some(rng, VALUES) for key in rng.sample(KEYS, rng.randint(0, 2))}
    viewer = Viewer.of(asked.model_copy(update={"where": where}), principal, rng.choice([[], ["elm"]]))
    quota = rng.choice([8, math.inf])
    clauses = clauses_for(viewer, is_limited=quota == 8)
    rng.shuffle(clauses)
    condition = fitted(one_of("account_id", *viewer.accounts), clauses, quota, [])
    callers = [(asked, principal)]
    for account in viewer.shared_accounts:
        callers.append((asked.model_copy(update={"case_refs": ()}), Principal(account_id=account, clearance="public")))
    for _ in range(20):
        kept = {key: some(rng, VALUES) for key in some(rng, KEYS)}
        fields = {"metadata": kept, "any_permissions": rng.choice([[], some(rng, [*TAGS, *VALUES])])}
        each = KnowledgeChunk(**dict(random_chunk(rng, " None ")) | fields)
        metadata = flatten(each, "write", None, rng.choice([0, 32, 128]))
        stored = SimpleNamespace(page_content=each.text, metadata=metadata, id=None)
        assert unflatten(stored, {"effective_to": "2000-01-01"}) == each
        meets = all(set(wanted) & set(kept.get(key, ())) for key, wanted in where.items())
        assert holds(condition, metadata) or not (meets and any(may_see(each, *caller) for caller in callers))
