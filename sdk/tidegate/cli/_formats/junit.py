"""JUnit XML: a suite for each evaluator, a test for each scenario, and one more test for the gate."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tidegate.cli._views.page import Page, Result


def render(page: Page) -> str:
    """The page's results as XML."""
    results = list(page.results)
    if page.cleared is not None:
        # Without it a run with no samples, which clears no gate, would show as green.
        results.append(Result("tidegate", "gate", "passed" if page.cleared else "failure", page.headline))
    suites = defaultdict(list)
    for result in results:
        suites[result.evaluator or "tidegate"].append(result)
    root = Element("testsuites", _totals(page.title, results))
    for name, members in sorted(suites.items()):
        suite = SubElement(root, "testsuite", _totals(name, members))
        for result in members:
            test = SubElement(suite, "testcase", classname=name, name=result.scenario)
            if result.outcome != "passed":
                SubElement(test, result.outcome, message=result.message).text = result.message
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _totals(name: str, results: Sequence[Result]) -> dict[str, str]:
    counts = Counter(result.outcome for result in results)
    totals = {"failures": counts["failure"], "errors": counts["error"], "skipped": counts["skipped"]}
    return {"name": name, "tests": str(len(results)), **{key: str(count) for key, count in totals.items()}}
