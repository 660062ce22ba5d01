"""The names of a folder's main files, and their format. This needs none of the engine."""

from typing import Final

VERSION: Final = 3
SNAPSHOT = "state.json"
PREVIOUS = "state.previous.json"
ROUTINE = "leases.json"
