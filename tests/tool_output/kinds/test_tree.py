from xml.etree import ElementTree

import pytest

from tests.tool_output.outputs import assert_under_own_parents, counts, salient
from tests.tool_output.samples import SAMPLES


def pod(number):
    state = "waiting:\n        reason: CrashLoopBackOff" if number == 37 else "running:\n        since: '2026-03-01'"
    variables = "".join(f"    - name: SETTING_{at}\n      value: value-{at}\n" for at in range(9))
    return (
        f"apiVersion: v1\nkind: Pod\nmetadata:\n  name: web-{number:03}x\n  namespace: shop\n"
        f"spec:\n  containers:\n  - image: {'zeppelin' if number == 21 else 'web'}:1.4\n    env:\n{variables}"
        f"status:\n  phase: Running\n  containerStatuses:\n  - name: web\n    state:\n      {state}\n"
    )


PODS = {
    "list": "items:\n" + "".join("- " + pod(n).rstrip().replace("\n", "\n  ") + "\n" for n in range(60)),
    "documents": "---\n".join(map(pod, range(60))),
}


@pytest.mark.parametrize("form", PODS)
@pytest.mark.parametrize("budget", [1200, 4000])
def test_odd_and_relevant_yaml_comes_with_its_name_and_ancestors(form, budget):
    result = salient(PODS[form], budget, "Which pod runs zeppelin?")
    for name, field in (("web-037x", "reason: CrashLoopBackOff"), ("web-021x", "image: zeppelin")):
        above, found, _ = result.partition(field)
        assert found
        assert above.rpartition("name: web-")[2].startswith(name[4:])
    assert_under_own_parents(result, PODS[form])


def test_yaml_counts_are_exact():
    text = SAMPLES["YAML"](40_000)
    found = counts(salient(text, 3000))
    assert [found[status] for status in ("Running", "CrashLoopBackOff")] == [
        text.count("status: Running"),
        text.count("status: CrashLoopBackOff"),
    ]


def junit(failure, joint):
    cases = [f'<testcase classname="shop" name="test_{n}" time="0.0{n % 90}"/>' for n in range(2000)]
    cases[1234] = f'<testcase classname="shop" name="test_total" time="0.01">{joint}{failure}{joint}</testcase>'
    suites = (
        f'<testsuite name="suite{at}">{joint}{joint.join(cases[at : at + 500])}{joint}</testsuite>'
        for at in range(0, 2000, 500)
    )
    return f'<?xml version="1.0" encoding="utf-8"?>{joint}<testsuites>{joint}{joint.join(suites)}{joint}</testsuites>'


@pytest.mark.parametrize("joint", ["\n", ""], ids=["lines", "one line"])
@pytest.mark.parametrize(
    "body",
    ["a &lt; b", "<![CDATA[if a <b> c:\n  </testcase> -- x]]>", "frame &amp; more\n" * 400, "x &amp; " * 2000],
    ids=["entity", "CDATA", "many lines", "long line"],
)
def test_junit_parses_and_holds_its_one_failure(joint, body):
    text = junit(f'<failure message="3 is not 4">{body}</failure>', joint)
    for budget in (700, 2000, 4000):
        root = ElementTree.fromstring(salient(text, budget))
        failure = root.find("testsuite[@name='suite1000']/testcase[@name='test_total']/failure")
        assert failure.get("message") == "3 is not 4"


def test_the_relevant_element_keeps_its_siblings_and_namespace():
    books = "".join(
        f"  <b:book>\n    <b:title>Volume {'zeppelin' if n == 333 else n}</b:title>\n"
        f"    <b:price>{n}</b:price>\n  </b:book>\n"
        for n in range(600)
    )
    root = ElementTree.fromstring(salient(f'<b:shelf xmlns:b="urn:books">\n{books}</b:shelf>\n', 1200, "zeppelin"))
    assert ["Volume zeppelin", "333"] in [[field.text for field in book] for book in root]


@pytest.mark.parametrize("message", ["", "use --full", "a --> b"])
def test_xml_parses_with_hyphens_in_our_comments(message):
    text = (
        "<runs>\n" + "".join(f'<run id="{n}" flag="--{"dry" if n % 3 else "all"}"/>\n' for n in range(900)) + "</runs>"
    )
    assert len(ElementTree.fromstring(salient(text, 2000, truncation_message=message)))


@pytest.mark.parametrize(
    "wrapper",
    [
        "{}",
        "### Page state\n- Page URL: https://example.com/shop\n- Page Title: Shop\n- Page Snapshot:\n```yaml\n{}```\n",
    ],
    ids=["bare", "Playwright MCP"],
)
def test_a_snapshot_keeps_relevant_and_odd_nodes_with_their_refs(wrapper):
    snapshot = SAMPLES["browser snapshot"](30_000)
    heading = next(line for line in snapshot.split("\n") if line.endswith("[ref=e354]"))
    text = wrapper.format(snapshot.replace(heading, '      - heading "Toy zeppelin" [level=3] [ref=e354]'))
    result = salient(text, 2500, "Put the zeppelin in the basket")
    assert '"Toy zeppelin" [level=3] [ref=e354]' in result
    assert 'button "Add to basket" [ref=e357]' in result
    assert "[disabled] [ref=e212]" in result
    assert ("Page URL" in result) == ("Page URL" in text)
    assert_under_own_parents(result, text)


def test_an_odd_cell_in_a_snapshot_is_kept_with_its_row():
    row = '  - row [ref=r{0}]:\n    - cell "A{0:05}" [ref=a{0}]\n    - cell "{1}" [ref=b{0}]\n'
    rows = "".join(row.format(n, "Returned" if n == 411 else "Shipped") for n in range(700))
    assert row.format(411, "Returned") in salient(f"- table [ref=e1]:\n{rows}", 4000)
