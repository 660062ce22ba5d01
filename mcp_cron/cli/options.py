"""The options that commands share, and the layout of their help.

Nothing here imports the engine, since a hook reads its options before it knows that it has work.
"""

import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from mcp_cron.agenda.identity import DEFAULT_IDENTITY, IDENTITY_RULE, is_identity
from mcp_cron.agenda.limits import Limits
from mcp_cron.errors import CronError
from mcp_cron.protocol import IDENTITY_VARIABLE, STORE_VARIABLE
from mcp_cron.stores.opening import default_store
from mcp_cron.text import UNPRINTABLE
from mcp_cron.timing.durations import parse_duration

if TYPE_CHECKING:
    from click.types import OptionHelpExtra

Command = TypeVar("Command", bound=Callable[..., Any])

UP_TO_THE_SERVER = "is up to the server, so it cannot go with --url"
OWN, COMMON, LIMITS = "Options", "Common options", "Limits"


class Option(click.Option):
    """An option that is listed under a heading of the help."""

    def __init__(self, *names: Any, section: str = OWN, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.section = section

    def get_help_extra(self, ctx: click.Context) -> "OptionHelpExtra":
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)  # such as x>=1; a value out of range gets its own message
        return extra


class Sectioned(click.Command):
    """A command whose help groups its options under their headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {OWN: []}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (line := option.get_help_record(ctx)):
                is_help = option is self.get_help_option(ctx)
                title = COMMON if is_help else getattr(option, "section", OWN)
                sections.setdefault(title, []).append(line)
        for title in sorted(sections, key=lambda title: (title == LIMITS, title == COMMON)):
            if sections[title]:
                with formatter.section(title):
                    formatter.write_dl(sections[title])


def with_options(command: Command, options: Sequence[Callable[[Command], Command]]) -> Command:
    """Add options to a command. Its help lists them in this order."""
    for option in reversed(options):
        command = option(command)
    return command


def was_typed(name: str) -> bool:
    """Whether this option is on the command line, and not from a variable or a default."""
    return click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE


def refuse_flags(*names: str, because: str) -> None:
    """Refuse these options, if they are on the command line.

    An environment variable may be meant for another command, so only a flag is refused.
    """
    for name in names:
        if was_typed(name):
            raise click.UsageError(f"--{name.replace('_', '-')} {because}.")


def _not_blank(_ctx: click.Context, _param: click.Parameter, text: str) -> str:
    if not text.strip():
        raise click.BadParameter("it is empty.")
    return text


def _identity(_ctx: click.Context, _param: click.Parameter, name: str) -> str:
    if not is_identity(name):
        raise click.BadParameter(f"give {IDENTITY_RULE}.")
    return name


class Folder(click.Path):
    """An absolute path. A host starts its servers with no shell, so `~` is expanded here."""

    def __init__(self) -> None:
        super().__init__(file_okay=False, resolve_path=True, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        # Unlike pathlib's, it raises nothing for an unknown user.
        return super().convert(os.path.expanduser(value), param, ctx)  # noqa: PTH111


class Workspace(Folder):
    """A folder, or none for an empty text."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(value, param, ctx) if str(value).strip() else None


def _workspace(_ctx: click.Context, _param: click.Parameter, folder: Path | None) -> Path | None:
    # With no project open, a host gives the root, or leaves its ${workspaceFolder} unexpanded.
    if not folder or folder == folder.parent or ("${" in str(folder) and not folder.is_dir()):
        return None
    if UNPRINTABLE.search(str(folder)):
        raise click.BadParameter("its path holds a control character, or is not UTF-8.")
    return folder


store_option = click.option(
    "--store",
    cls=Option,
    section=COMMON,
    callback=_not_blank,
    envvar=STORE_VARIABLE,
    default=default_store,
    metavar="FOLDER|URL",
    help="Where jobs are kept: a folder or a postgresql:// URL.  [default: your data folder]",
)
identity_option = click.option(
    "--identity",
    cls=Option,
    section=COMMON,
    callback=_identity,
    envvar=IDENTITY_VARIABLE,
    default=DEFAULT_IDENTITY,
    show_default=True,
    metavar="NAME",
    help="Whose jobs these are.",
)
workspace_option = click.option(
    "--workspace",
    cls=Option,
    section=COMMON,
    callback=_workspace,
    envvar="MCP_CRON_WORKSPACE",
    type=Workspace(),
    metavar="FOLDER",
    help="The project folder that new jobs belong to and run in.",
)


print_option = click.option(
    "--print", "only_print", is_flag=True, help="Show what would change, and change nothing."
)
# A command gets no argument for it: `output.show` looks it up.
json_option = click.option(
    "--json", cls=Option, section=COMMON, is_flag=True, expose_value=False, help="Print JSON."
)

# `add` and `edit` list these two under a heading.
TIMEZONE: dict[str, Any] = {
    "metavar": "ZONE",
    "help": "A time zone, such as Europe/Berlin.  [default: this machine's]",
}
SKIP: dict[str, Any] = {
    "metavar": "WHAT",
    "multiple": True,
    "callback": lambda _context, _option, terms: ",".join(terms) or None,
    "help": "Days or a run to leave out: 2030-01-11, 2030-01-11..2030-01-22, holidays:US or next.",
}
timezone_option = click.option("--timezone", **TIMEZONE)
skip_option = click.option("--skip", **SKIP)


class Duration(click.ParamType[timedelta]):
    """An option's value that is a length of time, such as `20m`."""

    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> timedelta:
        try:
            return value if isinstance(value, timedelta) else parse_duration(value)
        except CronError as error:
            self.fail(error.message, param, ctx)


def flag(name: str, **settings: Any) -> Callable[[Command], Command]:
    """An option that is also an environment variable: `--max-jobs` is MCP_CRON_MAX_JOBS."""
    variable = "MCP_CRON_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, cls=Option, envvar=variable, show_default=True, **settings)


config_option = flag(
    "--config",
    section=COMMON,
    type=click.Path(dir_okay=False, path_type=Path, resolve_path=True),
    metavar="FILE",
    help="The file of profiles, checks and channels.  [default: your config.toml]",
)


def limit_options(command: Command, *, hidden: bool = True) -> Command:
    """Add the options that `open_service` takes. Every command that writes accepts them."""
    limit = partial(flag, section=LIMITS, hidden=hidden)
    count = partial(limit, type=click.IntRange(min=1), metavar="N")
    duration = partial(limit, type=Duration())
    options: list[Callable[[Command], Command]] = [
        count("--max-jobs", default=Limits.max_jobs, help="Most jobs for one identity."),
        count(
            "--max-events",
            default=Limits.max_events,
            help="Most waiting and running runs for one identity.",
        ),
        duration("--min-interval", default="1s", help="Refuse jobs that run more often."),
        duration("--max-age", help="End a recurring job this long after its last change."),
        duration("--keep-runs", help="Remove your runs that are older.  [default: 365d]"),
        limit("--allow-nested", is_flag=True, help="Let a scheduled turn make recurring jobs."),
        limit(
            "--watch-root",
            multiple=True,
            type=Folder(),
            metavar="FOLDER",
            help="A folder that file triggers may watch, besides the workspace. Repeatable.",
        ),
    ]
    return with_options(command, options)


def shown_limit_options(command: Command) -> Command:
    """Add the limits and list them in the help, for a server or a runner."""
    return limit_options(command, hidden=False)
