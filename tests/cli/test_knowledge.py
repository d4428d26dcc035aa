"""`tidegate knowledge`, on SQLite and on PostgreSQL."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.documents import Document

from langchain_tidegate.knowledge import sync_documents
from tests.knowledge.store.conftest import location, open_store, store  # noqa: F401
from tests.knowledge.store.helpers import WordEmbedder, chunk
from tests.stored.conftest import restore  # noqa: F401
from tidegate.cli import main
from tidegate.cli._knowledge import CLEARANCES, SOURCE_POLICIES
from tidegate.knowledge import CaseRef, Citation, DataSensitivity, KnowledgeChunk, SourcePolicy, SqliteKnowledgeStore
from tidegate.steering import PostgresSteeringStore, SqliteSteeringStore

# ruff: noqa: F811, for the fixtures above

TIDEGATE = Path(sys.executable).with_name("tidegate")
COMMANDS = [["sources"], ["search", "leave"], ["explain", "open"]]
HOSTILE = "\x1b[2J\x1b]0;title\x07[bold]x[/bold] :smile: \u202eevil\u2028\x9b\r\nforged\x7f"
CHUNKS = [
    chunk("open", "Leave is sixteen weeks.", uri="https://example.com/leave", metadata={"region": "eu", "year": 2026}),
    chunk("tagged", "Leave for HR.", permissions=["HR", "cn=staff,dc=example"]),
    chunk("either", "Leave for leads.", any_permissions=["leads", "board"]),
    chunk("secret", "Leave of the board.", sensitivity="confidential"),
    chunk("expired", "Leave was twelve weeks.", effective_to="2020-12-31", source_version="2020"),
    chunk("case", "Leave in this claim.", cases=[CaseRef(workflow="claims", case_id="eu:7")]),
    chunk("law", "Leave by law.", trust="authoritative", metadata={"region": "uk"}),
]
SHARED = [chunk("help", "Leave a review.", sensitivity="public"), chunk("draft", "Leave this unpublished.")]


def address_of(location):
    return [location[0], "--schema", location[1]] if isinstance(location, tuple) else [str(location)]


@pytest.fixture
def run_at(capsys):
    """Runs a command on a location, and gives its exit code, output and error output."""

    def run(location, command, *arguments, account="oak"):
        capsys.readouterr()
        try:
            code = main(["knowledge", command, *address_of(location), f"--account={account}", *arguments])
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def run(run_at, location, store):
    store.upsert(CHUNKS, account_id="oak")
    store.upsert(SHARED, account_id="centre")
    return lambda *arguments, **options: run_at(location, *arguments, **options)


def data_of(result):
    return json.loads(result[1])


def refusal(result):
    code, output, errors = result
    assert (code, output, errors.count("\n")) == (2, "", 1)
    return errors


class TestSources:
    def test_the_table_shows_who_may_read_each(self, run):
        code, output, errors = run("sources")
        rows = {cells[0]: cells[1:] for line in output.splitlines() if (cells := re.split(" {2,}", line))}
        assert (code, errors) == (0, "")
        assert rows["Source"] == [
            "Label",
            "Versions",
            "Sensitivity",
            "Needs all of",
            "Needs one of",
            "In effect",
            "Chunks",
        ]
        assert rows["tagged"] == ["Handbook", "-", "internal", "HR, cn=staff,dc=example", "-", "-", "1"]
        assert rows["either"] == ["Handbook", "-", "internal", "-", "board, leads", "-", "1"]
        assert rows["expired"] == ["Handbook", "2020", "internal", "-", "-", "to 2020-12-31", "1"]
        assert "help" not in rows

    def test_json_has_what_the_store_lists(self, run, store):
        sources = [source.model_dump(mode="json") for source in store.sources("oak")]
        assert data_of(run("sources", "--format=json")) == {"sources": sources, "next_cursor": None}
        assert data_of(run("sources", "--format=json", "--all", "--limit=2"))["sources"] == sources

    def test_the_printed_cursor_leads_through_any_ids(self, run, store):
        names = sorted(["--all", "a b", HOSTILE, "数据", "ÿÿÿ>>>"])
        store.upsert([chunk(name, "Text.") for name in names], account_id="elm")
        listed, cursor = [], []
        for _ in names:
            result = run("sources", "--format=json", "--limit=1", *cursor, account="elm")
            listed += [source["source_id"] for source in data_of(result)["sources"]]
            cursor = result[2].split()[-2:]
        assert (listed, cursor) == (names, [])

    def test_a_synced_part_is_listed_alone_and_in_pages(self, run, store):
        defaults = {"permissions": [], "trust": "retrieved", "sensitivity": "internal"}
        for part, names in {"wiki": "ace", "drive": "bd"}.items():
            documents = [Document("Text.", metadata={"source": name}) for name in names]
            sync_documents(documents, store, account_id="oak", part=part, defaults=defaults)
        first = run("sources", "--part=wiki", "--limit=2")
        assert [line.split()[:2] for line in first[1].splitlines()[2:]] == [["a", "wiki"], ["c", "wiki"]]
        rest = data_of(run("sources", "--part=wiki", "--format=json", *first[2].split()[-2:]))
        assert ([source["source_id"] for source in rest["sources"]], rest["next_cursor"]) == (["e"], None)
        parts = {each["source_id"]: each["part"] for each in data_of(run("sources", "--format=json"))["sources"]}
        assert (parts["a"], parts["b"], parts["open"]) == ("wiki", "drive", None)

    def test_a_part_with_nothing_in_it(self, run):
        assert run("sources", "--part=wiki") == (
            1,
            "",
            "tidegate: the account 'oak' has no sources in the part 'wiki'\n",
        )


@pytest.mark.parametrize(
    ("flags", "visible"),
    [
        ("", "open law"),
        ("--permission HR", "open law"),
        ("--permission HR --permission cn=staff,dc=example", "open law tagged"),
        ("--permission board", "open law either"),
        ("--clearance confidential", "open law secret"),
        ("--as-of 2020-12-31", "open law expired"),
        ("--as-of any", "open law expired"),
        ("--case claims:eu:7", "open law case"),
        ("--source-policy authoritative_only", "law"),
        ("--source-policy require_citations", "open"),
        ("--source-policy no_retrieval", ""),
        ("--where region=eu --where region=uk", "open law"),
        ("--where region=eu --where region=uk --where year=2026", "open"),
        ("--shared-account centre", "open law help"),
    ],
)
def test_search_and_explain_agree_on_what_a_caller_sees(run, flags, visible):
    result = run("search", "leave", "--format=json", *flags.split())
    assert {hit["chunk"]["chunk_id"] for hit in data_of(result)["results"]} == set(visible.split())
    assert result[0] == (0 if visible else 1)
    codes = {each.source_id: run("explain", each.source_id, *flags.split())[0] for each in [*CHUNKS, *SHARED]}
    assert codes == {name: 0 if name in visible.split() else 1 for name in codes}


def test_the_choices_are_the_contracts():
    assert (tuple(DataSensitivity), tuple(SourcePolicy)) == (CLEARANCES, SOURCE_POLICIES)


class TestSearch:
    def test_a_hit_says_where_it_is_from(self, run):
        code, output, errors = run("search", "sixteen review", "--shared-account=centre")
        assert (code, errors) == (0, "")
        assert (
            "Handbook\n   source open, chunk open\n   https://example.com/leave\n   | Leave is sixteen weeks.\n"
            in output
        )
        assert "source help, chunk help, shared by centre\n" in output

    def test_pages(self, run):
        whole = data_of(run("search", "leave", "--format=json"))["results"]
        first = run("search", "leave", "--format=json", "--limit=1")
        second = data_of(run("search", "leave", "--format=json", "--limit=1", *first[2].split()[-2:]))
        assert (data_of(first)["results"] + second["results"], second["next_cursor"]) == (whole, None)

    def test_long_text_is_cut_unless_all_is_asked_for(self, run, store):
        store.upsert([chunk("long", "Tides rise. " * 100 + "\nThe\xa0end.\n\n")], account_id="oak")
        assert run("search", "tides")[1].endswith("...\n")
        assert run("search", "tides", "--full")[1].endswith("rise.\n   | The end.\n")

    @pytest.mark.parametrize("query", ["board", "", "'; DROP TABLE knowledge_chunks; --", "\udcff"], ids=ascii)
    def test_finding_nothing_points_to_explain(self, run, query):
        code, output, errors = run("search", query)
        assert (code, output) == (1, "")
        assert "tidegate knowledge explain" in errors

    def test_it_says_when_vectors_go_unused(self, run, open_store):
        open_store(WordEmbedder()).upsert(SHARED, account_id="elm")
        assert "by words alone" in run("search", "leave", account="elm")[2]
        assert "by words alone" in run("search", "leave", "--shared-account=elm")[2]
        assert run("search", "leave")[2] == run("sources", account="elm")[2] == ""


class TestExplain:
    def test_a_tag_that_differs_in_case(self, run):
        assert run("explain", "tagged", "--permission=hr", "--permission=cn=staff,dc=example")[1] == (
            "HIDDEN: the caller sees 0 of 1 chunk of 'tagged'\n"
            "  permissions (1 chunk): The caller lacks 'HR'. The caller's 'hr' differs from 'HR' only in case.\n"
        )

    def test_a_source_that_is_partly_visible(self, run, store):
        store.upsert([chunk("annex", "Text.", source_id="open", sensitivity="restricted")], account_id="oak")
        assert run("explain", "open")[1].startswith("PARTLY VISIBLE: the caller sees 1 of 2 chunks")
        data = data_of(run("explain", "open", "--format=json"))
        assert (data["visible"], [reason["condition"] for reason in data["reasons"]]) == (True, ["sensitivity"])

    def test_a_source_that_is_not_stored(self, run):
        code, output, errors = run("explain", "Open")
        assert (code, output) == (1, "NOT STORED: no chunk has the source id 'Open'\n")
        assert "tidegate knowledge sources" in errors


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_an_unknown_account_is_named(run, command):
    assert run(*command, account="OAK")[::2] == (1, "tidegate: the store has no account 'OAK'; did you mean 'oak'?\n")
    assert run(*command, account="zzz")[2] == "tidegate: the store has no account 'zzz'; it has 'centre', 'oak'\n"


def test_an_unknown_shared_account_is_named(run):
    code, _, errors = run("search", "leave", "--shared-account=center")
    assert (code, errors) == (0, "tidegate: the store has no account 'center'; did you mean 'centre'?\n")


def test_bad_arguments_are_refused_with_the_fix(run):
    for arguments, advice in [
        (["sources", "--limit=0"], "from 1 to 10000"),
        (["sources", "--limit=10001"], "from 1 to 10000"),
        (["sources", "--cursor=a"], "--cursor is damaged"),
        (["sources", "--cursor=数"], "--cursor is damaged"),
        (["sources", "--timeout=nan"], "number of seconds"),
        (["search", "leave", "--cursor=a"], "cursor is damaged"),
        (["search", "x" * 20_000], "QUERY is refused"),
        (["search", "leave", "--where=key=" + "x" * 300_000], "--where is refused"),
        (["search", "leave", "--where=region"], "region=eu"),
        (["search", "leave", "--case=7"], "claims:4711"),
        (["search", "leave", "--as-of=01/02/2026"], "YYYY-MM-DD"),
        (["search", "leave", "--permission= "], "not blank"),
        (["explain", "\udcff"], "valid Unicode"),
    ]:
        code, output, errors = run(*arguments)
        assert (code, output) == (2, "")
        assert advice in errors.splitlines()[-1]


class TestStoredTextStaysText:
    def put(self, store, text):
        citation = Citation(source_id=text, label=text, uri=text, locator=text, version=text)
        fields = {"trust": "retrieved", "sensitivity": "public", "citation": citation, "text": f"Leave {text}"}
        stored = [
            KnowledgeChunk(chunk_id=text, source_id=text, **fields),
            KnowledgeChunk(chunk_id=f"{text}2", source_id=text, permissions=[text], any_permissions=[text], **fields),
        ]
        store.upsert(stored, account_id=text)

    @settings(max_examples=10)
    @given(text=st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20))
    def test_no_output_holds_a_control_or_a_forged_line(self, run, store, text):
        name = HOSTILE + text
        self.put(store, name)
        results = [run("sources", account=name + "?")]
        for command in (["sources"], ["search", "leave"], ["search", "leave", "--full"], ["explain", name]):
            results += [run(*command, account=name), run(*command, "--format=json", account=name)]
        for _, output, errors in results:
            assert "[bold]x[/bold] :smile:" in output + errors
            assert all(line.isprintable() and not line.startswith("forged") for line in (output + errors).split("\n"))
        assert data_of(results[2])["sources"][0]["label"] == name

    def test_nothing_passes_for_a_ci_command(self, run, store):
        self.put(store, name := "::error::a ##[error]b")
        assert "\n\\x3a:error::a \\x23#[error]b" in run("sources", account=name)[1]
        assert "| Leave ::error::a \\x23#[error]b" in run("search", "leave", account=name)[1]
        result = run("sources", "--format=json", account=name)
        assert ("##[" in result[1], data_of(result)["sources"][0]["label"]) == (False, name)

    @pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
    def test_a_terminal_that_lacks_the_letters(self, location, store, encoding):
        self.put(store, "数据")
        for command in (["sources"], ["search", "leave"], ["explain", "数据"]):
            line = [TIDEGATE, "knowledge", command[0], *address_of(location), *command[1:], "--account=数据"]
            done = subprocess.run(
                line, capture_output=True, env=os.environ | {"PYTHONIOENCODING": encoding}, check=True
            )
            assert (rb"\u6570\u636e" in done.stdout, done.stderr) == (True, b"")


def test_a_reader_that_goes_away(run, location):
    reader, writer = os.pipe()
    os.close(reader)
    line = [TIDEGATE, "knowledge", "sources", *address_of(location), "--account=oak", "--limit=1"]
    done = subprocess.run(line, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


class TestOpening:
    def test_the_address_may_come_from_the_environment(self, run, run_at, location, monkeypatch):
        monkeypatch.setenv("STORE", address_of(location)[0])
        assert run_at(("env:STORE", location[1]) if isinstance(location, tuple) else "env:STORE", "sources") == run(
            "sources"
        )

    def test_it_does_not_wait_for_an_import(self, run, store):
        with store._database.write("oak"):
            assert [run(*command)[0] for command in COMMANDS] == [0, 0, 0]

    @pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
    @pytest.mark.parametrize(
        ("make", "cause"),
        [
            pytest.param(lambda _: None, "No such file", id="missing"),
            pytest.param(Path.mkdir, "not a file", id="folder"),
            pytest.param(Path.touch, "no knowledge store", id="empty"),
            pytest.param(lambda path: path.symlink_to("gone.db"), "No such file", id="dangling link"),
            pytest.param(lambda path: path.write_text("id,text\n" * 200), "not a SQLite database", id="text"),
            pytest.param(lambda path: SqliteSteeringStore(path).close(), "no knowledge store", id="steering"),
        ],
    )
    def test_a_path_with_no_store_is_left_as_it_was(self, run_at, tmp_path, command, make, cause):
        def contents():
            return {file: file.is_file() and file.read_bytes() for file in tmp_path.rglob("*")}

        make(path := tmp_path / "my\n\x1b[2Jstore.db")
        before = contents()
        assert cause in refusal(run_at(path, *command))
        assert contents() == before

    @pytest.mark.parametrize("holding", ["no schema", "nothing", "another table", "steering"])
    def test_a_schema_with_no_store_is_left_as_it_was(self, run_at, postgres_url, postgres_schema, holding):
        listing = "SELECT relname FROM pg_namespace n LEFT JOIN pg_class ON relnamespace = n.oid WHERE nspname = %s"
        with psycopg.connect(postgres_url, autocommit=True) as admin:
            if holding != "no schema":
                admin.execute(f"CREATE SCHEMA {postgres_schema}")
            if holding == "another table":
                admin.execute(f"CREATE TABLE {postgres_schema}.orders ()")
            if holding == "steering":
                PostgresSteeringStore(postgres_url, schema=postgres_schema).close()
            before = set(admin.execute(listing, [postgres_schema]))
            errors = refusal(run_at((postgres_url, postgres_schema), "sources"))
            assert f'no knowledge store in the schema "{postgres_schema}"' in errors
            assert set(admin.execute(listing, [postgres_schema])) == before

    def test_an_older_format_is_not_migrated(self, run_at, restore):
        old = restore("knowledge")
        for command in COMMANDS:
            assert re.search("format version 1.*Upgrade those workers", refusal(run_at(old, *command)))
        on_server = isinstance(old, tuple)
        with closing(psycopg.connect(old[0]) if on_server else sqlite3.connect(old)) as connection:
            table = f"{old[1]}.tidegate_formats" if on_server else "tidegate_formats"
            assert connection.execute(f"SELECT version FROM {table}").fetchall() == [(1,)]

    def test_looking_changes_no_byte_of_a_file_whose_name_looks_like_a_connection(self, run_at, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        with SqliteKnowledgeStore(path := Path("stage=test.db")) as store:
            store.upsert(CHUNKS, account_id="oak")
        before = path.read_bytes()
        assert [run_at(path, *command)[0] for command in COMMANDS] == [0, 0, 0]
        assert {file: file.read_bytes() for file in Path().iterdir()} == {path: before}

    @pytest.mark.parametrize(
        ("address", "cause"),
        [
            ("", "names no store"),
            (":memory:", "names no store"),
            ("env:TIDEGATE_UNSET", "TIDEGATE_UNSET is not set"),
            ("env:postgresql://ann:hunter2@127.0.0.1/db", "name of a variable"),
            ("postgresql:/ann:hunter2@127.0.0.1/db", "malformed"),
            ("ann:hunter2@127.0.0.1/db", "malformed"),
            ("host=127.0.0.1 password=my hunter2", "malformed"),
            ("mysql://ann:hunter2@127.0.0.1/db", "another kind of URL"),
            ("sqlite:///store.db", "another kind of URL"),
            (("store.db", "tidegate"), "--schema is for PostgreSQL"),
        ],
        ids=str,
    )
    def test_a_bad_address_is_refused_without_its_password(self, run_at, tmp_path, monkeypatch, address, cause):
        monkeypatch.chdir(tmp_path)
        errors = refusal(run_at(address, "sources"))
        assert cause in errors
        assert "hunter" not in errors
        assert list(tmp_path.iterdir()) == []
