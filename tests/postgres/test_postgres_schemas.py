"""A schema of our own, and the rights that it takes."""

from contextlib import closing

import pytest
from psycopg import sql
from psycopg.conninfo import make_conninfo

from tests.sql.helpers import NOTES, NOTES_V2, add, ids
from tidegate._errors import ConfigurationError, StoreFormatError, StoreUnavailableError
from tidegate._sql.postgres import PostgresDatabase


def opened(url, schema, tables=NOTES):
    return closing(PostgresDatabase(url, tables, schema=schema, timeout=30))


def tables_in(admin, schema):
    return {name for (name,) in admin.execute("SELECT tablename FROM pg_tables WHERE schemaname = %s", [schema])}


def test_any_name_is_taken_literally(open_database, postgres_schema, admin):
    name = f"""{postgres_schema} É"', public; --?%"""
    try:
        add(open_database(schema=name), "note")
        assert tables_in(admin, name) == {"notes", "tidegate_formats"}
        assert ids(open_database()) == []
    finally:
        admin.execute(sql.SQL("DROP SCHEMA IF EXISTS {} CASCADE").format(sql.Identifier(name)))


@pytest.mark.parametrize("name", ["", "é" * 32, "pg_temp", "$user", "a\0b", "\ud800", None], ids=ascii)
def test_a_name_that_postgres_would_misread_is_refused(open_database, name):
    with pytest.raises(ConfigurationError, match="schema="):
        open_database(schema=name)


@pytest.mark.parametrize("table", ["notes", "checkpoints"])
def test_another_programs_schema_is_left_untouched(open_database, postgres_schema, admin, table):
    admin.execute(f"CREATE SCHEMA {postgres_schema} CREATE TABLE {table} (id int)")
    with pytest.raises(StoreFormatError, match="another program's"):
        open_database()
    assert tables_in(admin, postgres_schema) == {table}


def test_a_read_only_connection_reads_and_says_why_it_cannot_write(open_database, postgres_url):
    add(open_database(), "note")
    replica = open_database(make_conninfo(postgres_url, options="-c default_transaction_read_only=on"))
    assert ids(replica) == ["note"]
    with pytest.raises(StoreUnavailableError, match="read-only"):
        add(replica, "more")


def test_a_current_schema_needs_no_right_to_create(server):
    with opened(server.url(), "granted"):
        server.run("CREATE ROLE worker LOGIN PASSWORD 'x'")
    with pytest.raises(ConfigurationError, match="USAGE"):
        opened(server.url("worker", "x"), "granted")
    server.run(
        "GRANT USAGE ON SCHEMA granted TO worker",
        "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA granted TO worker",
    )
    with opened(server.url("worker", "x"), "granted") as database:
        add(database, "note")
        with pytest.raises(StoreUnavailableError, match="lacks a right"):
            opened(server.url("worker", "x"), "granted", NOTES_V2)
        assert ids(database) == ["note"]


def test_an_empty_schema_made_for_the_role_is_enough(server):
    server.run("CREATE ROLE tenant LOGIN PASSWORD 'x'")
    with pytest.raises(StoreUnavailableError, match="lacks a right"):
        opened(server.url("tenant", "x"), "prepared")
    server.run("CREATE SCHEMA prepared AUTHORIZATION tenant")
    with opened(server.url("tenant", "x"), "prepared") as database:
        assert ids(database) == []


def test_a_database_that_cannot_hold_all_text_is_refused(server):
    server.run("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
    with pytest.raises(ConfigurationError, match="UTF8"):
        opened(server.url(database="latin"), "tidegate")
