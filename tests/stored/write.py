"""Writes stored data with a released tidegate, for later releases to load. From the repository's root:

    git worktree add /tmp/release COMMIT
    make .venv-lowest/.ready VENV=.venv-lowest LOCK=locks/lowest.txt
    PYTHONPATH=/tmp/release/sdk:/tmp/release/adapters .ci/postgres .venv-lowest/bin/python -m tests.stored.write FOLDER

Commit 2b76761 wrote `data/`, but for `steering.db` and `knowledge.db`, which it shipped with the same contents, and
`transcript-v1`, a later format. Never rewrite those files: a later release gets a folder of its own. The lowest
versions of the dependencies do the writing, because stored data only has to move to newer ones.
"""

import dataclasses
import importlib
import json
import os
import pickle
import pkgutil
import re
import subprocess
import sys
from enum import Enum
from pathlib import Path

from langchain_core.messages import ToolMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from pydantic import BaseModel

from langchain_tidegate.steering import steer
from tests.knowledge.store.helpers import WordEmbedder, chunk, open_at
from tests.steering.helpers import SCOPE, TAIL, overlay
from tests.stored.checkpoints import THREAD, graph
from tests.stored.conftest import DUMPED_SCHEMA
from tests.stored.objects import HOLDING_CODE, MODELS, instance_of, refusal_of
from tests.stored.stores import CHUNKS, FRENCH, HISTORIES, QUESTION, calling
from tidegate.steering import PostgresSteeringStore, SqliteSteeringStore


def public_classes(package):
    module = importlib.import_module(package)
    yield from (each for name in module.__all__ if isinstance(each := getattr(module, name), type))
    for found in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if not found.name.startswith("_"):
            yield from public_classes(f"{package}.{found.name}")


def data_classes():
    """Each model, dataclass, named tuple, enum and error that a program can get, by its module and name."""
    found = [*public_classes("tidegate"), *public_classes("langchain_tidegate")]
    found += [*map(type, MODELS), type(refusal_of(b"").reason)]
    return {
        f"{cls.__module__}.{cls.__name__}": cls
        for cls in found
        if issubclass(cls, BaseModel | Enum | tuple | Exception) or dataclasses.is_dataclass(cls)
    }


def is_hashable(value):
    try:
        return isinstance(hash(value), int)
    except TypeError:
        return False


def write_objects(folder):
    objects = {path: instance_of(cls) for path, cls in sorted(data_classes().items())}
    (folder / "objects.pickle").write_bytes(pickle.dumps({path: pickle.dumps(each) for path, each in objects.items()}))
    # LangGraph stores an error as its repr.
    plain = {path: each for path, each in objects.items() if not (isinstance(each, Exception) or each in HOLDING_CODE)}
    with SqliteSaver.from_conn_string(str(folder / "checkpoint.db")) as saver:
        graph(saver).invoke({"objects": plain}, THREAD, durability="exit")
    facts = {
        path: {
            "checkpointed": path in plain,
            "hashable": is_hashable(each),
            "json": each.model_dump_json() if path in plain and isinstance(each, BaseModel) else None,
        }
        for path, each in objects.items()
    }
    (folder / "objects.json").write_text(json.dumps(facts, indent=1) + "\n")


def write_steering(store):
    writer = store.writer(**SCOPE)
    writer.put(overlay("withdrawn"))
    writer.put(overlay("tone"))
    writer.put(overlay("fraud"))
    writer.deactivate("withdrawn")
    writer.put(overlay("tone", FRENCH, role="developer", reason="locale"))
    writer.put(overlay("fraud", "Promise no refund.", TAIL, role="user", reason="risk", strict=True))
    steer([QUESTION, calling({"order": 1}), ToolMessage("result 1", tool_call_id="call0", id="r1")], store, **SCOPE)
    writer.put(overlay("waiting", "Offer a voucher.", TAIL, role="assistant"))
    store.writer(account_id="globex", thread_id="t1").put(overlay("tone", "Be formal."))


def write_anchors(store):
    for shape, history in HISTORIES.items():
        store.writer(account_id="acme", thread_id=shape).put(overlay("pin", "Pinned.", TAIL, strict=True))
        steer(history, store, account_id="acme", thread_id=shape)


def write_knowledge(location):
    with open_at(location, WordEmbedder(dimensions=8)) as store, open_at(location) as without_embedder:
        store.upsert([chunk("fee", "The fee is due."), chunk("gone", "No refunds.")], account_id="oak")
        for language, chunks in CHUNKS.items():
            store.upsert([each for each in chunks if each.chunk_id != "late"], account_id="oak", language=language)
        without_embedder.upsert([each for each in CHUNKS["en"] if each.chunk_id == "late"], account_id="oak")
        store.delete_source("gone", account_id="oak")
        store.upsert([chunk("slow", "Refunds take a month.")], account_id="elm")


def dump_and_drop(url, file):
    """Writes plain statements that psycopg can run: no psql commands, and no settings of one server version."""
    programs = Path(os.environ["TIDEGATE_POSTGRES_BIN"])
    command = [programs / "pg_dump", "--inserts", "--no-owner", "--schema", DUMPED_SCHEMA, url]
    dump = subprocess.check_output(command, encoding="utf-8")
    file.write_text(re.sub(r"^(--.*|\\.*|SET .*|SELECT pg_catalog.*|)\n", "", dump, flags=re.MULTILINE), "utf-8")
    subprocess.run([programs / "psql", "--quiet", "-c", f"DROP SCHEMA {DUMPED_SCHEMA} CASCADE", url], check=True)


def main(folder, url):
    folder.mkdir()
    write_objects(folder)
    with SqliteSteeringStore(folder / "anchors.db") as store:
        write_anchors(store)
    with SqliteSteeringStore(folder / "steering.db") as store:
        write_steering(store)
    with PostgresSteeringStore(url, schema=DUMPED_SCHEMA) as store:
        write_steering(store)
    dump_and_drop(url, folder / "steering.sql")
    write_knowledge(folder / "knowledge.db")
    write_knowledge((url, DUMPED_SCHEMA))
    dump_and_drop(url, folder / "knowledge.sql")


if __name__ == "__main__":
    main(Path(sys.argv[1]), os.environ["TIDEGATE_POSTGRES_URL"])
