"""Which Telegram chats this machine is paired with. `config` lists them as channels."""

from pathlib import Path

SCHEME = "telegram:"  # of a paired channel's URL. The rest is its name
PAIRING = "pairing"
DEFAULT_MARK = "default"  # a file in the folder of the pairing that is the default channel


def pairings_folder() -> Path:
    """The folder that has a folder for each pairing. No backup takes it."""
    from platformdirs import user_config_path

    return user_config_path("mcp-cron", appauthor=False) / "telegram"


def paired_names() -> list[str]:
    """The names of the paired channels."""
    return sorted(file.parent.name for file in pairings_folder().glob(f"*/{PAIRING}.json"))


def paired_channels() -> dict[str, str]:
    """The pairings, as they would be written under `[channels]`."""
    channels = {}
    for name in paired_names():
        channels[name] = SCHEME + name
        if (pairings_folder() / name / DEFAULT_MARK).exists():
            channels["default"] = SCHEME + name
    return channels
