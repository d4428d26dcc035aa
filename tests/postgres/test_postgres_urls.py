"""URLs as people write them, and the password that nothing may show."""

import logging
import socket
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from psycopg_pool import ConnectionPool

from tests.postgres.server import PASSWORD
from tests.sql.helpers import NOTES, ids, shown_by
from tidegate._errors import ConfigurationError, StoreUnavailableError
from tidegate._sql.postgres import PostgresDatabase
from tidegate._sql.postgres_url import connection_settings

awkward_passwords = st.text("@/:?#%&=,[] '\\1a", min_size=1, max_size=5).map("hunter{}hunter".format)


@pytest.fixture(autouse=True)
def no_log_shows_a_password(caplog):
    for name in (None, "psycopg", "psycopg.pool"):
        caplog.set_level(logging.DEBUG, name)
    yield
    for record in caplog.get_records("call"):
        assert "hunter" not in record.getMessage()
        assert PASSWORD not in record.getMessage()


def failure_of(url, error, match):
    with pytest.raises(error, match=match) as caught:
        PostgresDatabase(url, NOTES, schema="urls", timeout=30)
    return shown_by(caught.value)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "hunter2",
        "postgresql:/ann:hunter2@127.0.0.1/db",
        "mysql://ann:hunter2@127.0.0.1/db",
        "postgresql://ann:hunter2%zz@127.0.0.1/db",
        "postgresql://ann:my@hunter2@127.0.0.1/db",
        "postgresql://ann:12/hunter2@127.0.0.1/db",
        "postgresql://ann:hunter2/db",
        "postgresql://ann:hunter2@[::1/db",
        "postgresql://ann:hunter2@127.0.0.1/db?nonsense=1",
        "postgresql://ann:hunter2\0@127.0.0.1/db",
        "postgresql://ann:hunter2\ud800@127.0.0.1/db",
        "postgresql://ann:hunter2%ff@127.0.0.1/db",
        "host=127.0.0.1 password=my hunter2",
    ],
    ids=ascii,
)
def test_a_malformed_url_is_refused_and_not_repeated(url):
    with pytest.raises(ConfigurationError, match="percent-encode") as caught:
        connection_settings(url, 30)
    assert "hunter" not in shown_by(caught.value)


@given(awkward_passwords)
def test_a_bare_password_is_refused_or_stays_in_its_field(password):
    try:
        settings = connection_settings(f"postgresql://ann:{password}@127.0.0.1/db", 30)
    except ConfigurationError:
        return
    assert [key for key, value in settings.items() if "hunter" in str(value)] == ["password"]


@given(awkward_passwords)
def test_an_encoded_password_is_read_exactly(password):
    assert connection_settings(f"postgresql://ann:{quote(password, safe='')}@127.0.0.1/db", 30)["password"] == password


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://postgres:{password}@127.0.0.1:{port}/postgres\n",
        "postgres://127.0.0.1:{port}?user=postgres&password={password}",
        "postgresql+psycopg://postgres:{password}@127.0.0.1:{port}/postgres",
        "postgresql+asyncpg://postgres:{password}@127.0.0.1:{port}/postgres?ssl=disable",
        "postgresql+asyncpg://postgres:{password}@127.0.0.1:{port}?prepared_statement_cache_size=0&timeout=20",
        "postgresql+psycopg2://postgres:{password}@/postgres?host=127.0.0.1:{port}&options=-c+work_mem%3D8MB",
        "postgresql+pg8000://postgres:{password}@127.0.0.1:{port}?database=postgres&tcp_keepalive=True",
        "host=127.0.0.1 port={port} user=postgres password={password}",
    ],
)
def test_every_usual_form_connects(server, form):
    database = PostgresDatabase(form.format(password=PASSWORD, port=server.port), NOTES, schema="urls", timeout=30)
    assert ids(database) == []
    assert PASSWORD not in repr(database) + repr(vars(database)) + repr(vars(database._pool))
    database.close()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("ssl=verify-full", {"sslmode": "verify-full"}),
        ("ssl=true", {"sslmode": "require"}),
        ("ssl=True", {"sslmode": "require"}),
        ("ssl=false", {"sslmode": "disable"}),
        ("ssl=true&sslmode=verify-ca", {"sslmode": "verify-ca"}),
        ("timeout=7", {"connect_timeout": "7"}),
        ("host=first:5433&host=second%3A5434", {"host": "first,second", "port": "5433,5434"}),
        ("host=/cloudsql/project:region:7", {"host": "/cloudsql/project:region:7"}),
        ("password=a+b%26c", {"password": "a+b&c"}),
    ],
)
def test_another_drivers_parameters_keep_their_meaning(query, expected):
    assert connection_settings(f"postgresql+asyncpg://ann:a?b@/db?{query}", 30).items() >= expected.items()


def test_tls_that_another_driver_requires_is_still_required(server):
    assert PASSWORD not in failure_of(server.url() + "?ssl=require", StoreUnavailableError, "TLS")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("ssl_context=True", "parameter, ssl_context, that libpq does not know"),
        ("sslmode=require&pgbouncer=true", "parameter, pgbouncer, that"),
        ("password=my&hunter2=x", "a parameter that libpq does not know"),
        ("ssl=require&sslmode=disable", "both ssl= and sslmode="),
    ],
)
def test_a_parameter_that_cannot_be_obeyed_is_named(query, cause):
    with pytest.raises(ConfigurationError, match=cause) as caught:
        connection_settings(f"postgresql+pg8000://ann:hunter2@127.0.0.1/db?{query}", 30)
    assert "hunter" not in shown_by(caught.value)


@pytest.mark.parametrize(
    "form", ["postgresql://ann:{}@127.0.0.1/db", "postgresql://ann:1/?{}=@127.0.0.1", "postgresql:///db?password={}=1"]
)
@given(password=awkward_passwords)
def test_no_part_of_a_bare_password_is_named_as_a_parameter(form, password):
    try:
        connection_settings(form.format(password), 30)
    except ConfigurationError as error:
        shown = shown_by(error)
    else:
        shown = ""
    assert "hunter" not in shown


def test_a_silent_first_host_leaves_time_for_the_second(server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = server.url().replace("@", f"@127.0.0.1:{silent.getsockname()[1]},")
        database = PostgresDatabase(url, NOTES, schema="urls", timeout=5)
    assert ids(database) == []
    database.close()


def test_a_wrong_password(server):
    assert "hunter" not in failure_of(server.url(password="hunter2"), StoreUnavailableError, "password is wrong")


def test_a_missing_database(server):
    assert PASSWORD not in failure_of(server.url(database="missing"), StoreUnavailableError, "does not exist")


def test_a_closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"postgresql://ann:hunter2@127.0.0.1:{reserved.getsockname()[1]}/db"
        assert "hunter" not in failure_of(url, StoreUnavailableError, "cannot be reached")


def test_a_bad_option(server):
    assert PASSWORD not in failure_of(server.url() + "?sslmode=maybe", StoreUnavailableError, "options")


def test_a_users_pool_with_a_wrong_password(server):
    with (
        ConnectionPool(server.url(password="hunter2"), min_size=1, open=False) as pool,
        pytest.raises(StoreUnavailableError, match="Check the server") as caught,
    ):
        PostgresDatabase(pool, NOTES, schema="urls", timeout=0.3)
    assert "hunter" not in shown_by(caught.value)
