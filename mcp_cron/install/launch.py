"""How another program starts this installation: a host, a hook or a service manager."""

import hashlib
import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from platformdirs import user_config_path

from mcp_cron.agenda.identity import DEFAULT_IDENTITY
from mcp_cron.errors import CronError
from mcp_cron.install.files import write_file
from mcp_cron.stores.opening import database_url, default_store, is_database

NAME = "mcp-cron"
TOKEN_VARIABLE = "MCP_CRON_TOKEN"


def own_command() -> list[str]:
    """The words that start this installation.

    Never looked up on PATH, where another project's `mcp-cron` may come first.
    """
    if any((folder / "CACHEDIR.TAG").exists() for folder in Path(sys.prefix).resolve().parents):
        raise CronError(
            "not_allowed",
            f"This copy runs from a cache ({sys.prefix}), as under `uvx` or `pipx run`, and would "
            "be gone when the cache is cleaned. Install it with `uv tool install` or "
            "`pipx install`, then repeat this command.",
        )
    script = shutil.which(Path(sys.argv[0]).absolute().with_name(NAME).as_posix())
    # -P keeps the project that a host was opened in off the import path.
    return [str(Path(script))] if script else [sys.executable, "-P", "-m", "mcp_cron"]


def shell_line(words: list[str]) -> str:
    """A command for the user to paste into their terminal."""
    if sys.platform == "win32":
        from subprocess import list2cmdline

        return list2cmdline(words)
    return shlex.join(words)


def flag_value(words: list[str], flag: str) -> str | None:
    """What a command line gives for one of our flags. The words after `--` are the agent's."""
    own = words[: words.index("--")] if "--" in words else words
    for word, following in zip(own, [*own[1:], None], strict=False):
        name, equals, value = word.partition("=")
        if name == flag:
            return value if equals else following
    return None


def without_flags(words: Iterable[str], flags: Collection[str]) -> list[str]:
    """The command line without these flags and their values."""
    kept, remaining = [], iter(words)
    for word in remaining:
        if word in flags:
            next(remaining, None)
        elif word.partition("=")[0] not in flags:
            kept.append(word)
    return kept


def is_same_store(one: str, other: str) -> bool:
    """Whether two `--store` values name one store."""

    def place(store: str) -> str:
        if url := database_url(store):
            return url.place.replace(":5432/", "/")
        return os.path.realpath(os.path.expanduser(store))  # noqa: PTH111

    return place(one) == place(other)


def endpoint(url: str) -> str:
    """The MCP endpoint of a server that is given by its address alone, or in full."""
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in parts.netloc:
        raise CronError(
            "invalid_argument",
            "--url takes an address such as https://cron.example.com/mcp, with no user or "
            "password. The token goes in MCP_CRON_TOKEN.",
        )
    return parts._replace(path=parts.path.rstrip("/") or "/mcp").geturl()


def server_token() -> str:
    """The token for a server, from the environment. It is empty if none is set."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise CronError("invalid_argument", f"{TOKEN_VARIABLE} must hold the token alone.")
    return token


@dataclass(frozen=True)
class StoreAddress:
    """A `--store` value that means the same in any folder and can be shown to anyone.

    A database's password moves to a private file, which the URL names as its `passfile`. So it
    is in no configuration, unit or process list.
    """

    text: str
    passfile: Path | None = None
    password: str = ""

    @classmethod
    def of(cls, store: str) -> "StoreAddress":
        url = database_url(store) if is_database(store) else None
        if url is None:
            return cls(os.path.normpath(Path(store).expanduser().absolute()))
        if url.has_other_secret:
            message = "Move the URL's secret to ~/.pg_service.conf, and name it with ?service=."
            raise CronError("invalid_argument", message)
        url.check()
        if not url.password:
            return cls(store.strip())
        parts = [url.with_settings([]), *url.settings]
        name = hashlib.sha256("&".join(parts).encode()).hexdigest()[:16]
        passfile = user_config_path(NAME, appauthor=False) / f"{name}.pgpass"
        settings = [*url.settings, f"passfile={quote(str(passfile))}"]
        return cls(url.with_settings(settings), passfile, unquote(url.password))

    def save_password(self) -> None:
        if self.passfile:
            write_passfile(self.passfile, self.password)


def write_passfile(file: Path, password: str) -> None:
    """Write a private file from which libpq takes this password."""
    escaped = re.sub(r"[\\:]", r"\\\g<0>", password)
    write_file(file, f"*:*:*:*:{escaped}\n".encode())


def flags_for_notices(store: str, identity: str) -> list[str]:
    """What a command in a notice needs. A database's address does not belong there."""
    return store_flags(StoreAddress.of(default_store() if is_database(store) else store), identity)


def store_flags(address: StoreAddress, identity: str) -> list[str]:
    """What a suggested command needs to reach this store and identity."""
    lacks_password = address.passfile and not address.passfile.exists()
    store = "YOUR_DATABASE_URL" if lacks_password else address.text
    flags = [] if store == default_store() else ["--store", store]
    return flags if identity == DEFAULT_IDENTITY else [*flags, "--identity", identity]
