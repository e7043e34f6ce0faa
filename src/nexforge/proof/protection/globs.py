"""The globs with which the user and the director protect files. They are written as in `.gitignore`."""

import functools
import re
from collections.abc import Callable

from nexforge.config.places import Places
from nexforge.system.walking import glob_matcher

MAX_GLOB_CHARACTERS = 1000


@functools.lru_cache(maxsize=1024)
def _matcher(glob: str) -> Callable[[str], bool]:
    return glob_matcher(glob.lower())


def matches(glob: str, name: str) -> bool:
    """In any letter case, as on Windows and macOS."""
    return _matcher(glob)(name.lower())


def plain_glob(typed: str, places: Places) -> str:
    """As in `.gitignore`, with `/` for either slash. Empty if it is no glob."""
    glob = typed.strip().replace("\\", "/").removeprefix(places.of_checkout.project.as_posix())
    if glob in (".", "./", "**"):
        glob = "*"
    elif glob.startswith("./"):
        glob = glob.removeprefix(".")
    if len(glob) > MAX_GLOB_CHARACTERS or glob.count("*") > 10 or glob[:1] in "!#" or ".." in glob.split("/"):
        return ""
    try:
        matches(glob, "a")
    except (ValueError, re.error):
        return ""
    return glob
