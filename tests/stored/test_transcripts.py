"""A `transcript/v1` file, as it was first written, is still shown beside its report."""

from tests.stored.conftest import DATA
from tidegate.cli import main

FOLDER = DATA / "transcript-v1"


def test_a_stored_transcript_explains_its_failure(capsys):
    assert main(["report", "show", str(FOLDER / "nightly.json"), "--transcripts", str(FOLDER)]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    for text in [
        "The answer lacks '30 days'.",
        "How long do I have?",
        'policy {"topic": "returns"}',
        "Returns are taken for 14 days.",
        "You have 14 days.",
        "01a2ca55-4f9a-707c-bde3-abdf8164c7bc",
    ]:
        assert text in shown
