"""The forms that `.ci/types` accepts in the sample program also run."""

from tests.api import user_program
from tidegate.reports import check


def test_it_answers_and_passes_its_evals(tmp_path):
    answer, report = user_program.main(tmp_path)
    assert answer == "Refunds take five days."
    assert check(report)
