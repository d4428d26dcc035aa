"""An answer's citations as numbered sources."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, convert_to_openai_messages
from langgraph.checkpoint.memory import InMemorySaver
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from langchain_tidegate import KnowledgeRetriever, knowledge_tool
from langchain_tidegate.knowledge import check_citations, number_citations
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.adapters.knowledge.helpers import searched
from tests.knowledge.helpers import OAK, Careless, chunk
from tidegate import ConfigurationError
from tidegate.knowledge import NumberedSource

GUIDE = {"source_id": "guide.pdf", "label": "Guide", "uri": "https://example.com/g", "sensitivity": "public"}
CHUNKS = [
    chunk("a", "apples", locator="page 1", **GUIDE),
    chunk("a2", "apples again", locator="page 1", **GUIDE),
    chunk("b", "bananas", locator="page 2", **GUIDE),
    chunk("c", "cherries"),
    chunk("a", "apples", locator="page 1", account_id="help", **GUIDE),
]


def retrieved(chunks):
    return KnowledgeRetriever(provider=Careless(chunks), principal=OAK, k=9, shared_accounts=["help"]).invoke("x")


DOCUMENTS = retrieved(CHUNKS)
A, A2, B, C, SHARED = (each.metadata["citation_id"] for each in DOCUMENTS)
Z = "src-0000000000"


def numbered(answer):
    return number_citations(answer=answer, documents=DOCUMENTS)


def test_the_text_the_data_and_the_list():
    answer = numbered(f"Two [{B}]. One [{A}, {B}] [{Z}]. Again [{A2}][{C}].")
    assert (answer.text, answer.removed) == ("Two [1]. One [1][2]. Again [2][3].", (Z,))
    assert answer.sources[1] == NumberedSource(
        number=2, label="Guide", locator="page 1", url=GUIDE["uri"], source_id="guide.pdf", ids=(A, A2)
    )
    assert answer.sources_markdown.splitlines() == [
        "- [1] [Guide](https://example.com/g), page 2",
        "- [2] [Guide](https://example.com/g), page 1",
        "- [3] c",
    ]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("x [A] [A2], [A].", "x [1]."),
        ("x [A; B and C]", "x [1][2][3]"),
        ("x [ A,\nB ]", "x [1][2]"),
        ("x【A】(B) [^C]", "x[1][2][3]"),
        (r"x \[A\].", "x [1]."),
        ("As A says, and _B_.", "As [1] says, and _[2]_."),
        ("x [see A, p. 3]", "x [see [1], p. 3]"),
        ("x [A](https://example.org/a_(b)?C) y", "x [1] y"),
        ("x [A] (or not)", "x [1] (or not)"),
        ("x [Z]. y [src-made] z [Z, A]", "x. y z [1]"),
        ("- x\n\n    more [A]\n", "- x\n\n    more [1]\n"),
        ("| x |\n|---|\n| [A] |", "| x |\n|---|\n| [1] |"),
        ("```\r\n[B]\r\n```\r\n[A]\rx\u2028[C]", "```\r\n[B]\r\n```\r\n[1]\rx\u2028[2]"),
        ("- a ` tick [A]\n- and ` one [B]", "- a ` tick [1]\n- and ` one [2]"),
        ("`[B]` [A] `x`", "`[B]` [1] `x`"),
    ],
)
def test_ways_of_citing(written, shown):
    def with_ids(text):
        for name, id_ in (("A2", A2), ("A", A), ("B", B), ("C", C), ("Z", Z)):
            text = text.replace("As ", "\0").replace(name, id_).replace("\0", "As ")
        return text

    assert numbered(with_ids(written)).text == with_ids(shown)


@pytest.mark.parametrize(
    "template",
    [
        "Run `get({})` or `` ` [{}] ``.",
        "```python\nx = [{}]\n\n[{}]\n```",
        "~~~\n[{}]",
        "Code:\n\n    [{}]\n",
        "> 1. x\n>    ```\n>    [{}]\n>    ```",
        "See https://example.com/{} and {}/a.py or {}.md",
        "Use the src-layout (src-layout), src-2024 and [src-layout](https://example.com).",
        "",
    ],
)
def test_code_paths_and_words_are_left_alone(template):
    answer = numbered(text := template.replace("{}", A))
    assert (answer.text, answer.sources, answer.removed, answer.sources_markdown) == (text, (), (), "")


def test_the_same_source_in_two_accounts_gets_two_numbers():
    message = searched(knowledge_tool(Careless(CHUNKS), principal=OAK, k=9, shared_accounts=["help"]))
    text = f"[{A}, {SHARED}]"
    for answer in (numbered(text), number_citations([message, AIMessage(text)])):
        assert [(each.number, each.account_id) for each in answer.sources] == [(1, None), (2, "help")]


def test_earlier_turns_with_and_without_artifacts(store, invoke):
    store.upsert(CHUNKS[:4], account_id="oak")
    first, second = (call_tool("search_knowledge", query=query) for query in ("apples", "cherries"))
    model = ScriptedChatModel(script=[first, "Fine.", second, f"Yes [{A}] [{A2}] [{C}] [{B}]."])
    agent = create_agent(model, [knowledge_tool(store)], checkpointer=InMemorySaver())
    for question in ("Apples?", "Cherries?"):
        state = invoke(agent, {"messages": [question]}, {"configurable": {"thread_id": "t"}}, context=OAK)
    whole, bare = map(number_citations, (state["messages"], convert_to_openai_messages(state["messages"])))
    for answer in (whole, bare):
        assert (answer.text, answer.removed) == ("Yes [1][2].", (B,))
        assert [each.earlier for each in answer.sources] == [True, False]
        assert answer.sources_markdown == "- [1] [Guide](https://example.com/g), page 1\n- [2] c"
    assert [answer.sources[0].source_id for answer in (whole, bare)] == ["guide.pdf", None]


def test_an_id_that_survives_only_in_a_summary_has_no_source_to_show():
    summary = HumanMessage(f"Apples [{A}].", additional_kwargs={"lc_source": "summarization"})
    answer = number_citations([summary, AIMessage(f"Yes [{A}].")])
    assert (answer.text, answer.sources, answer.removed) == ("Yes.", (), (A,))


def listed(**citation):
    (document,) = retrieved([chunk("a", **citation)])
    answer = number_citations(answer=f"[{document.metadata['citation_id']}]", documents=[document])
    return answer, LexborHTMLParser(MarkdownIt().enable(["strikethrough", "table"]).render(answer.sources_markdown))


@pytest.mark.parametrize(
    "uri",
    [
        "javascript:alert(1)",
        " JaVa\nScript:x//https://a",
        "data:text/html,x",
        "file:///a",
        "//a.example",
        "https:///a",
        "a.md",
    ],
)
def test_only_web_addresses_are_linked(uri):
    answer, _ = listed(uri=uri)
    assert (answer.sources[0].url, answer.sources_markdown) == (None, "- [1] a")


pieces = [*"\\`*_[]()<>&!#|~\"' \n:aé", "<img src=x>", "&lt;", "](javascript:x)", "\n\n# ", "https://b.example"]
markup = st.lists(st.sampled_from(pieces), max_size=12).map("".join)


@given(markup, markup, st.none() | markup)
def test_labels_and_addresses_add_no_markup(label, locator, path):
    label, locator = f"{label}x", f"y{locator}"
    answer, page = listed(label=label, locator=locator, uri=None if path is None else f"https://example.com/{path}")
    assert [node.tag for node in page.css("body *")] == ["ul", "li", *["a"] * (path is not None)]
    assert page.css_first("li").text() == " ".join(f"[1] {label}, {locator}".split())
    if path is not None:
        url = answer.sources[0].url
        assert page.css_first("a").attributes == {"href": MarkdownIt().normalizeLink(url)}
        assert not set(url) & set("\"'<> \n\\")


def test_headings_and_ampersands_stay_readable():
    answer, _ = listed(label="Terms & conditions", locator="Refunds > Timing")
    assert answer.sources_markdown == "- [1] Terms & conditions, Refunds > Timing"


@pytest.mark.parametrize("function", [number_citations, check_citations])
@pytest.mark.parametrize("messages", [{"messages": [AIMessage("Yes.")]}, "Yes."], ids=["state", "text"])
def test_what_is_not_a_list_of_messages_is_refused_or_with_an_answer_warned_of(function, messages):
    with pytest.raises(ConfigurationError, match="Expected a list of messages"):
        function(messages)
    with pytest.warns(UserWarning, match="Expected a list of messages"):
        function(messages, answer=f"Yes [{A}].")


def test_bare_addresses_and_direction_marks_in_a_label_are_defused():
    answer, _ = listed(label="my_file www.a.example https://a.example a@b.example \u202efdp.exe")
    assert answer.sources_markdown == "- [1] my_file www&#46;a.example https&#58;//a.example a&#64;b.example fdp.exe"
