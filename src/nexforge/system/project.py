"""A project as commands and snapshots need it: its places, the keys to keep out of it, and its sandbox."""

import os
from pathlib import Path

from msgspec import Struct, field

from nexforge.config.keys import Keys
from nexforge.config.places import Places
from nexforge.system.permissions import Permissions
from nexforge.system.sandbox import Sandbox


class Project(Struct, frozen=True):
    """Where commands run, and what confines them."""

    places: Places
    keys: Keys
    # Marks the processes that are started here, so that they can be found even after a crash.
    owner: str = field(default_factory=lambda: os.urandom(8).hex())
    sandbox: Sandbox | None = None
    permissions: Permissions = field(default_factory=Permissions)

    @property
    def root(self) -> Path:
        return self.places.project

    @property
    def root_for_commands(self) -> Path:
        """It differs from `root` in a mounted worktree, and is then the one that a model knows."""
        return self.places.as_commands_see(self.root)

    @property
    def active_sandbox(self) -> Sandbox | None:
        if self.sandbox and self.sandbox.active:
            return self.sandbox
        return None

    def hides(self, name: str) -> bool:
        """Whether a rule of the team's denies a model this file of the project."""
        return bool(self.permissions.rules) and self.permissions.denial_of("read", self.root / name) is not None

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()
