"""Where NexForge keeps things, for the user and for the project."""

import hashlib
import os
from pathlib import Path

from msgspec import Struct

FOLDER = ".nexforge"
_IGNORE_ALL = "# Keeps NexForge's files out of `git status`. To share settings: git add -f .nexforge/config.toml\n*\n"


def typed_path(text: str | Path) -> Path:
    """`~` is the home. Where `~name` is no user it is a file's name, as in a shell; `Path.expanduser` would raise."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


class Places(Struct, frozen=True):
    """The paths of one project and of the user's NexForge folder.

    For a goal in a worktree, `project` lies in that worktree, and `checkout` is the folder that the user works in.
    """

    project: Path
    home: Path
    checkout: Path | None = None
    worktree: Path | None = None  # its top folder, which is above `project` if the project is a subfolder
    is_mounted: bool = False  # commands find the worktree at the checkout's path

    @classmethod
    def here(cls) -> "Places":
        return cls.of(Path.cwd())

    @classmethod
    def of(cls, project: Path) -> "Places":
        home = typed_path(os.environ.get("NEXFORGE_HOME") or Path.home() / FOLDER)
        return cls(project.resolve(), home.resolve())

    @property
    def of_checkout(self) -> "Places":
        """Where the project's settings, trust, notes and archives are."""
        return Places(self.checkout, self.home) if self.checkout else self

    @property
    def checkout_top(self) -> Path:
        """The folder of which the worktree is a copy."""
        assert self.checkout and self.worktree
        depth = len(self.project.relative_to(self.worktree).parts)
        return self.checkout.parents[depth - 1] if depth else self.checkout

    @property
    def repository(self) -> Path | None:
        """The top folder of the git repository that the project lies in."""
        folders = (self.project, *self.project.parents)
        return self.worktree or next((folder for folder in folders if os.path.lexists(folder / ".git")), None)

    @property
    def folders_from_top(self) -> list[Path]:
        """From the repository's top folder down to the project. A team's shared files may lie in any of them."""
        top = self.repository or self.project
        return [folder for folder in (*reversed(self.project.parents), self.project) if folder.is_relative_to(top)]

    def is_own_file(self, path: Path) -> bool:
        """Whether it stays in the repository. A link in a clone could lead to any file of the user's."""
        real, top = Path(os.path.realpath(path)), self.repository or self.project
        is_at_home = real.is_relative_to(self.home) and not top.is_relative_to(self.home)
        return real.is_relative_to(top) and not is_at_home

    def as_commands_see(self, path: Path) -> Path:
        if self.is_mounted and self.worktree and path.is_relative_to(self.worktree):
            return self.checkout_top / path.relative_to(self.worktree)
        return path

    @property
    def user_config(self) -> Path:
        return self.home / "config.toml"

    @property
    def key_file(self) -> Path:
        return self.home / "auth.toml"

    @property
    def models_file(self) -> Path:
        return self.home / "models.toml"

    @property
    def sign_ins(self) -> Path:
        """The tokens of MCP servers."""
        return self.home / "oauth"

    @property
    def local(self) -> Path:
        return self.project / FOLDER

    @property
    def project_config(self) -> Path:
        return self.local / "config.toml"

    @property
    def private(self) -> Path:
        """This project's state that must outlive a `git clean` by the developer."""
        digest = hashlib.sha256(os.fsencode(self.project)).hexdigest()[:16]
        return self.home / "projects" / digest

    @property
    def swapped_out(self) -> Path:
        """Exists only while some of the project's files are replaced for a check."""
        return self.private / "swapped"

    @property
    def state_backup(self) -> Path:
        """Exists only while a goal is open: the true copy of the project's `.nexforge/`."""
        return self.private / "safe"

    @property
    def unseen_backlog(self) -> Path:
        """Exists from the start of a detached backlog until somebody has seen how it ended."""
        return self.private / "unseen_backlog"

    @property
    def has_open_goal(self) -> bool:
        """A goal is open here, or was when its process died."""
        return self.swapped_out.exists() or self.state_backup.exists()

    def make_local(self) -> Path:
        self.local.mkdir(exist_ok=True)
        ignore = self.local / ".gitignore"
        if not os.path.lexists(ignore):
            ignore.write_text(_IGNORE_ALL, encoding="utf-8")
        return self.local

    def make_private(self) -> Path:
        """For the user alone, even if something else has made the folder first."""
        self.private.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.private.stat().st_mode & 0o077:
            self.private.chmod(0o700)
        return self.private
