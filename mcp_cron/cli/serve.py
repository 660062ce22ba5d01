"""`mcp-cron serve`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from mcp_cron.cli.imports import models_built_on_use, quick_imports
from mcp_cron.cli.options import (
    Command,
    Sectioned,
    config_option,
    flag,
    identity_option,
    refuse_flags,
    shown_limit_options,
    store_option,
    with_options,
    workspace_option,
)
from mcp_cron.cli.serving import local_caller, open_service
from mcp_cron.install.launch import flags_for_notices
from mcp_cron.stores.opening import is_database

if TYPE_CHECKING:
    from mcp_cron.server.http.listener import HttpSettings

SCOPE = re.compile(r"[!#-\[\]-~]+")  # RFC 6749, section 3.3
http_flag = partial(flag, section="With --transport http")


def _web_address(_ctx: click.Context, _param: click.Parameter, value: str | None) -> str | None:
    if value is None:
        return None
    try:
        url = urlsplit(value.strip())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return value.strip()
    except ValueError:
        pass
    raise click.BadParameter("give a URL that begins with https://")


def _scopes(_ctx: click.Context, _param: click.Parameter, values: Sequence[str]) -> list[str]:
    scopes = [scope for value in values for scope in value.replace(",", " ").split()]
    if not all(map(SCOPE.fullmatch, scopes)) or (values and not scopes):
        raise click.BadParameter("a scope is printable ASCII, with no quote or backslash")
    return scopes


def _count(name: str, default: int, text: str) -> Callable[[Command], Command]:
    return http_flag(name, type=click.IntRange(min=1), default=default, metavar="N", help=text)


OPTIONS: dict[str, Callable[[Any], Any]] = {
    "host": http_flag(
        "--host", default="127.0.0.1", metavar="ADDRESS", help="The address to listen on."
    ),
    "port": http_flag(
        "--port",
        type=click.IntRange(0, 65535),
        default=8765,
        metavar="N",
        help="The port to listen on. 0 takes a free one.",
    ),
    "allow_host": http_flag(
        "--allow-host",
        multiple=True,
        metavar="NAME",
        help="A host name that clients use for this server. Repeatable.",
    ),
    "no_auth": http_flag(
        "--no-auth", is_flag=True, help="Ask for no token: everyone is --identity. Loopback only."
    ),
    "jwt_issuer": http_flag(
        "--jwt-issuer", callback=_web_address, metavar="URL", help="Accept this issuer's JWTs."
    ),
    "jwt_audience": http_flag(
        "--jwt-audience", metavar="TEXT", help="What a JWT's `aud` must hold."
    ),
    "jwt_scope": http_flag(
        "--jwt-scope",
        multiple=True,
        callback=_scopes,
        metavar="SCOPE",
        help="A scope that a JWT must have. Repeatable.",
    ),
    "jwks_url": http_flag(
        "--jwks-url",
        callback=_web_address,
        metavar="URL",
        help="The issuer's keys.  [default: from its metadata]",
    ),
    "max_streams": _count("--max-streams", 2500, "Most open streams for one identity."),
    "max_requests": _count("--max-requests", 6000, "Most requests a minute for one identity."),
    "max_hook_requests": _count("--max-hook-requests", 600, "Most calls a minute to one webhook."),
}


def http_options(command: Command) -> Command:
    """Add the options of an HTTP server to a command."""
    return with_options(command, list(OPTIONS.values()))


def http_settings(given: dict[str, Any]) -> "HttpSettings":
    """Check the HTTP options together, and give them as settings."""
    from mcp_cron.server.http.listener import HttpSettings

    host = given["host"].strip().strip("[]").lower()
    names = [name for value in given["allow_host"] for name in value.replace(",", " ").split()]
    allowed = [*map(_host_name, names), *([] if _is_loopback(host) else [host])]
    settings = replace(HttpSettings(**given), host=host, allow_host=allowed)
    jwt = (settings.jwt_issuer, settings.jwt_audience)
    if (any(jwt) or settings.jwks_url or settings.jwt_scope) and not all(jwt):
        raise click.UsageError("To accept JWTs, give both --jwt-issuer and --jwt-audience.")
    if settings.no_auth and settings.jwt_issuer:
        raise click.UsageError("Give --no-auth or --jwt-issuer, not both.")
    if settings.no_auth and not _is_loopback(host):
        raise click.UsageError(
            f"--no-auth is for loopback only: on {host}, whoever can reach the port could drive "
            "your agent. Leave it out, and make a token with `mcp-cron token add IDENTITY`."
        )
    return settings


def _host_name(value: str) -> str:
    from mcp_cron.server.http.refusals import authority_of

    authority = authority_of(value.removesuffix(":*")) or authority_of(f"[{value}]")
    if authority is None or "*" in authority.name:
        message = f"{value!r} is not one host's name, such as cron.example.com"
        raise click.BadParameter(message, param_hint="--allow-host")
    return authority.name


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@click.command("serve", cls=Sectioned)
@store_option
@identity_option
@workspace_option
@config_option
@shown_limit_options
@flag("--disabled", is_flag=True, help="Manage jobs, but start and hand out no runs.")
@flag(
    "--transport",
    type=click.Choice(["stdio", "http", "sse"], case_sensitive=False),
    default="stdio",
    help="http and sse are the same: each serves Streamable HTTP and SSE.",
)
@click.option("--extension", is_flag=True, hidden=True, help="A chat app's extension started it.")
@http_options
def serve_command(
    store: str, identity: str, workspace: Path | None, transport: str, **settings: Any
) -> None:
    """Serve MCP: on stdio to the agent that starts it, or over HTTP to many clients.

    \b
    Examples:
      mcp-cron serve
      mcp-cron serve --transport http --port 8765
    """
    for_http = {name: settings.pop(name) for name in OPTIONS}
    if transport == "stdio":
        refuse_flags(*OPTIONS, because="needs --transport http")
        with quick_imports(), models_built_on_use():
            from mcp_cron.server.stdio import serve_stdio

        caller, flags = local_caller(identity, workspace), flags_for_notices(store, identity)
        serve_stdio(open_service(store, own_identity=identity, **settings), caller, flags)

    refuse_flags("workspace", because="has no meaning over HTTP. For file triggers: --watch-root")
    with quick_imports():
        http = http_settings(for_http)
        from mcp_cron.server.http.app import serve_http

    service = open_service(store, **settings)
    service.one_of_many = is_database(store)
    serve_http(service, http, identity)
