"""The outcome of each recipe that reads no file of the user's, on its stand-in."""

import io
import json
import re
import sys
import uuid

import pytest


class Terminal(io.StringIO):
    def isatty(self):
        return True


def quoted(output):
    """What each paragraph after the first quotes, on one line."""
    return [" ".join(re.findall(r"\| (.*)", part)) for part in output.split("\n\n")[1:]]


def test_the_readme_lists_every_recipe(cookbook):
    listed = re.findall(r"(?m)^\| \[(\w+\.py|\w+/)\]\(\1\)", (cookbook / "README.md").read_text())
    files = {path.name for path in cookbook.glob("[!_]*.py")} - {"conftest.py"}
    assert set(listed) == files | {f"{path.parent.name}/" for path in cookbook.glob("*/langgraph.json")}


def test_recipes_import_only_public_names(cookbook):
    for path in cookbook.rglob("*.py"):
        assert not re.search(r"(?m)^\s*(from|import) (langchain_)?tidegate.*[. ]_", path.read_text()), path.name


def test_json_is_allowlisted_and_the_failed_deployment_survives(run_recipe):
    output = run_recipe("tame_json_and_mcp")
    sizes = re.findall(r"(\w+): ([\d,]+) bytes became (\d+)", output)
    assert [name for name, _, _ in sizes] == ["list_tickets", "list_deployments"]
    assert all(int(before.replace(",", "")) > 100_000 and int(after) <= 700 for _, before, after in sizes)
    assert not re.search("example.com|card_last4|request_token", output.replace("\n   | ", ""))
    assert "readiness probe timed out" in " ".join(quoted(output)[1].split())
    assert '"Card declined in [SESSION]". Failed deployments: payments (readiness probe timed out).' in output


def test_no_secret_reaches_the_model_or_read_back(run_recipe):
    tickets, cut, queried, _ = parts = quoted(run_recipe("tame_json_and_mcp"))
    assert not re.search("made-?up", "".join(parts).replace(" ", ""))
    assert "[SESSION]" in tickets
    assert "DEPLOY_TOKEN=[SECRET_DETECTED]" in cut.replace(" ", "")
    [failed] = json.loads(queried)
    assert (failed["service"], failed["password"]) == ("payments", "[SECRET_DETECTED]")
    assert failed["log"] == "export DEPLOY_TOKEN=[SECRET_DETECTED]"


def test_a_long_run_is_bounded_and_still_mends_the_bug(run_recipe):
    output = run_recipe("bound_a_long_run")
    sizes = re.findall(r"history +(\d+) +sent +(\d+)", output.replace(",", ""))
    assert max(int(sent) for _, sent in sizes) <= 8_000 < int(sizes[-1][0]) / 2
    assert "return price - 11" in output
    assert output.endswith("| All checks pass.\n")


def test_a_shared_vector_store_answers_each_caller_from_their_own(run_recipe):
    raw, acme, finance, globex = run_recipe("bring_your_own_vector_store").split("The agent, to ")
    assert "| globex: " in raw
    assert "$3.10" in raw
    assert "five days. [src-" in acme
    assert "$3.10. [src-" in finance
    assert "Two weeks. [src-" in globex
    assert "passes the conformance check" in globex


def test_another_process_changes_a_run_midway(run_recipe):
    before, after = run_recipe("steer_from_another_process").split("Another process says")
    assert re.findall(r"Deployed to ([\w-]+)", before) == ["us-east"]
    assert re.findall(r"Deployed to ([\w-]+)", after) == ["us-west", "ap-south"]
    assert "8 messages, 0 of them with the instruction" in after


@pytest.mark.parametrize(
    ("flags", "typed", "paid"),
    [
        ([], None, 12),
        (["--decide", "approve"], None, 912),
        (["--decide", "reject"], "y\n", 12),
        ([], "Y\n", 912),
        ([], "", 12),
    ],
)
def test_only_a_person_can_allow_the_large_refund(run_recipe, monkeypatch, flags, typed, paid):
    if typed is not None:
        monkeypatch.setattr(sys, "stdin", Terminal(typed))
    output = run_recipe("approve_after_retrieval", *flags)
    assert re.findall("Paused for approval: (.+)", output) == ['refund {"amount": 900}']
    assert output.endswith(f"Paid out: ${paid}\n")


def test_a_graph_built_by_hand_has_all_four_parts(run_recipe):
    output = run_recipe("build_graph_by_hand")
    answer = output.partition("The answer:")[2]
    assert "no space left on device" in answer
    assert "database team is already on it" in answer
    assert "Cited: ['acme/export.md']. Invented: []." in answer
    assert "Globex" not in output
    assert "The overlay is in the state: False" in output
    assert {"results_cut=1", "overlays_injected=2", "chunks_returned=1"} <= set(re.findall(r"\w+=\d+", output))


def test_workers_share_one_conversation(run_recipe, postgres_url, monkeypatch):
    import psycopg

    names = []
    monkeypatch.setattr(uuid, "uuid4", lambda real=uuid.uuid4: names.append(real()) or names[-1])
    turns = re.findall(r"process (\d+), (\d+) messages so far: (.+)", run_recipe("run_postgres_workers"))
    processes, lengths, answers = zip(*turns, strict=True)
    assert processes[0] != processes[1]
    assert lengths == ("4", "8", "12", "16")
    assert answers[1] == "order 2718: 3 items, delivered"
    assert answers[2].startswith("Refunds take five days. [src-")
    assert answers[3] == "I found nothing on that. A colleague will call you."
    with psycopg.connect(postgres_url) as connection:
        left = str(connection.execute("SELECT nspname FROM pg_namespace").fetchall())
    assert names
    assert not [name for name in names if name.hex in left]


def test_workers_say_that_they_need_a_server(run_recipe, monkeypatch):
    monkeypatch.delenv("TIDEGATE_POSTGRES_URL", raising=False)
    with pytest.raises(SystemExit, match=r"needs a PostgreSQL server\. Set TIDEGATE_POSTGRES_URL"):
        run_recipe("run_postgres_workers")
