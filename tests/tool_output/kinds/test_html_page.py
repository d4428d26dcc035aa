import json
import random
import re

import pytest

from tests.tool_output.outputs import sentence
from tidegate.tool_output._kinds.html import markup
from tidegate.tool_output._kinds.html.page import LINKS_HEADING, read_page

MENU = "".join(f'<li><a href="/menu/{number}">Department {number}</a></li>' for number in range(12))


def text(html):
    return read_page(html).text


def main(html):
    read = read_page(html)
    return [line for line, is_main in zip(read.text.split("\n"), read.main, strict=True) if line and is_main]


def paragraphs(count, seed=0):
    chance = random.Random(seed)
    return [" ".join(sentence(chance) for _ in range(3)) for _ in range(count)]


def tagged(lines, start="<p>", end="</p>"):
    return "".join(start + line + end for line in lines)


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<h2>Tides</h2><p>High\n <b>wa</b>ter<p>Low<br>water", "## Tides\n\nHigh water\n\nLow\n\nwater"),
        ("<h2>Spring<br>tides</h2>", "## Spring tides"),
        ("<ul><li>a<ol><li>b</ol><li><p>c</ul>d", "- a\n  1. b\n- c\n\nd"),
        ("<p>Ebbe &amp; Flut&nbsp;&#8364; &auml;", "Ebbe & Flut € ä"),
        ("<pre>if a:\n\n    <i>b</i> &lt; 1<br>c</pre>", "```\nif a:\n\n    b < 1\nc\n```"),
        ("<pre>a<div>b</div><div>c</div></pre>", "```\na\nb\nc\n```"),
        ("<pre>```\nx\n```</pre>", "````\n```\nx\n```\n````"),
        ("<textarea><b>x</b></textarea>", "```\n<b>x</b>\n```"),
        ("<p>10<sup>6</sup> litres", "10^6 litres"),
        ('<h2>Use<a href="#use">¶</a></h2>', "## Use"),
        ("<p># one<p>```two<p>~~~<p>| a |<p>---<p>#5", "\\# one\n\n\\```two\n\n\\~~~\n\n\\| a |\n\n\\---\n\n#5"),
        ('\ufeff<p>kept</p><a href="/cut', "kept"),
        ('<p title="a > b">kept</p><script>cut(', "kept"),
        ('<script src="a.js"/><P>kept', "kept"),
        ("<<!-- -->div>", "<div>"),
        ("<span hidden><span>no</span>no</span><span>yes</span>", "yes"),
        ("<p>a < b \ud800", "a < b ?"),
        ("<title>Tides | Port</title><h1>Tides</h1><p>x", "# Tides | Port\n\nx"),
        ("<title>Port</title><h1>Tides</h1><p>x", "# Port\n\n# Tides\n\nx"),
        ("<svg><title>icon</title></svg><p>x", "x"),
    ],
)
def test_markup_becomes_markdown(html, expected):
    assert text(html) == expected


@pytest.mark.parametrize(
    "unseen",
    [
        "<SCRIPT>a = '<p>no</p>'</script>",
        "<style>no {}</style>",
        "<svg><path/><text>no</text></svg>",
        "<template><p>no</p></template>",
        "<!-- <p>no</p> -->",
        "<div hidden><p>no</div>",
        '<b style="DISPLAY: none">no</b>',
        "<textarea hidden>no</textarea>",
        "<select><option>no<option>no</select>",
    ],
)
def test_what_a_browser_hides_is_left_out(unseen):
    assert text(f"<p>one</p>{unseen}<p>two</p>") == "one\n\ntwo"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("<tr><th>a<th>b<tr><td>1|2<td># 3", "| a | b |\n| --- | --- |\n| 1\\|2 | # 3 |"),
        ("<tr><td>a<td>b<tr><td>1<td>2", "| a | b |\n| 1 | 2 |"),
        ("<caption>c</caption><tr><td>a<td>b<tr><td>1<td>2", "c\n\n| a | b |\n| 1 | 2 |"),
        ("<tr><td rowspan=2>a<td>b<td>c<tr><td>1<td>2", "| a | b | c |\n| a | 1 | 2 |"),
        ("<tr><td colspan=2>a<td>b<tr><td>1<td colspan=x>2<td>3", "| a |  | b |\n| 1 | 2 | 3 |"),
        ("<tr><td>menu<td><h2>a</h2>b", "menu\n\n## a\n\nb"),
        (
            "<tr><td>x<td>y<tr><td>z<td><table><tr><td>a<td>b<tr><td>1<td>2</table>",
            "x\n\ny\n\nz\n\n| a | b |\n| 1 | 2 |",
        ),
    ],
)
def test_tables(rows, expected):
    assert text(f"<table>{rows}</table>") == expected


def test_spans_cannot_blow_up_a_table():
    html = "<table>" + "<tr><td rowspan=999 colspan=30>a<td>b" * 500
    assert len(text(html)) < len(html)


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<li><a href="/a b">Locks</a>: how ships climb hills', "- [Locks](/a%20b): how ships climb hills"),
        ('<h3><a href="/a">Locks</a></h3>', "### [Locks](/a)"),
        ('<p>Print <a href="t.pdf">this </a>for your boat', "Print [this](t.pdf) for your boat"),
        ('<p>Page 1 of 20, <a rel="next" href="?p=2">more</a>', "Page 1 of 20, [more](?p=2)"),
        ('<a href="/a"><h3>Locks</h3><p>Ships climb</p></a>', "### [Locks](/a)\n\nShips climb"),
        ('<p><a href="javascript:go()">Go</a> <a href="#top">Top</a>', "Go Top"),
        ('<p>Ships pass a <a href="/a">lock</a> here', f"Ships pass a lock here\n\n{LINKS_HEADING}\n\n- [lock](/a)"),
    ],
)
def test_links(html, expected):
    assert text(html) == expected


@pytest.mark.parametrize(
    "frame",
    [
        "<nav>{menu}</nav><article>{body}</article><footer>{other}</footer>",
        '<form><ul>{menu}</ul><div class="with-sidebar">{body}</div><div id="cookieNote">{other}</div></form>',
        '<div role="navigation">{menu}</div>{body}<div class="comments">{other}{other}{other}{other}{other}</div>',
        "<table><tr><td><ul>{menu}</ul><td>{body}</table><aside>{other}</aside>",
    ],
)
def test_an_article_is_main_and_the_rest_is_still_there(frame):
    body, [other] = paragraphs(4), paragraphs(1, seed=1)
    html = "<title>Tides</title>" + frame.format(menu=MENU, body=f"<h1>Tides</h1>{tagged(body)}", other=tagged([other]))
    assert main(html) == ["# Tides", *body]
    assert text(html).index("Department 11") < text(html).index(body[0]) < text(html).index(other)


def test_main_content_is_not_under_the_heading_of_a_menu():
    html = f"<nav><h2>Menu</h2>{MENU}</nav>{tagged(paragraphs(3))}<footer><h2>Contact</h2>us</footer>"
    assert re.findall("(?m)^.*(?:Menu|Contact)$", text(html)) == ["Menu", "## Contact"]


@pytest.mark.parametrize("name", ["post", "comment"])
def test_every_post_of_a_thread_is_main(name):
    posts = paragraphs(12)
    assert main(f"<nav>{MENU}</nav>" + tagged(posts, f'<div class="{name}">', "</div>")) == posts


def test_one_long_section_does_not_displace_the_others():
    lines = paragraphs(22)
    sections = tagged([tagged(lines[:1]), tagged(lines[1:21]), tagged(lines[21:])], '<section id="menu">', "</section>")
    assert main(f"<nav>{MENU}</nav><div>{sections}</div>") == lines


def test_a_listing_is_main_though_it_is_all_links():
    files = tagged([f'<a href="{number}.txt">Chart {number}</a>' for number in range(40)], "<li>", "</li>")
    assert main(f"<nav>{MENU}</nav><ul>{files}</ul>") == [f"- [Chart {number}]({number}.txt)" for number in range(40)]


def test_search_results_keep_their_links():
    results = [f'<div><a href="/{at}">Result</a></div><p>{line}</p>' for at, line in enumerate(paragraphs(5))]
    assert main("".join(results))[::2] == [f"[Result](/{at})" for at in range(5)]


def test_a_shell_gives_the_text_that_it_states_for_search_engines():
    shell = '<title>App</title><meta name="description" content="Tides &amp; times">{}<div id="root"></div>'
    body = paragraphs(2)
    data = f'<script type="application/ld+json">{json.dumps([{"articleBody": chr(10).join(body)}])}</script>'
    assert main(shell.format("")) == ["# App", "Tides & times"]
    assert main(shell.format(data)) == ["# App", *body]
    assert main(shell.format(data) + tagged(body)) == ["# App", *body]


REFUSED = {
    "empty": "",
    "no text": "<title>App</title><div> </div><script>run()</script>",
    "too long": "x" * (markup.MAX_CHARACTERS + 1),
    "too many tags": "<br>x" * (markup.MAX_TAGS + 1),
    "nested": "<div>x" * 100_000,
    "nested, with end tags in attributes": '<div title="></div>">x' * 20_000,
    "nested, with end tags that close nothing": "<q><div>x</q>" * 20_000,
    "nested items": "<li>x<dd>" * 10_000 + "<ul><li>" * 10_000,
    "unclosed formatting": "".join(f"<b hidden id={number}>x" for number in range(20_000)),
    "attributes": f"<p {' '.join(f'a{number}' for number in range(50_000))}>x",
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name):
    assert read_page(REFUSED[name]) is None


def test_deep_and_careless_markup_is_read():
    assert text("".join(f"<b id={number}>x" for number in range(50_000))) == "x" * 50_000
    assert text("<div>" * 2000 + "x") == "x"
    assert text("".join(f"<p><font size={number}>x" for number in range(9000))).split() == ["x"] * 9000


@pytest.mark.parametrize("seed", range(10))
def test_tag_soup_loses_and_repeats_no_word(seed):
    chance = random.Random(seed)
    tags = re.findall(r"\w+", "div p a b span ul li dt h1 h2 pre table tr tr td td td th caption nav main form br body")
    options = ["", "", ' href="/x"', " href=#", ' class="sidebar"', " colspan=2", "/"]
    for _ in range(60):
        words = [f"w{number}w" for number in range(chance.randint(1, 60))]
        html = "".join(
            f"<{chance.choice(['', '', '/'])}{chance.choice(tags)}{chance.choice(options)}>"
            f"{chance.choice(['', ' ', '# ', '``` ', '|', '&#10;'])}{word}"
            for word in words
        )
        read = read_page(html)
        shown = re.findall(r"w\d+w", read.text.partition(LINKS_HEADING)[0])
        assert read == read_page(html)
        assert len(read.main) == read.text.count("\n") + 1
        assert any(read.main)
        # A parser moves stray text out of a table, ahead of it.
        assert sorted(shown) == sorted(words) if "<table" in html else shown == words


def test_what_markup_alone_says_is_not_lost():
    assert text("<p>Now <s>99</s>79, was <del>$50</del></p>") == "Now ~~99~~79, was ~~$50~~"
    assert text("<ol start=5><li>five<li>six</ol>") == "5. five\n6. six"
    assert "| Tent | yes |" in text("<table><tr><td>Tent<td><img alt=yes><tr><td>Stove<td><img alt='no'></table>")
