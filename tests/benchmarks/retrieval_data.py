"""The judged collections, and a real embedding model, for the knowledge benchmarks."""

import csv
import gzip
import hashlib
import json
import math
import random
import re
import sqlite3
import statistics
import string
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.benchmarks.measure import data_folder
from tidegate.knowledge import Citation, KnowledgeChunk


def chunk(chunk_id, text, permissions=()):
    """A chunk that is a source of its own."""
    return KnowledgeChunk(
        chunk_id=chunk_id,
        source_id=chunk_id,
        citation=Citation(source_id=chunk_id, label=f"Document {chunk_id}"),
        text=text,
        permissions=permissions,
        trust="retrieved",
        sensitivity="internal",
    )


class Collection(NamedTuple):
    texts: dict
    queries: dict
    judgements: dict

    def ndcg_at_10(self, search):
        """The mean over queries. `search` takes a query and gives ids, best first."""

        def gain(grades):
            return sum(grade / math.log2(rank + 2) for rank, grade in enumerate(grades[:10]))

        return statistics.mean(
            gain([grades.get(found, 0) for found in search(self.queries[query_id])])
            / gain(sorted(grades.values(), reverse=True))
            for query_id, grades in self.judgements.items()
        )

    def with_typing_errors(self, seed=0):
        """The collection with one slip in each query, in a word of four letters or more."""
        rng = random.Random(seed)
        return self._replace(queries={key: _mistyped(query, rng) for key, query in sorted(self.queries.items())})


def _mistyped(query, rng):
    """Swaps two neighbours, or drops, adds or changes a letter, anywhere in the word."""
    word = rng.choice(list(re.finditer("[A-Za-z]{4,}", query)))
    while True:
        at, letter = rng.randrange(*word.span()), rng.choice(string.ascii_lowercase)
        head, here, tail = query[:at], query[at], query[at + 1 :]
        slips = [tail, letter + here + tail, letter + tail]
        if at + 1 < word.end():
            slips.append(tail[0] + here + tail[1:])
        if (mistyped := head + rng.choice(slips)).lower() != query.lower():
            return mistyped


def load(name):
    """A collection in the BEIR layout, with each title put before its text."""
    folder = data_folder() / "retrieval" / name
    with gzip.open(folder / "corpus.jsonl.gz", "rt", encoding="utf-8") as lines:
        texts = {row["_id"]: f"{row['title']} {row['text']}".strip() for row in map(json.loads, lines)}
    with (folder / "queries.jsonl").open(encoding="utf-8") as lines:
        queries = {row["_id"]: row["text"] for row in map(json.loads, lines)}
    judgements = defaultdict(dict)
    with (folder / "qrels.tsv").open(encoding="utf-8") as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            judgements[row["query-id"]][row["corpus-id"]] = int(row["score"])
    return Collection(texts, queries, judgements)


class MiniLM:
    """all-MiniLM-L6-v2 on onnxruntime at 256 tokens. Vectors are cached in the system's temporary folder."""

    def __init__(self):
        import onnxruntime
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
        self._tokenizer.enable_truncation(256)  # the file says 128, but the model is meant for 256
        self._tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._model = onnxruntime.InferenceSession(
            hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), options
        )
        self._cache = sqlite3.connect(Path(tempfile.gettempdir()) / "tidegate-minilm-256.db")
        self._cache.execute("CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB)")

    def embed_documents(self, texts):
        with self._cache:
            return [self._embed(text) for text in texts]

    def embed_query(self, text):
        return self.embed_documents([text])[0]

    def _embed(self, text):
        digest = hashlib.sha256(text.encode()).digest()
        if row := self._cache.execute("SELECT vector FROM vectors WHERE digest = ?", (digest,)).fetchone():
            return np.frombuffer(row[0], np.float32).tolist()
        ids = np.array([self._tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = self._model.run(None, inputs)[0][0].mean(axis=0)
        self._cache.execute("INSERT INTO vectors VALUES (?, ?)", (digest, vector.tobytes()))
        return vector.tolist()
