"""A large synthetic collection, made of real sentences, for the knowledge speed benchmarks."""

import random
from itertools import islice

from tests.benchmarks.retrieval_data import chunk, load
from tidegate import Principal
from tidegate.knowledge import KnowledgeRequest

CHUNKS = 100_000
# Chunk n is in team n % 100, so callers' visible chunks are spread evenly through the index.
CALLERS = {"1% visible": range(1), "50% visible": range(50)}


class Workload:
    """Chunks of four random SciFact sentences and a reference number, about 95 words in all."""

    def __init__(self):
        scifact = load("scifact")
        self.sentences = [sentence for text in scifact.texts.values() for sentence in text.split(". ")]
        self.queries = list(scifact.queries.values())

    def texts(self, count=CHUNKS, seed=0):
        rng = random.Random(seed)
        for _ in range(count):
            yield ". ".join(rng.sample(self.sentences, 4)) + f". Ref {rng.randrange(10**6)}."

    def unseen_queries(self, seed=1):
        """An endless supply of different queries of twelve words, the length of SciFact's."""
        sentences = random.Random(seed).sample(self.sentences, len(self.sentences))
        return (" ".join(words[:12]) for sentence in sentences if len(words := sentence.split()) >= 12)


def team_chunk(number, text):
    return chunk(f"c{number}", text, permissions={f"team{number % 100}"})


def filterable_chunk(number, text):
    """Its team is in its metadata too, so that a filter can leave the same chunks as a permission does."""
    return team_chunk(number, text).model_copy(update={"metadata": {"team": number % 100}})


def searcher(store, teams, account_id="oak", **fields):
    """A function from a query to the top ten chunks, for a caller in `teams`."""
    principal = Principal(account_id=account_id, permissions={f"team{team}" for team in teams})
    return lambda query: store.retrieve(
        KnowledgeRequest(account_id=account_id, query=query, max_chunks=10, **fields), principal=principal
    )


def asking(search, queries, count=None):
    """A contender for `race`, which asks all the queries or the next `count`."""

    def ask():
        for query in islice(queries, count):
            search(query)

    return ask
