import copy

from hypothesis import given
from hypothesis import strategies as st

from tests.projection.helpers import texts
from tidegate.projection import encoded_size, fit_budget, truncate_on_word_boundary

RECORDS = [{"id": i, "content": "one two three four"} for i in range(3)]


def contents(records):
    return [record["content"] for record in records]


def test_what_fits_and_no_limit_change_nothing():
    for max_bytes in (encoded_size(RECORDS), 0, -1):
        assert fit_budget(RECORDS, max_bytes) == (RECORDS, False)
    assert fit_budget([], 1) == ([], False)


def test_trimming_works_backwards():
    records, cut = fit_budget(RECORDS, encoded_size(RECORDS) - 24)
    assert (contents(records), cut) == (["one two three four", "one two", ""], True)


def test_when_empty_content_is_not_enough_leading_records_stay_whole():
    records = RECORDS * 10
    assert fit_budget(records, encoded_size(RECORDS) + 30) == (RECORDS, True)


def test_only_a_first_record_that_is_too_large_alone_is_trimmed():
    assert fit_budget(RECORDS, 32) == ([{"id": 0, "content": "one two"}], True)
    assert fit_budget(RECORDS, 10) == ([], True)


def test_content_that_is_not_text_is_never_trimmed():
    records = [{"content": ["a"] * 5}, {"content": None}, {"id": 1}]
    assert fit_budget(records, 40) == (records[:1], True)


@given(st.lists(texts, max_size=5), st.integers(2, 1_200))
def test_it_fits_and_cuts_no_more_than_it_must(bodies, max_bytes):
    records = [{"id": index, "content": body} for index, body in enumerate(bodies)]
    before = copy.deepcopy(records)
    fitted, cut = fit_budget(records, max_bytes)
    assert records == before
    assert encoded_size(fitted) <= max_bytes
    assert cut == (fitted != records)
    trimmed = next((index for index, record in enumerate(fitted) if record != records[index]), None)
    if trimmed is not None:
        body, kept = bodies[trimmed], fitted[trimmed]["content"]
        cuts = (truncate_on_word_boundary(body, size)[0] for size in range(4 * len(body) + 1))
        longer = next(text for text in cuts if len(text) > len(kept))
        fitted[trimmed]["content"] = longer
        assert encoded_size(fitted) > max_bytes
