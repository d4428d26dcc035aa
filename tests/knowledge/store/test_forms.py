"""Codes, acronyms, identifiers and broken words are found however they are written."""

import random
import re
from collections import Counter
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.knowledge.store.helpers import chunk, ids, search
from tidegate._text import terms_of
from tidegate.knowledge import MAX_CHUNK_CHARS, MAX_QUERY_CHARS, SqliteKnowledgeStore
from tidegate.knowledge._store import analysis, lexical
from tidegate.knowledge._store.analysis import Analyser, term_hash
from tidegate.knowledge._store.forms import form_terms


@pytest.fixture(autouse=True)
def without_corrections(monkeypatch):
    """A correction could find the text in place of the form under test."""
    monkeypatch.setattr(lexical, "_MAX_CORRECTED_WORDS", 0)


def ranked(query, *texts, language="en"):
    """The places of the texts that `query` finds, best first. A tie goes to the later one."""
    with SqliteKnowledgeStore(":memory:") as store:
        chunks = [chunk(str(9 - place), text) for place, text in enumerate(texts)]
        store.upsert(chunks, account_id="oak", language=language)
        return [9 - int(found) for found in ids(store, query)]


@pytest.mark.parametrize(
    ("language", "spellings", "decoy"),
    [
        ("en", ["I-9", "I9", "i-9", "I‑9", "I 9"], "I left by 9"),
        ("en", ["TM-400", "TM400", "TM 400", "tm400", "tm_400", "ＴＭ－４００", "(TM 400)"], "400 of the TM"),
        ("en", ["W-2", "W-2s", "W2", "W2s", "w2s", "(W‑2s)."], "2 for W"),
        ("en", ["TM-400X", "TM 400X", "TM-400-X"], "TM-400"),
        ("en", ["401(k)", "401k", "401K", "401 (k)", "401-k", "401 k"], "k is 401"),
        ("en", ["U.S.", "US", "U.S"], "tell us"),
        ("en", ["R&D", "r&d"], "d or r"),
        ("en", ["v2.1.3", "2.1.3", "V2.1.3"], "v2.3.1, 3.1.2 or 21.3"),
        ("en", ["getShippingLabel", "get_shipping_label", "GetShippingLabel", "get-shipping-label"], "label"),
        ("en", ["e-mail", "email", "E-Mails"], "mail"),
        ("en", ["Node.js", "nodejs", "NodeJS"], "node"),
        ("en", ["5 GB", "5GB", "5gb"], "GB: 5"),
        ("en", ["1,000", "1000"], "1"),
        ("en", ["C#", "c#", "C♯"], "C or C++"),
        ("en", ["C++", "c++", "C/C++", "C++17"], "C or C#"),
        ("en", [".NET", ".net", "ASP.NET"], "net"),
        ("de", ["E-Mail", "Email"], "Mail"),
        ("fr", ["porte-clés", "porteclés"], "porte"),
        ("tr", ["I-9", "I9", "i9"], "9"),
        ("ru", ["ТМ-400", "ТМ400", "ТМ 400"], "400 для ТМ"),
        ("el", ["Φ.Π.Α.", "ΦΠΑ"], "φ"),
        ("uk", ["АН-225", "АН225", "АН 225"], "225, АН"),
        ("hi", ["ई-मेल", "ईमेल"], "मेल"),
        ("ar", ["TM-٤٠٠", "TM400"], "400"),
        ("zh", ["购买TM-400。", "TM400", "型号TM 400"], "400，TM"),
        ("ja", ["C++で", "C++"], "C"),
    ],
)
def test_each_spelling_puts_the_others_first(language, spellings, decoy):
    for query, written in permutations(spellings, 2):
        found = ranked(query, f"alpha {written} omega", f"{decoy}, alpha omega", "other", language=language)
        assert found[:1] == [0], (query, written)


@pytest.mark.parametrize(
    ("query", "text", "decoy"),
    [
        ("form I-9", "New staff complete the I-9 in their first week.", "Hand in any form by 9."),
        ("IT support", "Ask IT for support with a laptop or a phone.", "Support is there if you need it."),
        ("IT SUPPORT", "Ask IT for support with a laptop or a phone.", "Support is there if you need it."),
        ("IT", "IT SECURITY POLICY", "DO NOT DROP IT"),
        ("IT", "Teams: HR, IT, WHO, QA, OR", "IF IT BREAKS, STOP"),
        (
            "US holidays",
            "Public holidays of our offices in the US are listed below each January.",
            "Tell us your holidays",
        ),
        ("WHO advice", "Follow the advice of the WHO on travel.", "Advice for those who travel"),
        ("NDA", "Sign both NDAs.", "Sign both."),
        ("vitamin A", "Carrots are rich in vitamin A.", "A vitamin"),
        ("C compiler", "Install the C compiler", "Install the C++ compiler"),
        ("Article 17", "Under Article 17 data is erased.", "17 articles"),
        ("shipping label", "Call getShippingLabel(order).", "Shipping is free."),
        ("getShippingLabel", "client.get_shipping_label(order)", "Get a shipping label."),
        ("getShippingLabel", "Print a shipping label.", "Print it."),
        ("http reply", "parseHTTPReply", "reply"),
        ("получить этикетку", "получитьЭтикетку", "получить"),
        ("TM400", "a TM-400-compatible lid", "TM-500"),
        ("TM400", "the TM-400's lid", "TM-500"),
        ("TM500", "TM-400/TM-500", "TM-400"),
        ("401k", "401(k)-eligible", "401"),
    ],
)
def test_a_name_outranks_its_parts(query, text, decoy):
    assert ranked(query, text, decoy)[:1] == [0]


@pytest.mark.parametrize(
    ("language", "text", "query"),
    [
        ("en", "PLEASE RETURN IT TO THE DESK", "IT"),
        ("en", "DON'T DROP IT", "IT"),
        ("en", "It is what it is", "IT"),
        ("en", "Ask IT", "WHAT IS IT"),
        ("en", "Ask IT", "is it"),
        ("en", "I think so. A thought.", "Can I? A"),
        ("en", "21.3", "213"),
        ("en", "the 1990s", "1990"),
        ("en", "plan S", "planss"),
        ("de", "BITTE GEBEN SIE ES MIT", "MIT"),
    ],
)
def test_prose_holds_no_acronym_and_numbers_stay_apart(language, text, query):
    assert ranked(query, text, language=language) == []


def test_an_acronym_that_is_a_stop_word_in_another_language():
    assert ranked("MIT", "Sie forscht am MIT.", "Sie forscht mit uns.", language="de") == [0]


@pytest.mark.parametrize(
    ("language", "text", "query"),
    [
        *(
            ("en", f"a reim{gap}bursement claim", "reimbursement")
            for gap in ["-\n", "-\r\n", "- ", "- \n  ", "\u00ad\n", "\u00ad ", "‐\n", " -\n", "¬\n", "\x02", "\u200b"]
        ),
        *(("en", f"reim{dash}\nbursement", "reimbursement") for dash in "\u2013\u2212"),
        ("en", "re-\nim-\nbursed", "reimburse"),
        ("en", "cost-reim-\nbursement", "reimbursement"),
        ("en", "well-\nknown", "known"),
        ("en", "well-\nknown", "well"),
        ("en", "TM-\n400", "TM400"),
        ("en", "R E F U N D", "refunds"),
        ("en", "1. R E F U N D S:\nAsk us.", "refund"),
        ("en", "R E F U N D   P O L I C Y", "policy"),
        ("en", "R  E  F  U  N  D     P  O  L  I  C  Y", "refund"),
        ("en", "O U R R E F U N D P O L I C Y", "refund"),
        ("en", "r\xa0e\xa0f\xa0u\xa0n\xa0d", "refund"),
        ("en", "beneﬁ ts", "benefit"),
        ("en", "the ﬁ le", "file"),
        ("en", "our of ﬁ ce hours", "office"),
        ("en", "our of ﬁce hours", "office"),
        ("en", "staff benefi ts", "benefits"),
        ("en", "an eff ect", "effect"),
        ("en", "a caf´e", "café"),
        ("de", "Rück-\nerstattung", "Rückerstattung"),
        ("de", "Geb¨uhren", "Gebühr"),
        ("ru", "возме-\nщение", "возмещения"),
        ("ru", "В О З В Р А Т", "возврат"),
        ("el", "επι-\nστροφή", "επιστροφή"),
        ("hi", "कि-\nताब", "किताब"),
        ("zh", "申请退\n款", "退款"),
        ("zh", "退 款 政 策", "政策"),
        ("ja", "カタ\r\nログ", "タロ"),
        ("ko", "환 불 정 책", "정책"),
    ],
)
def test_a_broken_word_is_found(language, text, query):
    assert ranked(query, text, language=language) == [0]


def test_a_word_may_be_broken_at_any_letter():
    word = "reimbursement"
    for at in range(1, len(word)):
        assert ranked(word, f"{word[:at]}-\n{word[at:]}", "other") == [0]


LANGUAGES = ["en", "tr", "ar", "el", "fa", "ja", "hi", "fr", "uk", "und"]
PIECES = ["TM", "400", "a", "I", "IT", "fi", "ﬁ", "é", "Ж", "退", "get", "Label", "²", *"  \n\xa0\u00ad-_.,(+#/'´"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2)).map("".join), st.sampled_from(LANGUAGES))
def test_a_chunk_is_indexed_by_its_words_and_by_the_forms_that_a_query_has(text, language):
    stored = chunk("a", text)
    [(hashes, length)] = Analyser(language).terms([stored])
    words = Counter(map(term_hash, terms_of(stored.text, language)))
    [(heading, _)] = Analyser(language).terms([chunk("a", "")])
    held = Counter(re.findall(b"(?s).{8}", hashes.removesuffix(heading)))
    assert (length, words <= held) == (words.total(), True)
    assert set(held - words) == set(map(term_hash, form_terms(stored.text, language)))


def test_chunks_that_were_indexed_by_their_words_alone_answer_as_they_did(monkeypatch):
    rng = random.Random(1)
    words = ["TM-400", "I-9", "IT", "US", "e-mail", "getLabel", "C++", "v2.1.3", "refund", "form", "9"]
    chunks = [chunk(f"c{number}", " ".join(rng.choices(words, k=5))) for number in range(30)]
    queries = [" ".join(rng.choices(words, k=3)) for _ in range(30)]
    with SqliteKnowledgeStore(":memory:") as old, SqliteKnowledgeStore(":memory:") as now:
        with monkeypatch.context() as release:
            release.setattr(analysis, "FORMS_ACROSS_TOKENS", ())
            release.setattr(analysis, "name_terms", lambda token, language: {})
            release.setattr(lexical, "form_terms", lambda text, language: {})
            for store in (old, now):
                store.upsert(chunks, account_id="oak")
            expected = [search(old, query) for query in queries]
        assert [search(now, query) for query in queries] == expected


@pytest.mark.parametrize(
    "unit", ["a", "A", "aB", "1", "a-", "a- ", "A ", "A.", "1.", "1,1 ", "a ", "ﬁ ", "ff", "a´", "-", " ", "a+", "退 "]
)
def test_the_longest_repetitive_text_is_indexed_and_asked_for(unit):
    text = "refund fi a- b c d " + unit * MAX_CHUNK_CHARS
    assert ranked(text[:MAX_QUERY_CHARS], text[:MAX_CHUNK_CHARS]) == [0]


def test_a_query_of_spaced_letters_has_a_bounded_number_of_terms():
    rng = random.Random(1)
    query = "\n".join(" ".join(rng.choices("bcdfghklmn", k=40)) for _ in range(200))
    assert len(form_terms(query, "en")) < 2_500
