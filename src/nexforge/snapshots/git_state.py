"""What git holds of the user's besides objects: branches and tags, HEAD, the stash and the index. All here blocks."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.snapshots.scanning import Signature, signature_of
from nexforge.system.git import git
from nexforge.system.worktree_mount import git_folder_of

STASH, STAGED, POINTS_TO = "refs/stash", "staged ", "ref: "

# A ref's name with its commit, `STASH` with a line for each entry, and `STAGED` + a file's name with its index entries.
GitState = dict[str, str]

_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}  # a repository may be the agent's own making


@dataclass(frozen=True)
class Repository:
    """One checkout's git folder."""

    folder: Path

    @classmethod
    def behind(cls, dot_git: Path) -> "Repository":
        with contextlib.suppress(OSError, ValueError, RuntimeError):
            if dot_git.is_file():
                return cls(git_folder_of(dot_git.parent))
        return cls(dot_git)

    @property
    def shared_folder(self) -> Path:
        """With the objects and the refs. It is another one for a linked worktree."""
        return self.folder.parents[1] if self.folder.parent.name == "worktrees" else self.folder

    def signatures(self) -> list[Signature]:
        """They change whenever the state does, since git renames each file into its place."""
        shared = self.shared_folder
        paths = [self.folder / "HEAD", self.folder / "index", shared / "packed-refs", shared / "logs" / STASH]
        paths += [shared / "reftable", *(Path(folder) for folder, _, _ in os.walk(shared / "refs"))]
        signatures = []
        for path in paths:
            with contextlib.suppress(OSError):
                status = path.lstat()
                signatures.append((status.st_size, status.st_mtime_ns, status.st_ino, signature_of(status)[3]))
        return signatures

    def read(self) -> GitState:
        """Empty for a repository that has been wrecked."""
        state: GitState = {}
        with contextlib.suppress(UserError, OSError):
            for line in self._run("for-each-ref", "--format=%(refname) %(objectname) %(symref)").splitlines():
                name, commit, target = line.split(" ")
                state[name] = POINTS_TO + target if target else commit
            state["HEAD"] = self._head()
            if STASH in state:
                state[STASH] = self._run("log", "-g", "--no-show-signature", "--format=%H %gs", STASH, "--")
            for entry in self._run("ls-files", "--stage", "-z").split("\0")[:-1]:
                about, _, name = entry.partition("\t")
                state[STAGED + name] = f"{state.get(STAGED + name, '')}{about}\n"
        return state

    def write(self, wanted: dict[str, str | None]) -> None:
        """None deletes."""
        staged = {key.removeprefix(STAGED): value for key, value in wanted.items() if key.startswith(STAGED)}
        refs = {key: value for key, value in wanted.items() if not key.startswith(STAGED)}
        # Deletions first, since `a/b` must go before `a` can come back.
        for name, value in sorted(refs.items(), key=lambda each: bool(each[1])):
            if name == STASH:
                self._write_stash(value or "")
            elif not value:
                self._run("update-ref", "--no-deref", "-d", name)
            elif value.startswith(POINTS_TO):
                self._run("symbolic-ref", name, value.removeprefix(POINTS_TO))
            else:
                self._run("update-ref", "--no-deref", "-m", "nexforge: put back", name, value)
        if staged:
            self._write_index(staged)

    def files_of(self, key: str) -> list[Path]:
        """Those of which one is written when this part of the state changes."""
        shared = self.shared_folder
        if key.startswith(STAGED):
            return [self.folder / "index"]
        if key == "HEAD":
            return [self.folder / "HEAD"]
        own = [shared / key, shared / f"{key}.lock", shared / "logs" / key]
        return [*own, shared / "packed-refs", shared / "reftable/tables.list"]

    def is_on_a_ref(self, commit: str, *patterns: str) -> bool:
        with contextlib.suppress(UserError):
            return bool(self._run("for-each-ref", "--count=1", "--contains", commit, *patterns))
        return False

    def _head(self) -> str:
        try:
            return POINTS_TO + self._run("symbolic-ref", "--quiet", "HEAD").strip()
        except UserError:
            return self._run("rev-parse", "--verify", "HEAD").strip()

    def _write_stash(self, entries: str) -> None:
        self._run("update-ref", "-d", STASH)
        for entry in reversed(entries.splitlines()):
            commit, _, message = entry.partition(" ")
            self._run("update-ref", "--create-reflog", "-m", message or "stash", STASH, commit)

    def _write_index(self, staged: dict[str, str | None]) -> None:
        no_object = "0" * len(self._run("hash-object", "--stdin").strip())
        lines = [f"0 {no_object} 0\t{name}\0" for name in staged]
        for name, entries in staged.items():
            lines += [f"{entry}\t{name}\0" for entry in (entries or "").splitlines()]
        self._run("update-index", "--add", "--replace", "-z", "--index-info", stdin="".join(lines))

    def _run(self, *arguments: str, stdin: str = "") -> str:
        """With its folder named, or git would turn to a repository around a wrecked one."""
        variables = {"GIT_DIR": str(self.folder), "GIT_WORK_TREE": str(self.folder), **_OFFLINE}
        return os.fsdecode(git(self.folder, *arguments, variables=variables, stdin=os.fsencode(stdin)))
