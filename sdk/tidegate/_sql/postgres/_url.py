"""Reads a connection URL without ever repeating a part of it."""

import re
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from tidegate._errors import ConfigurationError

_SQLALCHEMY_DRIVER = re.compile(r"^(postgres(?:ql)?)\+\w+://")


def connection_settings(url: str, timeout: float) -> dict[str, Any]:
    """The arguments of `psycopg.connect` for a URL, a SQLAlchemy URL or libpq's `key=value` pairs."""
    url = _SQLALCHEMY_DRIVER.sub(r"\1://", url.strip())
    settings: dict[str, Any] = {}
    with suppress(psycopg.Error, UnicodeError):
        settings = conninfo_to_dict(url)
    if "\0" in url or not (settings or url in ("postgresql://", "postgres://")) or _is_misread(url, settings):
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


def _is_misread(url: str, settings: dict[str, Any]) -> bool:
    """Whether a bare @ or / has moved part of the password into a field that goes to DNS and to psycopg's log."""
    return (
        "@" in settings.get("host", "")[1:]  # a leading @ names an abstract socket
        or not re.fullmatch(r"[\d,]*", settings.get("port", ""))
        or re.match(r"\w+://[^/]*/[^?]*@", url) is not None
    )
