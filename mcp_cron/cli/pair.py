"""`mcp-cron pair`."""

import getpass
import re
import sys
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path
from secrets import token_hex
from time import time

import anyio
import click
from pydantic import TypeAdapter, ValidationError

from mcp_cron import pairings
from mcp_cron.agenda.argument_values import Label
from mcp_cron.agenda.caller import DEFAULT_CHANNEL, DESKTOP
from mcp_cron.agenda.identity import DEFAULT_IDENTITY
from mcp_cron.cli.options import Sectioned, config_option, flag, json_option
from mcp_cron.cli.output import hint, say, show, wants_json
from mcp_cron.config import ConfigFile
from mcp_cron.errors import CronError, refuse_if
from mcp_cron.install.files import write_file
from mcp_cron.install.service import service_of
from mcp_cron.runner.approving import refuse_inside_a_turn
from mcp_cron.telegram.api import NOT_A_BOT_API, POLL_SECONDS, TELEGRAM_URL, Bot, TelegramError
from mcp_cron.telegram.listener import POLLING, key_of, take_in
from mcp_cron.telegram.records import ChatRecords, Pairing, Seen
from mcp_cron.telegram.rules import HELP, Owner, Update, new_owner
from mcp_cron.text import quoted

USUAL_NAME = "phone"
CODE_SECONDS = 10 * 60
HANDOVER_SECONDS = 10  # for a runner to stop polling a bot that is paired again
HOW_TO_GET_A_BOT = "In Telegram, send /newbot to @BotFather. It gives you a token for your new bot."


@click.command("pair", cls=Sectioned)
@click.argument("service", type=click.Choice(["telegram"], case_sensitive=False))
@click.option("--name", default=USUAL_NAME, show_default=True, help="The channel's name.")
@flag("--api-url", metavar="URL", help="A Bot API server of your own.")
@click.option("--remove", is_flag=True, help="Forget the bot and the chat.")
@config_option
@json_option
def pair_command(
    service: str, name: str, api_url: str | None, remove: bool, config: Path | None
) -> None:
    """Make a Telegram chat a channel in which you can answer and allow.

    It reads a bot's token from standard input, and prints a link to open on your phone. The first
    private chat that follows it within ten minutes is paired with this machine.

    \b
    Examples:
      mcp-cron pair telegram
      mcp-cron pair telegram --remove
    """
    refuse_inside_a_turn("pair")
    name = _channel_name(name)
    if remove:
        if name not in pairings.paired_names():
            raise CronError("not_found", f"No chat is paired as {quoted(name)}.")
        ChatRecords(name).remove()
        text = f"Removed the channel {name}. Its token works until you revoke it with @BotFather."
        show({"name": name, "removed": True}, text)
        return
    file = ConfigFile(config)
    bot = pair(name, api_url, file)
    is_default = file.read().channels.get(DEFAULT_CHANNEL) == pairings.SCHEME + name
    use = "It is the default channel." if is_default else f"Give a job --channel {name} to use it."
    show({"name": name, "bot": bot, "default": is_default}, use)


def pair(name: str, api_url: str | None, file: ConfigFile) -> str:
    """Ask for a token, pair a chat under this name, and give the bot's user name."""
    refuse_inside_a_turn("pair")
    channels, url = file.read().channels, pairings.SCHEME + name
    if name == DESKTOP.name or channels.get(name, url) != url:
        message = f"There is a channel {quoted(name)} already. Give another --name."
        raise CronError("conflict", message)
    launch = service_of(DEFAULT_IDENTITY).launch
    has_default = channels.get(DEFAULT_CHANNEL, url) != url or bool(launch and launch.notify_urls)
    records = ChatRecords(name)
    try:
        pairing = anyio.run(_pair, records, _server(api_url), _read_token())
    except TelegramError as error:
        raise CronError("invalid_argument", f"Nothing was paired: {error}.") from None
    if not has_default:
        write_file(records.folder / pairings.DEFAULT_MARK, b"")
    records.save(pairing)
    anyio.run(_greet, pairing)
    return pairing.bot


def _channel_name(name: str) -> str:
    try:
        return TypeAdapter(Label).validate_python(name)
    except ValidationError:
        message = "--name takes up to 64 letters, digits, dots, dashes or spaces."
        raise CronError("invalid_argument", message) from None


def _server(api_url: str | None) -> str:
    url = (api_url or TELEGRAM_URL).strip().rstrip("/")
    is_url = re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url, re.IGNORECASE)
    refuse_if(not is_url, "--api-url takes a server's address, such as http://localhost:8081.")
    return url


def _read_token() -> str:
    if sys.stdin.isatty():
        hint(HOW_TO_GET_A_BOT)
        line = getpass.getpass("The bot's token (not shown): ")
    else:
        line = sys.stdin.readline()
    token = line.strip().strip("\ufeff\"'`<> ")
    refuse_if(not token, f"No token was given on standard input. {HOW_TO_GET_A_BOT}")
    is_token = re.fullmatch(r"[\w:-]{1,200}", token, re.ASCII)
    refuse_if(not is_token, "That is not a bot's token, which looks like 123456:ABC-def.")
    return token


async def _pair(records: ChatRecords, api_url: str, token: str) -> Pairing:
    bot = Bot(api_url, token)
    me = await bot.call("getMe")
    if not (isinstance(me, dict) and re.fullmatch(r"\w+", str(me.get("username", "")))):
        raise TelegramError(NOT_A_BOT_API)
    earlier = _pairing_of(api_url, me["username"], records.name)
    try:
        if earlier:  # its runners would take the code, so they rest meanwhile
            records.save(replace(earlier, resting_until=time() + CODE_SECONDS + HANDOVER_SECONDS))
            with records.alone(POLLING, HANDOVER_SECONDS):
                pass
        owner, seen = await _await_owner(bot, me["username"], records, earlier)
    finally:
        if earlier:
            records.save(replace(earlier, resting_until=0))
    # With only a new token, the buttons that were sent still work.
    kept = earlier if earlier and earlier.owner == owner else None
    if not kept:
        records.remove()
    records.seen.put(seen, Seen())
    salt = kept.salt if kept else token_hex(16)
    return Pairing(api_url=api_url, token=token, bot=me["username"], owner=owner, salt=salt)


def _pairing_of(api_url: str, bot: str, name: str) -> Pairing | None:
    """The pairing that this bot has already, which must be under this name."""
    for other in pairings.paired_names():
        pairing = ChatRecords(other).pairing()
        if pairing and (pairing.api_url, pairing.bot) == (api_url, bot):
            if other != name:
                message = f"@{bot} is paired as {quoted(other)}. Each channel needs its own bot."
                raise CronError("conflict", message)
            return pairing
    return None


async def _await_owner(
    bot: Bot, username: str, records: ChatRecords, earlier: Pairing | None
) -> tuple[Owner, str]:
    """Show the link, and give who follows it first, with the key of that update."""
    code, deadline = token_hex(16), time() + CODE_SECONDS
    tell = hint if wants_json() else say
    tell("Open this link on your phone within ten minutes, and press Start:")
    tell(f"  https://t.me/{username}?start={code}")
    offset, last_fault = None, None
    while time() < deadline:
        try:
            updates = await bot.updates(offset, min(POLL_SECONDS, int(deadline - time()) + 1))
        except TelegramError as error:
            if error.status == HTTPStatus.UNAUTHORIZED:
                raise
            if str(error) != last_fault:
                hint(f"Still waiting, but {error}.")
            last_fault = str(error)
            await anyio.sleep(error.retry_after or 2)
            continue
        for raw in updates if time() < deadline else ():
            update, offset = Update.read(raw), raw["update_id"] + 1
            owner = new_owner(update, code)
            if owner:
                tell(f"Paired @{username} with the Telegram account {owner.user_id}.")
                return owner, key_of(update)
            if earlier:
                take_in(records, earlier, raw)
        if not updates:
            await anyio.sleep(0.5)  # for a server that does not hold a poll open
    raise CronError("not_found", "Nobody followed the link in ten minutes, so it has expired.")


async def _greet(pairing: Pairing) -> None:
    bot, text = Bot(pairing.api_url, pairing.token), f"This chat is paired with mcp-cron. {HELP}"
    with suppress(TelegramError):  # the pairing stands without it
        await bot.call("sendMessage", chat_id=pairing.owner.chat_id, text=text)
