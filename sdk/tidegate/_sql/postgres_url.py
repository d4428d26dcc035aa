"""Reads a PostgreSQL URL as libpq or SQLAlchemy writes it. No error quotes what could be part of a password."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict

from tidegate._errors import ConfigurationError

# As in libpq, a ? before the first @ is part of the password.
_URL = re.compile(r"postgres(?:ql)?(?:\+\w+)?://(?P<address>(?:[^@/]*@)?[^?]*)(?:\?(?P<query>.*))?", re.DOTALL)
_HOST_AND_PORT = re.compile(r"([\w.-]+)(?::|%3[Aa])(\d+)")

# Parameters of asyncpg, pg8000 and psycopg. These have another name in libpq,
_RENAMED = {"ssl": "sslmode", "timeout": "connect_timeout", "database": "dbname"}
# and these tune only the driver itself. Any other may bear on security, so it is refused.
_IGNORED = {
    "async_fallback",
    "command_timeout",
    "max_cacheable_statement_size",
    "max_cached_statement_lifetime",
    "prepare_threshold",
    "prepared_statement_cache_size",
    "statement_cache_size",
    "tcp_keepalive",
}
_SSL_MODES = {"true": "require", "false": "disable"}


def connection_settings(url: str, timeout: float) -> dict[str, Any]:
    """The arguments of `psycopg.connect` for a URL, a SQLAlchemy URL or libpq's `key=value` pairs."""
    url = _for_libpq(url.strip())
    settings: dict[str, Any] = {}
    with suppress(psycopg.Error, UnicodeError):
        settings = conninfo_to_dict(url)
    if "\0" in url or not (settings or url == "postgresql://") or _is_misread(url, settings):
        raise ConfigurationError(
            "The PostgreSQL URL is malformed. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "and percent-encode characters such as @, / and % in the password."
        )
    hosts = settings.get("host", "").count(",") + 1
    defaults = {
        "connect_timeout": max(2, int(timeout / hosts)),  # for each host; libpq takes no less than 2
        "keepalives_idle": 60,  # gateways drop a quiet connection without telling either end
        "fallback_application_name": "tidegate",
    }
    return defaults | settings | {"client_encoding": "UTF8"}


def _for_libpq(url: str) -> str:
    parts = _URL.fullmatch(url)
    if parts is None:
        return url
    query = "&".join(_translated(parts["query"] or ""))
    return f"postgresql://{parts['address']}{query and '?'}{query}"


def _translated(query: str) -> Iterator[str]:
    """Each parameter under libpq's name for it. Values stay percent-encoded."""
    known = {option.keyword.decode() for option in pq.Conninfo.parse(b"")} | {"requiressl"}
    parameters = [parameter.partition("=") for parameter in query.split("&") if parameter]
    given = {unquote(name) for name, _, _ in parameters}
    servers = []
    for encoded, equals, value in parameters:
        name = unquote(encoded)
        if name == "host" and (server := _HOST_AND_PORT.fullmatch(value)):  # SQLAlchemy repeats host=NAME:PORT
            servers.append(server.groups())
        elif name == "options":
            yield f"options={value.replace('+', '%20')}"
        elif name in known or not equals or (name, value) == ("ssl", "true"):  # libpq judges these itself
            yield f"{encoded}{equals}{value}"
        elif name in _RENAMED:
            if _RENAMED[name] in given:
                raise ConfigurationError(f"The PostgreSQL URL has both {name}= and {_RENAMED[name]}=. Remove one.")
            yield f"{_RENAMED[name]}={_SSL_MODES.get(value.lower(), value) if name == 'ssl' else value}"
        elif name not in _IGNORED:
            raise _unknown_parameter(name, query)
    if servers:
        hosts, ports = map(",".join, zip(*servers, strict=True))
        yield f"host={hosts}&port={ports}"


def _unknown_parameter(name: str, query: str) -> ConfigurationError:
    # After a bare & or ?, the rest of a password looks like a parameter.
    is_safe = re.fullmatch(r"[\w.-]{1,40}", name) and not re.search(r"@|pass|pwd|secret", unquote(query), re.IGNORECASE)
    return ConfigurationError(
        f"The PostgreSQL URL has a parameter{f', {name},' if is_safe else ''} that libpq does not know. Remove it or "
        "use libpq's, such as sslmode= or host=, and percent-encode any ? or & in the password."
    )


def _is_misread(url: str, settings: dict[str, Any]) -> bool:
    """Whether a bare @ or / has moved part of the password into a field that goes to DNS and to psycopg's log."""
    return (
        "@" in settings.get("host", "")[1:]  # a leading @ names an abstract socket
        or not re.fullmatch(r"[\d,]*", settings.get("port", ""))
        or re.match(r"\w+://[^/]*/[^?]*@", url) is not None
    )
