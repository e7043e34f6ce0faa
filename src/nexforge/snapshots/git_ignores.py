"""Asks git which files it ignores. It has more rules than the project's own: a parent folder's, and the user's."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from nexforge.snapshots.placing import obstacle_to
from nexforge.system.git_process import run_git
from nexforge.system.programs import find_program
from nexforge.system.project import Project


async def ignored_by_git(project: Project, names: Iterable[str]) -> set[str]:
    """A file about which git cannot answer counts as ignored."""
    ignored: set[str] = set()
    by_repository: defaultdict[Path, list[str]] = defaultdict(list)
    if not find_program("git"):
        return ignored
    for name in names:
        repository = next((each for each in (project.root / name).parents if (each / ".git").exists()), None)
        if repository and obstacle_to(project.root, name):  # git would refuse the whole question for it
            ignored.add(name)
        elif repository:
            by_repository[repository].append(name)
    for repository, inside in by_repository.items():
        asked = {os.fsencode(f"./{(project.root / name).relative_to(repository).as_posix()}"): name for name in inside}
        folder = project.places.as_commands_see(repository)
        arguments = ("-c", "safe.directory=*", "-C", str(folder), "check-ignore", "-z", "--stdin")
        answer = await run_git(project, *arguments, variables={"LC_ALL": "C"}, stdin=b"\0".join(asked))
        if answer.exit_code in (0, 1):  # 1: none is ignored
            ignored.update(name for path, name in asked.items() if path + b"\0" in answer.data)
        elif b"not a git repository" not in answer.data:
            ignored.update(inside)
    return ignored
