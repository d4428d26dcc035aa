"""A small format, and ways to run things in other processes and to read everything that an error shows."""

import multiprocessing
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from tidegate._sql.database import Format

_CREATE = ["CREATE TABLE notes (id TEXT PRIMARY KEY, body BYTEA, count BIGINT NOT NULL DEFAULT 0)"]
_ADD_TITLE = ["ALTER TABLE notes ADD COLUMN title TEXT", "UPDATE notes SET title = upper(id)"]

NOTES = Format("notes", [_CREATE])
NOTES_V2 = Format("notes", [_CREATE, _ADD_TITLE])


def add(database, note_id, body=None):
    with database.write("notes") as session:
        session.execute("INSERT INTO notes (id, body) VALUES (?, ?)", (note_id, body))


def ids(database):
    return sorted(note_id for (note_id,) in database.query("SELECT id FROM notes"))


def increment(database, times):
    """Reads and then writes, so that it loses updates unless writers take turns."""
    for _ in range(times):
        with database.write("counter") as session:
            [(count,)] = session.execute("SELECT count FROM notes WHERE id = 'counter'")
            session.execute("UPDATE notes SET count = ? WHERE id = 'counter'", (count + 1,))


@contextmanager
def held(transaction):
    """Keep a transaction open on another thread."""
    entered, done = Event(), Event()

    def hold():
        with transaction as session:
            session.execute("SELECT 1 FROM tidegate_formats")
            entered.set()
            done.wait()

    with ThreadPoolExecutor(1) as executor:
        holding = executor.submit(hold)
        try:
            assert entered.wait(30)
            yield
        finally:
            done.set()
        holding.result()


def in_forks(function, count=1):
    """Call `function(number)` in forked processes that start together."""
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(count)

    def run(number):
        barrier.wait(30)
        function(number)

    workers = [context.Process(target=run, args=(number,), daemon=True) for number in range(count)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(60)
    assert [worker.exitcode for worker in workers] == [0] * count


def shown_by(error):
    """All that an error tracker could print, including a context that `from None` hides."""
    if error is None:
        return ""
    own = repr(error) + "".join(traceback.format_exception_only(error))
    return own + shown_by(error.__cause__) + shown_by(error.__context__)
