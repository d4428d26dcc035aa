import subprocess
import sys
import unicodedata

import pytest
import Stemmer
from hypothesis import given
from hypothesis import strategies as st

from tests.knowledge.store.helpers import chunk, ids, search
from tidegate import ConfigurationError, _text
from tidegate._text import (
    identifier_parts,
    language_of,
    split_words,
    stemmer_version,
    stems_of,
    stop_lists,
    stop_words,
    terms_of,
)
from tidegate.knowledge import SqliteKnowledgeStore

SNOWBALL = sorted(set(Stemmer.algorithms()) - {"porter", "dutch_porter"})


def finds(language, text, query):
    with SqliteKnowledgeStore(":memory:") as store:
        store.upsert([chunk("a", text)], account_id="oak", language=language)
        return ids(store, query) == ["a"]


@pytest.mark.parametrize(
    ("language", "text", "query"),
    [
        ("en", "Refunds are processed", "REFUNDING"),
        ("en", "ﬁles", "ｆｉｌｅ"),
        ("en", "café", "cafe"),
        ("en", "co\u00adoperate", "cooperate"),
        ("en", "Tidegate™", "tidegate"),
        ("en", "İstanbul", "istanbul"),
        ("en", "❤\ufe0fthanks", "thanks"),
        ("en", "max_chunks", "chunks"),
        ("en", "\ufeffrefund\u00a0policy\r\n", "refund"),
        ("en", "a note on 退款政策", "退款"),
        ("de-CH", "Straße", "STRASSE"),
        ("de", "Häuser", "Haus"),
        ("fr", "l’école", "ecoles"),
        ("fr", "cœur", "coeur"),
        ("es-419", "devoluciones", "devolución"),
        ("pt-BR", "informações", "informação"),
        ("pt_PT", "pagamentos", "pagamento"),
        ("it", "dell'azienda", "aziende"),
        ("nb-NO", "bilene", "bil"),
        ("ro", "informaţiile", "informații"),
        ("ru", "ёлки", "елка"),
        ("ru", "догово\u0301ры", "договор"),
        ("sr-Cyrl", "књиге", "knjiga"),
        ("el", "ΑΝΘΡΩΠΟΣ", "ανθρώπων"),
        ("tr", "IŞIKLAR", "ışık"),
        ("tr", "İSTANBUL'da", "Istanbul"),
        ("ar", "والكتاب", "كتاب"),
        ("tr", "API", "api"),
        ("tr", "kilisesi", "kiliseler"),
        ("tr", "iadeler", "İade"),
        ("ar", "الحكومات", "حكومة"),
        ("ar", "النبات", "نبات"),
        ("ar", "الفريق", "فريق"),
        ("ar", "الْمَدْرَسَة", "مدرسـة"),
        ("ar", "عام ٢٠٢٤", "2024"),
        ("he", "שָׁלוֹם", "שלום"),
        ("fa", "کتاب\u200cها", "كتاب"),
        ("hi", "किताबें", "किताब"),
        ("hi", "ज़रूरत", "जरूरत"),
        ("ta", "புத்தகங்கள்", "புத்தகம்"),
        ("vi", "Hoà bình", "HÒA"),
        ("vi", unicodedata.normalize("NFD", "tiếng Việt"), "việt"),
        ("zh-Hans", "退款政策如下", "退款"),
        ("zh", "我的猫很可爱", "猫"),
        ("zh", "购买iPhone15手机", "iphone15"),
        ("ja", "ｶﾀｶﾅで書く", "カタカナ"),
        ("ja", "猫が餌を食べた", "猫の名前"),
        ("ko", "환불정책은 다음과 같다", "정책"),
        ("ko", "책은 비싸다", "책을"),
        ("th", "นโยบายการคืนเงิน", "คืนเงิน"),
        ("km", "គោលការណ៍សងប្រាក់", "ប្រាក់"),
        ("sw", "Sera ya kurejesha", "KUREJESHA"),
        ("sw", "walirejesha", "kurejesha"),
        ("uk", "книгою", "книги"),
        ("bn", "বাংলাদেশের", "বাংলাদেশ"),
        ("he", "בספר", "הספר"),
        ("ar", "وفريق", "الفريق"),
        ("ar", "لفرنسا", "فرنسا"),
        ("ar", "الألعاب", "العاب"),
        ("hi", "हिन्दी", "हिंदी"),
        ("hi", "संबंध", "सम्बन्ध"),
        ("el", "πρωτεΐνη", "ΠΡΩΤΕΪΝΗ"),
        ("fr", "sécurité", "securite"),
        ("pt", "devolução", "devolucao"),
        ("es", "garantía", "garantia"),
        ("it", "qualità", "qualita"),
        ("ro", "informație", "informatie"),
    ],
)
def test_a_word_is_found_however_it_is_written(language, text, query):
    assert finds(language, text, query)


@pytest.mark.parametrize(
    ("language", "text", "query"),
    [
        ("en", "the price of the fare", "of the"),
        ("el", "είναι από εδώ", "ΕΙΝΑΙ ΑΠΟ"),
        ("hi", "किताब", "कुतुब"),
        ("vi", "bán", "bàn"),
        ("tr", "1234567", "1234599"),
        ("sv", "häl", "hal"),
        ("ja", "東京", "京都"),
        ("th", "ข้าว", "ขาย"),
        ("und", "refunds", "refund"),
        ("uk", "ab12345", "ab12399"),
        ("zh", "购买iphone", "phone"),
    ],
)
def test_different_words_stay_apart(language, text, query):
    assert not finds(language, text, query)


def test_a_whole_word_outranks_one_that_shares_fragments():
    with SqliteKnowledgeStore(":memory:") as store:
        store.upsert(
            [chunk("a", "поведінка"), chunk("b", "повернути"), chunk("c", "повернення")],
            account_id="oak",
            language="uk",
        )
        assert ids(store, "повернення") == ["c", "b", "a"]


def test_a_language_with_many_terms_to_the_word_does_not_make_its_chunks_seem_long():
    with SqliteKnowledgeStore(":memory:") as store:
        store.upsert([chunk("en", "refund 2026")], account_id="oak")
        store.upsert([chunk("uk", "повернення 2026")], account_id="oak", language="uk")
        english, ukrainian = search(store, "2026").scores
        assert english == pytest.approx(ukrainian)


@pytest.mark.parametrize(("language", "text", "query"), [("pl", "zwrotami", "zwrotów"), ("cs", "smlouvami", "smlouvy")])
def test_a_store_from_before_a_language_had_its_stemmer_still_answers(monkeypatch, language, text, query):
    with SqliteKnowledgeStore(":memory:") as store:
        with monkeypatch.context() as older:
            older.setattr(_text, "stemmer", lambda language: str)
            store.upsert([chunk("a", text)], account_id="oak", language=language)
        assert ids(store, text) == ids(store, query) == ["a"]


@pytest.mark.parametrize("name", SNOWBALL)
def test_every_snowball_language_has_its_stemmer_and_a_stop_list_that_analysis_recognises(name):
    language = language_of(name)
    assert stemmer_version(language) != "none"
    assert len(stop_lists()[language].split()) > (100 if language == "en" else 30)
    assert terms_of(stop_lists()[language], language) == []


@pytest.mark.parametrize("tag", ["", "e", "en us", "../en", None, 3])
def test_a_malformed_language_is_refused(tag):
    with pytest.raises(ConfigurationError, match="BCP 47"):
        language_of(tag)


@given(st.text(), st.sampled_from(["en", "tr", "ar", "el", "fa", "hi", "fr", "uk", "und"]))
def test_stems_in_bulk_are_the_first_terms_of_the_words(text, language):
    words = [word for word in split_words(text, language) if word not in stop_words(language) and len(word) <= 64]
    words = [word for word in words if max(word) < "\u0e00"]  # later scripts may be cut into pairs
    assert stems_of(words, language) == [terms_of(word, language)[0] for word in words]


@given(st.text(st.characters(codec="ascii")))
def test_the_ascii_shortcut_changes_nothing(text):
    assert terms_of(text + " ñ", "en") == [*terms_of(text, "en"), "n"]


@pytest.mark.parametrize(
    "text", ["a" + "\u0301\u0316" * 49_000, "ab" * 49_000, "ﷺ" * 30_000, "ก" + "\u0e48" * 99_000], ids=len
)
def test_degenerate_text_is_indexed(text):
    assert finds("en", f"{text} refund", "refund")


@pytest.mark.parametrize(
    ("identifier", "parts"),
    [
        ("parseHTTPReply", "parse http reply"),
        ("MAX_RETRY_count", "max retry count"),
        ("os.path/join-all", "os path join all"),
        ("utf8Decode", "utf8 decode"),
        ("userIDs", "user ids"),
    ],
)
def test_an_identifier_is_split_into_its_words(identifier, parts):
    assert identifier_parts(identifier) == parts.split()


def test_text_analysis_loads_neither_numpy_nor_knowledge():
    script = "import sys, tidegate._text; assert not {'numpy', 'tidegate.knowledge'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", script], check=True)
