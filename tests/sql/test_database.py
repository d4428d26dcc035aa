"""What the stores rely on, on both databases."""

import asyncio
import contextvars
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sql.helpers import NOTES, NOTES_V2, add, held, ids, in_forks, increment, shown_by
from tidegate._errors import (
    ConfigurationError,
    StoreBusyError,
    StoreDamagedError,
    StoreError,
    StoreFormatError,
    StoreUnavailableError,
)
from tidegate._sql.database import Format, deadline_after
from tidegate._sql.postgres import PostgresDatabase
from tidegate._sql.sqlite import SqliteDatabase

SECRET = "the customer's secret"


@pytest.fixture(params=["sqlite", "postgres"])
def open_database(request, tmp_path):
    if request.param == "sqlite":
        build = partial(SqliteDatabase, tmp_path / "store.db")
    else:
        url, schema = request.getfixturevalue("postgres_url"), request.getfixturevalue("postgres_schema")
        build = partial(PostgresDatabase, url, schema=schema)
    with ExitStack() as opened:
        yield lambda tables=NOTES, timeout=30: opened.enter_context(closing(build(tables, timeout=timeout)))


@pytest.fixture
def database(open_database):
    return open_database()


@settings(max_examples=40)
@given(
    text=st.text(st.characters(codec="utf-8", exclude_characters="\0")),
    body=st.none() | st.binary(),
    count=st.integers(-(2**63), 2**63 - 1),
)
def test_values_come_back_as_they_went_in(database, text, body, count):
    with database.write("notes") as session:
        session.execute("DELETE FROM notes")
        session.execute("INSERT INTO notes VALUES (?, ?, ?)", (text, body, count))
    assert database.query("SELECT * FROM notes WHERE id = ?", (text,)) == [(text, body, count)]


def test_a_blob_larger_than_any_socket_buffer(database):
    body = bytes(range(256)) * 80_000
    add(database, "large", body)
    [(stored,)] = database.query("SELECT body FROM notes")
    assert type(stored) is bytes
    assert stored == body


def test_only_bare_question_marks_are_parameters(database):
    assert database.query("""SELECT 'it''s 100%?' AS "why?", -- isn't it?\n ?""", ("?",)) == [("it's 100%?", "?")]


def test_many_rows_of_changing_types(database):
    rows = [(f"{number:04}", b"x" if number % 3 else None, number**4) for number in range(1_200)]
    with database.write("notes") as session:
        session.execute_many("INSERT INTO notes VALUES (?, ?, ?)", iter(rows))
        session.execute_many("INSERT INTO notes VALUES (?, ?, ?)", [])
    assert sorted(database.query("SELECT * FROM notes")) == rows


@pytest.mark.parametrize("interruption", [ValueError, KeyboardInterrupt])
def test_an_interrupted_write_leaves_nothing_and_frees_its_lock(database, interruption):
    def write():
        with database.write("notes") as session:
            session.execute("INSERT INTO notes (id) VALUES ('lost')")
            raise interruption

    with pytest.raises(interruption):
        write()
    add(database, "kept")
    assert ids(database) == ["kept"]


def test_a_read_sees_one_snapshot_and_holds_up_no_writer(database):
    with database.read() as session:
        assert session.execute("SELECT id FROM notes") == []
        add(database, "later")
        assert session.execute("SELECT id FROM notes") == []
    assert ids(database) == ["later"]


def test_threads_and_forked_processes_lose_no_update(database):
    add(database, "counter")

    def work(_):
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(partial(increment, database), [10] * 3))

    in_forks(work, 4)
    work(None)
    assert database.query("SELECT count FROM notes") == [(150,)]


@pytest.mark.parametrize("same_object", [True, False])
def test_a_writer_that_gets_no_turn_is_told_so(open_database, same_object):
    other, database = open_database(), open_database(timeout=1)
    with held((database if same_object else other).write("notes")):
        with pytest.raises(StoreBusyError, match="raise timeout="):
            add(database, "refused")
        assert ids(database) == []
    add(database, "accepted")
    assert ids(database) == ["accepted"]


@pytest.mark.parametrize(("note_id", "error"), [(SECRET, StoreError), (SECRET + "\ud800", ConfigurationError)])
def test_a_failed_statement_shows_no_content(database, note_id, error):
    add(database, SECRET)
    with pytest.raises(error) as caught:
        add(database, note_id)
    assert type(caught.value) is error
    assert "secret" not in shown_by(caught.value)


def test_a_closed_database_refuses_new_work_and_finishes_the_old(open_database):
    database = open_database()
    with database.write("notes") as session:
        database.close()
        session.execute("INSERT INTO notes (id) VALUES ('last')")
    database.close()
    with pytest.raises(StoreUnavailableError, match="closed"):
        ids(database)
    assert ids(open_database()) == ["last"]


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), float("inf"), None, "5", True])
def test_a_timeout_must_be_a_positive_number(open_database, timeout):
    with pytest.raises(ConfigurationError, match="timeout="):
        open_database(timeout=timeout)


async def test_offloaded_work_leaves_the_loop_and_keeps_its_context(database):
    variable = contextvars.ContextVar("variable")
    variable.set("kept")
    assert await database.offload(threading.get_ident) != threading.get_ident()
    assert await database.offload(variable.get) == "kept"
    await asyncio.gather(*(database.offload(add, database, note_id=str(number)) for number in range(60)))
    assert len(ids(database)) == 60


async def test_offloaded_writes_keep_their_context_and_errors_and_all_finish(database):
    variable = contextvars.ContextVar("variable")
    variable.set("kept")
    assert await database.offload_write("notes", variable.get) == "kept"
    add(database, "counter")
    with pytest.raises(StoreError):
        await database.offload_write("notes", add, database, "counter")
    await asyncio.gather(*(database.offload_write(str(number % 120), increment, database, 1) for number in range(240)))
    assert database.query("SELECT count FROM notes") == [(240,)]


async def test_an_offloaded_write_that_is_cancelled_in_the_queue_never_runs(database):
    with held(database.write("notes")):
        writes = [asyncio.create_task(database.offload_write("notes", add, database, f"{n:02}")) for n in range(50)]
        await asyncio.sleep(0)
        writes[40].cancel()
        await asyncio.wait([writes.pop(40)])
    await asyncio.gather(*writes)
    assert ids(database) == [f"{number:02}" for number in range(50) if number != 40]


async def test_time_in_the_queue_counts_towards_the_timeout_and_every_writer_is_told_why(open_database):
    other, database = open_database(), open_database(timeout=1)
    with held(other.write("notes")):
        writes = [database.offload_write("notes", add, database, str(number)) for number in range(100)]
        last = database.offload_write("notes", lambda: deadline_after(0.5) < time.monotonic())
        *errors, overdue = await asyncio.gather(*writes, last, return_exceptions=True)
    assert {type(error) for error in errors} == {StoreBusyError}
    assert overdue is True
    assert ids(database) == []


@pytest.mark.parametrize("locks", [1, 500])
async def test_a_burst_that_takes_longer_than_the_timeout_finishes_as_long_as_it_moves(open_database, locks):
    database = open_database(timeout=2)
    is_sqlite = isinstance(database, SqliteDatabase)
    count = 150 if is_sqlite or locks == 1 else 1000

    def slow_write(lock, note_id):
        with database.write(lock) as session:
            session.execute("INSERT INTO notes (id) VALUES (?)", (note_id,))
            time.sleep(0.02)

    calls = [(str(number % locks), str(number)) for number in range(count)]
    await asyncio.gather(*(database.offload_write(lock, slow_write, lock, note_id) for lock, note_id in calls))
    assert len(ids(database)) == count


async def test_a_burst_of_writes_that_their_callers_abandon_moves_too(open_database):
    database = open_database(timeout=2)

    def refused():
        with database.write("notes"):
            time.sleep(0.02)
            raise KeyError

    writes = [database.offload_write("notes", refused) for _ in range(150)]
    assert {type(error) for error in await asyncio.gather(*writes, return_exceptions=True)} == {KeyError}


async def test_writers_of_a_stuck_lock_give_up_although_other_calls_succeed(open_database):
    other, database = open_database(), open_database(timeout=1)

    async def keep_reading():
        while True:
            await database.offload(ids, database)

    reading = asyncio.create_task(keep_reading())
    with held(other.write("notes")):
        writes = [database.offload_write("notes", add, database, str(number)) for number in range(100)]
        last = database.offload_write("notes", lambda: deadline_after(0.5) < time.monotonic())
        *errors, overdue = await asyncio.gather(*writes, last, return_exceptions=True)
    reading.cancel()
    assert ({type(error) for error in errors}, overdue) == ({StoreBusyError}, True)


def test_offloading_works_after_a_fork(database):
    def work(number):
        asyncio.run(database.offload_write("notes", add, database, str(number)))
        assert str(number) in asyncio.run(database.offload(ids, database))

    work("parent")
    in_forks(work, 2)
    assert ids(database) == ["0", "1", "parent"]


class TestFormats:
    def test_an_older_one_is_migrated_with_its_data(self, database, open_database):
        add(database, "old")
        assert open_database(NOTES_V2).query("SELECT id, title FROM notes") == [("old", "OLD")]
        assert database.query("SELECT * FROM tidegate_formats") == [("notes", 2)]

    def test_a_newer_one_is_refused(self, open_database):
        newer = open_database(NOTES_V2)
        with pytest.raises(StoreFormatError, match=r"version 2.* up to 1\. Upgrade tidegate"):
            open_database(NOTES)
        assert newer.query("SELECT * FROM tidegate_formats") == [("notes", 2)]

    def test_an_older_worker_stops_writing_once_a_newer_one_has_migrated(self, database, open_database):
        newer = open_database(NOTES_V2)
        with pytest.raises(StoreFormatError, match="Upgrade tidegate"):
            add(database, "stale")
        assert ids(newer) == []

    def test_a_migration_waits_for_writers(self, database, open_database):
        with held(database.write("notes")), pytest.raises(StoreBusyError):
            open_database(Format("notes", [*NOTES.steps, ["CREATE TABLE extra (id TEXT)"]]), timeout=1)

    def test_a_failed_migration_changes_nothing(self, database, open_database):
        with pytest.raises(StoreError):
            open_database(Format("notes", [*NOTES_V2.steps, ["DROP TABLE missing"]]))
        assert database.query("SELECT * FROM tidegate_formats") == [("notes", 1)]
        assert open_database(NOTES_V2).query("SELECT title FROM notes") == []

    def test_a_damaged_version_is_refused(self, database, open_database):
        with database.write("notes") as session:
            session.execute("UPDATE tidegate_formats SET version = -1")
        with pytest.raises(StoreDamagedError, match="format version"):
            open_database()

    def test_a_missing_table_is_damage(self, database):
        with database.write("notes") as session:
            session.execute("DROP TABLE notes")
        with pytest.raises(StoreDamagedError, match="backup"):
            ids(database)

    def test_many_workers_create_two_kinds_of_store_at_once(self, open_database):
        tags = Format("tags", [["CREATE TABLE tags (id TEXT)"], ["INSERT INTO tags VALUES ('once')"]])
        in_forks(lambda number: open_database(tags) if number % 2 else add(open_database(NOTES_V2), str(number)), 12)
        database = open_database(tags)
        assert sorted(database.query("SELECT * FROM tidegate_formats")) == [("notes", 2), ("tags", 2)]
        assert database.query("SELECT id FROM tags") == [("once",)]
        assert len(ids(database)) == 6

    def test_many_workers_upgrade_at_once(self, database, open_database):
        add(database, "counter")
        counting = Format("notes", [*NOTES.steps, ["UPDATE notes SET count = count + 1"]])
        in_forks(lambda _: open_database(counting), 8)
        assert database.query("SELECT count FROM notes") == [(1,)]
