"""What can keep a tree from being watched in full, and the words for it."""

from typing import Literal

Problem = Literal["too_large", "unreadable", "polled"]
Problems = dict[Problem, list[str]]  # with the first few paths that have it

WATCHED_ENTRIES = 250_000  # names in the folders that one job has to list
PATHS_NAMED = 3
TOO_LARGE = f"takes in over {WATCHED_ENTRIES:,} files and folders"
REMEDIES: dict[Problem, str] = {
    "too_large": "Watch a smaller folder, or use a glob that enters fewer folders.",
    "unreadable": "Make it readable, or watch a path that leaves it out.",
    "polled": "On a local Linux disk, raise fs.inotify.max_user_watches or max_user_instances.",
}


def describe(watched: str, problem: Problem, paths: list[str]) -> str:
    named = ", ".join(paths)
    return {
        "too_large": f"{watched} is not watched, because it {TOO_LARGE}.",
        "unreadable": f"{watched} is watched, except for what cannot be read, such as {named}.",
        "polled": f"The system does not report changes in {named}, so {watched} is polled.",
    }[problem]
