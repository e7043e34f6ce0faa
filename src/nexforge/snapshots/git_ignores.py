"""Asks git which files it ignores. It has more rules than the project's own: a parent folder's, and the user's."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from nexforge.programs import find_program
from nexforge.snapshots.placing import obstacle_to
from nexforge.tools.process import run_process
from nexforge.tools.workspace import Workspace

_OPTIONS = ("--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "safe.directory=*")


async def ignored_by_git(workspace: Workspace, names: Iterable[str]) -> set[str]:
    """A file about which git cannot answer counts as ignored."""
    ignored: set[str] = set()
    by_repository: defaultdict[Path, list[str]] = defaultdict(list)
    if not (program := find_program("git")):
        return ignored
    for name in names:
        repository = next((each for each in (workspace.root / name).parents if (each / ".git").exists()), None)
        if repository and obstacle_to(workspace.root, name):  # git would refuse the whole question for it
            ignored.add(name)
        elif repository:
            by_repository[repository].append(name)
    for repository, inside in by_repository.items():
        asked = {
            os.fsencode(f"./{(workspace.root / name).relative_to(repository).as_posix()}"): name for name in inside
        }
        with tempfile.TemporaryFile() as stdin:
            stdin.write(b"\0".join(asked))
            stdin.seek(0)
            words = [
                program,
                *_OPTIONS,
                "-C",
                str(workspace.places.as_commands_see(repository)),
                "check-ignore",
                "-z",
                "--stdin",
            ]
            answer = await run_process(workspace, words, 30, {"LC_ALL": "C"}, stdin=stdin)
        if answer.exit_code in (0, 1):  # 1: none is ignored
            ignored.update(name for path, name in asked.items() if path + b"\0" in answer.data)
        elif b"not a git repository" not in answer.data:
            ignored.update(inside)
    return ignored
