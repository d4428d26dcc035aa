import pytest
from langchain_core.messages import AIMessage

from tidegate.knowledge import SqliteKnowledgeStore

POLICY = """\
---
title: Café rules
permissions: []
sensitivity: public
---
# Hours

We open at nine.

```sh
# Refund desk
```

Refunds
-------

A refund takes five days.
"""
ANSWER = "   | A refund takes five days. [1]\n   | [1] Café rules, Refunds (acme/rules.md)\n"


@pytest.fixture
def ask(run_recipe, tmp_path):
    def ask(data, *flags):
        (tmp_path / "acme").mkdir(exist_ok=True)
        (tmp_path / "acme" / "._rules.md").write_bytes(b"\0\5\26\7 left by macOS")
        (tmp_path / "acme" / "rules.md").write_bytes(data if isinstance(data, bytes) else data.encode())
        return run_recipe("answer_from_policies", tmp_path, "--ask", "acme", "How many days for a refund?", *flags)

    return ask


def test_each_caller_is_answered_from_what_they_may_read_today(run_recipe):
    _, acme, globex, customer, manager = run_recipe("answer_from_policies").split("\n\n")
    assert "within 30 days of delivery. [1]\n   | [1] Refund policy, Deadline (acme/refunds.md)" in acme
    assert "within 14 days" in globex
    assert "I found nothing" in customer
    assert "up to $200. [1]" in manager


@pytest.mark.parametrize(
    "saved",
    [
        POLICY,
        POLICY.replace("\n", "\r\n").encode("utf-8-sig"),
        POLICY.replace("\n", "\r\n").encode("utf-16"),
        POLICY.encode("cp1252"),
        POLICY.replace("\n", "\r"),
        "\n" + POLICY.replace("\n", "  \n"),
        POLICY.replace(": ", ":\t"),
        POLICY.replace(": ", ":\N{NO-BREAK SPACE}"),
        POLICY.replace("sensitivity: public\n---", "Sensitivity: Public\nEffective from: 14 March 2020\n..."),
    ],
    ids=["clean", "bom", "utf-16", "cp1252", "cr", "padded", "tabs", "no-break", "typed"],
)
def test_a_policy_is_read_however_it_was_saved(ask, saved):
    assert ask(saved).endswith(ANSWER)


def test_a_tag_that_yaml_would_take_for_a_boolean_still_restricts(ask):
    restricted = POLICY.replace("[]", "[no]")
    assert "I found nothing" in ask(restricted)
    assert ask(restricted, "--permissions", "no").endswith(ANSWER)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("---\ntitle", "title", "must start with its permissions"),
        ("permissions: []", "permissions:", "permissions is missing or empty"),
        ("permissions: []", "permissions: [hr]\npermissions: []", "repeats a key"),
        ("Café rules", "Rules: café", "not YAML at its line 1"),
        ("public", "public\neffective_to: 03/04/2020", "ambiguous"),
        ("public", "public\naccount_id: globex", "not the account being indexed"),
    ],
)
def test_a_policy_with_unclear_access_stops_the_recipe(ask, old, new, cause):
    with pytest.raises(SystemExit, match=rf"acme/rules\.md.*{cause}"):
        ask(POLICY.replace(old, new))


def test_on_a_second_day_a_broken_file_delays_no_restriction_and_an_emptied_one_goes(load_recipe, tmp_path):
    index_folder = load_recipe("answer_from_policies")["index_folder"]
    paths = [tmp_path / name for name in ("acme/a.md", "acme/b.md", "globex/a.md")]
    with SqliteKnowledgeStore(":memory:") as store:
        for path in paths:
            path.parent.mkdir(exist_ok=True)
            path.write_text(POLICY, "utf-8")
        index_folder(tmp_path, store)
        for path in paths:
            path.write_text(POLICY.replace("[]", "[hr]"), "utf-8")
        paths[0].write_text("No front matter.")
        with pytest.raises(ValueError, match=r"acme/a\.md must start"):
            index_folder(tmp_path, store)
        assert store.sources("acme")[1].permissions == store.sources("globex")[0].permissions == {"hr"}
        paths[0].write_text("")
        index_folder(tmp_path, store)
        assert [source.source_id for source in store.sources("acme")] == ["acme/b.md"]


def test_a_wrong_folder_or_account_is_explained(run_recipe, tmp_path):
    with pytest.raises(SystemExit, match="Put each account's in a subfolder"):
        run_recipe("answer_from_policies", tmp_path)
    with pytest.raises(SystemExit, match="The folder has: acme, globex"):
        run_recipe("answer_from_policies", "--ask", "initech", "Hello?")


def test_an_answer_with_an_invented_source_is_withheld(load_recipe):
    shown = load_recipe("answer_from_policies")["with_sources"]([AIMessage("It is free [src-0123456789].")])
    assert shown.startswith("I could not back that answer")
