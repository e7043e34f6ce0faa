"""Notices a check that tests another checkout of the project, as a batch's clone or a worktree makes easy.

`reporters/python/sitecustomize.py` gives Python the right code, and notes what it could not mend.
"""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.config.places import Places
from nexforge.proof.scope import CheckScope
from nexforge.system.git import commit_named

IMPORTED_FILE = "from_checkout"  # in the folder of a run's reports
MAX_PACKAGE_DEPTH = 3

_PATH = re.compile(r"""(['"])((?:[A-Za-z]:)?[/\\][^'"]+)\1|(?<![\w./\\-])((?:[A-Za-z]:)?(?:[/\\][\w.@+~-]+)+)""")
_INSTALLED = re.compile(r"(?:^|/)(?:\.?venv|env|node_modules|\.tox)(?:/|$)")


def watching_variables(places: Places) -> dict[str, str]:
    tops = dict.fromkeys([places.project, places.repository or places.project])
    return {"NEXFORGE_OWN_TOPS": os.pathsep.join(str(places.as_commands_see(top)) for top in tops)}


def refuse_checkout_code(places: Places, scope: CheckScope, reports: Path) -> None:
    """Blocking."""
    used = [*_named_in(scope.command, places), *_linked_packages(scope, places)]
    if (reports / IMPORTED_FILE).is_file():
        used += (reports / IMPORTED_FILE).read_text("utf-8", "replace").splitlines()
    if used:
        raise UserError(t("worktree.checkout_code", command=scope.command, path=used[0]))


def _named_in(command: str, places: Places) -> Iterator[str]:
    """A path that only the other checkout has, such as that of its Python, is not the code under test."""
    own_top = places.repository or places.project
    for found in _PATH.finditer(command):
        typed = found[2] or found[3]
        path = Path(typed)
        if os.name == "nt":  # Git Bash has /c/Users
            path = Path(re.sub(r"^/(\w)/", r"\1:/", typed))
        if path.is_relative_to(own_top) or path.is_relative_to(places.as_commands_see(own_top)):
            continue
        top = next((folder for folder in (path, *path.parents) if os.path.lexists(folder / ".git")), None)
        name = path.relative_to(top).as_posix() if top else ""
        if top and not _INSTALLED.search(name) and os.path.lexists(own_top / name) and _is_twin(top, own_top):
            yield typed


def _is_twin(top: Path, own_top: Path) -> bool:
    """Whether one of them has the other's last commit."""
    with contextlib.suppress(UserError, OSError):
        for one, other in ((top, own_top), (own_top, top)):
            if (head := commit_named(one, "HEAD")) and commit_named(other, head):
                return True
    return False


def _linked_packages(scope: CheckScope, places: Places) -> Iterator[str]:
    """Node's workspaces are links in `node_modules`, which it also looks for in every folder above the project."""
    if places.is_mounted or scope.only_inspects or not (places.project / "package.json").is_file():
        return
    own_top, seen = places.repository or places.project, set()
    for folder in (places.project, *places.project.parents):
        packages = folder / "node_modules"
        for package in (*packages.glob("[!.@]*"), *packages.glob("@*/*")):
            name = package.relative_to(packages)
            if name in seen:
                continue
            seen.add(name)
            real = package.resolve() if package.is_symlink() else own_top
            if not real.is_relative_to(own_top) and "node_modules" not in real.parts and _is_own_too(real, own_top):
                yield str(real)


def _is_own_too(package: Path, own_top: Path) -> bool:
    own_places = (
        own_top.joinpath(*package.parts[len(package.parts) - depth :]) for depth in range(MAX_PACKAGE_DEPTH + 1)
    )
    name = _name_of(package)
    return bool(name) and name in map(_name_of, own_places)


def _name_of(package: Path) -> str:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        return str(json.loads((package / "package.json").read_bytes())["name"])
    return ""
