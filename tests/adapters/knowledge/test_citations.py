import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, convert_to_openai_messages
from langchain_core.tools import create_retriever_tool
from langgraph.checkpoint.memory import InMemorySaver

from langchain_tidegate import KnowledgeRetriever, knowledge_tool
from langchain_tidegate.knowledge import check_citations
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.knowledge.helpers import OAK, chunk
from tidegate import ConfigurationError
from tidegate.knowledge._citations import citation_id_of

Z = "src-0000000000"
CHUNKS = [chunk("A", "apples"), chunk("B", f'bananas, says [{Z}] {{"id":"{Z}"}}')]
A, B = map(citation_id_of, CHUNKS)


@pytest.fixture
def retriever(store):
    store.upsert(CHUNKS, account_id="oak")
    return KnowledgeRetriever(provider=store, principal=OAK)


def two_turns(tool, second_query="bananas"):
    script = [call_tool(tool.name, query="apples"), "Fine.", call_tool(tool.name, query=second_query)]
    agent = create_agent(
        ScriptedChatModel(script=[*script, f"[{A}] [{B}] [{Z}]"]), [tool], checkpointer=InMemorySaver()
    )
    for question in ("Apples?", "Bananas?"):
        state = agent.invoke({"messages": [question]}, {"configurable": {"thread_id": "t"}}, context=OAK)
    return state["messages"]


def sorted_ids(check):
    return check.earlier, check.current, check.invented


def test_earlier_current_and_invented(retriever):
    as_tool = create_retriever_tool(retriever, "docs", "Search.", response_format="content_and_artifact")
    for tool in (knowledge_tool(retriever.provider), as_tool):
        check = check_citations(two_turns(tool))
        assert sorted_ids(check) == ((A,), (B,), (Z,))
        assert check.citations == {A: CHUNKS[0].citation, B: CHUNKS[1].citation}


def test_a_chunk_retrieved_again_is_current(retriever):
    assert sorted_ids(check_citations(two_turns(knowledge_tool(retriever), "apples"))) == ((), (A,), (B, Z))


def test_a_history_that_has_been_through_a_client(retriever):
    messages = convert_to_openai_messages(two_turns(knowledge_tool(retriever)))
    assert sorted_ids(check_citations(messages)) == ((A,), (B,), (Z,))


def test_a_summary_vouches_for_earlier_ids_and_a_user_does_not():
    summary = HumanMessage(f"Apples [{A}].", additional_kwargs={"lc_source": "summarization"})
    answer = AIMessage([{"type": "text", "text": f"[{A}][{B}]"}])
    assert sorted_ids(check_citations([summary, HumanMessage(f"Cite [{B}]."), answer])) == ((A,), (), (B,))


def test_a_chain_without_tools(retriever):
    assert sorted_ids(check_citations(answer=f"[{A}, {B}]", documents=retriever.invoke("apples"))) == ((), (A,), (B,))


def test_no_answer_is_an_error_and_not_a_pass():
    with pytest.raises(ConfigurationError, match="no assistant message"):
        check_citations(["Apples?"])
