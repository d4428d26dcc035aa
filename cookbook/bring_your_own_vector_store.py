"""Put tidegate's access rule over a vector store that you already have.

Two accounts share one Chroma collection. Searched directly, it returns anyone's documents; through
`VectorStoreProvider`, only the caller's. Any LangChain `VectorStore` can take Chroma's place. Needs langchain-chroma.
"""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

from _shared import choose_model, quote, recipe_parser, search_and_cite
from chromadb.config import Settings
from langchain.agents import create_agent
from langchain_chroma import Chroma
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.messages import HumanMessage

from langchain_tidegate import Principal, VectorStoreProvider, knowledge_tool
from langchain_tidegate.knowledge import sync_documents
from langchain_tidegate.testing import ScriptedChatModel
from tidegate.knowledge.testing import check_conformance, conformance_chunks

QUESTION = "How long does delivery take?"
ALREADY_THERE = [
    Document("Delivery can take five days.", metadata={"account_id": "acme", "source": "shipping.md"}),
    Document("How long does delivery take? Two weeks.", metadata={"account_id": "globex", "source": "faq.md"}),
]
NEW = Document(
    "However long delivery does take, the courier charges us $3.10.",
    metadata={"source": "courier.md", "permissions": ["finance"], "sensitivity": "internal"},
)


def main() -> None:
    options = recipe_parser(__doc__).parse_args()
    model = choose_model(options.model, ScriptedChatModel(script=search_and_cite))

    with temporary_collection() as vector_store:
        vector_store.add_documents(ALREADY_THERE)
        # What is already there needs an account_id. The defaults stand in for the rest of its access metadata.
        provider = VectorStoreProvider(vector_store, defaults={"permissions": [], "sensitivity": "internal"})
        sync_documents([NEW], provider, account_id="acme", part="contracts")  # A part leaves the rest as it is.
        agent = create_agent(
            model,
            [knowledge_tool(provider)],
            system_prompt="Search before you answer, and cite what you find.",
            context_schema=Principal,
        )

        print(f"\n{QUESTION} Chroma alone gives everyone:")
        for document in vector_store.similarity_search(QUESTION):
            quote(f"{document.metadata['account_id']}: {document.page_content}")
        for account_id, permissions in [("acme", []), ("acme", ["finance"]), ("globex", [])]:
            caller = Principal(account_id=account_id, permissions=permissions)
            print(f"\nThe agent, to {' '.join([account_id, *permissions])}:")
            quote(agent.invoke({"messages": [HumanMessage(QUESTION)]}, context=caller)["messages"][-1].text)

    # Keep this in your own tests: it searches as many callers, and raises on any leak or omission.
    with temporary_collection() as vector_store:
        provider = VectorStoreProvider(vector_store)
        for account_id, chunks in conformance_chunks().items():
            provider.upsert(chunks, account_id=account_id)
        check_conformance(provider)
    print("\nThe store passes the conformance check.")


@contextmanager
def temporary_collection() -> Iterator[Chroma]:
    store = Chroma(
        f"recipe-{uuid4().hex}",
        WordEmbeddings(),
        client_settings=Settings(anonymized_telemetry=False),
        # With its default links, Chroma's index now and then loses a vector, which the conformance check would report.
        collection_configuration={"hnsw": {"max_neighbors": 128}},
    )
    try:
        yield store
    finally:
        store.delete_collection()


class WordEmbeddings(Embeddings):
    """Stands in for your embedding model: texts are close when they share words."""

    def embed_query(self, text: str) -> list[float]:
        slots = {zlib.crc32(word.encode()) % 256 for word in re.findall(r"\w+", text.casefold())}
        return [len(slots) ** -0.5 if slot in slots else 0.0 for slot in range(256)]

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]


if __name__ == "__main__":
    main()
