"""TOML, edited so that comments and layout stay."""

import tomllib
from collections.abc import MutableMapping
from typing import Any

import tomlkit
from tomlkit.items import InlineTable


def load(text: str) -> Any:
    return tomllib.loads(text)


def rewrite(text: str, wanted: dict[str, Any]) -> str:
    """The text with the fewest edits that make it hold `wanted`."""
    document = tomlkit.parse(text)
    _reconcile(document, load(text), wanted)
    return document.as_string()


def _reconcile(table: MutableMapping[str, Any], old: dict[str, Any], new: dict[str, Any]) -> None:
    for key in old.keys() - new.keys():
        del table[key]
    for key, value in new.items():
        if old.get(key) == value:
            continue
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            _reconcile(table[key], old[key], value)
        elif isinstance(value, dict) and isinstance(table, InlineTable):
            inline = tomlkit.inline_table()
            inline.update(value)
            table[key] = inline
        else:
            table[key] = value
