"""Installed libraries, which the model may read although they lie outside the project or are ignored in it."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from nexforge.config.places import Places, typed_path
from nexforge.tools.seen_files import SeenFiles
from nexforge.tools.workspace import Workspace

# A path up to the folder that a package manager or a toolchain fills. The outermost one counts.
_LIBRARY_FOLDER = re.compile(
    r""".*?/(?: site-packages | dist-packages | node_modules
              | (?: lib(?:64)?/python3[.\d]*t? | Python3\d*/Lib ) (?:/(?:site|dist)-packages)?
              | \.?cargo/(?:registry/src|git/checkouts) | rustlib/src | go(?:path)?/pkg/mod
              | (?:local|lib)/go[-.\d]*/src | ruby/gems | usr/(?:local/)?include )(?=/|$)""",
    re.VERBOSE,
)


def library_folder_of(workspace: Workspace, path: Path) -> Path | None:
    """`path` has no links in it. A dot file, such as `.npmrc`, is nobody's source code."""
    if not (found := _LIBRARY_FOLDER.match(path.as_posix())):
        return None
    folder, home = Path(found[0]), workspace.places.home
    has_dot_file = any(part.startswith(".") and part != ".pnpm" for part in path.relative_to(folder).parts)
    shut = [workspace.root, *(workspace.sandbox.hidden if workspace.sandbox else ())]
    holds_more = any(each.is_relative_to(folder) for each in (home, *shut))
    is_shut = any(folder.is_relative_to(each) for each in (home, *shut[1:])) and not folder.is_relative_to(shut[0])
    return None if has_dot_file or holds_more or is_shut else folder


def in_library(workspace: Workspace, path: str) -> tuple[Workspace, str] | None:
    """If the path is a library's: a workspace for reading, whose root is the libraries' folder, and the name in it."""
    try:
        typed = workspace.root_for_commands / typed_path(path)
        real = Path(os.path.realpath(typed, strict=True))
    except (OSError, ValueError):
        return None
    if not (folder := library_folder_of(workspace, real)) or workspace.is_credential(real):
        return None
    inside = replace(workspace, places=Places(folder, workspace.places.home), sandbox=None, seen=SeenFiles())
    return inside, real.relative_to(folder).as_posix()


def for_looking_in(workspace: Workspace, path: str) -> tuple[Workspace, str, str]:
    """For a listing or a search. In a library its names begin at another folder, so a heading is returned too."""
    if library := in_library(workspace, path):
        return *library, f"[in {library[0].root.as_posix()}/]\n"
    return workspace, path, ""


def where_installed(workspace: Workspace, path: str) -> Path | None:
    """For a name such as `requests/models.py`, which the project does not have."""
    if Path(path).is_absolute() or ".." in path or "\0" in path:
        return None
    root = workspace.root_for_commands
    named = [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    folders = [folder / "node_modules" for folder in (root, *root.parents)]
    for environment in (root / ".venv", root / "venv", *named):
        folders += [*environment.glob("lib/python3*/site-packages"), environment / "Lib/site-packages"]
    return next((folder / path for folder in folders if os.path.exists(folder / path)), None)  # noqa: PTH110
