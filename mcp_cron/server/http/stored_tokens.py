"""Checks the tokens of `mcp-cron token add`, and notices when any process revokes one."""

from math import inf
from time import monotonic
from typing import NoReturn

import anyio
from anyio import to_thread

from mcp_cron.errors import CronError
from mcp_cron.server.concurrency_limits import in_lane
from mcp_cron.server.http.auth import Auth, Grant
from mcp_cron.service.tokens import PREFIX, Token, Tokens, digest_of

LOOK_SECONDS = 0.5
# Catches a record that was deleted by hand, or a revocation that was cut short.
FULL_LOOK_SECONDS = 30.0
THREADS = 16


class StoredTokens:
    """While the store is in trouble, tokens seen before still get in, and so hear from the tools
    what is wrong. A 401 would make a client throw its token away."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._known: dict[str, Token] = {}  # by digest
        self._in_trouble = False
        self._pool = anyio.CapacityLimiter(THREADS)

    async def verify(self, secret: str) -> Grant | None:
        if not secret.startswith(PREFIX):
            return None
        digest = digest_of(secret)
        token = self._known.get(digest)
        if not (token and self._in_trouble):
            token = await self._look_up(digest, token)
        return Grant(token.identity, token.id) if token else None

    async def _look_up(self, digest: str, known: Token | None) -> Token | None:
        try:
            # All strangers share one lane.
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

    async def watch(self, gate: Auth) -> NoReturn:
        """Keep ending the streams of revoked tokens."""
        thread = anyio.CapacityLimiter(1)
        seen, read_at = None, -inf
        while True:
            try:
                latest = await to_thread.run_sync(self._tokens.latest_revocation, limiter=thread)
                if latest != seen or monotonic() - read_at > FULL_LOOK_SECONDS:
                    inside = gate.token_ids()  # first, or a brand-new token would seem revoked
                    valid = await to_thread.run_sync(self._tokens.all, limiter=thread)
                    self._known = {token.sha256: token for token in valid}
                    gate.expel(inside - {token.id for token in valid})
                    # A request that was being checked meanwhile is caught by one more look.
                    seen, read_at = latest, monotonic() if latest == seen else -inf
                self._in_trouble = False
            except CronError:
                self._in_trouble = True
            await anyio.sleep(LOOK_SECONDS)
