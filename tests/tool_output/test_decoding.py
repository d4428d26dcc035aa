import pytest

from tidegate import ConfigurationError
from tidegate.tool_output import decode_output

TEXT = "building café\nERROR: no such table\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_every_common_way_to_save_a_log_gives_the_same_text(encoding, ending):
    assert decode_output(TEXT.replace("\n", ending).encode(encoding)) == TEXT


def test_a_stray_byte_costs_one_character():
    assert decode_output("é ".encode() + b"\xff ok") == "é \ufffd ok"


@pytest.mark.parametrize(
    ("encoding", "text"), [("cp932", "失敗しました"), ("cp866", "ошибка"), ("utf-16-be", "\ufeffé")]
)
def test_a_named_encoding_is_used_as_it_is(encoding, text):
    assert decode_output(f"{text}\r\n".encode(encoding), encoding=encoding) == text.lstrip("\ufeff") + "\n"


def test_a_named_encoding_is_not_second_guessed():
    assert decode_output(b"caf\xe9", encoding="utf-8") == "caf\ufffd"


@pytest.mark.parametrize("encoding", ["utf-9", "", "base64", "idna", 8])
@pytest.mark.parametrize("data", [b"", b"ok"])
def test_what_is_no_text_encoding_is_refused(data, encoding):
    with pytest.raises(ConfigurationError, match="name of a text encoding"):
        decode_output(data, encoding=encoding)


def test_text_is_refused():
    with pytest.raises(ConfigurationError, match="takes bytes, not a str"):
        decode_output("ok")
