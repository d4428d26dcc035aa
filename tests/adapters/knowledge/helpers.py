import json
import zlib

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.embeddings import Embeddings
from langchain_core.messages import AIMessage, ToolMessage

from langchain_tidegate._runtime import CountListener

DIMENSIONS = 64


class WordEmbeddings(Embeddings):
    """Counts hashed words, so that texts which share words are near one another."""

    def __init__(self):
        self.queries = 0

    def embed_documents(self, texts):
        vectors = [[0.01] * DIMENSIONS for _ in texts]
        for vector, text in zip(vectors, texts, strict=True):
            for word in text.split():
                vector[zlib.crc32(word.encode()) % DIMENSIONS] += 1
        return [[value / sum(v * v for v in vector) ** 0.5 for value in vector] for vector in vectors]

    def embed_query(self, text):
        self.queries += 1
        return self.embed_documents([text])[0]


class Counts(BaseCallbackHandler, CountListener):
    def __init__(self):
        self.totals = {}

    def add_counts(self, run_id, counts):
        for name, count in counts.items():
            self.totals[name] = self.totals.get(name, 0) + count


def parallel(*calls):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": None} for name, args in calls])


def results(state):
    return [message for message in state["messages"] if isinstance(message, ToolMessage)]


def records(message):
    return json.loads(message.text)["records"]


def sources_in(message):
    return [record["source"] for record in records(message)]


def searched(tool, query="rates", **arguments):
    """The message that `tool` gives for a model's call."""
    return tool.invoke({"type": "tool_call", "id": "c1", "name": tool.name, "args": {"query": query, **arguments}})


def every_page(tool):
    """The sources of all the records that a model can page through."""
    sources, cursor = [], None
    while True:
        message = searched(tool, cursor=cursor)
        sources += sources_in(message)
        if not (cursor := json.loads(message.text)["_nexus"].get("next_cursor")):
            return sources
