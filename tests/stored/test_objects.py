"""Pickles and a LangGraph checkpoint from the first release give objects that work as new ones do.

Both name a class by its private module. When a test here fails after a class has moved, see `keep_stored_path`.
`objects.json` lists what the release exported, by those paths, with what it could do with each object.
"""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from langchain_core.language_models import BaseChatModel
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from tests.stored.checkpoints import resume
from tests.stored.conftest import DATA
from tests.stored.objects import instance_of
from tests.stored.write import data_classes
from tidegate.reports import compare, decode, encode
from tidegate.tool_output import process

RELEASED = json.loads((DATA / "objects.json").read_text())
CHECKPOINTED = [path for path, facts in RELEASED.items() if facts["checkpointed"]]
PICKLES = pickle.loads((DATA / "objects.pickle").read_bytes())
CLASSES = data_classes()

# `Observation.messages` is not validated, so it stays the list that a checkpoint makes of a tuple.
pytestmark = pytest.mark.filterwarnings("ignore:(?s)Pydantic serializer warnings.*field_name='messages'")


@pytest.fixture(scope="module", params=["default", "allowlist of paths", "allowlist of classes"])
def checkpointed(request, tmp_path_factory):
    allowed = {
        "default": True,
        "allowlist of paths": [tuple(path.rsplit(".", 1)) for path in CHECKPOINTED],
        "allowlist of classes": list(CLASSES.values()),
    }
    file = shutil.copy(DATA / "checkpoint.db", tmp_path_factory.mktemp("checkpoint"))
    return resume(file, JsonPlusSerializer(allowed_msgpack_modules=allowed[request.param]))


def assert_works_as_new(loaded, path):
    new = instance_of(CLASSES[path])
    assert type(loaded) is type(new)
    if isinstance(new, Exception):
        assert (str(loaded), vars(loaded)) == (str(new), vars(new))
        return
    if isinstance(new, list):  # An enum may gain members.
        assert all(member is CLASSES[path](member.value) for member in loaded)
        return
    if isinstance(new, BaseChatModel):  # LangChain's own fields differ between its versions.
        ours = type(new).model_fields.keys() - BaseChatModel.model_fields.keys()
        assert loaded.model_dump(include=ours) == new.model_dump(include=ours)
        return
    assert (loaded, repr(loaded)) == (new, repr(new))
    assert pickle.loads(pickle.dumps(loaded)) == new
    if RELEASED[path]["hashable"]:
        assert hash(loaded) == hash(new)
    if RELEASED[path]["json"]:
        assert loaded.model_dump_json() == RELEASED[path]["json"]


def run_alone(code, *arguments):
    """Runs `code` in a process that has imported nothing of tidegate, and gives what it prints."""
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_every_released_class_keeps_its_path():
    assert RELEASED.keys() - CLASSES.keys() == set()


def test_every_released_class_is_stored(checkpointed):
    assert list(PICKLES) == list(RELEASED)
    assert list(checkpointed) == CHECKPOINTED
    left_out = [CLASSES[path] for path in RELEASED if path not in checkpointed]
    holding_code = {"Evaluator", "KnowledgeRetriever", "ScriptedChatModel"}
    assert {cls.__name__ for cls in left_out if not issubclass(cls, Exception)} == holding_code


@pytest.mark.parametrize("path", RELEASED)
def test_a_pickled_object_works_as_a_new_one(path):
    assert_works_as_new(pickle.loads(PICKLES[path]), path)


def test_checkpointed_objects_work_as_new_ones(checkpointed):
    for path in CHECKPOINTED:
        assert_works_as_new(checkpointed[path], path)


def test_pickled_objects_do_their_work():
    old = {path.rpartition(".")[2]: pickle.loads(data) for path, data in PICKLES.items()}
    assert process("line\n" * 99, old["Rule"]).endswith("99 lines")
    assert decode(encode(old["Report"])).summary == old["Summary"]
    assert compare(old["Report"], old["Report"]).cases[0].change == "still_failing"
    assert old["Evaluator"].check(old["Observation"])
    assert old["KnowledgeRetriever"].invoke("claim") == []
    assert old["ScriptedChatModel"].invoke("Hi.").text == "Hello."


def test_each_path_unpickles_when_it_is_the_first_import():
    code = """if True:
        import pickle, sys
        pickles = pickle.load(open(sys.argv[1], "rb"))
        for module, data in {path.rpartition(".")[0]: data for path, data in pickles.items()}.items():
            for name in [name for name in sys.modules if "tidegate" in name or name.startswith("tests")]:
                del sys.modules[name]
            pickle.loads(data)
            print(module)
    """
    assert set(run_alone(code, DATA / "objects.pickle")) == {path.rpartition(".")[0] for path in RELEASED}


def test_the_checkpoint_loads_before_tidegate_is_imported(tmp_path):
    code = """if True:
        import sys
        from tests.stored.checkpoints import resume
        assert "tidegate" not in sys.modules
        for each in resume(sys.argv[1]).values():
            cls = type(each[0] if isinstance(each, list) else each)
            print(f"{cls.__module__}.{cls.__name__}")
    """
    assert run_alone(code, shutil.copy(DATA / "checkpoint.db", tmp_path)) == CHECKPOINTED
