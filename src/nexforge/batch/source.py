"""Where a goal's clone comes from. It is worked out on the user's machine, and only reads their checkout."""

import contextlib
import os
import tempfile
from pathlib import Path

from msgspec import Struct

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.batch.file import Entry
from nexforge.batch.git import commit_named, git
from nexforge.config.loading import Config
from nexforge.config.places import Places
from nexforge.events import Emit, Notice
from nexforge.system.project import Project

_IDENTITY = {f"GIT_{who}_{what}": "NexForge" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


class Source(Struct, frozen=True):
    """What a clone is made from."""

    ref: str
    repository: str = ""  # a URL, or a path on this machine
    pack: bytes = b""  # or else the one commit itself
    subfolder: str = ""


async def source_of(entry: Entry, start: Path, config: Config, travels: bool, emit: Emit) -> Source:
    if entry.is_remote:
        return Source(entry.ref, entry.project)
    folder = entry.folder_from(start).resolve()
    if not folder.is_dir():
        raise UserError(t("batch.no_project", path=folder))
    there = Project(Places(folder, config.places.home), config.keys)
    if not (repository := await _repository_of(there)):
        if entry.ref:
            raise UserError(t("batch.no_such_ref", ref=entry.ref))
        return await _plain_folder(there)
    root, subfolder = repository
    if not (commit := await commit_named(there, entry.ref or "HEAD")):
        raise UserError(t("batch.no_such_ref", ref=entry.ref or "HEAD"))
    with contextlib.suppress(UserError):  # a bare repository has no status
        if not entry.ref and await git(there, "status", "--porcelain", "--", "."):
            emit(Notice(t("batch.uncommitted"), "warning"))
    if travels:
        return Source(commit, pack=await _pack(there, commit), subfolder=subfolder)
    return Source(commit, str(root), subfolder=subfolder)


async def _repository_of(there: Project) -> tuple[Path, str] | None:
    """Its top, and the way down from there. A folder that a repository around it does not track has none."""
    if os.path.lexists(there.root / ".git") or (there.root / "HEAD").is_file():
        return there.root, ""
    root = next((parent for parent in there.root.parents if os.path.lexists(parent / ".git")), None)
    if not root or not await git(there, "ls-files"):
        return None
    return root, there.root.relative_to(root).as_posix()


async def _plain_folder(there: Project) -> Source:
    if there.places.home.is_relative_to(there.root):
        raise UserError(t("batch.holds_home", path=there.root))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as store:
        variables = {"GIT_DIR": store, "GIT_WORK_TREE": str(there.root), **_IDENTITY}
        await git(there, "init", "-q", variables=variables)
        await git(there, "add", "-A", variables=variables)
        tree = (await git(there, "write-tree", variables=variables)).decode().strip()
        made = await git(there, "commit-tree", "--no-gpg-sign", "-m", "The folder as it was", tree, variables=variables)
        commit = made.decode().strip()
        return Source(commit, pack=await _pack(there, commit, variables))


async def _pack(there: Project, commit: str, variables: dict[str, str] | None = None) -> bytes:
    wanted = f"--shallow {commit}\n{commit}\n".encode()
    return await git(there, "pack-objects", "-q", "--revs", "--stdout", stdin=wanted, variables=variables)
