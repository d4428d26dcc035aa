"""Strategies and checks for JSON values."""

import json

from hypothesis import strategies as st

texts = st.one_of(
    st.text(st.characters(exclude_categories=["Cs"]), max_size=12),
    st.builds(
        str.__mul__, st.sampled_from(["word ", 'a"\n', "倉庫", "🚀 ", "\0\\", "x", "\ud800 "]), st.integers(0, 200)
    ),
)
keys = st.sampled_from(["id", "name", "status", "error", "content", "…", "_tidegate"]) | st.text('abé"', max_size=6)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
small_values = scalars | st.lists(scalars, max_size=3) | st.dictionaries(keys, scalars, max_size=3)
values = st.recursive(
    scalars,
    lambda inner: st.one_of(
        st.lists(inner, max_size=6),
        st.dictionaries(keys, inner, max_size=8),
        st.builds(lambda item, count: [item] * count, inner, st.integers(0, 12)),
    ),
    max_leaves=20,
)


def strict(text):
    """Parse JSON as any language would: valid UTF-8, and no NaN."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text.encode() if isinstance(text, str) else text, parse_constant=refuse)


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
