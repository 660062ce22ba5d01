"""The built-in channel `desktop`: a notification through the system's own service."""

import html
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import anyio.to_thread

from mcp_cron.notices.channels.base import Channel, Message, OnProgress, SendProgress, SendResult
from mcp_cron.text import shorten

BusCall = Callable[..., Any]  # takes a method, with its signature and arguments if it has any

TIMEOUT_SECONDS = 15
MOST_CHARACTERS = 1000
# Each script reads the texts from its environment, so that they stay text.
APPLESCRIPT = """
use framework "Foundation"
use scripting additions
set env to current application's NSProcessInfo's processInfo()'s environment()
set heading to (env's objectForKey:"NOTICE_TITLE") as text
display notification ((env's objectForKey:"NOTICE_BODY") as text) with title heading
"""
POWERSHELL = r"""
$ErrorActionPreference = 'Stop'
$manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications,
    ContentType = WindowsRuntime]
$toast = $manager::GetTemplateContent('ToastText02')
$lines = $toast.GetElementsByTagName('text')
$lines.Item(0).InnerText = $env:NOTICE_TITLE
$lines.Item(1).InnerText = $env:NOTICE_BODY
$app = '{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe'
$manager::CreateToastNotifier($app).Show([Windows.UI.Notifications.ToastNotification]::new($toast))
""".replace(",\n    ", ", ")
SCRIPTS = {
    "darwin": ["osascript", "-e", APPLESCRIPT],
    "win32": ["powershell", "-NoProfile", "-NonInteractive", "-Command", POWERSHELL],
}
BUS_NAME = "org.freedesktop.Notifications"
LOOK_SECONDS = 2
NO_SERVICE = "no notification service answered"


def is_there() -> bool:
    """Whether this machine has a desktop that takes notifications just now. It shows nothing."""
    if sys.platform in SCRIPTS:
        return shutil.which(SCRIPTS[sys.platform][0]) is not None
    return _on_the_bus(lambda call: call("GetCapabilities"), LOOK_SECONDS)


def may_hide_notices() -> bool:
    """Whether the system reports success also for a notification that it does not show."""
    return sys.platform in SCRIPTS


class DesktopChannel(Channel):
    """Shows the start of a message, and what to do next."""

    is_small = True  # GNOME drops all but an app's latest ten

    async def send(
        self, message: Message, progress: SendProgress, on_progress: OnProgress
    ) -> SendResult:
        text = replace(message, news=shorten(message.news, MOST_CHARACTERS)).text
        how = _by_script if sys.platform in SCRIPTS else _by_dbus
        if await anyio.to_thread.run_sync(how, message.title, text, abandon_on_cancel=True):
            return SendResult(status="sent", is_whole=text == message.text)
        return SendResult(status="delayed", cause=NO_SERVICE)


def _by_script(title: str, body: str) -> bool:
    try:
        subprocess.run(
            SCRIPTS[sys.platform],
            env=os.environ | {"NOTICE_TITLE": title, "NOTICE_BODY": body},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return True


def _by_dbus(title: str, body: str) -> bool:
    def notify(call: BusCall) -> None:
        has_markup = "body-markup" in call("GetCapabilities")[0]
        text = html.escape(body, quote=False) if has_markup else body
        # The last 0 keeps it on the screen until it is closed, since it now counts as read.
        call("Notify", "susssasa{sv}i", ("mcp-cron", 0, "", title, text, [], {}, 0))

    return _on_the_bus(notify, TIMEOUT_SECONDS)


def _on_the_bus(talk: Callable[[BusCall], object], seconds: float) -> bool:
    """Let `talk` call the notification service, and say whether each call was answered."""
    if not (address := _session_bus()):
        return False
    from jeepney import DBusAddress, DBusErrorResponse, new_method_call
    from jeepney.io.blocking import open_dbus_connection
    from jeepney.wrappers import unwrap_msg

    service = DBusAddress("/org/freedesktop/Notifications", BUS_NAME, BUS_NAME)

    def call(*method: object) -> Any:
        message = new_method_call(service, *method)
        return unwrap_msg(bus.send_and_get_reply(message, timeout=seconds))

    try:
        with open_dbus_connection(address) as bus:
            talk(call)
    except (OSError, RuntimeError, ValueError, DBusErrorResponse):
        return False
    return True


def _session_bus() -> str | None:
    """Find the address of the user's session bus.

    A service may lack the first variable, and MCP hosts start their servers with neither.
    """
    address = os.environ.get("DBUS_SESSION_BUS_ADDRESS")
    if address or sys.platform == "win32":
        return address
    folder = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    return f"unix:path={folder}/bus" if os.access(f"{folder}/bus", os.F_OK) else None
