"""Notices a check that tests the user's checkout instead of the goal's worktree. No mount rules that out everywhere."""

import os
import re
from pathlib import Path

from nexforge.config.places import Places
from nexforge.errors import UserError
from nexforge.wording import t

IMPORTED_FILE = "from_checkout"  # in the folder of a run's reports. `reporters/python/sitecustomize.py` writes it


def watching_variables(places: Places) -> dict[str, str]:
    if places.is_mounted or not places.worktree:
        return {}
    return {"NEXFORGE_CHECKOUT": str(places.checkout_top), "NEXFORGE_WORKTREE": str(places.worktree)}


def refuse_checkout_code(places: Places, command: str, reports: Path) -> None:
    if places.is_mounted or not places.worktree:
        return
    top = places.checkout_top
    # A path that only the checkout has, such as that of its Python, is not the code under test.
    spelt = re.escape(top.as_posix())
    if os.name == "nt":  # with either slash, in any letter case, or as Git Bash has it: /c/Users
        drive, rest = re.escape(top.drive), re.escape(top.as_posix()[len(top.drive) :]).replace("/", r"[/\\]")
        spelt = f"(?i:(?:{drive}|/{drive.rstrip(':')}){rest})"
    paths = re.finditer(rf"{spelt}((?:[/\\][\w.@+-]+)*)(?![\w.@+-])", command)
    used = [found[0] for found in paths if os.path.lexists(f"{places.worktree}{found[1]}")]
    if (reports / IMPORTED_FILE).is_file():
        used += (reports / IMPORTED_FILE).read_text("utf-8", "replace").splitlines()
    if used:
        raise UserError(t("worktree.checkout_code", command=command, path=used[0]))
