"""Authentication and rate limits, and ending a request whose token expires or is revoked."""

import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from math import inf
from time import monotonic
from typing import NamedTuple, NoReturn
from weakref import WeakSet

import anyio
from anyio import to_thread
from anyio.lowlevel import checkpoint
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mcp_cron.errors import CronError
from mcp_cron.protocol import TURN_IN_TOKEN
from mcp_cron.server.concurrency_limits import in_lane
from mcp_cron.server.http.logs import fields
from mcp_cron.server.http.refusals import RateLimit, refusal, too_many, unavailable
from mcp_cron.service.tokens import PREFIX, Token, Tokens, digest_of

log = logging.getLogger(__name__)
GRANT = "mcp_cron.grant"  # its key in a request's scope
LAST_FRAMES = "mcp_cron.last_frames"  # likewise: a function of `revoked`, set by `prepare_close`
FAILURES_A_MINUTE = 600  # from one address, before 401 becomes 429
CLOSE_SECONDS = 0.5
STALL_SECONDS = 30.0  # for a client to read, once the buffers on the way to it are full
POLL_SECONDS = 0.5
# Catches a record that was deleted by hand, or a revocation that was cut short.
FULL_READ_SECONDS = 30.0
THREADS = 16


class TokenGrant(NamedTuple):
    """What a request's credential is good for."""

    identity: str
    token_id: str | None = None  # for one that can be revoked
    expires_at: float = inf  # in Unix time


Verifier = Callable[[str], Awaitable[TokenGrant | None]]
"""Takes the bearer token, or "". It raises `CronError` when it cannot tell just now."""

Hints = Callable[[HTTPConnection], dict[str, str]]
"""Gives the parameters of `WWW-Authenticate` that tell a client how to get a token."""


class InsufficientScopeError(Exception):
    """From a `Verifier`: the token is valid, but lacks a scope that this server requires."""


def grant_of(request: HTTPConnection) -> TokenGrant:
    grant: TokenGrant = request.scope[GRANT]
    return grant


def identity_of(request: HTTPConnection) -> str:
    """Whose request this is, on any route behind `Auth.guard`."""
    return grant_of(request).identity


def bearer_of(request: HTTPConnection) -> str:
    """The request's bearer token. It is empty if there is none."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def turn_of(request: HTTPConnection) -> str | None:
    """The id of the event whose turn is calling, if its token says."""
    return bearer_of(request).partition(TURN_IN_TOKEN)[2] or None


def address_of(request: HTTPConnection) -> str | None:
    return request.client.host if request.client else None


class Auth:
    """Checks each request's token, and tracks open requests so that they can be ended."""

    def __init__(
        self, verify: Verifier, requests_a_minute: int, hints: Hints | None = None
    ) -> None:
        self._verify = verify
        self._hints = hints
        self._requests = RateLimit(requests_a_minute)
        self._failures = RateLimit(FAILURES_A_MINUTE)
        self._open: dict[anyio.CancelScope, TokenGrant] = {}
        self._revoked: WeakSet[anyio.CancelScope] = WeakSet()
        self._closed = False

    def guard(self, app: ASGIApp) -> ASGIApp:
        """The app, for those with a valid token. It serves as a Starlette `Middleware` too."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            request = HTTPConnection(scope)
            checked = await self._authenticate(request)
            if isinstance(checked, TokenGrant):
                await self._serve(app, request, receive, send)
            else:
                await checked(scope, receive, send)

        return guarded

    async def _authenticate(self, request: HTTPConnection) -> TokenGrant | Response:
        try:
            grant = await self._verify(bearer_of(request).partition(TURN_IN_TOKEN)[0])
        except InsufficientScopeError as error:
            return self._refusal(request, 403, str(error), error="insufficient_scope")
        except CronError:  # its message is not for an unauthenticated caller
            # Not 401, on which a client would discard a token that may be good.
            return unavailable("The token cannot be checked just now. Try again shortly.")
        if grant is None:
            # Only after the check, or a flood would lock out all who share its address.
            if seconds := self._failures.spend(address_of(request)):
                return too_many("Too many requests without a valid token.", seconds)
            return self._challenge(request)
        request.scope[GRANT] = grant
        if seconds := self._requests.spend(grant.identity):
            return too_many("This identity has gone over --max-requests.", seconds)
        return grant

    def _challenge(self, request: HTTPConnection) -> Response:
        if bearer_of(request):
            message = "The token is unknown, revoked or expired, or is not meant for this server."
            return self._refusal(request, 401, message, error="invalid_token")
        message = "Send the header `Authorization: Bearer TOKEN`. `mcp-cron token add` makes one."
        return self._refusal(request, 401, message)

    def _refusal(self, request: HTTPConnection, status: int, message: str, **why: str) -> Response:
        hints = self._hints(request) if self._hints else {}
        parameters = {"realm": "mcp-cron", **why, **hints}
        challenge = ", ".join(f'{name}="{value}"' for name, value in parameters.items())
        return refusal(status, "not_allowed", message, {"WWW-Authenticate": f"Bearer {challenge}"})

    async def _serve(
        self, app: ASGIApp, request: HTTPConnection, receive: Receive, send: Send
    ) -> None:
        """Serve the request while its grant lasts, and end the response properly either way."""
        begun = ended = False

        async def watched(message: Message) -> None:
            nonlocal begun, ended
            with anyio.move_on_after(STALL_SECONDS) as timeout:
                await send(message)
            if timeout.cancelled_caught:  # or answers to it would pile up
                log.warning("dropped a stalled client", extra=fields(identity=identity_of(request)))
                serving.cancel()
                await checkpoint()
            begun = True
            ended = message["type"] != "http.response.start" and not message.get("more_body")

        with self.while_valid(grant_of(request)) as serving:
            await app(request.scope, receive, watched)
        with anyio.move_on_after(CLOSE_SECONDS):  # it may have stopped reading
            if not begun:
                closing = unavailable("The server is shutting down.")
                response = closing if self._closed else self._challenge(request)
                await response(request.scope, receive, send)
            elif not ended:
                last_frames = request.scope.get(LAST_FRAMES)
                last = last_frames(serving in self._revoked) if last_frames else b""
                await send({"type": "http.response.body", "body": last})

    @contextmanager
    def while_valid(self, grant: TokenGrant) -> Iterator[anyio.CancelScope]:
        """Cancel the block when the grant expires or is revoked, or the server stops."""
        with anyio.move_on_after(0 if self._closed else grant.expires_at - time.time()) as scope:
            self._open[scope] = grant
            try:
                yield scope
            finally:
                del self._open[scope]

    def token_ids(self) -> set[str]:
        """The tokens that have something open."""
        return {grant.token_id for grant in self._open.values() if grant.token_id}

    def end_revoked(self, token_ids: set[str]) -> None:
        """End the open requests of these tokens."""
        for scope, grant in self._open.items():
            if grant.token_id in token_ids:
                self._revoked.add(scope)
                scope.cancel()

    def close(self) -> None:
        """End every open request, now and from now on."""
        self._closed = True
        for scope in self._open:
            scope.cancel()


class StoredTokens:
    """Checks bearer tokens against those in the store.

    While the store is failing, tokens seen before are still accepted, so that the tools can say
    what is wrong. A 401 would make a client throw its token away.
    """

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._known: dict[str, Token] = {}  # by digest
        self._store_failing = False
        self._pool = anyio.CapacityLimiter(THREADS)

    async def verify(self, secret: str) -> TokenGrant | None:
        if not secret.startswith(PREFIX):
            return None
        digest = digest_of(secret)
        token = self._known.get(digest)
        if not (token and self._store_failing):
            token = await self._look_up(digest, token)
        return TokenGrant(token.identity, token.id) if token else None

    async def _look_up(self, digest: str, known: Token | None) -> Token | None:
        try:
            # All unknown tokens share one lane.
            token = await in_lane(known, self._tokens.find, digest, pool=self._pool)
        except CronError:
            if known is None:
                raise
            return known
        if token:
            self._known[digest] = token
        else:
            self._known.pop(digest, None)
        return token

    async def watch(self, auth: Auth) -> NoReturn:
        """Keep ending the streams of revoked tokens."""
        thread = anyio.CapacityLimiter(1)
        seen, read_at = None, -inf
        while True:
            try:
                latest = await to_thread.run_sync(self._tokens.latest_revocation, limiter=thread)
                if latest != seen or monotonic() - read_at > FULL_READ_SECONDS:
                    in_use = auth.token_ids()  # first, or a brand-new token would seem revoked
                    valid = await to_thread.run_sync(self._tokens.all, limiter=thread)
                    self._known = {token.sha256: token for token in valid}
                    auth.end_revoked(in_use - {token.id for token in valid})
                    # A request that was being checked meanwhile is caught by one more read.
                    seen, read_at = latest, monotonic() if latest == seen else -inf
                self._store_failing = False
            except CronError:
                self._store_failing = True
            await anyio.sleep(POLL_SECONDS)
