"""The service that a command's options describe, and its caller."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mcp_cron.agenda.caller import COMMAND_LINE, Caller
from mcp_cron.agenda.limits import Limits
from mcp_cron.config import ConfigFile
from mcp_cron.errors import CronError
from mcp_cron.install.launch import StoreAddress, shell_line, store_flags
from mcp_cron.permissions.records import LocalRecords
from mcp_cron.problems.situation import RemedyReader
from mcp_cron.protocol import EVENT_ID_VARIABLE
from mcp_cron.service.service import Service
from mcp_cron.stores.layered import LayeredStore
from mcp_cron.stores.opening import folder_for, open_store


def open_service(
    store: str,
    *,
    watch_root: Sequence[Path] = (),
    disabled: bool = False,
    config: Path | None = None,
    extension: bool = False,
    **limits: Any,
) -> Service:
    """The service for a `--store` value, with the limits that its flags give.

    The user of a chat app's `extension` has no command, unless a runner shows that they do.
    """

    def find_conversation(caller: Caller) -> Caller:
        from mcp_cron.agents.wake.origins import recorded  # it imports every host

        return recorded(folder_for(store), caller)

    def reader_for(caller: Caller) -> RemedyReader:
        if not caller.local:
            return RemedyReader(has_terminal=False, is_remote=True)
        if extension and not service.presence.has_runner(caller.identity):
            return RemedyReader(has_terminal=False)
        try:
            address = StoreAddress.of(store)
        except CronError:  # a URL with a secret that no command line should show
            address = StoreAddress("YOUR_DATABASE_URL")
        return RemedyReader(flags=shell_line(store_flags(address, caller.identity)))

    service = Service(
        LayeredStore(open_store(store)),
        Limits(**limits),
        watch_root,
        disabled=disabled,
        config=ConfigFile(config),
        find_conversation=find_conversation,
        reader_for=reader_for,
        grants=LocalRecords(folder_for(store)).grants,
    )
    if extension:
        service.how_to_watch_more = (
            'add it to "Folders that may be watched" in the extension\'s settings.'
        )
    return service


def local_caller(identity: str, workspace: Path | None = None) -> Caller:
    """The caller for a command on this machine, which may be part of a scheduled turn."""
    if workspace and os.environ.get(EVENT_ID_VARIABLE):
        from mcp_cron.runner.worktrees.records import in_checkout

        workspace = in_checkout(workspace)  # a job would outlive the turn's worktree
    return Caller(
        identity,
        str(workspace) if workspace else None,
        in_scheduled_turn=bool(os.environ.get(EVENT_ID_VARIABLE)),
        client=COMMAND_LINE,
        local=True,
        turn=os.environ.get(EVENT_ID_VARIABLE),
    )
