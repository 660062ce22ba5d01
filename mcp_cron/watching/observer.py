"""What the system's notifications of changed files must do.

A notification only says where to look. What changed is always found by comparing the disk with
the index, so one that is late, doubled or wrong does no harm.
"""

from collections.abc import Callable
from functools import cache
from typing import Protocol

from mcp_cron.watching.pattern import is_within

Callback = Callable[[str | None], None]  # gets a path to look at, or `None` for everything
REMOTE = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "webdav", "9p", "drvfs", "vboxsf"),
    *("fuse.sshfs", "fuse.rclone"),
}


class Observer(Protocol):
    """Tells of changes in the folders that are followed. Any thread may call any method."""

    def follow(self, callback: Callback, folder: str, name: str | None, recursive: bool) -> None:
        """Tell of changes to one name in the folder, or to all of them, or raise `OSError`.

        With `recursive`, the folders below it will be followed too.
        """

    def unfollow(self, callback: Callback, folder: str, name: str | None) -> None: ...

    def close(self) -> None: ...


def is_remote(path: str) -> bool:
    """Whether the path is on a network or shared disk."""
    holding = [mount for mount in _mounts() if is_within(path, mount)]
    return bool(holding) and _mounts()[max(holding, key=len)] in REMOTE


@cache
def _mounts() -> dict[str, str]:
    import psutil

    return {disk.mountpoint: disk.fstype for disk in psutil.disk_partitions(all=True)}
