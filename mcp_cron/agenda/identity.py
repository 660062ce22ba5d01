"""The names of identities, which say whose jobs are whose."""

from mcp_cron.agenda.limits import IDENTITY_CHARACTERS

DEFAULT_IDENTITY = "default"
IDENTITY_RULE = f"1 to {IDENTITY_CHARACTERS} printable characters, with no space at either end"


def is_identity(name: str) -> bool:
    """Whether this can be the name of an identity."""
    return 0 < len(name) <= IDENTITY_CHARACTERS and name.isprintable() and name == name.strip()
