"""A database's URL, taken apart so that its password is never shown."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from mcp_cron.stores.errors import unreadable_url

SECRETS = frozenset({"password", "sslpassword", "oauth_client_secret"})
# With an @ anywhere but at the end of the user's part or in the parameters, libpq could take a
# piece of the password for a host or a database, and name it in an error.
UNAMBIGUOUS = re.compile(r"([^@/?]*@)?[^@/]*(/[^@?]*(\?.*)?)?")


@dataclass(frozen=True)
class Address:
    location: str
    parameters: dict[str, Any] = field(repr=False)


def parse_address(url: str) -> Address:
    rest = url.partition("://")[2]
    if UNAMBIGUOUS.fullmatch(rest):
        with suppress(psycopg.Error, UnicodeError):  # their messages quote the URL
            parameters: dict[str, Any] = conninfo_to_dict(f"postgresql://{rest}")
            if not _has_stray_password(parameters):
                return Address(_location(parameters), parameters)
    raise unreadable_url()


def _has_stray_password(parameters: dict[str, Any]) -> bool:
    """As in `user:password/database`, with no host, or `/database&password=...`."""
    shown = " ".join(value for name, value in parameters.items() if name not in SECRETS)
    return "password=" in shown.lower() or not re.fullmatch(r"[\d,]*", parameters.get("port", ""))


def _location(parameters: dict[str, Any]) -> str:
    user, host, port, database = (
        parameters.get(name, "") for name in ("user", "host", "port", "dbname")
    )
    user = user and f"{user}@"
    if re.fullmatch(r"[\w.-]+", host):
        return f"postgresql://{user}{host}{port and f':{port}'}/{database}"
    query = "&".join(
        f"{name}={parameters[name]}" for name in ("host", "port") if name in parameters
    )
    return f"postgresql://{user}/{database}{query and f'?{query}'}"
