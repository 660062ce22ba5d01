"""The id by which an approved turn is kept for the machine that has the approval on record."""

from contextlib import suppress
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

from platformdirs import user_config_path

from mcp_cron.stores.files import make_private_folder


def machine_id() -> str | None:
    """This machine's random id, made at its first use. It is None where it cannot be kept."""
    file = user_config_path("mcp-cron", appauthor=False) / ".machine"
    with suppress(OSError):  # a read-only configuration must not stop an approval
        if not file.exists():
            _create(file)
        return file.read_text("ascii", "replace")
    return None


def _create(file: Path) -> None:
    """Write a new id in one step. Of two processes that do so at once, the first counts."""
    make_private_folder(file.parent)
    with TemporaryDirectory(dir=file.parent) as folder, suppress(FileExistsError):
        draft = Path(folder, "id")
        draft.write_text(token_hex(16), "ascii")
        file.hardlink_to(draft)
