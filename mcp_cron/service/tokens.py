"""Bearer tokens. Their hashes are in the store, so every server knows them."""

import secrets
from dataclasses import dataclass
from hashlib import sha256

from mcp_cron.agenda.identity import IDENTITY_RULE, is_identity
from mcp_cron.errors import CronError
from mcp_cron.stores.base import Store
from mcp_cron.stores.tables import Kind, Table
from mcp_cron.text import quoted
from mcp_cron.timing.times import format_utc

PREFIX = "mcpcron_"  # lets a secret scanner know one
ID_CHARACTERS = 12


@dataclass(frozen=True)
class Token:
    """What is on record of a token."""

    identity: str
    sha256: str
    created_at_utc: str

    @property
    def id(self) -> str:
        return self.sha256[:ID_CHARACTERS]


@dataclass(frozen=True)
class Revocation:
    """The token that was revoked last."""

    id: str


TOKENS = Kind("tokens", Token)
REVOCATIONS = Kind("revocations", Revocation, synced=False)


def digest_of(secret: str) -> str:
    """The hash by which a token is kept."""
    # A token is 256 random bits, so a slow hash would add nothing.
    return sha256(secret.encode(errors="replace")).hexdigest()


class Tokens:
    """Makes, finds and revokes the tokens of a store. A damaged record lets nobody in."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._tokens = Table(store.key_values, TOKENS)
        self._revocations = Table(store.key_values, REVOCATIONS)

    def add(self, identity: str) -> tuple[str, Token]:
        """A new secret, which cannot be had again, and its record."""
        if not is_identity(identity):
            raise CronError(
                "invalid_argument",
                f"{quoted(identity)} cannot be an identity. Give {IDENTITY_RULE}.",
            )
        secret = PREFIX + secrets.token_hex(32)
        token = Token(identity, digest_of(secret), format_utc(self._store.now()))
        self._tokens.put(token.id, token)
        return secret, token

    def find(self, digest: str) -> Token | None:
        """The token with this digest, unless it is unknown or revoked."""
        token = self._tokens.get(digest[:ID_CHARACTERS])
        return token if token and secrets.compare_digest(token.sha256, digest) else None

    def all(self) -> list[Token]:
        found = self._tokens.items().values()
        return sorted(found, key=lambda token: (token.identity, token.created_at_utc, token.id))

    def revoke(self, reference: str) -> Token:
        """Revoke a token, given its id or the token itself."""
        reference = reference.strip().lower()
        whole = reference.startswith(PREFIX)
        wanted = digest_of(reference)[:ID_CHARACTERS] if whole else reference
        token = next((token for token in self.all() if token.id == wanted), None)
        if token is None:
            raise CronError("not_found", "No such token. `mcp-cron token list` shows their ids.")
        self._tokens.delete(token.id)
        self._revocations.put("latest", Revocation(token.id))
        return token

    def latest_revocation(self) -> Revocation | None:
        """The last revocation, which servers watch so that they need not read every token."""
        return self._revocations.get("latest")
