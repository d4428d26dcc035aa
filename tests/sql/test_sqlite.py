"""SQLite files as they are found: foreign, damaged, read-only, oddly named and inherited through a fork."""

import multiprocessing
import os
import random
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest

from tests.postgres.helpers import chunk, found, overlay
from tests.sql.helpers import NOTES, add, held, ids, in_forks, shown_by
from tidegate._errors import (
    ConfigurationError,
    StoreBusyError,
    StoreDamagedError,
    StoreError,
    StoreFormatError,
    StoreUnavailableError,
)
from tidegate._sql.sqlite import SqliteDatabase, uri_of
from tidegate.knowledge import SqliteKnowledgeStore
from tidegate.steering import SqliteSteeringStore

NOBODY = 65_534


def opened(path, timeout=30):
    return closing(SqliteDatabase(path, NOTES, timeout=timeout))


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.db"


@pytest.mark.parametrize("name", ["a b?mode=ro#c%20.db", "données 数据.db", "file:x.db"])
def test_any_file_name_is_taken_literally(tmp_path, name):
    with opened(str(tmp_path / name)) as database:
        add(database, "note")
    assert [file.name for file in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    ("windows", "uri"),
    [
        (r"C:\My data\store.db", "file:///C:/My%20data/store.db"),
        (r"\\server\share\store.db", "file:////server/share/store.db"),
        (r"\\?\C:\store.db", "file:////%3F/C:/store.db"),
    ],
)
def test_a_windows_path_leaves_the_uri_without_an_authority(windows, uri):
    assert uri_of(PureWindowsPath(windows)) == uri


def test_sqlite_opens_the_uri_of_a_unc_path(path):
    """Here //tmp/folder/store.db, with tmp as its server, is a local file."""
    unc = PureWindowsPath(f"/{path}")
    assert unc.drive.startswith("\\\\")
    with closing(sqlite3.connect(uri_of(unc), uri=True)):
        assert path.exists()


def test_a_path_may_start_at_home(tmp_path, path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with opened("~/store.db"):
        assert path.exists()


def test_a_relative_path_outlasts_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with opened("store.db") as database, held(database.read()):
        monkeypatch.chdir(tempfile.mkdtemp(dir=tmp_path))
        add(database, "on a new connection")
    with opened(tmp_path / "store.db") as database:
        assert ids(database) == ["on a new connection"]


@pytest.mark.parametrize("wrong", ["", None, 7, "a\0b", "postgresql://ann:hunter2@db/x", "host=db password=hunter2"])
def test_what_is_not_a_path_is_refused(wrong):
    with pytest.raises(ConfigurationError, match="path of a file") as caught:
        opened(wrong)
    assert "hunter2" not in shown_by(caught.value)


@pytest.mark.parametrize("place", ["missing/store.db", "."])
def test_a_missing_folder_or_a_folder_for_a_file(tmp_path, place):
    with pytest.raises(StoreUnavailableError, match="folder exists"):
        opened(tmp_path / place)
    assert list(tmp_path.iterdir()) == []


def test_a_home_that_does_not_exist(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StoreUnavailableError, match="folder exists"):
        opened("~no-such-user/store.db")


def test_an_empty_file_becomes_a_store(path):
    path.touch()
    with opened(path) as database:
        assert database.query("PRAGMA journal_mode") == [("wal",)]


@pytest.mark.parametrize("content", [b"\n", b"notes", b"id,text\r\n" * 1_000], ids=len)
def test_a_file_that_is_no_database_is_left_untouched(path, content):
    path.write_bytes(content)
    with pytest.raises(StoreFormatError, match="not a SQLite database"):
        opened(path)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: content}


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE notes (id)",
        "PRAGMA journal_mode = WAL; CREATE TABLE checkpoints (id)",
        "PRAGMA application_id = 7",
    ],
)
def test_another_programs_database_is_left_untouched(path, script):
    run_sql(path, script)
    content = path.read_bytes()
    with pytest.raises(StoreFormatError, match="another program's"):
        opened(path)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: content}


def test_a_newer_file_is_left_untouched(path):
    with opened(path):
        run_sql(path, "UPDATE tidegate_formats SET version = 2")
    content = path.read_bytes()
    with pytest.raises(StoreFormatError, match="Upgrade tidegate"):
        opened(path)
    assert path.read_bytes() == content


def test_a_file_that_another_program_has_locked(path):
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(StoreBusyError, match="locked"):
            opened(path, timeout=0.05)


def test_opening_a_current_file_waits_for_no_writer(path):
    with opened(path) as first, held(first.write("notes")), opened(path, timeout=0.05) as second:
        assert ids(second) == []


def test_deleted_text_leaves_the_file(path):
    with opened(path) as database:
        add(database, "note", b"forget me" * 2_000)
        with database.write("notes") as session:
            session.execute("DELETE FROM notes")
    assert not any(b"forget me" in file.read_bytes() for file in path.parent.iterdir())


def test_both_stores_share_one_file(path):
    with SqliteKnowledgeStore(path) as knowledge, SqliteSteeringStore(path) as steering:
        writer = steering.writer(account_id="acme", thread_id="thread")
        writer.put(overlay("rule"))
        knowledge.upsert([chunk("note")], account_id="acme")
        steering.erase_account("acme")
        assert (writer.states(), found(knowledge)) == ([], {"note"})


class TestDamage:
    @pytest.fixture
    def content(self, path):
        with opened(path) as database, database.write("notes") as session:
            session.execute_many("INSERT INTO notes (id) VALUES (?)", [(f"secret {n}",) for n in range(500)])
        return path.read_bytes()

    def read_all(self, path):
        with opened(path) as database:
            return database.query("SELECT * FROM notes")

    @pytest.mark.parametrize(
        "damage",
        [
            pytest.param(lambda content: content[: len(content) // 2], id="cut short"),
            pytest.param(lambda content: content.replace(b"secret 7", b"secret \xff"), id="text"),
            pytest.param(lambda content: content.replace(b"TABLE notes", b"TABL\xff notes"), id="definition"),
        ],
    )
    def test_it_is_named_without_content(self, path, content, damage):
        path.write_bytes(damage(content))
        with pytest.raises(StoreDamagedError, match="backup") as caught:
            self.read_all(path)
        assert "secret" not in shown_by(caught.value)

    def test_flipped_bytes_raise_only_our_errors(self, path, content):
        chance, errors = random.Random(1), []
        for _ in range(150):
            damaged = bytearray(content)
            for _ in range(20):
                damaged[chance.randrange(len(content))] = chance.randrange(256)
            path.write_bytes(damaged)
            try:
                self.read_all(path)
            except StoreError as error:
                errors.append(shown_by(error))
        assert errors
        assert not any("secret" in error for error in errors)


class TestReadOnly:
    @pytest.fixture
    def path(self):
        """In a folder that any user can reach, since root may write anywhere and the test must give up root."""
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            with opened(Path(folder, "store.db")) as database:
                add(database, "shipped")
            yield Path(folder, "store.db")

    def as_reader(self, path, function):
        def run(_):
            if os.getuid() == 0:
                os.setuid(NOBODY)
            function()

        path.chmod(0o444)
        path.parent.chmod(0o555)
        in_forks(run)

    def test_a_file_without_a_log_can_be_read_and_not_written(self, path):
        def use():
            with opened(path) as database:
                assert ids(database) == ["shipped"]
                with pytest.raises(StoreUnavailableError, match="writable"):
                    add(database, "more")

        run_sql(path, "PRAGMA journal_mode = DELETE")
        self.as_reader(path, use)

    def test_a_file_that_needs_its_log_says_so(self, path):
        def use():
            with pytest.raises(StoreUnavailableError, match="writable"):
                opened(path)

        self.as_reader(path, use)


class TestMemory:
    def test_each_is_private_and_touches_no_disk(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        with opened(":memory:") as first, opened(":memory:") as second:
            add(first, "note")
            assert (ids(first), ids(second)) == (["note"], [])
            assert list(tmp_path.iterdir()) == []

    def test_its_connections_share_it(self):
        with opened(":memory:") as database:
            add(database, "note")
            with held(database.read()):
                assert ids(database) == ["note"]

    def test_a_fork_gets_a_copy(self):
        def child(_):
            add(database, "child")
            assert ids(database) == ["child", "parent"]

        with opened(":memory:") as database:
            add(database, "parent")
            in_forks(child)
            assert ids(database) == ["parent"]


class TestFork:
    def test_a_child_keeps_its_writes_when_the_parent_closes(self, path):
        context = multiprocessing.get_context("fork")
        step = context.Barrier(2, timeout=30)

        def child():
            add(database, "before")
            step.wait()
            step.wait()
            add(database, "after")

        with opened(path) as database:
            add(database, "parent")
            worker = context.Process(target=child, daemon=True)
            worker.start()
            step.wait()
        step.wait()
        worker.join(30)
        with opened(path) as database:
            assert ids(database) == ["after", "before", "parent"]

    def test_a_child_refuses_a_file_that_was_in_use_throughout(self, path, monkeypatch):
        def child(_):
            with pytest.raises(StoreUnavailableError, match="forked in the middle"):
                ids(database)
            with pytest.raises(StoreUnavailableError, match="forked in the middle"):
                opened(path)

        monkeypatch.setattr("tidegate._sql.sqlite._FORK_WAIT_SECONDS", 0.05)
        with opened(path) as database:
            with held(database.write("notes")):
                in_forks(child)
            add(database, "parent")
            assert ids(database) == ["parent"]
