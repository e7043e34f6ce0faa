"""Finds a program by its name, and never in the project unless the name is a path."""

import os
import shutil
from pathlib import Path


def find_program(name: str | Path) -> str | None:
    """On Windows `shutil.which` looks in the current folder first, where a clone may have put a `git.bat`."""
    if os.name != "nt":
        return shutil.which(os.fspath(name))
    endings = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
    files = [str(name)]
    if Path(name).suffix.lower() not in endings:
        files = [f"{name}{ending}" for ending in endings if ending]
    is_path = Path(name).name != str(name)
    folders = [Path.cwd()]
    if not is_path:
        folders = [Path(each.strip('"')) for each in os.get_exec_path()]
    candidates = (folder / file for folder in folders if folder.is_absolute() for file in files)
    # An app from the Store is a kind of link that cannot be followed.
    return next((str(path) for path in candidates if os.path.lexists(path)), None)
