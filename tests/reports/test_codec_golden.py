import pytest

from tests.reports.golden_reports import REPORTS
from tests.reports.helpers import GOLDEN
from tidegate.reports import decode, encode


@pytest.mark.parametrize("name", sorted({*REPORTS, *(path.stem for path in GOLDEN.glob("*.json"))}))
def test_a_golden_file_keeps_its_meaning_and_its_bytes(name):
    stored = (GOLDEN / f"{name}.json").read_bytes()
    assert decode(stored) == REPORTS[name]
    assert encode(REPORTS[name]) == stored
