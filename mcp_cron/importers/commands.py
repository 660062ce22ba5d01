"""Telling a shell command from a prompt, and reading one that only starts an agent."""

import re
import shlex
from dataclasses import dataclass
from pathlib import PurePosixPath

from mcp_cron.agenda.limits import PROMPT_BYTES

PROGRAMS = (
    "sh|bash|zsh|env|nice|ionice|nohup|timeout|flock|sudo|run-parts|cd|rm|mv|cp|tar|rsync|ssh"
    "|python3?|node|np[mx]|php|perl|ruby|java|uv|docker|git|gh|curl|wget|systemctl|certbot"
    "|logrotate|apt|apt-get|mysqldump|restic|borg|rclone|claude|codex|gemini|opencode"
    "|make(?![ ](an?|sure)[ ])|cargo|yarn|pnpm|pip3?|mvn|gradle|rake|kubectl|podman"
)
SHELL_START = r"""(~|\.\.?|\$\S+|/\S+)/  # a path, but not a slash command
    | \S+\.(sh|py|pl|rb|php|js)(\s|$)    # a script
    | [A-Z_]+=\S                         # an assignment
    | (echo|logger|Rscript|Xvfb)\s       # programs that take words, or that look like one
"""
SURELY_COMMAND = re.compile(SHELL_START, re.VERBOSE)
COMMAND = re.compile(rf"{SHELL_START} | ({PROGRAMS}|[a-z]+_\w+)(\s|$)", re.VERBOSE)
SHELL_PUNCTUATION = re.compile(r"&&|\|\||\s\|\s|>>|2>|>\s*[/~]|\s>\s*\w+\.[a-z]|\$\(")
# These mean a command only after a first word in lower case: a flag, a path, a redirection.
SHELL_ARGUMENTS = re.compile(r"[a-z]\S*(\s+(/|~/)|.*\s(--?[a-zA-Z]|>))")
SENTENCE = re.compile(r"[A-Z][a-z]+[\s,:]")
# A word that only a sentence has, before any flag or quote.
PROSE = re.compile(
    r"""\S+\s+([^\s"'>-]\S*\s+)*?"""
    r"(the|my|our|your|me|that|which|what|is|are|and|of|for|from|with|about|if)[\s,:]"
)
ASSIGNMENT = re.compile(r"\w+=")
# The words by which each agent is given one prompt, with no terminal.
HEADLESS = {
    "claude": {"-p", "--print"},
    "codex": {"exec", "e"},
    "gemini": {"-p", "--prompt"},
    "opencode": {"run"},
}
MODEL_FLAGS = ("--model", "-m")
FOLDER_FLAGS = ("--cd", "-C", "--dir")
# These take tools away, whereas `--allowedTools` only adds some.
TOOL_LIST_FLAGS = ("--tools", "--disallowedTools", "--disallowed-tools")
REDIRECTIONS = {">", ">>", ">&", "&>", "&>>"}


@dataclass(frozen=True)
class AgentCall:
    """What a command such as `cd shop && claude -p "Fix it"` asks for."""

    agent: str
    prompt: str
    folder: str | None
    model: str | None
    tool_lists: list[str]  # the names of the flags that limit its tools
    other_settings: list[str]  # the names of its other flags and variables


def is_command(text: str) -> bool:
    """Whether this reads like a shell command, and not like a prompt."""
    if SURELY_COMMAND.match(text):
        return True
    if SENTENCE.match(text):
        return False
    if SHELL_PUNCTUATION.search(text):
        return True
    return bool(COMMAND.match(text) or SHELL_ARGUMENTS.match(text)) and not PROSE.match(text)


def agent_call(command: str) -> AgentCall | None:
    """The call, if the command does nothing but give an agent a fixed prompt."""
    words, folder, variables = _words(command), None, []
    if words[:1] == ["cd"] and words[2:3] in (["&&"], [";"]):
        folder, words = words[1], words[3:]
    while words and ASSIGNMENT.match(words[0]):
        variables.append(words.pop(0).partition("=")[0])
    words = _without_redirections(words)
    if not words or any(map(_is_operator, words)):
        return None
    agent, arguments = PurePosixPath(words[0]).name, words[1:]
    marks = HEADLESS.get(agent, set())
    if marks.isdisjoint(arguments):
        return None
    model = _take_value(arguments, MODEL_FLAGS)
    folder = _take_value(arguments, FOLDER_FLAGS) or folder
    folder = folder and re.sub(r"^\$(HOME\b|\{HOME\})", "~", folder)
    prompt = _prompt(arguments, marks)
    if prompt is None or "$" in (folder or ""):
        return None
    if re.search(r"[$`]", prompt) and f"'{prompt}'" not in command:  # the shell would fill it in
        return None
    flags = [it.partition("=")[0] for it in arguments if it.startswith("-") and it not in marks]
    tool_lists = [flag for flag in flags if flag in TOOL_LIST_FLAGS]
    others = [flag for flag in flags if flag not in TOOL_LIST_FLAGS]
    return AgentCall(agent, prompt, folder, model, tool_lists, variables + others)


def _words(command: str) -> list[str]:
    if len(command) > 2 * PROMPT_BYTES:
        return []
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    lexer.whitespace += "\N{NO-BREAK SPACE}"  # as a page that it was copied from may have it
    try:
        return list(lexer)
    except ValueError:  # a quote is left open
        return []


def _is_operator(word: str) -> bool:
    return bool(word) and set(word) <= set("<>&|;()")


def _without_redirections(words: list[str]) -> list[str]:
    """The words, less those at the end that say where the output goes."""
    while len(words) > 2 and (words[-2] in REDIRECTIONS or words[-2:] == ["<", "/dev/null"]):
        words = words[:-3] if words[-3] in ("1", "2") else words[:-2]
    return words


def _take_value(arguments: list[str], flags: tuple[str, ...]) -> str | None:
    """Remove one of these flags from the arguments, and give its value."""
    for place, word in enumerate(arguments):
        flag, equals, value = word.partition("=")
        if flag in flags and (equals or place + 1 < len(arguments)):
            del arguments[place]
            return value if equals else arguments.pop(place)
    return None


def _prompt(arguments: list[str], marks: set[str]) -> str | None:
    """The word after `-p` or the like. If a flag is there, the only one that holds a space."""
    place = next(place for place, word in enumerate(arguments) if word in marks)
    following = arguments[place + 1 : place + 2]
    if following and not following[0].startswith("-"):
        is_split = any(not word.startswith("-") for word in arguments[place + 2 : place + 3])
        return None if is_split else following[0]
    phrases = [word for word in arguments if " " in word and not word.startswith("-")]
    return phrases[0] if len(phrases) == 1 and "(" not in phrases[0].split()[0] else None
