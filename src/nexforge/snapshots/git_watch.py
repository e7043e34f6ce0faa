"""Finds what a command has done to git's refs, stash and index. All here blocks."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from nexforge.base.storage import write_quickly
from nexforge.config.places import Places
from nexforge.config.worktrees import record_of
from nexforge.snapshots.git_state import STAGED, GitState, Repository
from nexforge.snapshots.links import short_digest
from nexforge.snapshots.scanning import Signature
from nexforge.snapshots.writers import Writer, Writers


class GitChange(Struct, frozen=True, tag="git"):
    """A change to one key of a `GitState`."""

    folder: bytes
    key: bytes
    before: bytes | None
    after: bytes | None
    is_certain: bool  # to be the agent's


class GitWatch:
    """The reader of each repository's state, which it keeps in the folder `records`."""

    def __init__(self, places: Places, records: Path) -> None:
        self._places, self._records = places, records
        self._states: dict[Repository, tuple[list[Signature], GitState]] = {}

    def state_of(self, repository: Repository) -> GitState:
        """It is read only when git's files have changed, and is then kept on disk too."""
        signatures = repository.signatures()
        if repository not in self._states or self._states[repository][0] != signatures:
            state = repository.read()
            self._states[repository] = (signatures, state)
            write_quickly(self._state_file(repository), os.fsencode("\0".join(itertools.chain(*state.items()))))
        return self._states[repository][1]

    def _last_state_of(self, repository: Repository) -> GitState:
        if repository in self._states:
            return self._states[repository][1]
        words = os.fsdecode(self._state_file(repository).read_bytes()).split("\0")
        return dict(zip(words[::2], words[1::2], strict=False))

    def _state_file(self, repository: Repository) -> Path:
        return self._records / f"{short_digest(repository.folder)}.state"

    def changes(self, repository: Repository, name: str, writers: Writers) -> Iterator[GitChange]:
        """Since its state was last read. `name` is that of its folder, from the project."""
        before = self._last_state_of(repository)
        after = self.state_of(repository)
        if before is after:
            return
        folder = os.fsencode(name)
        for key in sorted({key for key, _ in before.items() ^ after.items()}):
            writer = writers.of_git_files(repository.files_of(key))
            if writer is not Writer.OTHERS and self._is_the_users(key, is_deleted=key not in after):
                old, new = (os.fsencode(state[key]) if key in state else None for state in (before, after))
                yield GitChange(folder, os.fsencode(key), old, new, writer is Writer.AGENT)

    def _is_the_users(self, key: str, is_deleted: bool) -> bool:
        """A remote's branch follows the remote, and a goal's branch follows its goal."""
        if self._places.worktree:
            own_branch = f"refs/heads/{record_of(self._places).branch}"
            if key in ("HEAD", own_branch) or key.startswith(STAGED):
                return False
        return is_deleted or not key.startswith(("refs/remotes/", "refs/heads/nf/", "refs/heads/nf-"))
