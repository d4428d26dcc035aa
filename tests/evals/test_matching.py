"""How `required_text` and `forbidden_text` find a phrase."""

import re
import unicodedata

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tidegate.evals import Observation, forbidden_text, required_text


def matches(wanted, answer, **options):
    """Whether `required_text` and `forbidden_text` find it."""
    observation = Observation(answer=answer)
    required, forbidden = (check(wanted, **options).check(observation) for check in (required_text, forbidden_text))
    return required.status == "pass", forbidden.status == "fail"


@pytest.mark.parametrize(
    ("wanted", "answer"),
    [
        *(("5 days", f"In {number} days.") for number in ("15", "2.5", "2,5", ".5", "-5", "\u22125", "1\u200b5")),
        *(("5 days", answer) for answer in ("1**5 days**", "**2.**5 days", "2\\.5 days", "１５ days")),
        *(("5", answer) for answer in ("50", "5.5", "5,000", "5.05", "5.000", "(-5)", "1.5.2")),
        *(("500", f"1{separator}500") for separator in ",.'’\u00a0\u202f"),
        *(("$5", answer) for answer in ("$50", "$5.99", "$5,000", "-$5")),
        ("1,500", "21,500"),
        ("1,500", "1,500,000"),
        ("00,000", "1,00,000"),
        ("5%", "0.5%"),
        ("-5", "3-5"),
        ("3-5 days", "13-5 days"),
        ("AB-12", "AB-123"),
        ("Python 3.1", "Python 3.10"),
        ("version 2.", "version 2.5"),
        ("2 days", "1½ days"),
        ("5天", "需要15天"),
        ("٥ أيام", "١٥ أيام"),
        ("٥", "٢٫٥"),
        ("५ दिन", "१५ दिन"),
        (5, "It is 15."),
        (1500, "21,500"),
        (19.9, "$19.95"),
        (5.0, "5.5"),
        ("500", "[1,500](https://a.example)"),
        ("5", "[1.5,2.5]"),
    ],
)
def test_part_of_a_number_is_forbidden_text_but_not_required_text(wanted, answer):
    assert matches(wanted, answer) == (False, True)


@pytest.mark.parametrize(
    ("wanted", "answer"),
    [
        *(("5", answer) for answer in ("It is 5.", "5, or 6", "$5", "5%", "5th", "A5", "5.0", "+5", "4,5,6", "5. Go")),
        *(("5 days", answer) for answer in ("15 days or 5 days", "3-5 days", "3–5 days", "- 5 days", "so —5 days")),
        *(("5 days", answer) for answer in ("Yes.5 days", "wait...5 days", "2*5 days", "1. 5 days", "1\n\n5 days")),
        ("$1,500", "$1,500.00"),
        *((1500, answer) for answer in ("1500", "$1,500", "$1,500.00")),
        *((1999.9, answer) for answer in ("1999.9", "$1999.90", "$1,999.90")),
        (5.0, "5 days"),
        *((order, '{"orders":[100,200]}') for order in ("100", "200")),
        ("500", "In 2024 500 came"),
        ("1 500", "1\u202f500"),
        ("-5", "It is \u22125."),
        ("$30", "It is $30¹"),
        ("12", "AB-12"),
        ("5天", "需要5天"),
        ("5天", "3天-5天"),
        ("2026", "01.03.2026"),
        ("refund", "Nonrefundable"),
        *(("AB-12", f"AB{dash}12") for dash in "\u2010\u2011\u2012\u2013\u2212\uff0d"),
        ("AB\u201112", "AB-12"),
        *(("30 days", f"30{space}days") for space in ("\u202f", "\u2009", "&nbsp;", "<br>", "\u200e ", " \u200d")),
        *(("30 days", f"In {mark}30{mark} days") for mark in ("**", "*", "_", "__", "***", "`")),
        *(("30 days", answer) for answer in ("[30](https://a.example) days", "<b>30</b> days", "> 30\n> days")),
        ("30 days", "Steps:\n\n    **30** days"),
        ("30 days", "<answer>\n**30** days\n</answer>"),
        ("30%です", "**30%**です"),
        ("full refund", "a **full** _refund_"),
        ("order_id", "order\\_id"),
        ("__init__", "Call __init__."),
        ("**30**", "**30** days"),
        ("a.example/5", "[Help](https://a.example/5)"),
        ("```json", "```json\n{}\n```"),
    ],
)
def test_both_find_what_a_reader_would(wanted, answer):
    assert matches(wanted, answer) == (True, True)


@pytest.mark.parametrize(
    ("wanted", "answer"),
    [
        ("orderid", "order_id"),
        ("25", "2 * 5, 2*5"),
        ("25", "2**5"),
        (19.999, "20, or 20.00"),
        ("**30**", "30"),
        ("ab", "`a*b*`"),
        ("ab", "a\n\nb"),
        ("\u200d", "a"),
        (re.compile("30 days"), "**30** days"),
    ],
)
def test_neither_finds_what_is_not_there(wanted, answer):
    assert matches(wanted, answer) == (False, False)


def released_match(wanted, answer, case_sensitive):
    """The first release's rule. None for a phrase that it refused."""

    def normalized(text):
        text = unicodedata.normalize("NFKC", re.sub("[\u00ad\u200b\u2060\ufeff]", "", text))
        text = text.translate(str.maketrans("‘’“”", "''\"\""))
        return re.sub(r"\s+", " ", text if case_sensitive else text.casefold())

    return normalized(wanted) in normalized(answer) if normalized(wanted).strip() else None


PIECES = [*"aAß15 \n.,-*_`\\<>[]()&;’²½\u0301\u00a0\u2011\u200b\u200d\u2063", "**", "500", "](", "&amp;", "<b>"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.text(max_size=4)


@settings(max_examples=500)
@given(TEXTS, TEXTS, TEXTS, st.booleans())
def test_what_the_release_found_is_still_found_unless_it_is_a_required_number(before, wanted, after, case_sensitive):
    answer = before + wanted + after
    assume(released_match(wanted, answer, case_sensitive))
    required, forbidden = matches(wanted, answer, case_sensitive=case_sensitive)
    assert forbidden
    assert required or re.search(r"\d", unicodedata.normalize("NFKC", wanted))


NUMBERS = st.builds(
    lambda whole, cents, form: form.format(whole) + (f".{cents}" if cents else ""),
    st.integers(-20, 20) | st.integers(-2_000_000, 2_000_000),
    st.sampled_from(["", "5", "25"]),
    st.sampled_from(["{}", "{:,}"]),
)


@given(NUMBERS, st.data(), st.sampled_from(["{}", "It is {}.", "**{}** days", "({}%)", "`{}`, then", "共{}天"]))
def test_a_number_meets_a_requirement_for_itself_and_for_no_part_of_it(number, data, sentence):
    start = data.draw(st.integers(0, len(number) - 1))
    part = number[start : data.draw(st.integers(start + 1, len(number)))]
    assume(re.search(r"\d", part))
    assert matches(number, sentence.format(number)) == (True, True)
    assert matches(part, sentence.format(number)) == (part == number, True)
