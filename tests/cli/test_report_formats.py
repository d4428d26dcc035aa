import re
from collections import Counter
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from markdown_it import MarkdownIt

from tests.reports.helpers import assessment, report
from tests.reports.strategies import valid_reports
from tidegate.cli._formats import to_html, to_junit, to_markdown, to_terminal
from tidegate.cli._report.diff import diff_page
from tidegate.cli._report.show import run_page
from tidegate.reports import Finding, ToolOperationEvidence, check

AWKWARD = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "]]><!-- &amp; {{ 7 * 7 }}",
    "[bold red]x[/] [/oops] [link=https://example.com]y :smile:",
    "a|b \\| `c` **d** ![e](https://example.com/e) $f$ ~~g~~\\",
    "https://example.com @someone #1 _x_",
    "\x1b[2J\x1b]8;;x\x07\x9b\r\n# title\0\u202e\ufffe",
]
SHOWN = {AWKWARD[-1]: r"\x1b[2J\x1b]8;;x\x07\x9b\r\n# title\x00\u202e\ufffe"}


class Parsed(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.texts = Counter(), [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes += attributes

    def handle_data(self, text):
        self.texts.append(text)


def pages(name):
    """The pages of runs in which every identifier is `name`."""

    def run(status, seconds):
        judged = assessment(
            status,
            evaluator=name,
            revision=name,
            findings=[Finding(code=name, severity="low")],
            evidence=[ToolOperationEvidence(id=name, tool_name=name)],
            duration=seconds,
            **{name: seconds},
        )
        return [report({name: judged}, suite=name, target=name)]

    return run_page(run("fail", 2)), diff_page(run("pass", 1), run("fail", 2), 0, False)


def as_markdown(page):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(to_markdown(page, every_row=True))


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("render", [to_html, as_markdown])
def test_an_identifier_stays_text_in_html_and_markdown(name, render):
    for page, plain in zip(pages(name), pages("plain"), strict=True):
        found, expected = Parsed(render(page)), Parsed(render(plain))
        assert found.tags == expected.tags
        assert found.texts.count(SHOWN.get(name, name)) == expected.texts.count("plain") > 4


@pytest.mark.parametrize("name", AWKWARD)
def test_an_identifier_stays_text_in_xml(name):
    for page in pages(name):
        root = ElementTree.fromstring(to_junit(page))
        shown = SHOWN.get(name, name)
        assert {"classname": shown, "name": shown} in [test.attrib for test in root.iter("testcase")]


@pytest.mark.parametrize("name", AWKWARD)
def test_an_identifier_stays_text_in_a_colour_terminal(name, monkeypatch):
    for variable, value in {"FORCE_COLOR": "1", "COLUMNS": "900", "TERM": "xterm"}.items():
        monkeypatch.setenv(variable, value)
    for page, plain in zip(pages(name), pages("plain"), strict=True):
        found, expected = (to_terminal(each, every_row=True, on_screen=True) for each in (page, plain))
        assert found.count(SHOWN.get(name, name)) == expected.count("plain")
        assert found.count("\x1b") == expected.count("\x1b") > 0
        assert re.sub(r"\x1b\[[\d;]*m|\n", "", found).isprintable()


@pytest.mark.parametrize(
    "name", ["::error::x", " \u00a0::stop-commands::x", "a ##[error]x", "###vso[task.complete]", "##teamcity[x]"]
)
def test_no_format_holds_a_command_for_a_ci_runner(name):
    for page in pages(name):
        texts = [to_terminal(page, every_row=True, on_screen=False), to_markdown(page, every_row=True)]
        for text in [*texts, to_junit(page), to_html(page)]:
            assert not re.search(r"^\s*::|##\w*\[", text, re.MULTILINE)
        shown = name.replace("\u00a0", r"\xa0")
        assert shown in {test.get("name") for test in ElementTree.fromstring(to_junit(page)).iter("testcase")}
        assert shown in Parsed(to_html(page)).texts
        assert shown in Parsed(as_markdown(page)).texts


# For each element that we write: the attributes that it must have, the others that it may have, and its children.
# They are a part of what junit-10.xsd of Jenkins' xUnit plugin allows.
JENKINS = {
    "testsuites": (set(), {"name", "tests", "failures", "errors", "time"}, {"testsuite"}),
    "testsuite": ({"name", "tests", "failures", "errors"}, {"skipped", "time"}, {"testcase", "system-out"}),
    "testcase": ({"name"}, {"classname", "time"}, {"skipped", "error", "failure"}),
    "system-out": (set(), set(), set()),
    **dict.fromkeys(["skipped", "error", "failure"], (set(), {"type", "message"}, set())),
}


def valid_junit(page):
    root = ElementTree.fromstring(to_junit(page))
    assert root.tag == "testsuites"
    for element in root.iter():
        required, optional, children = JENKINS[element.tag]
        assert required <= element.attrib.keys() <= required | optional
        assert {child.tag for child in element} <= children
    return root


def junit_outcomes(page):
    root = valid_junit(page)
    found = {test.get("name"): test[0].tag if len(test) else "passed" for test in root.iter("testcase")}
    counts = Counter(found.values())
    totals = [len(found), counts["failure"], counts["error"]]
    assert [int(root.get(total)) for total in ("tests", "failures", "errors")] == totals
    assert sum(int(suite.get("skipped")) for suite in root) == counts["skipped"]
    return found


def test_junit_gives_each_case_its_outcome_and_the_gate_a_test():
    expected = {"pass": "passed", "fail": "failure", "unverified": "failure", "skipped": "skipped"}
    expected |= {"error": "error", "crash": "error"}
    assert junit_outcomes(run_page([report({status: status for status in expected})])) == expected
    assert junit_outcomes(run_page([report({})], check(report({})))) == {"gate": "failure"}


@pytest.mark.parametrize(("strict", "removed"), [(False, "skipped"), (True, "failure")])
def test_in_a_junit_diff_only_what_holds_the_gate_back_fails(strict, removed):
    before = report({"worse": "pass", "same": "pass", "old": "fail", "gone": "pass"})
    after = report({"worse": "crash", "same": "pass", "old": "fail"})
    expected = {"worse": "failure", "same": "passed", "old": "skipped", "gone": removed, "gate": "failure"}
    assert junit_outcomes(diff_page([before], [after], 0, strict)) == expected


def timed(seconds):
    runs = {f"s{number}": assessment(duration=value, total_tokens=value) for number, value in enumerate(seconds)}
    return [report(runs)]


def test_the_html_page_loads_nothing_and_runs_nothing():
    source = to_html(diff_page(timed(range(50)), timed(range(60)), 0, False))
    page = Parsed(source)
    assert page.tags["figure"] == 2
    assert not {"script", "link", "img", "iframe"} & page.tags.keys()
    assert not {"src", "href"} & dict(page.attributes).keys()
    assert not re.search(r"url\(|@import|https?:", source)


def test_a_few_samples_get_a_bar_each():
    chart = run_page(timed([1, 4])).charts[0]
    assert [(bar.label, *bar.lengths, *bar.captions) for bar in chart.bars] == [("s0", 0.25, "1 s"), ("s1", 1, "4 s")]


@pytest.mark.parametrize(
    "seconds", [[0] * 50, [0.3] * 50, [*range(200), 10**9], [-5, 5e-324, 1.7e308] * 20, [-1] * 50, [1e-9] * 50]
)
def test_a_histogram_holds_every_sample_whatever_the_spread(seconds):
    for chart in run_page(timed(seconds)).charts:
        assert len(chart.bars) <= 30
        assert sum(int(re.search(r": (\d+) sample", bar.captions[0])[1]) for bar in chart.bars) == len(seconds)
        assert 0.5 < max(bar.lengths[0] for bar in chart.bars) <= 1


@settings(max_examples=25)
@given(valid_reports(), valid_reports())
def test_any_reports_can_be_shown_and_compared_in_every_format(one, other):
    diffs = [diff_page([one], [other, one], 0, False, alpha=alpha) for alpha in (None, 0.05)]
    for page in (run_page([one, other], check([one, other])), *diffs):
        texts = [to_terminal(page, every_row=False, on_screen=False), as_markdown(page), to_html(page)]
        assert all(page.headline in text and not re.search("[\0-\t\v-\x1f]", text) for text in texts)
        valid_junit(page)
