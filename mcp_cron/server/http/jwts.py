"""JWTs from an organisation's issuer, and the metadata that leads a client to that issuer."""

import logging
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import inf
from typing import Any, NoReturn
from urllib.parse import urlsplit

import anyio
import httpx2
import jwt
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response

from mcp_cron.agenda.identity import is_identity
from mcp_cron.errors import CronError
from mcp_cron.server.http.auth import InsufficientScopeError, TokenGrant
from mcp_cron.server.http.logs import fields

log = logging.getLogger(__name__)

METADATA_PATH = "/.well-known/oauth-protected-resource"
# None with a shared secret: whoever can read the published keys could sign with one.
ALGORITHMS = (
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
)
REFRESH_SECONDS = 300
REFETCH_SECONDS = 2  # at the most often, however many tokens name an unknown key
FETCH_SECONDS = 10
EARLY_SECONDS = 60  # by which the issuer's clock may be ahead of ours

Jwk = dict[str, Any]


class IssuerKeys:
    """The keys that an issuer signs with.

    While the issuer cannot be reached, the keys that it last published stay good.
    """

    def __init__(self, issuer: str, jwks_url: str | None) -> None:
        self._issuer = issuer
        self._jwks_url = jwks_url
        self._keys: list[Jwk] = []
        self._failing = False
        self._fetched_at = -inf
        self._fetching = anyio.Lock()

    async def named(self, key_id: str | None) -> list[Jwk]:
        """The keys with this id, or with none, all. An unknown id causes a fetch."""
        if not self._matching(key_id):
            await self._refresh()
        found = self._matching(key_id)
        if self._failing and not found:
            raise CronError("store_unavailable", "The issuer's keys cannot be fetched.")
        return found

    def _matching(self, key_id: str | None) -> list[Jwk]:
        return [key for key in self._keys if key_id in (None, key.get("kid"))]

    async def watch(self) -> NoReturn:
        """Keep fetching the keys, so that one that the issuer has withdrawn stops working."""
        while True:
            await self._refresh()
            await anyio.sleep(REFRESH_SECONDS)

    async def _refresh(self) -> None:
        async with self._fetching:
            if time.monotonic() - self._fetched_at < REFETCH_SECONDS:
                return
            try:
                with anyio.fail_after(FETCH_SECONDS):
                    self._keys, self._failing = await self._fetch(), False
            except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError, ValueError) as error:
                cause = str(error).partition("\n")[0] or type(error).__name__
                log.error("cannot fetch the issuer's keys", extra=fields(cause=cause))
                self._failing = True
            self._fetched_at = time.monotonic()

    async def _fetch(self) -> list[Jwk]:
        async with httpx2.AsyncClient(timeout=FETCH_SECONDS) as http:
            response = await http.get(self._jwks_url or await self._discover(http))
        match response.raise_for_status().json():
            case {"keys": list(keys)}:
                return [key for key in keys if isinstance(key, dict) and key.get("use") != "enc"]
        raise ValueError(f"{response.url} is not a JSON Web Key Set")

    async def _discover(self, http: httpx2.AsyncClient) -> str:
        for url in _metadata_urls(self._issuer):
            response = await http.get(url)
            with suppress(ValueError):  # some answer any path with a web page
                match response.json():
                    case {"issuer": self._issuer, "jwks_uri": str(found)}:
                        return found
        raise ValueError(
            f"no metadata names exactly the issuer {self._issuer}. Check it, or give --jwks-url"
        )


def _metadata_urls(issuer: str) -> Iterator[str]:
    """Where OpenID Connect and RFC 8414 put an issuer's description."""
    url = urlsplit(issuer.rstrip("/"))
    yield f"{url.geturl()}/.well-known/openid-configuration"
    yield url._replace(path=f"/.well-known/oauth-authorization-server{url.path}").geturl()


class Jwts:
    """Checks the JWTs of one issuer, for one audience."""

    def __init__(
        self, issuer: str, audience: str, jwks_url: str | None, scopes: Sequence[str] = ()
    ) -> None:
        self._issuer = issuer
        self._audience = audience
        self._scopes = scopes
        self.keys = IssuerKeys(issuer, jwks_url)

    async def verify(self, token: str) -> TokenGrant | None:
        """What the token is good for, or None if it is not valid."""
        try:
            header = jwt.get_unverified_header(token)
        except jwt.PyJWTError:
            return None
        if (algorithm := header.get("alg")) not in ALGORITHMS:
            return None
        for key in await self.keys.named(header.get("kid")):
            if key.get("alg", algorithm) == algorithm:
                with suppress(jwt.PyJWTError):
                    return self._grant(token, jwt.PyJWK(key, algorithm))
        return None

    def _grant(self, token: str, key: jwt.PyJWK) -> TokenGrant | None:
        claims = jwt.decode(
            token,
            key,
            ALGORITHMS,
            options={"require": ["exp", "sub"]},
            audience=_spellings_of(self._audience),
            issuer=self._issuer,
            leeway=EARLY_SECONDS,
        )
        identity, expires_at = claims["sub"], int(claims["exp"])
        if not is_identity(identity) or expires_at <= time.time():  # the leeway is not for this
            return None
        if lacking := [scope for scope in self._scopes if not _has_scope(claims, scope)]:
            raise InsufficientScopeError(f"The token lacks the scope {', '.join(lacking)}.")
        return TokenGrant(identity, expires_at=expires_at)

    async def metadata(self, request: Request) -> Response:
        """Answer with the resource's metadata, as in RFC 9728.

        A client asks the issuer for a token whose audience is the `resource`.
        """
        is_url = self._audience.startswith(("https://", "http://"))
        asked_about = _origin_of(request) + request.path_params["resource"]
        return JSONResponse(
            {
                "resource": self._audience if is_url else asked_about,
                "resource_name": "mcp-cron",
                "authorization_servers": [self._issuer],
                "bearer_methods_supported": ["header"],
                **({"scopes_supported": self._scopes} if self._scopes else {}),
            }
        )

    def hints(self, request: HTTPConnection) -> dict[str, str]:
        """The parameters of `WWW-Authenticate` that lead a client to the metadata."""
        path = request.url.path if request.url.path in ("/mcp", "/sse") else ""
        hints = {"resource_metadata": f"{_origin_of(request)}{METADATA_PATH}{path}"}
        return hints | {"scope": " ".join(self._scopes)} if self._scopes else hints


def _spellings_of(audience: str) -> list[str]:
    """What `aud` may hold. Entra names one API by its client id, or by api:// and that id."""
    client_id = audience.removeprefix("api://")
    if re.fullmatch(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", client_id):
        return [audience, client_id.lower(), f"api://{client_id.lower()}"]
    return [audience]


def _has_scope(claims: dict[str, Any], scope: str) -> bool:
    """Whether a token was granted a scope.

    RFC 9068 has `scope`, a string. Some issuers have `scp` instead, and some a list. A client asks
    Entra for a scope under the API's URI, and `scp` then holds only the name after that URI.
    """
    granted = claims.get("scope") or claims.get("scp")
    scopes = granted if isinstance(granted, list) else str(granted or "").split()
    if "://" in scope and not claims.get("scope"):
        return scope in scopes or scope.rpartition("/")[2] in scopes
    return scope in scopes


def _origin_of(request: HTTPConnection) -> str:
    return f"{request.url.scheme}://{request.url.netloc}"
