"""Use all four parts in a LangGraph graph of your own, which has no middleware.

`KnowledgeRetriever` finds the caller in the graph's context, `limit_tool` wraps a tool for `ToolNode`,
`compact_history` bounds the tool output in a request, and `steer` adds overlays to it. The report callback works as it
does anywhere. Needs no extra package.
"""

import re
from tempfile import TemporaryDirectory
from typing import Any

from _shared import choose_model, numbers_in, quote, recipe_parser, result_of
from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.config import get_config
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.runtime import Runtime

from langchain_tidegate import EvalReportCallback, KnowledgeRetriever, Principal, Rule
from langchain_tidegate.knowledge import check_citations, sync_documents
from langchain_tidegate.steering import steer
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from langchain_tidegate.tool_output import compact_history, limit_tool
from tidegate.knowledge import KnowledgeProvider, SqliteKnowledgeStore
from tidegate.reports import FileSink, load
from tidegate.steering import MemorySteeringStore, Message, PutRequest, SteeringStore

INSTRUCTIONS = "Read the job's log, then advise from these runbooks. Cite each by its id in square brackets."
OVERLAY = "Tell the user that the database team is already on it."
RUNBOOKS = {
    "acme": "If the nightly export runs out of disk, clear /var/exports and rerun it.",
    "globex": "If the nightly export fails, page the Globex data team.",
}


class State(MessagesState):
    documents: list[Document]


@tool
def read_job_log() -> str:
    """Read the log of the nightly export."""
    lines = [f"exported batch {number}" for number in range(5_000)]
    lines[3_200] = "ERROR batch 3200: no space left on device"
    return "\n".join(lines)


def build_graph(
    model: BaseChatModel, knowledge: KnowledgeProvider, overlays: SteeringStore
) -> CompiledStateGraph[State, Principal, State, State]:
    retriever = KnowledgeRetriever(provider=knowledge)
    tools = [limit_tool(read_job_log, Rule(max_bytes=300, truncation="salient"))]
    model_with_tools = model.bind_tools(tools)

    def retrieve(state: State) -> dict[str, Any]:
        return {"documents": retriever.invoke(state["messages"][-1].text)}

    def answer(state: State, runtime: Runtime[Principal]) -> dict[str, Any]:
        runbooks = [f"[{each.metadata['citation_id']}] {each.page_content}" for each in state["documents"]]
        messages = [SystemMessage("\n".join([INSTRUCTIONS, *runbooks])), *state["messages"]]
        caller, thread_id = runtime.context, get_config().get("configurable", {})["thread_id"]
        # The request goes to the model only. Returning it would put the overlays and the excerpts in the history.
        request = steer(
            compact_history(messages, 64_000),
            overlays,
            account_id=caller.account_id,
            user_id=caller.user_id,
            thread_id=thread_id,
            model=model,
        )
        return {"messages": [model_with_tools.invoke(request)]}

    graph = StateGraph(State, context_schema=Principal)
    graph.add_node(retrieve).add_node(answer).add_node("tools", ToolNode(tools))
    graph.add_edge(START, "retrieve").add_edge("retrieve", "answer")
    graph.add_conditional_edges("answer", tools_condition).add_edge("tools", "answer")
    return graph.compile()


def main() -> None:
    options = recipe_parser(__doc__).parse_args()
    model = choose_model(options.model, ScriptedChatModel(script=[call_tool("read_job_log"), advise]))

    with SqliteKnowledgeStore(":memory:") as knowledge, MemorySteeringStore() as overlays, TemporaryDirectory() as out:
        for account_id, text in RUNBOOKS.items():
            metadata = {"source": f"{account_id}/export.md", "permissions": [], "sensitivity": "internal"}
            sync_documents([Document(text, metadata=metadata)], knowledge, account_id=account_id)
        overlays.writer(account_id="acme", thread_id="t1").put(
            PutRequest(overlay_id="incident", message=Message(text=OVERLAY), reason="incident")
        )
        with EvalReportCallback(FileSink(out), suite="on-call@1", target="graph@1") as reports:
            result = build_graph(model, knowledge, overlays).invoke(
                {"messages": [HumanMessage("Why did the nightly export fail?")], "documents": []},
                {"configurable": {"thread_id": "t1"}, "callbacks": [reports]},
                context=Principal(account_id="acme"),
            )
        [report] = load(out)

    answer = result["messages"][-1].text
    check = check_citations(answer=answer, documents=result["documents"])
    print("\nThe tool's result, as the model got it:")
    quote(result_of("read_job_log", result["messages"]) or "(The model did not call the tool.)")
    print("\nThe answer:")
    quote(answer)
    print(f"\nCited: {[each.label for each in check.citations.values()]}. Invented: {list(check.invented)}.")
    print(f"The overlay is in the state: {OVERLAY in repr(result)}. The report counts:")
    quote(numbers_in(report))


def advise(request: list[BaseMessage]) -> str:
    prompt = request[0].text
    errors = re.findall(r"ERROR (.+)", request[-1].text)
    runbooks = [f"{text} {cited}" for cited, text in re.findall(r"(\[src-\w+\]) (.+)", prompt)]
    news = [f"Note that {text}" for text in re.findall(r"Tell the user that (.+)", prompt)]
    return "\n".join([*errors, *runbooks, *news])


if __name__ == "__main__":
    main()
