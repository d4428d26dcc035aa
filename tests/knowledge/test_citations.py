import pytest

from tests.knowledge.helpers import chunk
from tidegate._citations import find_citation_ids
from tidegate.knowledge._citations import citation_id_of


def test_an_id_belongs_to_one_version_of_one_chunk():
    assert citation_id_of(chunk("a0", "any text")) == "src-0121393a72"
    others = [chunk("a0"), chunk("a1"), chunk("a0", source_version="2"), chunk("a0", account_id="elm")]
    assert len({citation_id_of(each) for each in others}) == 4


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Yes [src-0a1b2c3d4e], and [src-ff00ff00ff, src-0a1b2c3d4e].", ["src-0a1b2c3d4e", "src-ff00ff00ff"]),
        ("As src-0a1b2c3d4e and (src-abcdefabcd) say", ["src-0a1b2c3d4e", "src-abcdefabcd"]),
        ("返金は三十日以内です【src-made】[src-up]", ["src-made", "src-up"]),
        ("Use a src-layout, see src-tauri/main.rs and [rsrc-12].", []),
        ("[" * 200_000, []),
    ],
    ids=range(5),
)
def test_finding_ids(text, expected):
    assert find_citation_ids(text) == expected
