"""Which Telegram chats this machine is paired with. `config` lists them as channels."""

from pathlib import Path

SCHEME = "telegram:"  # of a paired channel's URL. The rest is its name
PAIRING = "pairing"
DEFAULT_MARK = "default"  # a file in the folder of the pairing that is the default channel


def pairings_folder() -> Path:
    """The folder that has a folder for each pairing. No backup takes it."""
    from platformdirs import user_config_path

    return user_config_path("mcp-cron", appauthor=False) / "telegram"


def paired_names(folder: Path | None = None) -> list[str]:
    """The names of the paired channels."""
    files = (folder or pairings_folder()).glob(f"*/{PAIRING}.json")
    return sorted(file.parent.name for file in files)


def paired_channels(folder: Path) -> dict[str, str]:
    """The pairings, as they would be written under `[channels]`."""
    channels = {}
    for name in paired_names(folder):
        channels[name] = SCHEME + name
        if (folder / name / DEFAULT_MARK).exists():
            channels["default"] = SCHEME + name
    return channels
