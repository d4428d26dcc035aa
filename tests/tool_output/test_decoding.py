import pytest

from tidegate.tool_output import decode_output

TEXT = "building café\nERROR: no such table\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_every_common_way_to_save_a_log_gives_the_same_text(encoding, ending):
    assert decode_output(TEXT.replace("\n", ending).encode(encoding)) == TEXT


def test_a_stray_byte_costs_one_character():
    assert decode_output("é ".encode() + b"\xff ok") == "é \ufffd ok"
