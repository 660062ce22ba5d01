"""Bearer tokens. Their hashes are in the key-value store, so every server knows them."""

import secrets
from hashlib import sha256
from typing import NamedTuple

from mcp_cron.core.caller import IDENTITY_RULE, is_identity
from mcp_cron.errors import CronError
from mcp_cron.stores.base import Document, Store
from mcp_cron.text import quoted
from mcp_cron.timing.times import format_utc

KIND = "tokens"
LATEST_REVOCATION = ("revocations", "latest")
PREFIX = "mcpcron_"  # lets a secret scanner know one
ID_CHARACTERS = 12


class Token(NamedTuple):
    """What is on record of a token."""

    identity: str
    sha256: str
    created_at_utc: str

    @property
    def id(self) -> str:
        return self.sha256[:ID_CHARACTERS]


def digest_of(secret: str) -> str:
    # A token is 256 random bits, so a slow hash would add nothing.
    return sha256(secret.encode(errors="replace")).hexdigest()


class Tokens:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, identity: str) -> tuple[str, Token]:
        """A new secret, which cannot be had again, and its record."""
        if not is_identity(identity):
            raise CronError(
                "invalid_argument",
                f"{quoted(identity)} cannot be an identity. Give {IDENTITY_RULE}.",
            )
        secret = PREFIX + secrets.token_hex(32)
        token = Token(identity, digest_of(secret), format_utc(self._store.now()))
        self._store.key_values.put(KIND, token.id, token._asdict())
        return secret, token

    def find(self, digest: str) -> Token | None:
        token = _read(self._store.key_values.get(KIND, digest[:ID_CHARACTERS]))
        return token if token and secrets.compare_digest(token.sha256, digest) else None

    def all(self) -> list[Token]:
        found = filter(None, map(_read, self._store.key_values.items(KIND).values()))
        return sorted(found, key=lambda token: (token.identity, token.created_at_utc, token.id))

    def revoke(self, reference: str) -> Token:
        """Take a token's id, or the token itself."""
        reference = reference.strip().lower()
        whole = reference.startswith(PREFIX)
        wanted = digest_of(reference)[:ID_CHARACTERS] if whole else reference
        token = next((token for token in self.all() if token.id == wanted), None)
        if token is None:
            raise CronError("not_found", "No such token. `mcp-cron token list` shows their ids.")
        self._store.key_values.delete(KIND, token.id)
        self._store.key_values.put(*LATEST_REVOCATION, {"id": token.id}, synced=False)
        return token

    def latest_revocation(self) -> Document | None:
        """Changes whenever a token is revoked, so that servers need not keep reading them all."""
        return self._store.key_values.get(*LATEST_REVOCATION)


def _read(document: Document | None) -> Token | None:
    """A damaged record lets nobody in."""
    values = [(document or {}).get(name) for name in Token._fields]
    return Token._make(values) if all(isinstance(value, str) for value in values) else None
