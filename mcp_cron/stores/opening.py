"""Finding and opening the store at a location, which is a folder or a database's URL.

A URL is taken apart with no driver, since `install` and `doctor` keep its password out of sight
without the `postgres` extra. A store is imported only when it is opened.
"""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from mcp_cron.errors import CronError, needs_extra

if TYPE_CHECKING:
    from mcp_cron.stores.base import Store

_URL = re.compile(
    r"(?P<scheme>postgres(?:ql)?://)"
    r"(?:(?P<user>[^:@/]*)(?::(?P<password>[^?]*|[^/]*))?@)?"
    r"(?P<place>[^?]*)(?:\?(?P<query>.*))?",
    re.IGNORECASE | re.DOTALL,
)
# Taken for a folder, one of these would put its password in a folder's name and in messages.
_MEANT_FOR_A_DATABASE = re.compile(r"\w\w://|^\W*postgres(ql)?(:|//)|\bpassword\s*=", re.IGNORECASE)
# Where a port should be, because the host was left out, or in a mistyped parameter.
_STRAY_PASSWORD = re.compile(r"^[^/?\[]*:\d*[^\d,/?]|password=", re.IGNORECASE)
_OTHER_SECRETS = ("sslpassword=", "oauth_client_secret=")


@dataclass(frozen=True)
class DatabaseUrl:
    """The parts of a postgresql:// URL, still percent-encoded."""

    scheme: str
    user: str
    place: str  # the host, port and database
    settings: list[str]  # the parameters that hold no secret, each as name=value
    password: str = field(repr=False)
    has_other_secret: bool

    def with_settings(self, settings: list[str]) -> str:
        """The URL with these parameters, and no secret."""
        bare = self.scheme + (f"{self.user}@" if self.user else "") + self.place
        return f"{bare}?{'&'.join(settings)}" if settings else bare

    def check(self) -> None:
        """Refuse a URL that seems to have a password in a part that gets shown."""
        if _STRAY_PASSWORD.search("?".join([self.place, *self.settings])):
            raise unreadable_url()


def unreadable_url() -> CronError:
    """The error for a malformed database URL. It never shows the URL."""
    return CronError(
        "invalid_argument",
        "The store's URL cannot be read; it is not shown, as it may hold a password. Write it as "
        "postgresql://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=require, with libpq's parameters "
        "only. Within a part, write @ as %40, / as %2F, ? as %3F, & as %26, = as %3D, % as %25 "
        "and a space as %20.",
    )


def database_url(location: str) -> DatabaseUrl | None:
    """Take a `--store` value apart, or give None if it is not a postgresql:// URL."""
    found = _URL.fullmatch(location.strip())
    if found is None:
        return None
    password, settings, has_other_secret = found["password"] or "", [], False
    for setting in (found["query"] or "").split("&"):
        if setting.startswith("password="):
            password = setting.removeprefix("password=")
        elif setting.startswith(_OTHER_SECRETS):
            has_other_secret = True
        elif setting:
            settings.append(setting)
    user = found["user"] or ""
    return DatabaseUrl(found["scheme"], user, found["place"], settings, password, has_other_secret)


def is_database(location: str) -> bool:
    """Whether a `--store` value names a database. Otherwise it is a folder, or is refused."""
    if database_url(location):
        return True
    if _MEANT_FOR_A_DATABASE.search(location):
        raise CronError("invalid_argument", "--store takes a folder or a postgresql:// URL.")
    return False


def default_store() -> str:
    """The folder to use when no `--store` is given."""
    from platformdirs import user_data_dir

    if sys.platform == "win32":
        return str(next(iter(windows_stores()), Path.home() / ".mcp-cron"))
    return user_data_dir("mcp-cron", appauthor=False)


def windows_stores() -> list[Path]:
    """The default stores that exist on Windows, the preferred one first.

    What the packaged Claude Desktop and its servers write to AppData is redirected to a private
    copy, which the runner does not see. So a new store goes in the home folder, and one that was
    made in that copy is used by its real path.
    """
    from platformdirs import user_data_dir

    in_app_data = Path(user_data_dir("mcp-cron", appauthor=False))
    private = in_app_data.parent.glob("Packages/Claude_*/LocalCache/Local/mcp-cron")
    folders = [Path.home() / ".mcp-cron", in_app_data, *sorted(private)]
    used = (folder.resolve() for folder in folders if any(folder.glob("state*.json")))
    return list(dict.fromkeys(used))


def folder_for(location: str) -> Path:
    """Where this machine keeps a store's files. A database's, such as logs, go in the default."""
    return Path(default_store() if is_database(location) else location).expanduser().absolute()


def open_store(location: str) -> "Store":
    """The store at a folder or a database's URL.

    It touches nothing yet, so a server starts even when its store is in trouble.
    """
    if not is_database(location):
        from mcp_cron.stores.folder.store import FolderStore

        return FolderStore(folder_for(location))
    try:
        from mcp_cron.stores.postgres.store import PostgresStore
    except ImportError as error:
        message = f"A postgresql:// store {needs_extra('postgres')} ({error})"
        raise CronError("store_unavailable", message) from None
    return PostgresStore(location.strip())
